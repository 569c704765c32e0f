"""Runs one task as a container's first process, which ignores SIGTERM unless it listens."""

import gc
import os
import signal
import sys
import threading
from typing import NoReturn

from svgpcr_cli.tasks.log import job_on_stdout
from svgpcr_cli.tasks.main import CANCELLED_STATUS, main

PATIENCE_S = 8.0
"""For layers that are being stored. The worker kills the container 10 s after it asks."""


def leave(status: int) -> NoReturn:
    """Waits neither for a block that is being computed, nor for torch to unload."""
    sys.stdout.flush()
    os._exit(status)


def await_cancel() -> None:
    """On a thread, since a Python handler would wait for the block being computed."""
    signal.sigwait({signal.SIGTERM})
    job.cancel(PATIENCE_S)
    job.close()
    leave(CANCELLED_STATUS)


job = job_on_stdout()
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})  # Later threads inherit this.
threading.Thread(target=await_cancel, daemon=True).start()
gc.set_threshold(100_000)  # Collecting during torch's import takes a good part of a short job.
try:
    main(prog_name="svgpcr-tasks", obj=job)
except SystemExit as ending:
    leave(int(ending.code or 0))
