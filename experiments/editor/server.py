"""The editor's web server. It answers its own page alone, on the loopback address."""

import json
import socket
from collections.abc import Callable
from pathlib import Path
from typing import Any

import uvicorn
from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from camnet.experiments.editor.backdrop import MOST_BYTES
from camnet.experiments.editor.desk import Desk
from camnet.experiments.editor.sketch import Sketch
from camnet.experiments.editor.storage import ChangedOnDisk
from camnet.sim.errors import InputError

LOOPBACK = "127.0.0.1"
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def listen(port: int) -> socket.socket:
    """With port 0, any that is free."""
    try:
        return socket.create_server((LOOPBACK, port))
    except (OSError, OverflowError):
        raise InputError(f"--port {port} cannot be used; choose another, or leave it out") from None


def server_of(desk: Desk, listening: socket.socket) -> uvicorn.Server:
    """Start it with `run([listening])`."""
    app = application(desk, listening.getsockname()[1])
    return uvicorn.Server(uvicorn.Config(app, log_level="warning", lifespan="off", ws="none"))


def application(desk: Desk, port: int) -> Starlette:
    hosts = {f"{name}:{port}".removesuffix(":80") for name in (LOOPBACK, "localhost")}

    async def guard(request: Request, carry_on: RequestResponseEndpoint) -> Response:
        """A foreign host name means DNS rebinding, and a foreign origin another site's page."""
        host = request.headers.get("host")
        origin = request.headers.get("origin", f"http://{host}")
        may_be_a_form = request.method == "POST" and "x-camnet" not in request.headers
        if host not in hosts or origin != f"http://{host}" or may_be_a_form:
            return JSONResponse({"error": "only the editor's own page is answered"}, 403)
        if int(request.headers.get("content-length", 0)) > MOST_BYTES:
            return JSONResponse({"error": f"the limit is {MOST_BYTES // 10**6} MB"}, 413)
        response = await carry_on(request)
        response.headers.update(HEADERS)
        return response

    def answer(change: Callable[[], None]) -> Response:
        """Change the desk, and answer with all of its state."""
        with desk.lock:
            try:
                change()
            except ChangedOnDisk:
                return JSONResponse({"error": "the file has changed on disk"}, 409)
            except (InputError, OSError) as error:
                return JSONResponse({"error": str(error)}, 400)
            except (ValidationError, ValueError, LookupError, TypeError):
                return JSONResponse({"error": "the request is not one that the page makes"}, 400)
            return JSONResponse(desk.state())

    def action(name: str, act: Callable[[Any], None]) -> Route:
        async def endpoint(request: Request) -> Response:
            body = await request.body()
            return await run_in_threadpool(
                answer, lambda: act(json.loads(body, parse_constant=str))
            )

        return Route(f"/api/{name}", endpoint, methods=["POST"])

    async def image(request: Request) -> Response:
        data, name = await request.body(), request.query_params.get("name", "")
        return await run_in_threadpool(answer, lambda: desk.set_image(data, name))

    def state(request: Request) -> Response:
        with desk.lock:
            return JSONResponse(desk.state())

    def cancel(request: Request) -> Response:
        desk.worker.cancel()  # without the lock, which work that has just ended may be waiting for
        return state(request)

    routes = [
        Route("/api/state", state),
        Route("/api/work", lambda _: JSONResponse(desk.work())),
        Route("/api/frames", lambda _: JSONResponse(desk.replay)),
        Route("/api/plan.png", lambda _: Response(desk.image, media_type="image/png")),
        Route("/api/cancel", cancel, methods=["POST"]),
        Route("/api/image", image, methods=["POST"]),
        action("edit", lambda ask: desk.edit(Sketch(**ask["sketch"]), str(ask.get("gesture", "")))),
        action("undo", lambda _: desk.undo()),
        action("redo", lambda _: desk.redo()),
        action("save", lambda ask: desk.save(str(ask.get("name", "")), ask.get("anyway") is True)),
        action("batch", lambda ask: desk.run_batch(ask["tracker"])),
        action("replay", lambda ask: desk.run_replay(ask["tracker"])),
        action("optimize", lambda ask: desk.optimize(**ask)),
        Mount("/", StaticFiles(directory=Path(__file__).parent / "page", html=True)),
    ]
    return Starlette(routes=routes, middleware=[Middleware(BaseHTTPMiddleware, dispatch=guard)])
