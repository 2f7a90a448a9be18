"""A folder of results. Writes are atomic, and only files that camnet wrote are ever replaced."""

import hashlib
import itertools
import json
import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError

from camnet.scenarios.schema.scenario import FORMAT
from camnet.sim.errors import InputError
from camnet.sim.locking import take_lock

RESULTS = Path("results")
MANIFEST, LOCK, STAGING = "camnet.json", ".camnet.lock", ".camnet-staging"
CHANGING = "changing"
"""In place of a hash, for a file that camnet keeps writing to."""


class Manifest(BaseModel):
    """The contents of camnet.json, which records what camnet wrote in a folder."""

    format_version: int
    kind: str
    """The command that wrote it."""
    identity: str = ""
    """For a sweep, a hash of everything that decides its numbers."""
    files: dict[str, list[str]] = {}
    """Each file's SHA-256. While a file is being replaced, both its old and its new."""


def read_manifest(path: Path) -> Manifest:
    """Return a results folder's manifest. Raises an InputError if it has no readable one."""
    try:
        manifest = Manifest.model_validate_json((path / MANIFEST).read_bytes())
    except (OSError, ValidationError):
        raise InputError(
            f"{path}: is not a folder of camnet results, which would have a readable {MANIFEST}"
        ) from None
    if manifest.format_version > FORMAT:
        raise InputError(f"{path}: was written by a newer camnet; upgrade to open it")
    return manifest


def default_path(kind: str, name: str, suffix: str | None = None) -> Path:
    """Return a folder under results/. Without `suffix`, it has the first number that is free."""
    stem = f"{kind}-{re.sub(r'[^A-Za-z0-9_-]+', '_', name)[:40]}"
    paths = (RESULTS / f"{stem}-{suffix or f'{number:03}'}" for number in itertools.count(1))
    return next(path for path in paths if suffix or not path.exists())


class Folder:
    """A results folder, which is locked for the duration of a `with` block.

    A folder that is not empty is refused, unless `force` is given or it has the same `identity`.
    In that last case `resumes` is true.
    """

    def __init__(self, path: Path, kind: str, force: bool = False, identity: str = "") -> None:
        self.path, self._force = path, force
        self._manifest = Manifest(format_version=FORMAT, kind=kind, identity=identity)
        self.resumes = False

    def __enter__(self) -> Self:
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path}: is a file; results need a folder")
        self._check_usable()  # before the lock, so that a refused folder is left untouched
        self._is_new = not self.path.exists()
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            self._lock = take_lock(self.path / LOCK, wait=False)
            self._check_usable()
        except TimeoutError:
            raise InputError(
                f"{self.path}: another camnet is writing here; wait, or choose another `out`"
            ) from None
        except InputError:
            self._lock.release()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):
            (self.path / LOCK).unlink()
        self._lock.release()
        if self._is_new:
            with suppress(OSError):
                self.path.rmdir()  # succeeds only if nothing was written

    def _check_usable(self) -> None:
        names = {entry.name for entry in self.path.glob("*")} - {LOCK, STAGING}
        old = read_manifest(self.path) if MANIFEST in names else None
        identity = self._manifest.identity
        self.resumes = bool(old and identity and old.identity == identity)
        if names and not (self.resumes or self._force):
            cause = "is not empty"
            if old and old.identity and identity:
                cause = "holds a sweep whose scenario, files, grid, seed, plugin or camnet differ"
                cause = cause if old.kind == "sweep" else "holds the feed of another scenario"
            raise InputError(
                f"{self.path}: {cause}; choose another `out`, "
                "or use `force` to replace the files that camnet wrote there"
            )
        if old:  # a manifest may have come from anyone, so it can name only files in the folder
            present = old.files.keys() & _files_in(self.path)
            self._manifest.files = {name: old.files[name] for name in sorted(present)}

    @contextmanager
    def writing(self, replace: bool, keep: Iterable[Path] = ()) -> Iterator[Path]:
        """Yield a staging directory, whose files move into the folder if the block succeeds.

        With `replace`, camnet's earlier files are then removed, except those at or below `keep`.
        """
        staging = self.path / STAGING
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        try:
            yield staging
            new = {name: [_sync_and_hash(staging / name)] for name in sorted(_files_in(staging))}
            self._refuse_foreign(new)
            files = self._manifest.files
            if replace:
                kept = {path.resolve() for path in keep}
                for name in files.keys() - new.keys():
                    file = self.path / name
                    if self._is_ours(name) and not any(map(file.resolve().is_relative_to, kept)):
                        file.unlink()
                        del files[name]
                        with suppress(OSError):  # it removes only folders that are now empty
                            os.removedirs(file.parent)
            self._write_manifest(files | {name: files.get(name, []) + new[name] for name in new})
            for name in new:
                (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                (staging / name).replace(self.path / name)
            self._write_manifest(files | new)
        finally:
            shutil.rmtree(staging, ignore_errors=True)

    def claim(self, *names: str) -> None:
        """Record files that camnet will keep changing in place, and so cannot hash."""
        self._refuse_foreign(names)
        self._manifest.files |= {name: [CHANGING] for name in names}
        with self.writing(replace=False):
            pass  # which writes the manifest

    def _refuse_foreign(self, names: Iterable[str]) -> None:
        for name in names:
            if os.path.lexists(self.path / name) and not self._is_ours(name):
                raise InputError(
                    f"{self.path / name}: camnet did not write this file, or it was changed since, "
                    "so it will not be replaced; move it, or choose another `out`"
                )

    def _is_ours(self, name: str) -> bool:
        hashes, file = self._manifest.files.get(name), self.path / name
        return bool(hashes and file.is_file() and (CHANGING in hashes or sha256(file) in hashes))

    def _write_manifest(self, files: dict[str, list[str]]) -> None:
        self._manifest.files = files
        temporary = self.path / STAGING / MANIFEST
        temporary.write_text(json.dumps(self._manifest.model_dump(), indent=1) + "\n")
        _sync_and_hash(temporary)
        temporary.replace(self.path / MANIFEST)


def _files_in(folder: Path) -> Iterator[str]:
    """Every file below a folder, by its path from there. Links to folders are not followed."""
    for parent, _, names in os.walk(folder):
        yield from ((Path(parent) / name).relative_to(folder).as_posix() for name in names)


def write_atomically(file: Path, text: str) -> None:
    """Write a text file, so that a failure leaves it as it was."""
    file = file.resolve()
    file.parent.mkdir(parents=True, exist_ok=True)
    temporary = file.with_name(f".camnet-{secrets.token_hex(4)}")
    try:
        temporary.write_text(text, encoding="utf-8", newline="")
        _sync_and_hash(temporary)
        if file.exists():
            shutil.copymode(file, temporary)
        temporary.replace(file)
    finally:
        temporary.unlink(missing_ok=True)


def sha256(file: Path) -> str:
    """Return a file's SHA-256 in hexadecimal."""
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _sync_and_hash(file: Path) -> str:
    """Flush a file to the disk, and return its hash."""
    with file.open("rb+") as stream:
        os.fsync(stream.fileno())
    return sha256(file)
