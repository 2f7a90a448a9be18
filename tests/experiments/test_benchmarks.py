"""What the benchmarks share: their races, their fresh processes, and timing another checkout."""

from importlib import import_module

import numpy as np
import pytest

from camnet.experiments.apps.cli.benchmarks import PARTS
from camnet.experiments.benchmarks.harness import in_fresh_process, race, table
from camnet.experiments.benchmarks.speed import ms_per_run
from camnet.sim.errors import InputError

STAND_IN = """
import time
class Column:
    notna = lambda self: self
    any = lambda self: False
def sweep(name, vary, runs, seed=0):
    print("what it prints is not an answer")
    time.sleep(1 / runs)
    return {"error": Column()}
"""


def test_the_other_checkout_is_the_one_that_is_timed(tmp_path):
    (package := tmp_path / "src" / "camnet").mkdir(parents=True)
    (package / "__init__.py").write_text(STAND_IN)
    assert 20 * ms_per_run(tmp_path, {"no such key": [1]}, 20, 0) >= 50
    with pytest.raises(InputError, match=r"a benchmark failed in .*ZeroDivisionError"):
        ms_per_run(tmp_path, {}, 0, 0)


def test_a_folder_that_is_no_checkout_is_refused(tmp_path):
    with pytest.raises(InputError, match="not a checkout"):
        ms_per_run(tmp_path, {}, 1, 0)


def test_a_race_takes_its_ratios_within_each_turn():
    turns = [{"theirs": 4, "ours": 1}, {"theirs": 6, "ours": 3}, {"theirs": 50, "ours": 5}]
    assert table("", race(turns)).rows == [
        ["theirs", "6.00", "", ""],
        ["ours", "3.00", "4.00", "2.00 to 10.0"],
    ]


def test_a_fresh_process_does_not_inherit_this_ones_peak_memory():
    held = np.ones(400_000_000, np.uint8)
    assert 10 < in_fresh_process(dict)["peak MB"] < held.nbytes / 1e6


def test_each_part_of_the_command_is_a_function_of_its_module():
    for part, module in PARTS.items():
        assert callable(getattr(import_module(f".{module}", "camnet.experiments.benchmarks"), part))
