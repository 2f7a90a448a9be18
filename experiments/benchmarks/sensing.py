"""The benchmark of how well P_D is calibrated, in a simulated crowd and on real boxes."""

from collections.abc import Iterator

from camnet.experiments.benchmarks.harness import DATA, Bench, skipped, table
from camnet.experiments.benchmarks.real_boxes import RECORDINGS
from camnet.experiments.formatting import TextTable
from camnet.experiments.pd.reliability import largest_gap, pd_reliability
from camnet.experiments.plots.figure import Plot
from camnet.experiments.plots.pd import plot_reliability
from camnet.scenarios.load import load


def sensing(bench: Bench) -> Iterator[TextTable]:
    """Draw reliability.png, and measure the largest gap of each of its curves."""
    panels = {
        "The simulated crowd": {
            kind: pd_reliability(load("crowd", {"tracker.kind": kind}), runs=30)
            for kind in ("mtic", "central", "mixture")
        }
    }
    if DATA.is_dir():
        names = "CMC2, Faster R-CNN", "CMC2, FairMOT", "PETS"
        panels["Real boxes, with mixture"] = {n: pd_reliability(*RECORDINGS[n]) for n in names}
    figure, rows = Plot(), []
    figure.set_size_inches(5 * len(panels), 5.1)
    for index, (title, tables) in enumerate(panels.items(), start=1):
        plot_reliability(tables, figure.add_subplot(1, len(panels), index)).set_title(title)
        for label, bins in tables.items():
            count, gap = bins["predictions"].sum(), largest_gap(bins)
            rows.append({"on": title, "curve": label, "predictions": count, "largest gap": gap})
    figure.save(bench.results / "reliability.png")
    yield table("The reliability of P_D", rows)
    if not DATA.is_dir():
        yield skipped("the real boxes")
