"""Running a routine on GitHub Actions."""
