"""Which task to start, and how to read a job whose status cannot always be trusted."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from .marks import Record, as_time

ENDED = {3: "done", 4: "failed", 5: "cancelled"}
WAITING = (0, 1)
CANCELLING = 824
UNDER_WAY = (*WAITING, 2, 820, 821, 822, 823, CANCELLING)
"""Girder's own statuses, then the worker's for moving files and for cancelling."""

STARTED, FINISHED = "Started svgpcr", "Finished."
"""How a job's own part of the log begins, and how it ends if all went well."""
HEARTBEAT_S = 15.0
"""A running job reports its progress at least this often."""
LOST_S = 120.0
KILLED_S = 30.0
"""A worker that is alive has ended a cancelled job by then."""

TOKEN = re.compile(r"\b[A-Za-z0-9]{64}\b")
LOST = "The worker stopped answering. Run again, and tell an administrator if this recurs."
UNEXPLAINED = "The job stopped without a reason, as when memory runs out. See its log in My jobs."


@dataclass(frozen=True)
class Job:
    """What may be shown of a job. Its log may not: the worker prints the job's token there."""

    id: str
    state: str
    """waiting, running, done, failed or cancelled."""
    reason: str
    warnings: tuple[str, ...]
    stored: tuple[tuple[str, str], ...]
    """The kind and id of each layer and item that it made."""

    @property
    def succeeded(self) -> bool:
        return self.state == "done"

    @property
    def has_ended(self) -> bool:
        return self.state in ENDED.values()

    @classmethod
    def from_record(cls, job: Record, silent_s: float = 0.0) -> "Job":
        """`job` comes with its log. `silent_s` is how long the record has not changed."""
        log = TOKEN.sub("[token]", "".join(job.get("log") or ()))
        errors = _lines(log, "Error: (.*)")
        stored = re.findall(r"^Stored (\w+) ([0-9a-f]{24})\s*$", log, re.MULTILINE)
        state = _state(job, log, silent_s)
        unsaid = UNEXPLAINED if job["status"] in ENDED else LOST
        return cls(
            id=str(job["_id"]),
            state=state,
            reason=(errors or [unsaid])[0] if state == "failed" else "",
            warnings=tuple(_lines(log, "Warning: (.*)")),
            stored=tuple(stored),
        )


def newest_task(items: Iterable[Record]) -> Record | None:
    """Of the items that describe a task, that of the image which was registered last."""
    return max(items, key=lambda item: as_time(item["updated"]), default=None)


def is_job_token(token: Record) -> bool:
    """Whether the server made this token for one job. A login's or a key's has other uses."""
    return "apiKeyId" not in token and "core.user_auth" not in token["scope"]


def _state(job: Record, log: str, silent_s: float) -> str:
    """The server can overwrite a quick worker's first status with 0, and then refuses its last.
    A worker that dies, or loses the server, leaves its status for good."""
    status = job["status"]
    if status in ENDED:
        return ENDED[status]
    if status == CANCELLING:
        return "cancelled" if silent_s > KILLED_S else "running"
    is_silent = silent_s > LOST_S
    if status in WAITING or is_silent:
        if _lines(log, "Error: "):
            return "failed"
        if _lines(log, re.escape(FINISHED)) or (is_silent and _lines(log, "Stored layer ")):
            return "done"
    if _lines(log, STARTED) or job.get("progress"):
        return "failed" if is_silent else "running"
    return "waiting" if status in WAITING else "running"  # Pulling an image is silent, and slow.


def _lines(log: str, start: str) -> list[str]:
    return re.findall(f"^{start}", log, re.MULTILINE)
