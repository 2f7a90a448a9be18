"""Changing a scenario file's layout, and leaving its comments and other settings as they are."""

import os
from collections.abc import Mapping
from operator import attrgetter
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import AoT, Array

from camnet.experiments.editor.toml_edits import drop, new_table, put, spelt, splice
from camnet.scenarios.loading import document_of, load_text
from camnet.scenarios.networks import Network
from camnet.scenarios.schema import Scenario
from camnet.sim.errors import InputError

EDITED = {"area": ("bounds", "walls"), "backdrop": ("image", "origin", "width")}


def rewritten(text: str, path: Path, wanted: Scenario, old_names: Mapping[str, str]) -> str:
    """The file's text with the layout of `wanted`. `old_names` are its cameras' in the file."""
    current, document = load_text(text, path), tomlkit.parse(text)
    there = {camera.name for camera in current.cameras}
    old_names = {new: old for new, old in old_names.items() if old in there}
    have, want = document_of(current), document_of(wanted)
    want["network"] = _network(current.network, wanted.network, old_names)
    for name, keys in (EDITED | {"network": tuple(want["network"])}).items():
        if name not in want:
            drop(document, spelt(document, name))
        for key in keys if name in want else ():
            if (value := want[name].get(key)) != have.get(name, {}).get(key):
                table = document.setdefault(spelt(document, name), tomlkit.table())
                put(table, key, _relative(value, path) if key == "image" else value)
    if wanted.cameras != current.cameras or (current.layout and wanted.area != current.area):
        _write_cameras(document, path, current, wanted, old_names)

    text = tomlkit.dumps(document)
    written = load_text(text, path)
    for part in ("cameras", "area.bounds", "area.walls", "backdrop"):
        if attrgetter(part)(written) != attrgetter(part)(wanted):
            raise InputError(
                f"{path}: {part} cannot be changed in this file, as happens when its base sets it; "
                "undo that edit, and save the rest"
            )
    return text


def _network(in_file: Network, edited: Network, old_names: Mapping[str, str]) -> dict[str, Any]:
    """The file's own links and outages under the new names, and those of cameras new to it."""
    renamed = in_file.renamed({old: new for new, old in old_names.items()})
    known = old_names.keys()
    outages = [each for each in edited.outages if not (each.cut or known >= set(each.names))]
    network = {"outages": renamed["network.outages"]}
    network["outages"] += [outage.model_dump(mode="json", exclude_none=True) for outage in outages]
    if in_file.links is not None:
        links = [list(link) for link in edited.links or () if not known >= set(link)]
        network["links"] = renamed.get("network.links", []) + links
    return network


def _write_cameras(
    document: tomlkit.TOMLDocument,
    path: Path,
    current: Scenario,
    wanted: Scenario,
    old_names: Mapping[str, str],
) -> None:
    listed = document.get(spelt(document, "cameras"))
    if not isinstance(listed, AoT | Array):  # they were inherited, or came from a pattern
        for name in list(document):
            if name.lower().split(".")[0] in ("cameras", "layout"):
                drop(document, name)
        listed = tomlkit.aot()
    pairs = zip(listed, current.cameras, strict=False)
    old = {camera.name: (table, camera.model_dump(mode="json")) for table, camera in pairs}
    kept = [
        old.get(old_names.get(each.name, ""), (new_table(listed), {})) for each in wanted.cameras
    ]
    for index, (camera, (table, had)) in enumerate(zip(wanted.cameras, kept, strict=True)):
        if had and spelt(table, "name") not in table:  # it is named by its place in the list
            had["name"] = f"c{index}"
        for key, value in camera.model_dump(mode="json").items():
            if value != had.get(key):
                is_files = key == "calibration" and value
                put(table, key, [_relative(file, path) for file in value] if is_files else value)
    splice(listed, [table for table, _ in kept])
    document.setdefault(spelt(document, "cameras"), listed)


def _relative(file: str | None, scenario: Path) -> str | None:
    return file and Path(os.path.relpath(file, scenario.absolute().parent.resolve())).as_posix()
