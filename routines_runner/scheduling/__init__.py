"""A run's way through the queue: queue, allocate, claim, settle, end."""
