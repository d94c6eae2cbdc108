"""One module for each way that a run comes about. `models/triggers.py` has the table of kinds."""
