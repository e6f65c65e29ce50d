"""RooFit models, from workspaces and HS3 files."""
