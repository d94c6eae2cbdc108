import time


def eventually(condition, patience=60):
    """Poll until the condition gives something true, and return that."""
    deadline = time.monotonic() + patience
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still {result!r} after {patience} seconds"
        time.sleep(0.05)
    return result
