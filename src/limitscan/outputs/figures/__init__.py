"""Figures. Each kind is a module here with `plots(findings)`, which yields a `Plot` for each figure of that kind."""

# In the order of the report.
FIGURES = (
    "contours",
    "limit_curve",
    "overlay",
    "limit_map",
    "best_expected",
    "p_values",
    "statistic",
    "limit_distribution",
    "posterior",
    "discovery",
    "two_hypotheses",
    "model_independent",
    "diagnostics",
)
