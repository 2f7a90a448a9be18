"""The command `benchmark`."""

from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from camnet.experiments.apps.cli import options
from camnet.experiments.apps.cli.options import argument, option
from camnet.experiments.apps.cli.terminal import say, show_table
from camnet.sim.errors import InputError, suggest

PARTS = {
    **dict.fromkeys(("speed", "startup", "sweeps"), "speed"),
    **dict.fromkeys(("scaling", "trackers", "visibility"), "scaling"),
    "qm": "qm",
    **dict.fromkeys(("qm_paper", "qm_deep"), "qm_paper"),
    **dict.fromkeys(("layout", "planning"), "planning"),
    **{part: part for part in ("jobs", "pd", "sensing", "video", "health", "limits")},
    "calibration": "calibration",
    **dict.fromkeys(("regional", "city"), "regional"),
    **dict.fromkeys(("following", "sleeping", "learning"), "control"),
    **dict.fromkeys(("serving", "nodes"), ".apps.serve.benchmark"),
}
"""Each part's module in `benchmarks`, whose function of the part's name yields its tables."""
PARTS_HELP = f"Any of {', '.join(PARTS)}; by default all."
COMPARED = {"jobs", "startup"}
"""The parts that can also time another checkout."""


def benchmark(
    output: options.Output,
    parts: list[str] | None = argument("[PART]...", PARTS_HELP, default=None),
    against: Path | None = option("DIR", "A checkout of camnet to time beside this one."),
) -> None:
    """Measure camnet's speed, scaling and accuracy on this machine, beside its baselines."""
    import pandas as pd

    from camnet.experiments.benchmarks.harness import Bench, source_of
    from camnet.experiments.results.csv_files import write_csv
    from camnet.experiments.results.folder import Folder, default_path

    for part in parts or []:
        if part not in PARTS:
            raise InputError(f"no benchmark {part!r}; {suggest(part, PARTS)}")
    if against:
        if COMPARED.isdisjoint(parts or PARTS):
            raise InputError(f"--against is for the benchmarks {', '.join(sorted(COMPARED))}")
        source_of(against)
    modules = {
        p: import_module(f".{PARTS[p]}", "camnet.experiments.benchmarks") for p in parts or PARTS
    }
    path = output.out or default_path("benchmark", "-".join(parts or ["all"]))
    with Folder(path, "benchmark", output.force) as folder, TemporaryDirectory() as scratch:
        for index, (part, module) in enumerate(modules.items()):
            with folder.writing(replace=index == 0) as staging:
                tables = getattr(module, part)(Bench(staging, Path(scratch), against))
                for number, table in enumerate(tables, start=1):
                    show_table(*table)
                    frame = pd.DataFrame(table.rows, columns=table.header)
                    write_csv(frame, staging / f"{part}-{number}.csv")
    say(f"Results are in {path}.")
