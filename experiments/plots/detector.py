"""A mask detector's plots: everyone that it found, and how it decided in one frame."""

import math
import textwrap
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import SubFigure
from matplotlib.patches import Rectangle

from camnet.experiments.detect import DetectionResult, Explanation
from camnet.experiments.metrics.matching import within
from camnet.experiments.plots.figure import Plot
from camnet.experiments.plots.map import MAX_DOTS
from camnet.experiments.plots.site import SiteMap, map_size
from camnet.experiments.plots.style import COLOURS, Style, literal
from camnet.scenarios.schema.scenario import Scenario
from camnet.sim.arrays import Ints
from camnet.sim.cameras.rig import Mask
from camnet.trackers.detectors.base import FrameResult
from camnet.trackers.detectors.qm.chart import Stage
from camnet.trackers.detectors.qm.detector import QmResult

MAX_VIEWS, MAX_LABELS, MAP_CELLS = 16, 60, 250
MAX_CROPS = 6
"""A view is shown as up to so many crops, side by side."""
SCORES = {"qm": "mean template response", "pom": "occupancy", "khan": "synergy"}
MASK_COLOURS = ListedColormap(["#FFFFFF", "#B8BEC6"])


def save_detection_plots(
    result: DetectionResult, directory: Path, suffix: str = "png"
) -> list[Path]:
    """Write a map of all detections, and a figure for each explained frame. Returns the paths."""
    axes = (figure := Plot()).panel(*map_size(result.scenario))
    axes.set_title(f"{literal(result.scenario.name)}: people in all frames")
    SiteMap(axes, result.scenario).draw_views()
    people = result.pedestrians.iloc[:: 1 + len(result.pedestrians) // MAX_DOTS]
    dots = axes.scatter(people["x"], people["y"], 8, people["likelihood"], vmin=0, vmax=1, lw=0)
    figure.colorbar(dots, label="likelihood", shrink=0.7)
    figure.add_legend()
    pictures = [save_explanation(result.scenario, each, directory) for each in result.explanations]
    return [figure.save(directory / f"map.{suffix}"), *pictures]


def save_explanation(scenario: Scenario, explanation: Explanation, directory: Path) -> Path:
    """Write one frame's views, top view, likelihoods and charts, as in the paper's figure 7."""
    frame, masks, findings = explanation
    shown = [(view, mask) for view, mask in enumerate(masks) if mask is not None][:MAX_VIEWS]
    across = max(1, math.ceil(len(shown) / math.ceil(max(len(shown), 1) / 4)))
    down = max(1, math.ceil(len(shown) / across))
    heights = down * min(9 / across + 0.6, 4), 7.5
    (figure := Plot()).set_size_inches(16, sum(heights) + 0.5)
    people, phantoms = len(findings.chosen), len(findings.candidates) - len(findings.chosen)
    figure.suptitle(
        f"{literal(scenario.name)}, frame {frame}. People (solid): {people}. "
        f"Phantoms (dashed): {phantoms}."
    )
    above, below = figure.subfigures(2, squeeze=False, height_ratios=heights).flat
    panels = above.subfigures(down, across, squeeze=False, wspace=0.04).flat
    for panel, (view, mask) in zip(panels, shown, strict=False):
        note = ": left out, too much foreground" if view in findings.left_out else ""
        panel.suptitle(literal(scenario.cameras[view].name) + note, size=10)
        crops = crops_of(findings.boxes.pixels[view], mask.shape[::-1])
        shapes = [(right - left) / (bottom - top) for left, top, right, bottom in crops]
        row = panel.subplots(1, len(crops), squeeze=False, width_ratios=shapes).flat
        for axes, crop in zip(row, crops, strict=True):
            draw_view(axes, mask, findings, view, crop)
    if isinstance(findings, QmResult):
        below, beside = below.subfigures(1, 2, width_ratios=(2, 3))
        _draw_selection(beside, scenario, findings)
    draw_likelihoods(below.add_subplot(), scenario, findings)
    return figure.save(directory / f"frame-{frame}.png")


def _colour(candidate: int) -> str:
    return COLOURS[candidate % len(COLOURS)]


def crops_of(boxes: Ints, size: tuple[int, ...]) -> list[list[int]]:
    """Windows (left, top, right, bottom) that hold all the boxes of a view, from left to right."""
    boxes = boxes[(boxes[:, 2:] > boxes[:, :2]).all(axis=1)]
    if not len(boxes):
        return [[0, 0, *size]]
    boxes = boxes + (2 + (boxes[:, 3:] - boxes[:, 1:2]) // 4) * [-1, -1, 1, 1]
    boxes = boxes[boxes[:, 0].argsort()].clip(0, size * 2)
    gaps = boxes[1:, 0] - np.maximum.accumulate(boxes[:-1, 2])
    widest = np.sort((-gaps).argsort()[: MAX_CROPS - 1])
    groups = np.split(boxes, widest[gaps[widest] > 0] + 1)
    return [
        [*each[:, :2].min(axis=0).tolist(), *each[:, 2:].max(axis=0).tolist()] for each in groups
    ]


def draw_view(axes: Axes, mask: Mask, findings: FrameResult, view: int, crop: list[int]) -> None:
    """Draw a crop of a mask with the candidates' boxes: solid for people, dashed for phantoms."""
    u0, v0, u1, v1 = crop
    axes.imshow(mask[v0:v1, u0:u1], cmap=MASK_COLOURS, vmin=0, vmax=1, extent=(u0, u1, v1, v0))
    boxes = findings.boxes.pixels[view]
    for candidate, (left, top, right, bottom) in enumerate(boxes.tolist()):
        if u0 <= left < right <= u1 and top < bottom:
            is_person, colour = candidate in findings.chosen, _colour(candidate)
            line: Style = {"ls": "-", "lw": 1.3} if is_person else {"ls": "--", "lw": 0.7}
            size = right - left, bottom - top
            axes.add_patch(Rectangle((left, top), *size, fill=False, color=colour, **line))
            if len(boxes) <= MAX_LABELS:
                axes.text(left, bottom, str(candidate), c=colour, size=8, va="top", clip_on=True)
    axes.set(xticks=[], yticks=[])


def draw_likelihoods(axes: Axes, scenario: Scenario, findings: FrameResult) -> None:
    """Draw the cells' scores round the candidates. Cells too small to see show their maximum."""
    places, grid = findings.candidates[:, :2], scenario.detector.grid
    low, high = np.reshape(scenario.area.bounds, (2, 2))
    if len(places):
        reach = 0.6 * np.ptp(places, axis=0).max() + 2 * scenario.detector.height
        middle = (places.min(axis=0) + places.max(axis=0)) / 2
        low = low + ((middle - reach - low) // grid).clip(0) * grid
        high = np.minimum(high, middle + reach)
    x0, y0, x1, y1 = window = (*low.tolist(), *high.tolist())
    is_cropped = window != scenario.area.bounds
    (site := SiteMap(axes, scenario, window=window if is_cropped else None)).draw_views()
    cells = findings.cells[within(findings.cells[:, :2], window)]
    block = grid * math.ceil(max(x1 - x0, y1 - y0) / grid / MAP_CELLS)
    best = np.full((int((y1 - y0) / block) + 2, int((x1 - x0) / block) + 2), np.nan)
    i, j = ((cells[:, :2] - low) / block).astype(int).T
    np.fmax.at(best, (j, i), cells[:, 2])
    bounds = x0, y0, x0 + block * best.shape[1], y0 + block * best.shape[0]
    image = site.draw_field(best, bounds, cmap="cividis_r", interpolation="nearest", zorder=2)
    image.set_clim(0, 1)
    axes.figure.colorbar(image, label=SCORES[scenario.detector.kind], location="bottom", shrink=0.6)
    for candidate, (x, y) in enumerate(places.tolist()):
        fill = _colour(candidate) if candidate in findings.chosen else "none"
        axes.plot(x, y, "o", markersize=5, color=_colour(candidate), mfc=fill, zorder=3)
        if len(places) <= MAX_LABELS:
            axes.annotate(str(candidate), (x, y), (4, 3), textcoords="offset points", size=8)
    marks = axes.plot([], [], "ko", label="person")
    marks += axes.plot([], [], "ko", markerfacecolor="none", label="phantom")
    axes.legend(handles=marks, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)


def _draw_selection(figure: SubFigure, scenario: Scenario, findings: QmResult) -> None:
    if not (count := len(findings.candidates)):
        figure.text(0.5, 0.5, "There are no candidates, so there is no chart.", ha="center")
        return
    panels = figure.subplot_mosaic("E01;E23" if findings.stages else "E", sharey=True)
    draw_evidence(panels["E"], findings)
    names = [literal(camera.name) for camera in scenario.cameras]
    for index, stage in enumerate(findings.stages):
        draw_chart(panels[str(index)], stage, findings.columns, names)
    if findings.stages and (before := set(findings.stages[-1].people)) != set(findings.chosen):
        dropped, added = sorted(before - {*findings.chosen}), sorted({*findings.chosen} - before)
        note = f"Refinement then drops {dropped or 'none'}, adds {added or 'none'}"
        panels["3"].set_xlabel(textwrap.shorten(note, 55))
    for axes in panels.values():
        axes.tick_params(axis="y", labelleft=True, labelsize=min(8, 200 / count))


def draw_evidence(axes: Axes, findings: QmResult) -> None:
    """Draw a table of each candidate's likelihoods in its worst view, and its joint likelihood."""
    table = np.column_stack([np.nanmin(findings.evidence, axis=1), findings.candidates[:, 2]])
    axes.imshow(table, "cividis_r", vmin=0, vmax=1, aspect="auto", alpha=0.5)
    axes.set_xticks(range(4), ["template", "head", "foot", "joint"], size=9)
    axes.set_title("Likelihoods: in the worst view, and joint", size=10)
    axes.set_ylabel("candidate")
    if len(table) <= MAX_LABELS:
        axes.set_yticks(range(len(table)))
        for (row, column), value in np.ndenumerate(table):
            axes.text(column, row, f"{value:.2f}", ha="center", va="center", size=8)


def draw_chart(axes: Axes, stage: Stage, columns: list[int], cameras: list[str]) -> None:
    """Draw a prime-implicant chart: a cross where a candidate covers a sub-region.

    A band marks each candidate that is chosen as a person.
    """
    for candidate in stage.people:
        axes.axhspan(candidate - 0.4, candidate + 0.4, color=_colour(candidate), alpha=0.25, lw=0)
    for candidate, bits in stage.chart.items():
        crosses = [column for column, bit in enumerate(f"{bits:b}"[::-1]) if bit == "1"]
        axes.plot(crosses, [candidate] * len(crosses), "x", color=_colour(candidate), ms=3.5)
    ends = np.cumsum(columns) - 0.5
    for end in ends[:-1]:
        axes.axvline(end, color="grey", linewidth=0.4)
    wide = np.flatnonzero(np.array(columns) > sum(columns) / 25)
    axes.set_xticks((ends - np.divide(columns, 2))[wide], [cameras[view] for view in wide], size=8)
    axes.set(xlim=(-0.5, max(ends[-1], 0.5)), xlabel="sub-regions, by view")
    axes.set_title(f"{stage.title} ({len(stage.people)} chosen)", size=10)
