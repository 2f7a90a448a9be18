"""A connection to an MQTT broker, which mends itself, and the topics of a scenario."""

import os
import re
import secrets
import socket
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self
from urllib.parse import quote, unquote, urlsplit

from camnet.sim.errors import InputError

PORTS = {"mqtt": 1883, "mqtts": 8883}
USERNAME, PASSWORD, CA = "CAMNET_BROKER_USERNAME", "CAMNET_BROKER_PASSWORD", "CAMNET_BROKER_CA"
"""The environment's variables. The last names a file of certificates, in place of the system's."""
MAX_WAITING, MAX_WAITING_BYTES = 20_000, 100_000_000
"""The most messages that wait to be tracked or to be sent, and the most bytes of the first."""
SESSION_SECONDS = 300
"""For so long, the broker keeps the subscriptions of a client that is away, and their messages."""


def topic(*levels: str) -> str:
    """A topic below camnet/. Any character that is special to MQTT is percent-encoded."""
    special = r"[/+#%\x00-\x1f\x7f-\x9f]"
    return "/".join(["camnet", *(re.sub(special, lambda c: quote(c[0], ""), n) for n in levels)])


class Broker:
    """Connected for the length of a `with` block. `complain` is given a kind and a detail."""

    def __init__(self, url: str, complain: Callable[[str, str], None], *topics: str) -> None:
        """It subscribes to these `topics` whenever it connects."""
        try:
            from paho.mqtt.client import Client, MQTTv5
            from paho.mqtt.enums import CallbackAPIVersion
        except ImportError:
            raise InputError("`broker` needs paho-mqtt: pip install 'camnet[serve]'") from None
        scheme, self._host, self._port = _address(url)
        self._complain, self.topics = complain, list(topics)
        self.admit: Callable[[str, bytes], object] = lambda _, message: message
        """Sees each message at once, in another thread. Any bytes that it returns are queued."""
        self._waiting, self._bytes = deque[tuple[str, bytes]](), 0
        self._change = threading.Condition()
        self.is_connected, self._unsent = False, 0
        client = self._client = Client(
            CallbackAPIVersion.VERSION2, secrets.token_hex(11), protocol=MQTTv5
        )
        if name := os.environ.get(USERNAME):
            client.username_pw_set(name, os.environ.get(PASSWORD))
        if scheme == "mqtts":
            try:
                client.tls_set(os.environ.get(CA) or None)
            except OSError as error:
                raise InputError(f"{CA}: its certificates cannot be read: {error}") from None
        client.reconnect_delay_set(1, 1)
        client.max_queued_messages_set(MAX_WAITING)
        client.on_connect, client.on_message = self._on_connect, self._on_message
        client.on_connect_fail = lambda *_: self._on_trouble("it cannot be reached, or trusted")
        client.on_disconnect = lambda *_: self._on_trouble("the connection was lost")
        client.on_publish = self._on_publish
        client.on_socket_open = self._on_open

    def __enter__(self) -> Self:
        from paho.mqtt.packettypes import PacketTypes
        from paho.mqtt.properties import Properties

        session = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        session.SessionExpiryInterval = SESSION_SECONDS
        # Its id is new, so nothing needs cleaning; and Mosquitto saves no session that began clean.
        self._client.connect_async(
            self._host, self._port, keepalive=5, clean_start=False, properties=session
        )
        self._client.loop_start()
        return self

    def __exit__(self, *_: object) -> None:
        self.wait_until_sent(2.0 * self.is_connected)
        self._client.on_disconnect = None
        self._client.disconnect()
        self._client.loop_stop()

    def publish(self, name: str, message: bytes) -> None:
        """Send a message, now or once the broker is back."""
        with self._change:
            if self._unsent >= MAX_WAITING:
                self._complain("unsent messages", "too many are waiting for the broker")
                return
            self._unsent += 1
        self._client.publish(name, message, qos=1)

    def wait_until_sent(self, seconds: float, leaving: int = 0) -> bool:
        """Wait until it is connected and no more than so many messages are unsent."""
        with self._change:
            return self._change.wait_for(
                lambda: self.is_connected and self._unsent <= leaving, seconds
            )

    def receive(self, seconds: float) -> tuple[str, bytes] | None:
        """The last level of the next message's topic, and the message; or None after so long."""
        with self._change:
            return self._oldest() if self._change.wait_for(lambda: self._waiting, seconds) else None

    def _oldest(self) -> tuple[str, bytes]:
        self._bytes -= len(self._waiting[0][1])
        return self._waiting.popleft()

    def _on_open(self, _client: Any, _data: Any, connection: Any) -> None:
        """Otherwise TCP holds a small message until the last was acknowledged, for up to 40 ms."""
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def _on_connect(self, client: Any, _data: Any, _flags: Any, reason: Any, _more: Any) -> None:
        if reason.is_failure:
            self._on_trouble(f"it refused the connection: {reason}")
            return
        if self.topics:
            client.subscribe([(name, 1) for name in self.topics])
        with self._change:
            self.is_connected = True
            self._change.notify_all()

    def _on_trouble(self, what: str) -> None:
        self.is_connected = False
        self._complain("broker troubles", f"{self._host}:{self._port}: {what}; trying again")

    def _on_publish(self, *_: Any) -> None:
        with self._change:
            self._unsent -= 1
            self._change.notify_all()

    def _on_message(self, _client: Any, _data: Any, message: Any) -> None:
        if message.retain:
            self._complain("late messages", "the broker retained it from before this connection")
            return
        name = unquote(message.topic.rpartition("/")[2])
        if not isinstance(admitted := self.admit(name, message.payload), bytes):
            return
        with self._change:
            self._waiting.append((name, admitted))
            self._bytes += len(admitted)
            while len(self._waiting) > MAX_WAITING or self._bytes > MAX_WAITING_BYTES:
                self._oldest()
                self._complain("dropped messages", "they come faster than they can be tracked")
            self._change.notify_all()


def _address(url: str) -> tuple[str, str, int]:
    """A URL's scheme, host and port. It is not repeated in an error, as it may hold a password."""
    if "@" in url:
        raise InputError(f"`broker` takes no credentials; set {USERNAME} and {PASSWORD}")
    with suppress(ValueError):
        parts = urlsplit(url if "//" in url else f"mqtt://{url}")
        if parts.hostname and parts.scheme in PORTS:
            return parts.scheme, parts.hostname, parts.port or PORTS[parts.scheme]
    raise InputError("`broker` must be mqtt://HOST:PORT, or mqtts://HOST:PORT for TLS")
