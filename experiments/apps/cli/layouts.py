"""The commands `layout`, `optimize` and `edit`."""

import shlex
import signal
import sys
from contextlib import closing, nullcontext, suppress
from importlib.util import find_spec

import camnet
from camnet.experiments.apps.cli import options
from camnet.experiments.apps.cli.options import argument, flag, option
from camnet.experiments.apps.cli.terminal import progress_of, say, show_table
from camnet.scenarios.schema.work import Work
from camnet.sim.errors import InputError, blame

MAX_LAYOUTS = 24
RUNS = option("N", "Runs to measure tracking; by default a few seconds' worth, and at least 2.")


def layout(
    changes: options.Changes,
    output: options.Output,
    scenarios: list[str] = argument("SCENARIO...", "Presets or TOML files, to compare."),
    runs: int | None = RUNS,
) -> None:
    """Rate layouts by coverage, resolution, their graph and their tracking error."""
    from camnet.experiments.placement.saving import labelled, write_ratings
    from camnet.experiments.placement.summary_tables import side_by_side
    from camnet.experiments.plots.layout import save_layout_plots
    from camnet.experiments.plots.layout_report import write_layout_report

    if len(scenarios) > MAX_LAYOUTS:
        raise InputError(
            f"at most {MAX_LAYOUTS} layouts fit side by side; camnet sweep compares more"
        )
    loaded = changes.applied_to(scenarios)
    with output.writing(*loaded) as (folder, place), progress_of("runs") as tell:
        ratings = labelled([camnet.rate(each, runs, progress=tell) for each in loaded])
        write_ratings(ratings, place)
        pictures = save_layout_plots(ratings, place)
        write_layout_report(ratings, list(ratings.values()), pictures, place)
    show_table(*side_by_side({label: rating.summary for label, rating in ratings.items()}))
    say(f"Results are in {folder}; see report.html.")
    changes.warn_of_unread(Work.RATE if runs == 0 else Work.RATE | Work.RUN, loaded)


def optimize(
    *,
    free: str = option(
        "WHAT", "Any of heading (the default),position,tilt,height,lens,model.", default="heading"
    ),
    objective: str = option(
        "NAME",
        "coverage (the default), double, error, identity or count_error.",
        default="coverage",
    ),
    goal: float | None = option("SHARE", "Find the cheapest layout that reaches it."),
    effort: float = option("X", "Search this many times as long.", default=1),
    workers: int | None = options.WORKERS,
    runs: int | None = RUNS,
    given: options.GivenScenario,
    output: options.Output,
    lock: list[str] | None = option("CAMERA", "Leave this camera as it is. Repeatable."),
) -> None:
    """Improve a layout, and write it as a scenario."""
    from loky import cpu_count

    from camnet.experiments.placement.saving import before_and_after, write_improvement
    from camnet.experiments.placement.summary_tables import side_by_side
    from camnet.experiments.plots.layout import save_layout_plots
    from camnet.experiments.plots.layout_report import write_layout_report

    loaded = given.load()
    names = {camera.name for camera in loaded.listed_cameras}
    lock = [n for text in lock or [] for n in ([text] if text in names else text.split(","))]
    with output.writing(loaded) as (folder, place), progress_of("steps") as tell:
        found = camnet.optimize(
            loaded,
            free,
            objective,
            lock=lock,
            goal=goal,
            effort=effort,
            runs=runs,
            workers=cpu_count() if workers is None else workers,
            progress=tell,
        )
        write_improvement(found, place)
        ratings = before_and_after(found)
        pictures = save_layout_plots(ratings, place)
        write_layout_report(ratings, [found.after], pictures, place, found.verdict)
    show_table(*side_by_side({"before": found.before.summary, "after": found.after.summary}))
    say(found.verdict)
    if found.goal_met is False and not found.interrupted:
        say("The search's own runs met it, and these fresh ones do not. Try more --effort.")
    elif found.scenario.cameras == loaded.cameras and not found.interrupted:
        say("Nothing better was found. Try another --objective, more --effort, or more --free.")
    say(f"The new layout is {folder / 'scenario.toml'}; see report.html beside it.")
    work = Work.RATE | Work.SEARCH
    work |= Work.RUN if runs != 0 or objective.lower() not in ("coverage", "double") else work
    given.warn_of_unread(work | Work.MOVE if "position" in free.lower() else work, [loaded])


def edit(
    given: options.GivenScenario,
    port: int = option("N", "The local port; by default any free one.", default=0),
    no_browser: bool = flag("--no-browser", "Only print the address."),
) -> None:
    """Edit a layout in the browser."""
    if not all(map(find_spec, ("starlette", "tomlrt", "uvicorn"))):
        raise InputError("the editor needs its extra: pip install 'camnet[editor]'")
    from camnet.experiments.apps.editor.browser import opened_in_browser
    from camnet.experiments.apps.editor.server import EditorServer
    from camnet.experiments.apps.editor.state import EditorState

    scenario = given.load()
    given.warn_of_unread(options.ANY_WORK, [scenario])
    state = EditorState(given.scenario, scenario, given.plugins or [])
    with closing(state), suppress(KeyboardInterrupt):
        with blame("--port"):
            server = EditorServer(state, port)
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as after Ctrl-C
        say(f"Editing {given.scenario} at {server.address} (keep it private; Ctrl-C stops).")
        sys.stdout.flush()
        with nullcontext() if no_browser else opened_in_browser(server.address):
            server.run()
    if state.has_edits and not state.backup_error:
        say(f"Stopped with unsaved edits. `camnet edit {shlex.quote(state.name)}` restores them.")
    elif state.has_edits:
        say("Stopped. The last edits were not saved, and could not be backed up.")
