"""The editor's web server. It listens on the loopback address, and requires a secret token.

The token is the first part of every path, so the page's relative addresses all carry it. A cookie
would not do: browsers send cookies to every port of a host, and so to other accounts' servers.
"""

import json
import mimetypes
import secrets
import socket
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from camnet.experiments.apps.editor import importing
from camnet.experiments.apps.editor.backdrop import MAX_IMAGE_BYTES
from camnet.experiments.apps.editor.camera_view import view_png
from camnet.experiments.apps.editor.state import EditorState, NeedsConfirmation
from camnet.sim.errors import InputError

LOOPBACK = "127.0.0.1"
TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class EditorServer:
    """Serves one editor at `address`, which holds the token. Port 0 means any that is free."""

    def __init__(self, state: EditorState, port: int = 0) -> None:
        try:
            self._socket = socket.create_server((LOOPBACK, port))
        except (OSError, OverflowError):
            raise InputError(f"port {port} cannot be used; choose another") from None
        # Otherwise each answer's body waits 40 ms for its headers to be acknowledged.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        (host, port), token = self._socket.getsockname(), secrets.token_hex(16)
        self.address = f"http://{host}:{port}/{token}/"
        app = application(state, port, token)
        self._server = uvicorn.Server(
            uvicorn.Config(app, log_level="warning", access_log=False, lifespan="off", ws="none")
        )

    def run(self) -> None:
        """Serve until interrupted, or until `stop` is called."""
        with self._socket:
            self._server.run([self._socket])

    def stop(self) -> None:
        """Make `run` return."""
        self._server.should_exit = True


def application(state: EditorState, port: int, token: str) -> Starlette:
    """Return the web application, which answers only requests to this port with this token."""
    for suffix, kind in TYPES.items():  # Windows' own table can call a script plain text
        mimetypes.add_type(kind, suffix)
    hosts = {f"{name}:{port}".removesuffix(":80") for name in (LOOPBACK, "localhost")}

    async def guard(request: Request, call_next: RequestResponseEndpoint) -> Response:
        """A foreign host name means DNS rebinding, and a foreign origin another site's page."""
        given = request.scope["raw_path"].removeprefix(b"/").partition(b"/")[0]
        host = request.headers.get("host")
        origin = request.headers.get("origin", f"http://{host}")
        has_token = secrets.compare_digest(given, token.encode())
        response: Response
        if not has_token or host not in hosts or origin != f"http://{host}":
            response = PlainTextResponse("Open the whole address that camnet edit printed.", 403)
        elif "transfer-encoding" in request.headers:
            response = JSONResponse({"error": "A request must state its length."}, 411)
        elif int(request.headers.get("content-length", 0)) > MAX_IMAGE_BYTES:
            response = JSONResponse({"error": f"The limit is {MAX_IMAGE_BYTES // 10**6} MB."}, 413)
        else:
            response = await call_next(request)
        response.headers.update(HEADERS)
        return response

    middleware = [Middleware(BaseHTTPMiddleware, dispatch=guard)]
    return Starlette(routes=[Mount(f"/{token}", routes=_routes(state))], middleware=middleware)


def _routes(state: EditorState) -> list[BaseRoute]:
    def changing(change: Callable[..., object]) -> Callable[..., dict[str, Any]]:
        """A handler that changes the state, and answers with all that the page shows."""

        def handler(**fields: Any) -> dict[str, Any]:
            with state.lock:
                change(**fields)
                return state.view()

        return handler

    def camera_view(camera: str, large: str | None = None, version: str = "") -> bytes:
        with state.lock:
            shown = state.shown.camera(int(camera))
        return view_png(*shown, 440 if large is None else 1100)

    def cancel() -> dict[str, Any]:
        state.jobs.worker.cancel()  # without the lock, which finishing work may be waiting for
        return reads["state"]()

    reads: dict[str, Callable[..., Any]] = {
        "state": changing(lambda: None),
        "status": state.status,
        "frames": lambda: state.jobs.frames,
        "plan.png": lambda **_: state.image or b"",
        "view.png": camera_view,
    }
    changes: dict[str, Callable[..., object]] = {
        "edit": state.apply,
        "image": state.set_image,
        "plan": lambda **plan: state.edit(importing.with_plan(state.draft, state.scenario, **plan)),
        "link": lambda ends: state.edit(state.shown.with_link_toggled(ends)),
        "unlink": lambda: state.edit(state.shown.with_only([])),
        "check": state.shown.check,
        "earlier": state.settle_earlier,
        "undo": lambda: state.step_history(back=True),
        "redo": lambda: state.step_history(back=False),
        "reload": state.reload,
        "save": state.save,
        "batch": state.jobs.run_batch,
        "replay": state.jobs.run_replay,
        "optimize": state.jobs.optimize,
    }
    writes: dict[str, Callable[..., Any]] = {
        **{name: changing(change) for name, change in changes.items()},
        "upload": lambda data, name="": {"file": state.recovery.keep_upload(data, name)},
        "preview": importing.preview,
        "cancel": cancel,
    }
    return [
        *(_api("GET", name, handler) for name, handler in reads.items()),
        *(_api("POST", name, handler) for name, handler in writes.items()),
        Mount("/", StaticFiles(directory=Path(__file__).parent / "page", html=True)),
    ]


def _api(method: str, name: str, handler: Callable[..., Any]) -> Route:
    """A route that calls a handler with the query and the body. It answers JSON, or a PNG."""

    def reply(query: Mapping[str, str], body: bytes) -> Response:
        try:
            is_upload = name in ("image", "upload")
            fields = {"data": body} if is_upload else json.loads(body or "{}", parse_constant=str)
            result = handler(**query, **fields)
        except NeedsConfirmation as question:
            return JSONResponse({"error": str(question), "topic": question.topic}, 409)
        except InputError as error:
            return JSONResponse({"error": str(error)}, 400)
        except OSError as error:
            return JSONResponse({"error": f"Cannot write the file: {error.strerror}"}, 400)
        except (ValueError, LookupError, TypeError):
            return JSONResponse({"error": "The request is malformed."}, 400)
        is_png = isinstance(result, bytes)
        return Response(result, media_type="image/png") if is_png else JSONResponse(result)

    async def endpoint(request: Request) -> Response:
        return await run_in_threadpool(reply, request.query_params, await request.body())

    return Route(f"/api/{name}", endpoint, methods=[method])
