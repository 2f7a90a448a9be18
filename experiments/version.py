"""Tells apart versions of camnet that may compute different numbers."""

import hashlib
from functools import cache
from pathlib import Path

COMPUTING_CODE = ("sim", "trackers", "scenarios", "experiments/metrics", "experiments/trial.py")


@cache
def code_hash() -> str:
    """A hash of camnet's own arithmetic, so that two versions' runs are never mixed."""
    root = Path(__file__).resolve().parents[1]
    digest = hashlib.sha256()
    for place in (root / name for name in COMPUTING_CODE):
        for file in sorted(place.rglob("*.py")) if place.is_dir() else [place]:
            digest.update(file.read_text(encoding="utf-8").encode())
    return digest.hexdigest()
