"""What is written or sent for people: the registry, digests and messages."""
