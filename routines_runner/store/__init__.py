"""The SQLite state file."""
