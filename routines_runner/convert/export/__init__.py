"""Export a routine as a GitHub Actions workflow."""
