"""Turning other tools' scheduled tasks into routine files."""
