"""Cancelling a task. It is a container's first process, which ignores SIGTERM unless it listens."""

import os
import signal
import threading

UNINTERRUPTED = threading.Lock()
"""Held while layers change. A cancel waits for it, up to `GRACE_S`."""
GRACE_S = 4.0


def exit_when_cancelled() -> None:
    """Listens on a thread, since a Python handler would wait for the block being computed.

    Call it before any other thread starts. Nothing needs tidying: all that a job stores
    appears whole or not at all.
    """
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
    threading.Thread(target=_listen, daemon=True).start()


def _listen() -> None:
    signal.sigwait({signal.SIGTERM})
    UNINTERRUPTED.acquire(timeout=GRACE_S)
    os._exit(128 + signal.SIGTERM)
