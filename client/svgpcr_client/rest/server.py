"""A connection to Girder: time-outs, bounded retries, and errors that never show a key.

girder-client has none of these: it waits for ever, and its errors quote the whole address.
"""

import os
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import Any, TypeVar

import requests
from girder_client import GirderClient, HttpError

from svgpcr.errors import ServerError
from svgpcr_client.conventions.jobs import is_job_token
from svgpcr_client.conventions.marks import Record as Record
from svgpcr_client.conventions.marks import as_time

Given = TypeVar("Given")
Result = TypeVar("Result")

TIMEOUT_S = (10.0, 300.0)
"""To connect, and between two bytes of a reply. Girder is silent while it stores a layer."""
PAUSES_S = (0.2, 1.0, 3.0, 9.0)
"""Before each retry."""
JOB_RETRIES = 10
"""More of them, at the last pause. They let a job's work outlast a restart of the server."""
PARALLEL_REQUESTS = 4
LOGIN = "api_key/token"
PASSING_STATUSES = (408, 429, 500, 502, 503, 504)


class RefusedError(ServerError):
    """The server understood a request and said no. Girder says 400 for what does not exist."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class NoRouteError(ServerError):
    """Nothing is at that address: a plugin is missing, or it was not Girder that answered."""


class Server:
    """One account on one Girder. It may be used from several threads at once."""

    def __init__(
        self, api_url: str, token: str = "", api_key: str = "", more_retries: int = 0
    ) -> None:
        self.api_url = api_url.rstrip("/")
        self._pauses_s = PAUSES_S + PAUSES_S[-1:] * more_retries
        self.session = _Session()
        self._api_key = api_key
        self._client = GirderClient(apiUrl=self.api_url)
        self._lent = ExitStack()  # girder-client takes a session only for the length of a block.
        self._lent.enter_context(self._client.session(self.session))
        self._client.setToken(token)
        if api_key:
            self._log_in()

    def get(self, path: str, /, **parameters: object) -> Any:
        return self.attempt(f"GET {path}", lambda client: client.get(path, parameters))

    def list_all(self, path: str, /, **parameters: object) -> list[Record]:
        """A whole listing in one reply. Pages sorted by name repeat or skip equal names."""
        return list(self.get(path, **parameters, limit=0, sort="_id"))

    def download(self, path: str, /, **parameters: object) -> bytes:
        reply = self.attempt(f"GET {path}", lambda client: client.get(path, parameters, False))
        return bytes(reply.content)

    def put(self, path: str, body: object = None, /, **parameters: object) -> Any:
        return self.attempt(f"PUT {path}", lambda client: client.put(path, parameters, json=body))

    def post(self, path: str, /, *, repeatable: bool = False, **form: object) -> Any:
        """Unless doing it twice is harmless, it is sent once: a lost reply may hide a success."""
        return self.attempt(
            f"POST {path}", lambda client: client.post(path, data=form), repeatable=repeatable
        )

    def delete(self, path: str, /, **parameters: object) -> None:
        """What is already gone counts as deleted, so that a repeat is harmless."""
        try:
            self.attempt(f"DELETE {path}", lambda client: client.delete(path, parameters))
        except RefusedError as refusal:
            if refusal.status != 400:
                raise

    def find(self, path: str, /, **parameters: object) -> Any:
        """As `get`, but None for what does not exist or is hidden from this account."""
        try:
            return self.get(path, **parameters)
        except RefusedError as refusal:
            if refusal.status == 401:
                self.seconds_left()
            return None

    def attempt(
        self, request: str, send: Callable[[GirderClient], Result], repeatable: bool = True
    ) -> Result:
        """Runs `send`, again after a passing fault, and once more after a new login."""
        pauses = iter(self._pauses_s if repeatable else ())
        may_log_in, failure = True, ServerError
        while True:
            try:
                return send(self._client)
            except HttpError as error:
                if error.status == 401 and may_log_in:
                    may_log_in = False
                    if self._api_key and request != f"POST {LOGIN}":
                        self._log_in()
                    continue
                said = _message(error.response)
                reason = f"{error.status} {said or error.response.reason}"
                if error.status not in PASSING_STATUSES:
                    if said:
                        message = f"{self.api_url} refused {request}: {reason}"
                        raise RefusedError(message, error.status) from None
                    pauses = iter(())
                    failure = NoRouteError if error.status == 404 else failure
            except requests.RequestException as error:
                reason = type(error).__name__
            if (pause_s := next(pauses, None)) is None:
                raise failure(
                    f"{self.api_url} failed to answer {request} ({reason}). "
                    "Check the address and the server, then try again."
                )
            time.sleep(pause_s)

    @cached_property
    def user_id(self) -> str:
        return str(self._token()[0]["userId"])  # A job's token may not ask for /user/me.

    def seconds_left(self) -> float:
        """Until the login ends. Fails if it has: Girder then shows what is public, and no error."""
        return self._token()[1]

    def end_job_login(self) -> None:
        """Revokes a token that was made for one job, since the worker prints it in the log."""
        with suppress(ServerError):  # The plugin revokes it too, and it runs out by itself.
            if is_job_token(self._token()[0]):
                self.delete("token/session")

    def _token(self) -> tuple[Record, float]:
        def ask(client: GirderClient) -> tuple[Record, float]:
            reply = client.get("token/current", jsonResp=False)
            if not (token := reply.json()) or "userId" not in token:
                return {}, 0.0
            expires = as_time(token["expires"])
            return token, (expires - parsedate_to_datetime(reply.headers["Date"])).total_seconds()

        token, left_s = self.attempt("GET token/current", ask)
        if left_s < 1:
            raise ServerError(f"The login to {self.api_url} is wrong or has expired. Log in again.")
        return token, left_s

    def _log_in(self) -> None:
        # girder-client's own login puts the key in the address, which servers log.
        reply = self.post(LOGIN, repeatable=True, key=self._api_key, duration=7)
        self._client.setToken(reply["authToken"]["token"])


def connect(url: str | None = None) -> Server:
    """The server at `url` or GIRDER_API_URL, as the owner of GIRDER_API_KEY or GIRDER_TOKEN."""
    url = url or os.environ.get("GIRDER_API_URL")
    api_key, token = (os.environ.get(f"GIRDER_{name}", "").strip() for name in ("API_KEY", "TOKEN"))
    if not url or not url.startswith(("http://", "https://")):
        raise ServerError("Set GIRDER_API_URL to the server, such as https://HOST/api/v1.")
    if not api_key and not token:
        raise ServerError("Set GIRDER_API_KEY to a key from My account > API keys in Girder.")
    server = Server(url, token, api_key)
    server.seconds_left()
    return server


def in_parallel(work: Callable[[Given], Result], given: Iterable[Given]) -> list[Result]:
    """Overlaps the waits of several requests. The first failure drops those not yet sent."""
    with ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
        return list(pool.map(work, given))


class _Session(requests.Session):
    """Keeps connections open, and knows when it last spoke. Holding `gate` silences it."""

    def __init__(self) -> None:
        super().__init__()
        self.gate = threading.RLock()
        self.last_used = time.monotonic()

    def request(self, *arguments: Any, **options: Any) -> requests.Response:
        with self.gate:
            self.last_used = time.monotonic()
        options["timeout"] = TIMEOUT_S
        try:
            return super().request(*arguments, **options)
        finally:
            self.last_used = time.monotonic()

    def rebuild_auth(
        self, prepared_request: requests.PreparedRequest, response: requests.Response
    ) -> None:
        """A download may be sent on to a storage service, which must not see the token."""
        if self.should_strip_auth(response.url, prepared_request.url):  # type: ignore[no-untyped-call]
            prepared_request.headers.pop("Girder-Token", None)


def _message(response: requests.Response) -> str:
    """Girder's reason; empty if something else answered, whose 404 says nothing of our data."""
    try:
        body = response.json()
        # On some routes Girder 5 wraps its error in a string, several times over.
        text = body.replace("\\", "") if isinstance(body, str) else str(body["message"])
    except (ValueError, KeyError, TypeError):
        return ""
    return " ".join(text.split())[:300]
