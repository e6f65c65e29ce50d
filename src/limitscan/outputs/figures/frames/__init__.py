"""What several kinds of figure share."""
