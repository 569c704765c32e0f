"""A job's log, progress and cancelling, whatever runs it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from svgpcr.progress import Progress
from svgpcr_client.conventions.jobs import HEARTBEAT_S


class Cancelled(BaseException):
    """Unwinds a job that was asked to stop. No handler of errors takes it for one."""


class JobContext:
    """A cancel takes effect at the job's next report of progress, and never while layers change."""

    def __init__(self, say: Callable[[str], None], show: Progress) -> None:
        self.say = say
        """Writes a line of the log."""
        self._show = show
        self._shown = "Starting", 0.0
        self._cancelled, self._closed = threading.Event(), threading.Event()
        self._uninterrupted = threading.Lock()
        self._closing = threading.Lock()
        self._last_steps: list[Callable[[], None]] = []

    @property
    def is_cancelled(self) -> bool:
        return self._cancelled.is_set()

    def warn(self, message: str) -> None:
        self.say(f"Warning: {message}")

    def stored(self, kind: str, stored_id: str) -> None:
        """Programs read these lines from the log."""
        self.say(f"Stored {kind} {stored_id}")

    def progress(self, stage: str, done: float) -> None:
        if self.is_cancelled:
            raise Cancelled
        self._shown = stage, done
        self._show(stage, done)

    @contextmanager
    def uninterrupted(self) -> Iterator[None]:
        """A block that is either not begun, or finished before a cancel takes effect."""
        with self._uninterrupted:
            if self.is_cancelled:
                raise Cancelled
            yield

    def cancel(self, patience_s: float = 0.0) -> None:
        """Asks the job to stop, from any thread. Returns once it is safe to end the process."""
        self._cancelled.set()
        if self._uninterrupted.acquire(timeout=patience_s):
            self._uninterrupted.release()

    def at_close(self, step: Callable[[], None]) -> None:
        self._last_steps.append(step)

    def close(self) -> None:
        """Takes the last steps once, whichever thread comes first."""
        self._closed.set()
        with self._closing:
            while self._last_steps:
                self._last_steps.pop()()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Repeats the progress now and then, so that a silent job is known to be a dead one."""
        self._show(*self._shown)
        threading.Thread(target=self._beat, daemon=True).start()
        try:
            yield
        finally:
            self.close()

    def _beat(self) -> None:
        while not self._closed.wait(HEARTBEAT_S):
            self._show(*self._shown)
