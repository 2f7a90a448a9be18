"""report.html, a page that needs no other file and prints well."""

from base64 import b64encode
from collections.abc import Iterable
from html import escape
from pathlib import Path

from camnet.experiments.formatting import TextTable
from camnet.scenarios.schema.scenario import Scenario
from camnet.scenarios.writing import to_toml

HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2530; max-width: 72em; margin: 2em auto;
  padding: 0 1em }
h2 { font-size: 1.1em; margin-top: 2em }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2em .9em; text-align: left; border-bottom: 1px solid #dde3ea }
img { max-width: 100% }
pre { background: #f3f5f8; padding: 1em; overflow: auto }
h2 { break-after: avoid }
tr, img { break-inside: avoid }
@page { size: A4; margin: 15mm }
@media print {
  body { font-size: 8pt; margin: 0; padding: 0 }
  th, td { padding: .15em .5em }
  img { max-height: 120mm }
  pre { white-space: pre-wrap }
}
</style>"""
CAPTIONS = {
    "map": "Map",
    "curves": "Curves",
    "heatmap": "Heat map",
    "error_time": "Error against time",
    "heat": "Where people were",
    "occupancy": "People in zones",
    "distribution": "Distribution over runs",
    "cost": "Against the bytes sent",
    "losses": "Why tracks were lost",
    "plan": "The plan",
    "coverage": "Coverage",
    "lost_identities": "Where identities are lost",
    "resolution": "Resolution",
    "tracking": "Tracking with each set of cameras",
    "detectors": "Real and simulated detections",
    "paths": "Where each camera puts the people",
    "floors": "The floor in each camera's image, with some boxes' feet and heights",
    "calibration": "Errors of calibration, with 95% intervals",
}
"""Each picture's heading, by its file's name. One with a number, as plan-2, is an enlargement;
one as floors_2 is a further sheet."""

Part = str | TextTable | Path | Scenario
"""A part of a page: HTML, a table, a PNG file, or a scenario to show as the text of its file."""


def write_page(folder: Path, title: str, parts: Iterable[Part]) -> None:
    """Write report.html into a folder. The title is text."""
    heading = f"<title>{escape(title)}</title><h1>{escape(title)}</h1>"
    page = "\n".join([HEAD, heading, *map(html_of, parts), ""])
    (folder / "report.html").write_text(page, encoding="utf-8")


def html_of(part: Part) -> str:
    """Return a part of a page, under its heading."""
    if isinstance(part, Path):
        name, _, number = part.stem.partition("-")
        caption = CAPTIONS[name.rstrip("_0123456789")] + (", enlarged" if number else "")
        return html_picture(part.read_bytes(), caption)
    if isinstance(part, Scenario):
        return f"<h2>{escape(part.name)}</h2><pre>{escape(to_toml(part))}</pre>"
    if isinstance(part, TextTable):
        rows = (map(escape, cells) for cells in part.rows)
        return f"<h2>{escape(part.title)}</h2>" + html_table(part.header, rows)
    return part


def html_picture(png: bytes, caption: str) -> str:
    """Return a heading, and a picture that the page holds within itself."""
    data = b64encode(png).decode()
    return f'<h2>{caption}</h2><img alt="{caption}" src="data:image/png;base64,{data}">'


def html_table(header: list[str], rows: Iterable[Iterable[str]]) -> str:
    """Return a table, whose header is text and is printed on each page. Its cells are HTML."""
    head = "".join(f"<th>{escape(title)}</th>" for title in header)
    body = "\n".join("<tr><td>" + "</td><td>".join(cells) + "</td></tr>" for cells in rows)
    return f"<table>\n<thead><tr>{head}</tr></thead>\n{body}\n</table>"
