"""The shell examples in the manual work as they are written."""

import re
import shlex
from pathlib import Path

import pandas as pd
from cli_helpers import houses, run, saved

MANUAL = Path(__file__).parents[2] / "docs" / "command-line.md"


def test_every_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(houses(60).assign(sold=lambda table: table.sold.dt.to_period("Q").dt.start_time), "houses.csv")
    saved(houses(50, seed=1).drop(columns="price").assign(id=range(50)), "new.csv")
    for line in "".join(re.findall(r"```sh\n(.*?)```", MANUAL.read_text("utf-8"), re.DOTALL)).splitlines():
        program, *arguments = shlex.split(line)
        result = run(*arguments)
        assert program == "hedgerow" and result.status == 0, (line, result.err)
    assert pd.read_csv("predictions.csv").prediction.corr(houses(50, seed=1).price) > 0.8


def test_every_option_in_the_manual_exists():
    helps = "".join(run(command, "--help").out for command in ("train", "predict"))
    assert set(re.findall(r"--[a-z-]+[a-z]", MANUAL.read_text("utf-8"))) <= set(re.findall(r"--[a-z-]+", helps))
