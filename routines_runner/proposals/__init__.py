"""A routine's changes, on one branch until a person accepts or rejects them."""
