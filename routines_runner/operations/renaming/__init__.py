"""Rename a routine, with everything that goes by its name."""
