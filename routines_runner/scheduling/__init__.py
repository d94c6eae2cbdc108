"""The policy: fire, claim, settle."""
