"""The benchmark of the jobs that users wait for, beside another checkout if one is given."""

from collections.abc import Iterator

from camnet.experiments.benchmarks.harness import DATA, Bench, Row, python, race, table
from camnet.experiments.benchmarks.scaling import ring_of
from camnet.experiments.formatting import TextTable

PROGRAM = """
import camnet, time
def job(is_whole):
    return {}
job(False)
begun = time.perf_counter()
figure = job(True)
print(time.perf_counter() - begun, figure)
"""
"""A job is first done in a small way, which loads its kernels. It gives a figure of its quality."""
SWEEP = """camnet.sweep("ring8", {}, {} if is_whole else 6)["mean_error"].mean()"""
RING = """camnet.run(camnet.load("ring8", {{
    "cameras": {}, "targets.count": {}, "time.steps": 40 if is_whole else 3,
    "network.topology": "ring", "tracker.kind": "mixture"}})).summary["mean_error"]"""
SEARCH = """camnet.optimize(
    "shop", objective="identity", effort=int(is_whole), runs=None if is_whole else 1,
    **({{"workers": {}}} if "workers" in camnet.optimize.__kwdefaults__ else {{}})
).summary["identity_kept"]"""
FIT = f"""camnet.fit(
    "{DATA}/cmc/rig.toml", "{DATA}/cmc/cmc2/faster-rcnn"
).estimates.query("parameter == 'detection_rate'")["estimate"].mean()"""
JOBS = {
    **{
        f"{runs:,} runs of ring8, {name}": (SWEEP.format(vary, runs), "mean error", 3)
        for name, vary, runs in (
            ("mtic", {}, 1000),
            ("mixture", {"tracker.kind": ["mixture"]}, 1000),
            ("mtic with 10% loss", {"network.loss": [0.1]}, 200),
        )
    },
    **{
        f"mixture on a ring of {n}": (RING.format(ring_of(n), 2 * n), "mean error", 1)
        for n in (60, 100)
    },
    **{
        f"optimize shop for identity, workers = {n}": (SEARCH.format(n), "identity kept", 1)
        for n in (1, 2)
    },
    "fit CMC2": (FIT, "detection rate", 5),
}
"""Each job's expression, what its figure is, and the turns in which it is timed."""


def jobs(bench: Bench) -> Iterator[TextTable]:
    """Time each job in fresh processes, with the checkouts in turn."""
    rows: list[Row] = []
    for name, (job, figure, turns) in JOBS.items():
        if job == FIT and not DATA.is_dir():
            continue
        times, figures = [dict[str, float]() for _ in range(turns)], {}
        for turn in times:
            for label, checkout in bench.checkouts.items():
                printed = python("-c", PROGRAM.format(job), checkout=checkout)
                turn[label], figures[label] = map(float, printed.split()[-2:])
        rows += [
            {"job": name} | row | {"figure": figure, "is": figures[row[""]]} for row in race(times)
        ]
    yield table("Whole jobs, on one core unless they have more workers", rows)
