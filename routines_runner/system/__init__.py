"""Processes, locks, paths and text: what depends on the machine."""
