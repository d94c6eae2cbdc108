"""One attempt, from its plan to its result. Nothing here knows of the store."""
