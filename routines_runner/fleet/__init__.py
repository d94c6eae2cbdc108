"""Carrying attempts to workers, over Temporal. The daemon keeps the clock and the policy."""
