"""From stored results to tables, figures and the closing summary."""
