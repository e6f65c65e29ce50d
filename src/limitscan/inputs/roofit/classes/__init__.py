"""RooFit's and Combine's classes, each as a small definition. `catalogue.py` lists them."""
