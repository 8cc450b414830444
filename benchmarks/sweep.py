"""Look for slow corners: seeded random cases, each beside every peer that can run it.

Words after the suite's name choose what runs:

    seed=3 cases=40          the seed (0) and the number of cases (40; 4 for `commands`, 8 for `scaling`)
    7 12                     only these cases
    fit predict shap files   what to time on each case; by default all four
    commands                 `hedgerow train` and `predict` beside scripts of pandas and XGBoost
    scaling                  time and memory for ten times the rows, the columns and the rounds
    ours                     no peers, to profile a case
    list                     only describe the cases
"""

import gc
import tempfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from command_line import SCRIPT, peak_megabytes
from measure import Timing, against_peers, in_turns, summarise
from sweep_cases import MOST_CELLS, Case, Rows, draw_case, draw_rows
from sweep_rivals import RIVALS, Unable, fit_hedgerow

ON_EACH_CASE = {"fit", "predict", "shap", "files"}
TRAINING, VALIDATION, TEST = range(3)
NOISE_MEGABYTES = 5  # Smaller rises of the process's peak memory are lost in its noise.

# The same work as `hedgerow train`: score on held-out rows, then fit to all rows and save.
TRAINING_SCRIPT = """
import ast, sys, pandas, xgboost
from sklearn.model_selection import ShuffleSplit, cross_val_score
X = pandas.read_csv("train.csv")
y = X.pop("y")
X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
model = xgboost.XGBRegressor(**ast.literal_eval(sys.argv[1]), learning_rate=0.1, enable_categorical=True)
cross_val_score(model, X, y, cv=5 if len(X) <= 5000 else ShuffleSplit(1, test_size=0.2))
model.fit(X, y).save_model("model.ubj")
"""


@dataclass
class Sweep:
    parts: set[str]
    libraries: list[str]
    ratios: dict[str, dict[str, float]] = field(default_factory=lambda: defaultdict(dict))

    def show(self, case: Case, what: str, timings: dict[str, Timing], note: str = "") -> None:
        seconds = {name: timing.best for name, timing in timings.items()}
        ours, verdict = seconds.pop("hedgerow"), ""
        if seconds:
            ratio = self.ratios[f"{what}, times as fast"][f"case {case.number}"] = min(seconds.values()) / ours
            verdict = f"{ratio:.2f}x"
        peers = "".join(f"  {name} {seconds[name] * 1e3:.1f}" for name in sorted(seconds, key=seconds.get))
        print(f"  {what:10}{verdict:>8}  hedgerow {ours * 1e3:.1f} ms{peers}  {note}".rstrip(), flush=True)

    def rows(self, case: Case, count: int, part: int) -> dict[str, Rows]:
        ours = draw_rows(case, count, part)
        theirs = ours.for_peers() if len(self.libraries) > 1 else ours
        return {name: ours if name == "hedgerow" else theirs for name in self.libraries}

    def fit(self, case: Case) -> dict[str, Any]:
        train = self.rows(case, case.rows, TRAINING)
        validation = self.rows(case, case.rows // 5, VALIDATION) if case.validated else {}
        jobs = {name: partial(RIVALS[name].fit, case, train[name], validation.get(name)) for name in self.libraries}
        timings = against_peers(jobs, quiet_about=Unable)
        self.show(case, "fit", timings)
        return {name: timing.result for name, timing in timings.items()}

    def predict(self, case: Case, models: dict[str, Any]) -> None:
        most = min(200_000, MOST_CELLS // (2 * case.width), 5_000_000 // (case.shape.trees * case.outputs))
        test = self.rows(case, max(1_000, min(case.rows, most)), TEST)
        method, y = "predict_proba" if case.classes else "predict", test["hedgerow"].y
        options = {"catboost": {"thread_count": case.threads}}
        jobs = {name: partial(getattr(models[name], method), test[name].X, **options.get(name, {})) for name in models}
        timings = against_peers(jobs, always_again={"catboost"})
        losses = {name: case.test_loss(y, timing.result) for name, timing in timings.items()}
        print(f"  {'test loss':18}" + "".join(f"  {name} {loss:.4g}" for name, loss in losses.items()))
        if "xgboost" in losses:
            self.ratios["test loss over XGBoost's"][f"case {case.number}"] = losses["hedgerow"] / losses["xgboost"]
        if "predict" in self.parts:
            symmetric = None if case.shape.leaves else timings.pop("catboost", None)
            self.show(case, "predict", timings, f"({len(y):,} rows)")
            if symmetric:
                self.show(case, "symmetric", {"hedgerow": timings["hedgerow"], "catboost": symmetric})

    def shap(self, case: Case, models: dict[str, Any]) -> None:
        row_work = case.outputs * (case.shape.trees * case.leaves * case.levels**2 + 20 * case.width)
        test = self.rows(case, min(2_000, 100_000_000 // row_work), TEST)
        jobs = {name: partial(RIVALS[name].shap, models[name], test[name].X) for name in models if RIVALS[name].shap}
        self.show(case, "shap", against_peers(jobs), f"({len(test['hedgerow'].y):,} rows)")

    def files(self, case: Case, models: dict[str, Any]) -> None:
        with tempfile.TemporaryDirectory() as folder:
            paths = {name: f"{folder}/{name}{RIVALS[name].suffix}" for name in models}
            for step in ("save", "load"):
                jobs = {name: partial(getattr(RIVALS[name], step), models[name], paths[name]) for name in models}
                self.show(case, step, against_peers(jobs))

    def in_memory(self, case: Case) -> None:
        models = self.fit(case)
        self.predict(case, models)
        for part in (self.shap, self.files):
            if part.__name__ in self.parts:
                part(case, models)

    def commands(self, case: Case) -> None:
        train = draw_rows(case, case.rows, TRAINING)
        shape, ours = case.shape, ["-m", "hedgerow"]
        options = f"--n-estimators {shape.trees} --max-depth {shape.depth} --min-child-weight 1 --n-jobs {case.threads}"
        settings = {"n_estimators": shape.trees, "max_depth": shape.depth, "n_jobs": case.threads}
        lines = {
            "train": {
                "hedgerow": [*ours, "train", "train.csv", "--target", "y", "--out", "model.hedgerow", *options.split()],
                "xgboost": ["-c", TRAINING_SCRIPT, repr(settings)],
            },
            "predict": {
                "hedgerow": [*ours, "predict", "model.hedgerow", "new.csv", "--out", "ours.csv"],
                "xgboost": ["-c", SCRIPT, "model.ubj", "new.csv", "theirs.csv"],
            },
        }
        with tempfile.TemporaryDirectory() as name:
            folder, frame = Path(name), train.X.with_columns(y=train.y)
            frame.write_csv(folder / "train.csv", float_precision=4)
            frame.drop("y").write_csv(folder / "new.csv", float_precision=4)
            for command, rivals in lines.items():
                jobs = {
                    name: partial(peak_megabytes, folder, *rivals[name]) for name in rivals if name in self.libraries
                }
                self.show(case, f"$ {command}", in_turns(jobs, repeats=2))

    def scaling(self, case: Case) -> None:
        for what, (small, large) in _tenfold(case).items():
            before, after = _cost_of_fit(small), _cost_of_fit(large)
            time = after.best / before.best
            memory = max(after.megabytes, NOISE_MEGABYTES) / max(before.megabytes, NOISE_MEGABYTES)
            self.ratios[f"time for ten times the {what}"][f"case {case.number}"] = time
            self.ratios[f"memory for ten times the {what}"][f"case {case.number}"] = memory
            print(
                f"  {what:8} to {large.rows:,} x {large.width:,}, {large.shape.trees} rounds:"
                f" {before.best:.3f} to {after.best:.3f} s ({time:.1f}x),"
                f" {before.megabytes:.0f} to {after.megabytes:.0f} MB ({memory:.1f}x)",
                flush=True,
            )


def _tenfold(case: Case) -> dict[str, tuple[Case, Case]]:
    """Pairs of cases, one of them this one. It is the larger where a tenth of it still takes time enough to measure."""
    rows = case.rows // 10 if case.rows >= 300_000 else case.rows
    width = case.width // 10 if case.width >= 500 else case.width
    return {
        "rows": (replace(case, rows=rows), replace(case, rows=10 * rows)),
        "columns": (replace(case, width=width), replace(case, width=10 * width)),
        "rounds": (case, case.with_trees(10 * case.shape.trees)),
    }


def _cost_of_fit(case: Case) -> Timing:
    train = draw_rows(case, case.rows, TRAINING)
    validation = draw_rows(case, case.rows // 5, VALIDATION) if case.validated else None
    fit_hedgerow(case.with_trees(2), train, validation)  # Compiles.
    return in_turns({"hedgerow": partial(fit_hedgerow, case, train, validation)}, repeats=2)["hedgerow"]


def _for_commands(case: Case) -> Case:
    """The same table, as a plain regression."""
    plain = {"loss": "squared_error", "classes": 0, "row_share": 1.0, "column_share": 1.0}
    shape = replace(case.shape, depth=case.levels, leaves=None)
    return replace(case, **plain, shape=shape, container="polars", weighted=False, validated=False)


def main(data: Path | None, only: list[str]) -> None:
    given = {name: int(value) for name, _, value in (word.partition("=") for word in only) if value}
    numbers = [int(word) for word in only if word.isdigit()]
    words = {word for word in only if not word.isdigit() and "=" not in word}
    parts = words & {*ON_EACH_CASE, "commands", "scaling"}
    if unknown := (words - parts - {"ours", "list"}) | (given.keys() - {"seed", "cases"}):
        raise SystemExit(f"unknown word {min(unknown)!r}\n\n{__doc__}")
    sweep = Sweep(parts or ON_EACH_CASE, ["hedgerow"] if "ours" in words else list(RIVALS))

    def run(part: Callable[[Case], None], count: int, adapt: Callable[[Case], Case] = lambda case: case) -> None:
        for number in numbers or range(given.get("cases", count)):
            case = adapt(draw_case(given.get("seed", 0), number))
            print(case, flush=True)
            if "list" not in words:
                part(case)
                gc.collect()
                gc.freeze()  # Keeps the libraries' objects out of the collection before each timing.

    if sweep.parts & ON_EACH_CASE:
        run(sweep.in_memory, 40)
    if "commands" in parts:
        run(sweep.commands, 4, _for_commands)
    if "scaling" in parts:
        run(sweep.scaling, 8)
    for what, ratios in sweep.ratios.items():
        summarise(what, ratios)
