"""Run the command in this process, on a small table of houses."""

import io
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest import mock

import numpy as np
import pandas as pd

import hedgerow
from hedgerow.cli.main import main

QUICK = ("--n-estimators", "12")


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def table(self):
        assert self.status == 0, self.err
        # The default engine of pandas 2 may misread the last bit of a float.
        return pd.read_csv(io.BytesIO(self.out.encode()), keep_default_na=False, engine="pyarrow")

    def line(self, start):
        """The first line of the output that starts so, with single spaces."""
        lines = (" ".join(line.split()) for line in self.out.splitlines())
        return next(line for line in lines if line.startswith(start))


def run(*arguments, stdin=b""):
    out, err, status = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO(), 0
    with (
        redirect_stdout(out),
        redirect_stderr(err),
        mock.patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin))),
    ):
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as exit:
            status = exit.code
    return Result(status, out.buffer.getvalue().decode(), err.getvalue())


def refusal(*arguments, **options):
    """The one line that a failing command ends with."""
    result = run(*arguments, **options)
    lines = [line for line in result.err.splitlines() if not line.startswith(("note: ", "hedgerow: compiling"))]
    assert result.status != 0 and len(lines) == 1 and lines[0].startswith("error: "), result
    assert "Error" not in lines[0], "an exception that nothing expected"
    return lines[0]


def train(path, *options, target="price", **more):
    """What the command printed, and the model that it saved beside `path`."""
    model = path.with_name("model.hedgerow")
    result = run("train", path, "--target", target, "--out", model, *QUICK, *options, **more)
    assert result.status == 0, result.err
    return result, hedgerow.load(model)


def houses(n=120, seed=0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "sold": pd.Timestamp("2023-01-01") + pd.to_timedelta(random.integers(0, 700, n), "D"),
            "city": random.choice(["Málaga", "Zürich", "São Paulo", "Washington, DC"], n),
            "area": random.uniform(30, 200, n).round(1),
            "rooms": random.integers(1, 6, n),
            "tax": random.uniform(-2000, 4000, n).round(2),
        }
    )
    value = 2000 * table.area + 9000 * table.rooms + 90_000 * (table.city == "Zürich") + 20 * table.tax
    table["price"] = (value + 100 * (table.sold - table.sold.min()).dt.days + random.normal(0, 9000, n)).round(2)
    table.loc[[5, 17, 40], "area"] = np.nan
    return table


def saved(table, path, **options):
    table.to_csv(path, index=False, **options)
    return path


def fitted_in_python(table, target="price", kind=hedgerow.GradientBoostingRegressor):
    return kind(n_estimators=int(QUICK[1])).fit(table.drop(columns=target), table[target])
