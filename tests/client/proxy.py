"""A loopback proxy in front of the tests' own Girder, which fails chosen requests."""

import re
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


@dataclass
class Fault:
    """What happens to the requests whose "METHOD path?query" matches `pattern`.

    An `effect` is a status to answer with, a function to call before passing the request on, or:
    "drop" hangs up at once; "lose" hangs up after Girder has acted; "cut" sends half the reply;
    "delay" holds the reply for `DELAY_S`.
    """

    pattern: str
    effect: object
    times: float = 1
    after: int = 0
    hits: int = 0

    def strikes(self, request):
        if not re.search(self.pattern, request):
            return False
        self.hits += 1
        return self.after < self.hits <= self.after + self.times


DELAY_S = 3.0


@dataclass
class Proxy:
    api_url: str = ""
    faults: list = field(default_factory=list)
    requests: list = field(default_factory=list)

    def count(self, pattern):
        return sum(bool(re.search(pattern, request)) for request in self.requests)


@contextmanager
def running_proxy(girder_url):
    proxy, lock = Proxy(), threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            request = f"{self.command} {self.path.removeprefix('/api/v1/')}"
            with lock:
                proxy.requests.append(request)
                effect = next((f.effect for f in proxy.faults if f.strikes(request)), None)
            if effect == "drop":
                return
            if isinstance(effect, int):
                self.answer(effect, [], b'{"message": "Planted fault."}')
                return
            if callable(effect):
                effect()
            girder = HTTPConnection(urlsplit(girder_url).netloc)
            girder.request(self.command, self.path, body, dict(self.headers))
            reply = girder.getresponse()
            content = reply.read()
            girder.close()
            time.sleep(DELAY_S if effect == "delay" else 0)
            if effect != "lose":
                kept = [(key, reply.headers.get(key, "")) for key in ("Content-Type",)]
                self.answer(reply.status, kept, content, cut=effect == "cut")

        def answer(self, status, headers, content, cut=False):
            try:
                self.send_response(status)
                for key, value in [*headers, ("Content-Length", len(content))]:
                    self.send_header(key, value)
                self.end_headers()
                self.wfile.write(content[: len(content) // 2] if cut else content)
            except ConnectionError:
                pass  # The client timed out.

        do_GET = do_POST = do_PUT = do_DELETE = relay  # noqa: N815

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        proxy.api_url = f"http://127.0.0.1:{server.server_port}/api/v1"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield proxy
        finally:
            server.shutdown()
