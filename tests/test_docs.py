"""The manual's links, examples and page of keys. Run this file to write docs/keys.md anew."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from helpers import ROOT, example_with, write

import camnet
from camnet.scenarios.schema.explain import section_of
from camnet.scenarios.schema.scenario import Scenario
from camnet.scenarios.schema.sensing import OVERRIDABLE

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
KEYS = ROOT / "docs" / "keys.md"
KEYS_HEADING = """# Look up a key

These are all the keys of a [scenario](scenarios.md), besides `base`. `python tests/test_docs.py`
writes this page from the schema.
"""


def page_of_keys():
    return "\n".join([KEYS_HEADING, *key_tables(Scenario, "")])


def key_tables(section, path):
    """The lines that list a section's keys, and then those of the sections within it."""
    camera = section_of(Scenario.model_fields["cameras"]).model_fields
    rows, borrowed, inner = [], [], []
    for name, field in section.model_fields.items():
        is_a_cameras = name in camera and camera[name].description == field.description
        if table := section_of(field):
            inner += key_tables(table, f"{path}.{name}".lstrip("."))
        elif name in OVERRIDABLE if path == "cameras" else is_a_cameras:
            borrowed.append(name)
        else:
            rows.append(f"| `{name}` | {default_of(field)} | {field.description} |")

    lines = [f"## {path}", ""] if path else []
    lines += ["| Key | Default | Meaning |", "|---|---|---|", *rows, ""]
    if borrowed:
        source = "sensing" if path == "cameras" else "cameras"
        names = ", ".join(f"`{name}`" for name in borrowed)
        lines += [f"It also takes these keys of [{source}](#{source}): {names}.", ""]
    return lines + inner


def default_of(field):
    """A key's default as a file would give it, or nothing if its description says what it is."""
    if field.is_required() or field.default in (None, (), {}) or "by default" in field.description:
        return ""
    return f"`{json.dumps(field.default)}`"


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_page_of_keys_is_current():
    assert KEYS.read_text("utf-8") == page_of_keys(), "run: python tests/test_docs.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https://)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors_of(target)


def test_every_picture_is_shown():
    text = "".join(page.read_text("utf-8") for page in PAGES)
    pictures = (ROOT / "docs" / "images").iterdir()
    assert [each.name for each in pictures if f"images/{each.name}" not in text] == []


def test_the_python_examples_run():
    exec(example_with("one-run"), {})
    assert camnet.read_result("one-run").summary["seed"] == 1
    exec(example_with("pd.DataFrame"), found := {})
    assert found["result"].trajectories["target"].nunique() == 1


def test_the_first_scenario_runs():
    scenario = write("s.toml", example_with('name = "door"'))
    assert camnet.run(scenario).summary["median_error"] > 0


def test_the_cameras_of_the_manual_are_rated():
    gate = "[area]\nbounds = [0, 0, 40, 25]\n" + example_with("# u, v, x, y")
    for text in (example_with('name = "dome" '), gate):
        assert camnet.rate(write("s.toml", text), 0).summary["coverage"] > 0.1


def test_the_guide_leads_from_a_tracker_to_a_figure(cli):
    write("sure.py", example_with('register("sure")'))
    for command in example_with("--plugin sure.py").replace("\\\n", "").splitlines():
        short = command.replace("--runs 100 --workers 2", "--runs 2 --set time.steps=3")
        cli(*shlex.split(short.partition(" >")[0])[1:])
    assert list(Path("bytes").glob("cost*.pdf"))


@pytest.mark.parametrize(
    "command",
    [
        "sweep office --set cameras.*.sensor_width=5.4 --vary cameras.*.focal_length=2.8,4,6",
        "sweep bytes --vary tracker.kind=mtic,kcf --vary tracker.rounds=1,2",
        "sweep ring8 --set tracker.kind=oracle --show rmse,error_bound",
        "sweep ring8 --set targets.motion=coordinated-turn"
        " --vary tracker.motion=coordinated-turn,white-noise-acceleration",
        'sweep crowd --plugin view_only.py --vary tracker={pd="exact"},{pd="view-only"}',
        "layout office --set area.covered=person",
    ],
)
def test_the_commands_of_earlier_manuals_run(cli, without_pictures, command):
    write("view_only.py", example_with("register_pd"))
    one_process = ["--workers", "1"] if command.startswith("sweep") else []
    cli(*command.split(), "--runs", "2", "--set", "time.steps=3", *one_process)


def test_the_readmes_jobs_run(cli):
    shutil.copytree(ROOT / "examples", "examples")
    shorter = {"sweep": "--runs 2 --workers 1", "optimize": "--effort 0 --runs 1 --workers 1"}
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)
    lines = "".join(blocks).splitlines()
    commands = [line.split()[1:] for line in lines if re.match("camnet (?!edit)", line)]
    assert {words[0] for words in commands} == {"sweep", "plot", "run", "track", "fit", "optimize"}
    for words in commands:
        more = shorter.get(words[0], "") + " --set time.steps=12" * (words[0] in shorter)
        cli(*words, *more.split())


if __name__ == "__main__":
    KEYS.write_text(page_of_keys(), "utf-8")
