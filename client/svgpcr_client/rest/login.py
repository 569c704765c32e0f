"""Keeping a login alive on a server that ends idle ones.

HistomicsUI renews a token only on a request that follows a minute without any. So a busy job's
token runs out as surely as an idle one's, and the only cure is to fall silent before it does.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from svgpcr.errors import ServerError
from svgpcr_client.rest.server import Server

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
        spare_s = _renew(server) - SILENCE_S
        while spare_s > 0 and not stop.wait(max(spare_s - MARGIN_S, spare_s / 2)):
            with server.session.gate:
                while (wait_s := server.session.last_used + SILENCE_S - time.monotonic()) > 0:
                    if stop.wait(wait_s):
                        return
                spare_s = _renew(server) - SILENCE_S


def _renew(server: Server) -> float:
    """Asks for something that needs a login, and returns the seconds then left."""
    server.get("folder", parentType="user", parentId=server.user_id, limit=1)
    return server.seconds_left()
