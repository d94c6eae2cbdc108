"""Time arithmetic. Nothing here reads the clock: the caller passes the start."""
