"""MTIC written as one node. Try: camnet run ring8 --plugin FILE --set tracker.kind=mtic-node"""

import numpy as np
from numpy.linalg import det, eigvalsh, inv, solve

import camnet


@camnet.register("mtic-node")
class MticNode(camnet.Node):
    """Multi-target information consensus, in the textbook's letters."""

    def observe(self, scan):
        self.held = {target: self.propose(x, P, scan) for target, (x, P) in self.tracks.items()}

    def propose(self, x, P, scan):
        """One track's (v, V, W)."""
        setup = self.setup
        H, R, J = setup.H, setup.R, inv(P)
        S = H @ P @ H.T + R
        d = scan - H @ x
        distance = np.einsum("ni,ij,nj->n", d, inv(S), d)
        gated = 1 - np.exp(-distance / 2) <= setup.gate
        pd = setup.pd(H @ x, S)
        if pd == 0 or not gated.any():
            return J @ x / setup.members, J / setup.members, J / setup.members

        d, weights = d[gated], pd * np.exp(-distance[gated] / 2) / (2 * np.pi * np.sqrt(det(S)))
        beta = weights / (weights.sum() + setup.clutter_density * (1 - pd * setup.gate))
        y = beta @ d
        C = (d.T * beta) @ d - np.outer(y, y) - beta.sum() * S
        K = P @ H.T @ inv(S)
        V = J / setup.members + H.T @ inv(R) @ H
        return V @ x + H.T @ inv(R) @ y, V, J / setup.members + inv(P + K @ C @ K.T) - J

    def send(self):
        return self.held

    def receive(self, messages):
        self.held = {
            target: [
                mine + self.setup.epsilon * sum(m[target][part] - mine for m in messages.values())
                for part, mine in enumerate(parts)
            ]
            for target, parts in self.held.items()
        }

    def estimate(self):
        for target, (v, V, W) in self.held.items():
            P = inv(self.setup.members * W) if eigvalsh(W)[0] > 0 else self.tracks[target][1]
            self.tracks[target] = solve(V, v), P
        return self.tracks
