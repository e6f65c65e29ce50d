"""A `RooWorkspace` in a ROOT file, read without ROOT."""
