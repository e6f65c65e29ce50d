"""Combine datacards: counting cards, and template cards with ROOT histograms or tables."""
