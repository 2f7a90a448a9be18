"""What the benchmarks share: their races, their fresh processes, and timing another checkout."""

from importlib import import_module

import numpy as np
import pytest

from camnet.experiments.apps.cli.benchmarks import PARTS
from camnet.experiments.benchmarks.harness import in_fresh_process, python, race, table
from camnet.experiments.benchmarks.jobs import PROGRAM
from camnet.sim.errors import InputError


def test_the_other_checkout_is_the_one_that_is_run(tmp_path):
    (package := tmp_path / "src" / "camnet").mkdir(parents=True)
    (package / "__init__.py").write_text("answer = 42")
    assert python("-c", PROGRAM.format("camnet.answer"), checkout=tmp_path).split()[-1] == "42"
    with pytest.raises(InputError, match=r"a benchmark failed in .*ZeroDivisionError"):
        python("-c", PROGRAM.format("1 / 0"), checkout=tmp_path)


def test_a_folder_that_is_no_checkout_is_refused(tmp_path):
    with pytest.raises(InputError, match="not a checkout"):
        python("-c", "", checkout=tmp_path)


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
