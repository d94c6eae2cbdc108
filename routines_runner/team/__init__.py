"""Shared routines: one record on the git remote, which members change by compare-and-swap."""
