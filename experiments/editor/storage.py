"""The one file that the editor writes."""

from codecs import BOM_UTF8
from pathlib import Path

from camnet.experiments.editor.rewriting import rewritten
from camnet.experiments.results.folder import write_atomically
from camnet.scenarios.loading import load, locate
from camnet.scenarios.schema import Scenario
from camnet.sim.errors import InputError


class ChangedOnDisk(Exception):
    """The file is not as the editor last saw it."""


class Storage:
    """A scenario file; or a preset, until it is saved as a new file."""

    def __init__(self, name: str) -> None:
        source, is_preset = locate(name)
        self.path = None if is_preset else source
        self._names = {number: camera.name for number, camera in enumerate(load(name).cameras)}
        """What the file calls each camera."""
        self._seen = source.read_bytes()

    @property
    def folder(self) -> Path:
        return self.path.parent if self.path else Path()

    def save(self, scenario: Scenario, ids: list[int], name: str, despite_changes: bool) -> None:
        """Write the layout into the file as it now is. `name` is for a preset's new file."""
        path, data = self.path or _new_file(name), self._seen
        if self.path:
            on_disk = path.read_bytes() if path.exists() else None
            if on_disk != self._seen and not despite_changes:
                raise ChangedOnDisk
            data = on_disk or data
        try:
            text = data.decode("utf-8-sig")
        except UnicodeDecodeError:
            raise InputError(f"{path}: is not UTF-8 text; save it as that, and try again") from None
        names = dict(zip(ids, (camera.name for camera in scenario.cameras), strict=True))
        old = {name: self._names[id] for id, name in names.items() if id in self._names}
        text = rewritten(text.replace("\r\n", "\n"), path, scenario, old)
        text = text.replace("\n", "\r\n") if b"\r\n" in data else text
        text = "\ufeff" * data.startswith(BOM_UTF8) + text
        write_atomically(path, text)
        self.path, self._seen, self._names = path, text.encode(), names


def _new_file(name: str) -> Path:
    name = name.strip()
    if not name or name.startswith(".") or not name.isprintable() or set(name) & set("/\\:"):
        raise InputError("give a plain file name, such as mine.toml; it goes in the working folder")
    path = Path(name if name.lower().endswith(".toml") else f"{name}.toml")
    if path.exists() or path.is_symlink():
        raise InputError(f"{path} is there already; choose another name")
    return path
