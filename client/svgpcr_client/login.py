"""Keeping a login alive on a server that ends idle ones.

HistomicsUI renews a token only on a request that follows a minute without any. So a busy job's
token runs out as surely as an idle one's, and the only cure is to fall silent before it does.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from svgpcr.errors import ServerError
from svgpcr_client.server import Server

SILENCE_S = 61.0
MARGIN_S = 30.0


@contextmanager
def kept_alive(server: Server) -> Iterator[None]:
    """Costs nothing where logins last for days, which is the default."""
    stop = threading.Event()
    threading.Thread(target=_keep_alive, args=(server, stop), daemon=True).start()
    try:
        yield
    finally:
        stop.set()


def _keep_alive(server: Server, stop: threading.Event) -> None:
    with suppress(ServerError):  # The work's own next request reports it.
        left_s = _renew(server)
        while not stop.wait(left_s - SILENCE_S - MARGIN_S):
            with server.session.gate:
                while (wait_s := server.session.last_used + SILENCE_S - time.monotonic()) > 0:
                    if stop.wait(wait_s):
                        return
                left_s = _renew(server)
            if left_s < SILENCE_S:
                return  # This server does not renew logins.


def _renew(server: Server) -> float:
    server.get("folder", parentType="user", parentId=server.user_id, limit=1)
    return server.seconds_left()
