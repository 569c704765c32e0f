"""What this process may use of the machine."""

from functools import cache


@cache
def usable_cores() -> int:
    """The cores left by affinity and by a container's CPU quota."""
    from joblib import cpu_count

    return int(cpu_count())
