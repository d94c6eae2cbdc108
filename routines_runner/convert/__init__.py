"""Bring routines in from other tools, and send them out as workflows."""
