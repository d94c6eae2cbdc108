"""A routine's changes, on one branch until a person accepts or rejects them.

Start at `ProposalBranch`, in branch.py. It takes the lock, and the modules beside it do its steps.
"""
