"""Convert other tools' scheduled tasks to routine files."""
