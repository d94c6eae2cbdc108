"""From a Markdown file to a `Routine`."""
