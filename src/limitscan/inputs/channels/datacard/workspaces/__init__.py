"""The parts of a card that come from RooFit workspaces."""
