"""Keep at what is owed to remotes and channels, until it is done or shown as failed.

A message or a `Debt` is stored in the transaction that causes it. Start at paying.py.
"""
