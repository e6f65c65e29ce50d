"""HS3, the HEP Statistics Serialization Standard, read as RooFit reads it."""
