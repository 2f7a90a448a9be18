"""A whole deployment on this computer: a Mosquitto of its own, and a process for each node."""

import shutil
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from camnet.experiments.apps.serve.node import for_nodes
from camnet.scenarios.schema.scenario import Scenario
from camnet.scenarios.writing import to_toml
from camnet.sim.errors import InputError

MOSQUITTO = shutil.which("mosquitto") or shutil.which("/usr/sbin/mosquitto")
SETTINGS = "listener {1} {0}\nallow_anonymous true\nset_tcp_nodelay true\nmax_queued_messages 0\n"
MAX_NODES = 64
"""Each takes about 300 MB."""


class Rehearsal:
    """Runs for the length of a `with` block. The broker listens on the loopback address alone."""

    settings = SETTINGS
    """Mosquitto's, with places for its host, its port and its folder."""

    def __init__(
        self, scenario: Scenario, tell: Callable[[str], None], options: Sequence[str] = ()
    ) -> None:
        """`tell` is given what the nodes say. `options` are added to each node's `serve`."""
        if not MOSQUITTO:
            raise InputError("`nodes` needs Mosquitto; on Debian, apt install mosquitto")
        if len(scenario.cameras) > MAX_NODES:
            raise InputError(f"`nodes` starts at most {MAX_NODES} nodes on one computer")
        self._scenario, self._tell, self._options = for_nodes(scenario), tell, options
        self.nodes: dict[str, subprocess.Popen[Any]] = {}
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            self._address = free.getsockname()
        self.url = "mqtt://{}:{}".format(*self._address)

    def __enter__(self) -> Self:
        with ExitStack() as self._stack:
            self._folder = Path(self._stack.enter_context(TemporaryDirectory()))
            (self._folder / "scenario.toml").write_text(to_toml(self._scenario), "utf-8")
            self.start_broker()
            first, *others = (camera.name for camera in self._scenario.cameras)
            self.start_nodes([first])  # alone, since it may have kernels to compile
            self.start_nodes(others)
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def start_broker(self) -> None:
        settings = self._folder / "mosquitto.conf"
        settings.write_text(self.settings.format(*self._address, self._folder))
        self.broker = self._start([str(MOSQUITTO), "-c", str(settings)], stderr=subprocess.DEVNULL)
        while self.broker.poll() is None:
            with socket.socket() as client:
                if not client.connect_ex(self._address):
                    return
            time.sleep(0.02)
        raise InputError("Mosquitto did not start")

    def start_nodes(self, names: Sequence[str]) -> None:
        """Start some nodes, and wait until they are tracking."""
        command = [sys.executable, "-m", "camnet", "serve", str(self._folder / "scenario.toml")]
        for name in names:
            own = [*self._options, "--broker", self.url, f"--node={name}"]
            self.nodes[name] = self._start(command + own, stderr=subprocess.PIPE, text=True)
        for name in names:
            lines, said = self.nodes[name].stderr, "it stopped"
            assert lines
            while "Tracking camnet/" not in said:
                if not (line := lines.readline()):
                    raise InputError(f"node {name}: {said.removeprefix('camnet: ')}")
                said = line.strip()
            threading.Thread(target=self._pass_on, args=[name, lines], daemon=True).start()

    def stop_nodes(self) -> None:
        """Let the nodes report their remaining steps, and end."""
        for node in self.nodes.values():
            node.terminate()
        for node in self.nodes.values():
            node.wait()

    def _start(self, command: list[str], **streams: Any) -> subprocess.Popen[Any]:
        process = subprocess.Popen(command, **streams)
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        return process

    def _pass_on(self, name: str, lines: Any) -> None:
        with lines:
            for line in lines:
                self._tell(f"{name}: {line.strip().removeprefix('camnet: ')}")
