"""Send alerts, answers and comments, each at most once."""
