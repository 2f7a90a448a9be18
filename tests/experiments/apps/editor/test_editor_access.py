"""Who can reach the editor's server."""

import socket
import stat
import webbrowser
from concurrent.futures import Future
from pathlib import Path
from urllib.request import url2pathname

import httpx
import pytest

from camnet.experiments.apps.editor.browser import opened_in_browser


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "example.test:8123"},
        {"Origin": "http://example.test"},
        {"Origin": "http://127.0.0.1:9"},
        {"Origin": "null"},
    ],
)
def test_other_origins_and_host_names_are_refused(room, headers):
    assert room.client.get("/api/state", headers=headers).status_code == 403
    assert room.client.post("/api/save", json={}, headers=headers).status_code == 403


@pytest.fixture
def client(editors):
    """A client of a real server."""
    with httpx.Client(base_url=editors("ring8").address, trust_env=False, timeout=None) as client:
        yield client


def test_every_route_needs_the_token(client, editors, capfd):
    address, other = client.base_url, httpx.URL(editors("ring8").address)
    token = address.path.strip("/")
    assert address.host == "127.0.0.1" and len(token) >= 32
    reads = ["", "main.js", "icon.svg", "api/state", "api/status", "api/frames", "api/plan.png"]
    reads += ["api/view.png?camera=0"]
    writes = ["edit", "undo", "redo", "reload", "save", "image", "batch", "optimize", "cancel"]
    writes += ["upload", "preview", "plan", "link", "unlink", "check", "earlier"]
    for prefix in ("/", other.path, f"/{token[:-1]}/", f"/{token}0/", "/é/"):
        asks = [("GET", path) for path in reads] + [("POST", f"api/{name}") for name in writes]
        for method, path in asks:
            answer = client.request(method, address.join(prefix + path), json={})
            assert answer.status_code == 403 and token not in f"{answer.text}{answer.headers}"
    for path in reads:
        answer = client.get(path)
        assert (answer.status_code, answer.headers["referrer-policy"]) == (200, "no-referrer")
    assert not client.cookies and token not in "".join(capfd.readouterr())


def test_an_upload_may_have_50_mb_and_must_state_its_length(client):
    data = bytes(50_000_000)
    bodies = data, data + b"1", iter([data, b"1"])
    assert [client.post("api/upload", content=b).status_code for b in bodies] == [200, 413, 411]


def test_answers_are_sent_without_delay(editors):
    editor = editors("ring8")
    assert editor.address
    assert editor._server._socket.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def test_the_browser_is_given_a_private_file_and_not_the_token(monkeypatch):
    opened = Future()
    monkeypatch.setattr(webbrowser, "open", opened.set_result)
    with opened_in_browser("http://127.0.0.1:1/secret/"):
        file = Path(url2pathname(opened.result(10).removeprefix("file://")))
        assert (
            "secret" not in opened.result() and "url=http://127.0.0.1:1/secret/" in file.read_text()
        )
        assert stat.S_IMODE(file.parent.stat().st_mode) == 0o700
    assert not file.parent.exists()
