"""Run an attempt's steps where they reach only what they were given. Start at `steps.py`."""
