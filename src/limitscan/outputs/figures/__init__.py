"""Figures. Each kind is a module with `plots(findings)`, which yields a `Plot` for each figure of that kind."""
