"""The benchmarks of `ring8`'s speed: a run beside Stone Soup, whole commands, and long sweeps."""

from collections.abc import Iterator

from camnet.experiments.benchmarks.harness import (
    EXAMPLES,
    Bench,
    Keys,
    Row,
    command_seconds,
    in_fresh_process,
    race,
    seconds,
    table,
)
from camnet.experiments.formatting import TextTable
from camnet.experiments.run_sweep import sweep
from camnet.trackers.registry import load_plugin

RUNS, TURNS = 600, 7
CASES: dict[str, Keys] = {
    "mtic, quadrature": {},
    "mtic, exact": {"tracker.pd": ["exact"]},
    **{kind: {"tracker.kind": [kind]} for kind in ("mixture", "kcf", "icf", "ci", "phd")},
    "central, P_D 0.9": {"tracker.kind": ["central"], "tracker.pd": [0.9]},
}
PLUGINS = {"mtic-numpy": ("mtic_numpy.py", 200), "mtic-node": ("mtic_node.py", 20)}
"""Each example plug-in's file, and its runs in a sweep."""
FIRST = "run ring8, the first time"
COMMANDS = {FIRST: 2, "run ring8": 7, "run ring8 --animate": 3, "--help": 5}
"""The commands, and the turns in which each is timed."""


def speed(bench: Bench) -> Iterator[TextTable]:
    """Time a whole run in a sweep, against the time that Stone Soup takes just to track it."""
    from camnet.experiments.benchmarks.stone_soup import stone_soup_ms

    cases = {name: (vary, RUNS) for name, vary in CASES.items()}
    for kind, (file, runs) in PLUGINS.items():
        if (EXAMPLES / file).is_file():
            load_plugin(EXAMPLES / file)
            cases[f"{kind}, a plugin"] = {"tracker.kind": [kind]}, runs
    for vary, _ in cases.values():
        sweep("ring8", vary, runs=2)

    def turn(seed: int) -> Row:
        return {"Stone Soup's PDA, tracking only": stone_soup_ms(seed, 2)} | {
            name: 1000 * seconds(sweep, "ring8", vary, runs, seed=seed) / runs
            for name, (vary, runs) in cases.items()
        }

    title = f"One ring8 run on one core: the median of {TURNS} sweeps of fresh worlds"
    yield table(title, race(map(turn, range(TURNS)), "ms per run"))


def startup(bench: Bench) -> Iterator[TextTable]:
    """Time whole commands in new processes: a first run, which compiles, and others after it."""
    caches = {label: bench.new_folder() for label in bench.checkouts}

    def turn(name: str) -> Row:
        if name == FIRST:
            caches.update({label: bench.new_folder() for label in caches})
        command, times = name.partition(",")[0], {}
        for label, checkout in bench.checkouts.items():
            out = ["--out", bench.new_folder()] if command.startswith("run") else []
            times[label] = command_seconds(command, *out, checkout=checkout, kernels=caches[label])
        return times

    turn("list")  # writes the bytecode
    rows = (
        {"command": name, "turns": turns} | row
        for name, turns in COMMANDS.items()
        for row in race(map(turn, [name] * turns))
    )
    yield table("A command in a new process: medians", rows)


def sweeps(bench: Bench) -> Iterator[TextTable]:
    """Measure what a second worker gains, wide grids, the paper's grid, and a sweep's memory."""
    from camnet.experiments.benchmarks.stone_soup import beside_stone_soup

    sweep("ring8", runs=2)
    runs = round(30 * 4000 / seconds(sweep, "ring8", runs=4000))  # for half a minute
    turns = (
        {f"on {count}": seconds(sweep, "ring8", runs=runs, workers=count) for count in (1, 2)}
        for _ in range(3)
    )
    yield table(f"{runs:,} ring8 runs on 1 worker and on 2, their start included", race(turns))

    rows: list[Row] = []
    for section, count in (("sensing", 2), ("sensing", 2000), ("tracker", 2000)):
        vary = {f"{section}.clutter_density": {"from": 1e-5, "to": 1e-4, "count": count}}
        taken = {
            heading: seconds(sweep, "ring8", vary, 4000 // count, out=out)
            for heading, out in {"seconds": None, "saved, with plots": bench.new_folder()}.items()
        }
        rows.append({"settings": count, "of": section} | taken)
    yield table("4,000 ring8 runs in one process, spread over few settings or many", rows)

    yield beside_stone_soup(bench, "sweep clutter-pd --workers 2")
    rows = [in_fresh_process(_saved_sweep, runs, bench.new_folder()) for runs in (1000, 100_000)]
    yield table("A saved ring8 sweep with its plots, all in one process", rows)


def _saved_sweep(runs: int, folder: str) -> Row:
    return {"runs": runs, "seconds": seconds(sweep, "ring8", runs=runs, out=folder)}
