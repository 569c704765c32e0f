"""The connection: logins, time-outs, retries and secrets."""

import math
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from svgpcr.cache import sealed
from svgpcr.errors import ServerError
from svgpcr_client.rest import server as connection
from svgpcr_client.rest.login import SILENCE_S, kept_alive
from svgpcr_client.rest.server import Server, connect
from svgpcr_client.results.storage import private_folder
from svgpcr_client.runner.cache import GirderCache
from tests.client.proxy import Fault


@pytest.mark.parametrize(
    ("environment", "message"),
    [
        ({}, "Set GIRDER_API_URL"),
        ({"GIRDER_API_URL": "dsa/api/v1", "GIRDER_TOKEN": "t"}, "Set GIRDER_API_URL"),
        ({"GIRDER_API_URL": "http://127.0.0.1/api/v1"}, "Set GIRDER_API_KEY"),
    ],
)
def test_a_missing_setting_is_named(monkeypatch, environment, message):
    for name in ("GIRDER_API_URL", "GIRDER_API_KEY", "GIRDER_TOKEN"):
        monkeypatch.setenv(name, environment.get(name, ""))
    with pytest.raises(ServerError, match=message):
        connect()


@pytest.mark.parametrize("name", ["GIRDER_API_KEY", "GIRDER_TOKEN"])
def test_a_wrong_secret_is_refused_and_never_shown(svgpcr, monkeypatch, proxy, name):
    monkeypatch.delenv("GIRDER_API_KEY", raising=False)
    monkeypatch.setenv("GIRDER_API_URL", proxy.api_url)
    monkeypatch.setenv(name, "NotTheRightSecret")
    output = svgpcr("dsa", "clean", status=1).output
    assert "NotTheRightSecret" not in output + "".join(proxy.requests)
    assert len(output.splitlines()) == 1


def test_an_address_that_is_not_the_api_is_one_line(girder_server, lead, proxy):
    with pytest.raises(ServerError, match="Check the address"):
        Server(girder_server.url, lead.job_token).seconds_left()


def test_a_key_logs_in_again_when_its_token_has_ended(girder_server, lead, folder):
    server = Server(girder_server.api_url, api_key=lead.api_key())
    server.delete("token/session")
    assert server.get(f"folder/{folder['_id']}")["name"] == folder["name"]


def test_a_download_sent_on_to_another_server_goes_without_the_token(lead, folder, proxy):
    link = {"name": "link", "linkUrl": f"{proxy.api_url}/token/current"}
    file = lead.client.post("file", {"parentType": "folder", "parentId": folder["_id"], **link})
    assert lead.server.download(f"file/{file['_id']}/download") == b"null"
    assert proxy.requests == ["GET token/current"]


def test_retries_are_bounded_and_an_unsafe_request_is_sent_once(lead, proxy, monkeypatch):
    server = Server(proxy.api_url, lead.token)
    proxy.faults = [Fault("system/version", "drop", math.inf), Fault("^POST", "lose")]
    with pytest.raises(ServerError, match="failed to answer GET system/version"):
        server.get("system/version")
    assert len(proxy.requests) == 1 + len(connection.PAUSES_S)
    with pytest.raises(ServerError):
        server.post("folder", parentType="user", parentId=lead.id, name="Once")
    assert proxy.count("^POST") == 1

    monkeypatch.setattr(connection, "TIMEOUT_S", (5, 0.1))
    proxy.faults = [Fault("system/version", "delay", math.inf)]
    with pytest.raises(ServerError, match="ReadTimeout"):
        server.get("system/version")


def test_the_cache_outlives_a_job_keeps_to_its_limit_and_misses_for_free(lead, folder, proxy):
    results = private_folder(Server(proxy.api_url, lead.job_token))
    first = GirderCache(results, folder, pytest.fail, limit_bytes=2.5 * len(sealed("a", b"a" * 10)))
    for key in "abc":
        first.put(key, key.encode() * 10)
    second = GirderCache(results, folder, pytest.fail)
    proxy.requests.clear()
    assert (second.get("a"), proxy.requests) == (None, [])
    assert second.get("b") == b"b" * 10
    lead.client.delete(f"item/{lead.stored('cache', folder)[0]['_id']}")
    assert second.get("c") is None


def test_a_busy_job_outlives_a_short_login(girder_server, lead, folder):
    """It takes over a minute, since HistomicsUI renews a login only after a minute's silence."""
    setting = "histomicsui.login_session_expiry_minutes"
    if "histomicsui" not in girder_server.admin.client.get("system/plugins")["loaded"]:
        pytest.skip("This Girder has no HistomicsUI, which is what ends idle logins.")
    kept, left_alone = (Server(girder_server.api_url, lead.account.job_token()) for _ in range(2))
    admin_key, path = girder_server.admin.api_key(), f"folder/{folder['_id']}"

    def work(server, seconds):
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            server.get(path)
            time.sleep(0.5)

    girder_server.set({setting: (SILENCE_S + 8) / 60})
    try:
        with ThreadPoolExecutor() as threads:
            with kept_alive(kept):
                control = threads.submit(work, left_alone, 2 * SILENCE_S)
                work(kept, SILENCE_S)
            with pytest.raises(ServerError, match="401"):
                control.result()
        work(kept, 1)
    finally:
        Server(girder_server.api_url, api_key=admin_key).delete("system/setting", key=setting)
