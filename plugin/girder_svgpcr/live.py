"""Live refinement's sessions: where a user's page leaves requests, and her warm job answers.

A session is a record in the database, so that every process of the server sees it. It ends by
being deleted, and its job then ends too.
"""

import time
from collections.abc import Callable
from datetime import datetime, timedelta, timezone

from bson import ObjectId
from girder.exceptions import ValidationException
from girder.models.model_base import Model
from girder.models.setting import Setting
from girder.utility import setting_utilities
from girder_jobs.models.job import Job as Jobs

from girder_svgpcr import jobs
from girder_svgpcr.conventions.jobs import WAITING
from girder_svgpcr.conventions.marks import Record, as_time

IDLE_SETTING = "svgpcr.live_idle_seconds"
"""How long a warm job waits for its user. 0 turns live refinement off."""
BUSY_SHARE = 0.1
"""It waits only this share of that time while other jobs wait for a worker."""
HOLD_S, GLANCE_S = 1.0, 0.03
"""A request for news is held for so long, and the session is looked at so often."""
FORGOTTEN = timedelta(days=1)
"""By then, a session or a queued job that has not changed is taken for dead."""


@setting_utilities.default(IDLE_SETTING)  # type: ignore[untyped-decorator]
def _five_minutes() -> int:
    return 300


@setting_utilities.validator(IDLE_SETTING)  # type: ignore[untyped-decorator]
def _require_seconds(setting: Record) -> None:
    if not str(setting["value"]).isdecimal():
        raise ValidationException("Give whole seconds, or 0 to turn live refinement off.", "value")
    setting["value"] = int(setting["value"])


def is_on() -> bool:
    return bool(Setting().get(IDLE_SETTING))


class Sessions(Model):  # type: ignore[misc]
    def initialize(self) -> None:
        self.name = "svgpcr_live"
        self.ensureIndex(("touched", {"expireAfterSeconds": int(FORGOTTEN.total_seconds())}))

    def ask(
        self, user: Record, slide: Record, request: Record, start: Callable[[ObjectId], Record]
    ) -> Record:
        """Leaves `request` for her job. Unless one is at work on `slide`, `start` starts one."""
        here = {"userId": user["_id"], "itemId": slide["_id"]}
        change = {"$set": {"request": request, "touched": _now()}, "$inc": {"number": 1}}
        session = self.collection.find_one_and_update(
            here, change, {"answer": False}, return_document=True
        )
        if session and self.standing(session, user)["state"] in ("waiting", "running"):
            return dict(session)
        self.end({"userId": user["_id"]})
        session = here | {"_id": ObjectId(), "number": 1, "answered": 0} | change["$set"]  # type: ignore[operator]
        self.collection.insert_one(session)
        try:
            job_id = start(session["_id"])["_id"]
        except BaseException:
            self.end({"_id": session["_id"]})
            raise
        self.collection.update_one({"_id": session["_id"]}, {"$set": {"jobId": job_id}})
        return session

    def next_request(self, own: Record, after: int) -> Record:
        """For the job: the latest request, once it is later than `after`, or else why to end."""
        if not (session := self._awaited(own, "number", after)):
            return {"end": "The session has ended."}
        idle_s, most_s = (
            (_now() - as_time(session["touched"])).total_seconds(),
            Setting().get(IDLE_SETTING),
        )
        is_idle = idle_s > most_s or (idle_s > BUSY_SHARE * most_s and _others_wait(session))
        # A request that came just now keeps the session, as the number no longer matches.
        if is_idle and self.collection.delete_one(own | {"number": after}).deleted_count:
            return {"end": f"Nothing was asked for {idle_s:.0f} s, so the worker is given back."}
        return {"number": session["number"], **session["request"]}

    def answer(self, own: Record, number: int, answer: Record) -> None:
        change = {"answer": answer, "answered": number, "touched": _now()}
        self.collection.update_one(own, {"$set": change})

    def news(self, own: Record, user: Record, after: int) -> Record:
        """For the page: an answer later than `after`, or else how the job stands, if it exists."""
        if not (session := self._awaited(own, "answered", after)):
            return {}
        if session["answered"] > after:
            return dict(self.findOne(own, {"_id": False, "answered": True, "answer": True}) or {})
        return {"job": self.standing(session, user)}

    def end(self, query: Record) -> None:
        """A job that has answered nothing yet may be queued or training, and would not notice."""
        while session := self.collection.find_one_and_delete(query):
            job = "jobId" in session and Jobs().load(session["jobId"], force=True)
            if job and not session["answered"] and job["status"] in (*WAITING, 2):
                Jobs().cancelJob(job)

    def standing(self, session: Record, user: Record) -> Record:
        if "jobId" not in session:
            return {"state": "waiting"}
        job = Jobs().load(session["jobId"], force=True, includeLog=True)
        return jobs.standing(job, user) if job else {"state": "cancelled"}

    def _awaited(self, own: Record, count: str, after: int) -> Record | None:
        """The session without its answer, once that count has passed `after` or time is up."""
        until = time.monotonic() + HOLD_S
        while session := self.findOne(own, {"answer": False}):
            if session[count] > after or time.monotonic() > until:
                return dict(session)
            time.sleep(GLANCE_S)
        return None


def _others_wait(session: Record) -> bool:
    queued = {"handler": "celery_handler", "status": {"$in": WAITING}, "progress": None}
    others = {"_id": {"$ne": session.get("jobId")}, "updated": {"$gt": _now() - FORGOTTEN}}
    return Jobs().findOne(queued | others, ["_id"]) is not None


def _now() -> datetime:
    return datetime.now(timezone.utc)  # noqa: UP017
