"""The real channel of a node in its own process: msgpack messages to and from its neighbours.

A message is [step, round, the neighbours that the sender has stopped hearing, the tracker's own].
"""

import math
import threading
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from camnet.experiments.apps.serve.messages import MAX_BYTES
from camnet.sim.arrays import Bools, Ints
from camnet.sim.errors import InputError
from camnet.sim.network.channel import Channel
from camnet.sim.network.messages import decode, encode
from camnet.sim.network.topology import Network
from camnet.sim.protocols import LoneNode

DEADLINE = 1.0
"""Seconds for which a round waits. A neighbour that misses it is not awaited until it is back."""
MOST_KEPT = 256
"""Messages of each neighbour that wait for their round."""
MISSED = 2
"""Steps of silence after which a node says that it has stopped hearing a neighbour. That is before
`regional` stands in for it."""


class BrokerChannel(Channel):
    """Rounds in step with the neighbours. `put` may be called from another thread."""

    is_perfect = False

    def __init__(
        self,
        network: Network,
        camera: int,
        send: Callable[[bytes], None],
        complain: Callable[[str, str], None],
    ) -> None:
        super().__init__(network)
        self._camera, self._send, self._complain = camera, send, complain
        incoming = np.flatnonzero(network.links.receiver == camera).tolist()
        self.links = {network.links.sender.item(link): link for link in incoming}
        """Each neighbour's link to this node."""
        self._boxes = {sender: dict[tuple[int, int], Any]() for sender in self.links}
        self._awaited, self._latest = set(self.links), dict.fromkeys(self.links, -math.inf)
        self._round: tuple[float, int] = -math.inf, 0
        self._silences, self._change = Counter[int](), threading.Condition()
        self.unheard_until = -math.inf
        """The last step in which a neighbour may be standing in for this node."""

    def begin(self, node: LoneNode) -> None:
        """Carry the messages of a new run."""
        if node.first_step < self._round[0]:
            self.unheard_until = -math.inf
        self._node, self._round = node, (node.first_step, -1)

    def put(self, sender: int, packed: bytes) -> int:
        """Keep a neighbour's message for its round, and return its step."""
        match decode(packed) if len(packed) <= MAX_BYTES else None:
            case (int(step), int(turn), tuple(missed), message) if abs(step) < 2**53:
                pass
            case _:
                raise InputError(f"it is not a node's message of at most {MAX_BYTES:,} bytes")
        with self._change:
            box, self._latest[sender] = self._boxes[sender], step
            if step >= self._round[0] - 1:
                self._awaited.add(sender)
            if self._camera in missed:
                self.unheard_until = step + 1
            if (step, turn) < self._round or (step, turn) in box:
                self._complain("late messages", "a neighbour's was repeated, or missed its round")
                return step
            box[step, turn] = message
            if len(box) > MOST_KEPT:
                del box[next(iter(box))]
            self._change.notify()
        return step

    def carry(
        self, sizes: Ints, up: Bools, cut: Ints, now: float, time_left: float
    ) -> tuple[Bools, float]:
        step, boxes = self._node.first_step + round(now / self.network.step), self._boxes
        key = self._round = step, self._round[1] + 1 if step == self._round[0] else 0
        missed = [sender for sender, steps in self._silences.items() if steps >= MISSED]
        self._send(encode((*key, missed, self._node.message())))

        def missing() -> set[int]:
            """One that is two steps further has nothing more to send for this one."""
            return {n for n in self._awaited if key not in boxes[n] and self._latest[n] < step + 2}

        with self._change:
            self._change.wait_for(lambda: not missing(), DEADLINE)
            self._awaited -= missing()
            heard = {sender: box.pop(key) for sender, box in boxes.items() if key in box}
        if not key[1]:
            self._silences = Counter({n: self._silences[n] + 1 for n in boxes if n not in heard})
        delivered = np.zeros(len(self.network.links.sender), bool)
        for sender, message in heard.items():
            try:
                self._node.take(sender, message)
                delivered[self.links[sender]] = True
            except InputError as error:
                self._complain("malformed messages", str(error))
        return delivered, 0.0
