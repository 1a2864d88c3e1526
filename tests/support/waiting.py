import time


def eventually(condition, timeout=120, interval=0.05):
    """The first true value of `condition()`. The timeout only ends a test that has failed."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout} s"
        time.sleep(interval)
    return value
