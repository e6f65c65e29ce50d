"""Tables, in the ways that people and programs save them."""
