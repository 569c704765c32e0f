"""A job's context, with no process or server around it."""

import threading

import pytest

from svgpcr_client.runner import context
from svgpcr_client.runner.context import Cancelled, JobContext


def test_a_cancel_waits_for_layers_that_are_being_stored_and_lets_no_more_begin():
    events = []
    job = JobContext(events.append, lambda *_: None)
    canceller = threading.Thread(target=lambda: (job.cancel(10), events.append("safe to end")))
    with job.uninterrupted():
        canceller.start()
        canceller.join(0.2)
        job.stored("layer", "1")
    canceller.join()

    assert events == ["Stored layer 1", "safe to end"]
    with pytest.raises(Cancelled):
        job.progress("Mapping", 0.5)
    with pytest.raises(Cancelled), job.uninterrupted():
        pytest.fail("begun")


def test_a_quiet_job_repeats_its_progress_and_takes_its_last_steps_once(monkeypatch):
    monkeypatch.setattr(context, "HEARTBEAT_S", 0.01)
    shown, steps = threading.Semaphore(0), []
    job = JobContext(print, lambda *_: shown.release())
    job.at_close(lambda: steps.append("log out"))
    with job.running():
        assert all(shown.acquire(timeout=5) for _ in range(3))
    job.close()
    assert steps == ["log out"]
