"""Each routine's state in words, and the registry."""
