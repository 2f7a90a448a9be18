"""Appearance: what each track looks like, and how much a likeness says.

Each camera's *tint* is the mean feature of the people whom it has seen, and is taken from all its
features. A track's template is the mean of those, and a similarity to it is a dot product. From
sure matches the gallery learns that similarity's mean and variance, for a detection's own track and
for the others. Its log-likelihood ratio is then linear, as in Fisher's discriminant, and is about 0
for features that say nothing.
"""

import copy
from typing import Self

import numpy as np

from camnet.sim.arrays import Floats, Ints, unit_rows
from camnet.trackers.core.gating import Pairs

SURE = 0.8
"""A match that is this likely is learnt from."""
TEMPLATE_MEMORY, SIMILARITY_MEMORY, TRUST = 100, 5000, 20
"""How many detections a template and the similarities remember. The likelihood ratio is shrunk
towards 1 until many more than TRUST matches are known."""
UNTINTED, TINT_MEMORY = 4, 200
"""No tint counts as UNTINTED people, and about TINT_MEMORY of them are remembered."""
STRANGERS, ALIKE = 2, 0.5
"""Until two people have been seen together, others are taken to be ALIKE times as similar as the
same person is. That counts as so many matches."""
SETTLED = 3
"""A template is compared with others once it is of so many detections."""
MOST_EVIDENCE, MOST_LIKENESS = 4.0, 9.0
"""The bounds on the log-likelihood ratio of one detection, which may show someone else's clothes,
and of a whole template."""

ENTRY = np.dtype([("id", np.int64), ("count", float), ("cameras", np.int64)])
"""`cameras` has a bit for those that have counted the track in their tint."""


class Gallery:
    """The templates of live tracks and of people who were lost, in order of track id."""

    def __init__(self, length: int, cameras: int) -> None:
        self._entries, self._templates = np.zeros(0, ENTRY), np.zeros((0, length))
        self._tints, self._people = np.zeros((cameras, length)), np.full(cameras, UNTINTED)
        self._moments = np.zeros((2, 3))
        """For own and other tracks: the count, sum and sum of squares of the similarities."""

    @property
    def numbers(self) -> int:
        """How many numbers it takes to send the gallery."""
        return sum(each.nbytes for each in vars(self).values()) // 8

    @property
    def length(self) -> int:
        """How many numbers a feature has."""
        return int(self._templates.shape[1])

    def copy(self) -> Self:
        """A copy for the next step to change."""
        later = copy.copy(self)
        vars(later).update({name: each.copy() for name, each in vars(self).items()})
        return later

    def ratios(self, tracks: Ints, camera: int, features: Floats) -> Floats:
        """(tracks, detections): the likelihood ratio of each feature, for each track."""
        rows, seen = self._rows(tracks), self._untinted(camera, features)
        counts = self._entries["count"][rows, None]
        evidence = self._evidence(self._templates[rows] @ seen.T) * (counts / (counts + 1))
        return np.exp(evidence.clip(-MOST_EVIDENCE, MOST_EVIDENCE))

    def learn(self, tracks: Ints, camera: int, features: Floats, pairs: Pairs, ids: Ints) -> None:
        """Take a scan's sure matches. A detection that no track took begins a template."""
        (offsets, detections, chances), rows = pairs, self._rows(tracks)
        features = self._untinted(camera, features)
        sure = np.flatnonzero((chances > SURE) & features[detections].any(axis=1))
        own, seen = rows[offsets.searchsorted(sure, "right") - 1], features[detections[sure]]
        counts, counted = self._entries["count"], self._entries["cameras"]
        settled = rows[counts[rows] >= SETTLED]
        similarities, is_own = self._templates[settled] @ seen.T, settled[:, None] == own
        for moments, values in zip(
            self._moments, (similarities[is_own], similarities[~is_own]), strict=True
        ):
            moments += len(values), values.sum(), values @ values
            moments *= SIMILARITY_MEMORY / max(moments[0], SIMILARITY_MEMORY)
        bit = 1 << camera % 63
        if (is_first := (counts[own] >= SETTLED) & (counted[own] & bit == 0)).any():
            counted[own[is_first]] |= bit
            self._people[camera] = min(self._people[camera] + is_first.sum(), TINT_MEMORY)
            self._tints[camera] += seen[is_first].sum(axis=0) / self._people[camera]
        counts[own] = np.minimum(counts[own] + 1, TEMPLATE_MEMORY)
        self._templates[own] += (seen - self._templates[own]) / counts[own, None]
        if (is_free := np.bincount(detections, chances, len(features)) < SURE).any():
            self._add(ids[is_free], features[is_free], 1)

    def likeness(self, tracks: Ints, lost: Ints) -> Floats:
        """(tracks, lost): the log-likelihood ratio that each pair is of one person."""
        rows = self._rows(np.concatenate([tracks, lost]))
        counts, own, old = self._entries["count"], rows[: len(tracks)], rows[len(tracks) :]
        evidence = self._evidence(self._templates[own] @ self._templates[old].T)
        known = (counts[own, None] > 0) & (counts[old] >= SETTLED)
        return np.asarray(evidence.clip(-MOST_LIKENESS, MOST_LIKENESS) * known)

    def keep(self, tracks: Ints) -> None:
        """Forget all other tracks."""
        is_kept = np.isin(self._entries["id"], tracks)
        self._entries, self._templates = self._entries[is_kept], self._templates[is_kept]

    def looks_of(self, tracks: Ints) -> Floats:
        """A row for each of some known tracks: its template, and how many detections that is of."""
        rows = self._entries["id"].searchsorted(tracks)
        return np.column_stack([self._templates[rows], self._entries["count"][rows]])

    def adopt(self, tracks: Ints, looks: Floats) -> None:
        """Take some tracks' `looks_of` from another node's gallery."""
        rows = self._rows(tracks)
        self._templates[rows], self._entries["count"][rows] = looks[:, :-1], looks[:, -1]

    def _untinted(self, camera: int, features: Floats) -> Floats:
        """A feature of zeros stands for none, and stays so."""
        return unit_rows(features) - self._tints[camera] * features.any(axis=1, keepdims=True)

    def _evidence(self, similarities: Floats) -> Floats:
        """The similarities' log-likelihood ratios, with the larger variance for both classes."""
        counts, sums, squares = self._moments.T
        if (known := counts[0]) < 2:
            return np.zeros_like(similarities)
        means = sums / counts.clip(1)
        own, other = means[0], (sums[1] + STRANGERS * ALIKE * means[0]) / (counts[1] + STRANGERS)
        variance = (squares / counts.clip(1) - means**2).max() + 1e-6
        slope = max(own - other, 0) / variance * known / (known + TRUST)
        return np.asarray(slope * (similarities - (own + other) / 2))

    def _rows(self, tracks: Ints) -> Ints:
        """The tracks' rows. One that has none gets an empty template."""
        known = self._entries["id"]
        rows = known.searchsorted(tracks)
        if len(new := np.unique(tracks[np.append(known, -1)[rows] != tracks])):
            self._add(new, np.zeros((len(new), self.length)), 0)
            return self._entries["id"].searchsorted(tracks)
        return rows

    def _add(self, ids: Ints, templates: Floats, count: int) -> None:
        new = np.zeros(len(ids), ENTRY)
        new["id"], new["count"] = ids, count
        entries = np.concatenate([self._entries, new])
        order = entries["id"].argsort()
        self._entries = entries[order]
        self._templates = np.vstack([self._templates, templates])[order]
