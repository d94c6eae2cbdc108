"""The one background process of a user."""
