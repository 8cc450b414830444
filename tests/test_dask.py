"""Fitting and predicting on a Dask cluster of two worker processes."""

import gc
import os
import signal
import time
from itertools import pairwise

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, get_worker, wait
from sklearn.base import clone

import hedgerow
from hedgerow.cli.main import main
from hedgerow.model.plain import to_plain
from made_up import classifier, curve, mixed, regressor, thirds

UNEVEN = (0, 0, 0.01, 0.02, 0.5, 0.5, 0.93, 1)


@pytest.fixture(scope="module")
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**settings) as cluster, Client(cluster) as client:
        yield client


def spread(values, cuts=UNEVEN):
    """Values as a Dask collection, cut at these shares of the rows."""
    if values is None:
        return None
    ends = [round(cut * len(values)) for cut in cuts]
    if isinstance(values, np.ndarray):
        return da.from_array(values, (tuple(np.diff(ends).tolist()), *values.shape[1:]))
    parts = [dask.delayed(values.iloc[start:stop]) for start, stop in pairwise(ends)]
    return dd.from_delayed(parts, values.iloc[:0])


def assert_same(found, expected):
    (header, arrays), (other_header, other_arrays) = to_plain(found.model_), to_plain(expected.model_)
    assert header == other_header
    assert arrays.keys() == other_arrays.keys()
    assert [name for name in arrays if arrays[name].tobytes() != other_arrays[name].tobytes()] == []


def check(estimator, *data, cuts=UNEVEN, **named):
    on_cluster = clone(estimator).fit(
        *(spread(each, cuts) for each in data), **{name: spread(each, (0, 0.3, 0.3, 1)) for name, each in named.items()}
    )
    assert_same(on_cluster, clone(estimator).fit(*data, **named))
    return on_cluster


def held_on_workers(client):
    def count(dask_worker):
        from hedgerow.grow.dask.shard import Shard

        shards = sum(type(each) is Shard for each in gc.get_objects())
        return shards + len(dask_worker.state.actors) + len(dask_worker.data)

    for _ in range(50):
        if not (held := sum(client.run(count).values())):
            break
        time.sleep(0.1)
    return held


@pytest.mark.parametrize("cuts", [UNEVEN, (0, 1), np.linspace(0, 1, 21)], ids=["uneven", "one", "many"])
def test_any_partitioning_gives_the_model_of_one_machine(client, cuts):
    X, y = mixed(3000)
    X.loc[2990:, "colour"] = "only at the end"
    X["gaps"] = np.where(np.arange(3000) < 100, np.nan, 1.0)
    X["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(X["rooms"], unit="D")
    check(regressor(8, subsample=0.7, max_features=0.6, categorical_features=["rooms"]), X, y, cuts=cuts)


@pytest.mark.parametrize("weights", ["none", "counts", "small"])
def test_bins_from_a_sample_are_those_of_one_machine(client, weights):
    X, y = curve(50_000)
    X[:, 3], X[:, 4] = np.arange(len(X)) % 9973 == 0, np.round(X[:, 4])
    random = np.random.default_rng(0)
    weight = {"none": None, "counts": random.integers(4, size=len(y)), "small": random.random(len(y)) / 9}[weights]
    check(regressor(3, n_jobs=2), X.astype(np.float32), y + 50 * X[:, 3], weight)


@pytest.mark.parametrize("class_weight", [None, "balanced", {"high": 0, "low": 2.5}])
def test_partitions_of_one_class(client, class_weight):
    X, y = mixed(1500)
    labels = pd.Series(np.array(["low", "middle", "high"])[thirds(y)]).sort_values()
    model = check(classifier(4, class_weight=class_weight), X.loc[labels.index], labels)
    assert len(model.classes_) == 3 - isinstance(class_weight, dict)


def test_a_partition_without_weight(client):
    X, y = mixed(1500)
    check(classifier(4), X, y > 1, np.where(np.arange(1500) < 750, 0, 0.1))


@pytest.mark.parametrize("loss", ["poisson", "gamma"])
def test_losses_with_a_log_link(client, loss):
    X, y = curve()
    check(regressor(4, loss=loss), X, np.exp(y))


def test_several_targets(client):
    X, y = curve()
    check(regressor(3), X, np.column_stack([y, X[:, 2]]))


def test_stopping_on_given_rows(client):
    (X, y), (X_val, y_val) = mixed(1000), mixed(400, seed=1)
    weight = np.random.default_rng(0).integers(3, size=400)
    model = check(
        regressor(99, learning_rate=0.5, n_iter_no_change=3), X, y, X_val=X_val, y_val=y_val, sample_weight_val=weight
    )
    assert model.n_estimators_ < 50
    low, high = model.predict_interval(X_val)
    assert 0.8 < np.mean((low <= y_val) & (y_val <= high)) < 0.97
    check(classifier(3, class_weight="balanced"), X, thirds(y), X_val=X_val, y_val=thirds(y_val))


@pytest.mark.parametrize("rows", [2000, 40_000])
@pytest.mark.parametrize("by_time", [False, True])
def test_stopping_on_an_internal_split(client, rows, by_time):
    X, y = mixed(rows)
    if by_time:
        X["when"] = pd.date_range("2020-01-01", periods=rows, freq="min")
    estimator = (regressor if by_time else classifier)(30, learning_rate=0.9, n_iter_no_change=2)
    assert check(estimator, X, y if by_time else y > 1).n_estimators_ < 30


def test_stopping_out_of_bag(client):
    assert (
        check(
            regressor(60, learning_rate=0.6, subsample=0.5, early_stopping="oob", n_iter_no_change=2), *curve()
        ).n_estimators_
        < 60
    )


def test_a_large_split_keeps_copies_together_but_not_rows_that_are_equal_by_chance():
    random = np.random.default_rng(0)
    X, noise = np.tile(random.normal(size=(8000, 4)), (5, 1)), np.tile(random.normal(size=8000), 5)
    assert regressor(100, max_depth=10, n_iter_no_change=5).fit(X, noise).n_estimators_ < 5
    bits = random.integers(2, size=(40_000, 3))
    parity = bits.sum(axis=1) % 2
    model = classifier(100, n_iter_no_change=5).fit(bits, parity ^ (random.random(40_000) < 0.1))
    assert model.score(bits, parity) == 1


def test_the_automatic_fit_is_one_member_that_stops_early(client):
    X, y = curve(1500)
    model = hedgerow.GradientBoostingRegressor(learning_rate=0.4, max_depth=3).fit(spread(X), spread(y))
    assert model.n_estimators_ == model.validation_loss_.argmin() + 1 < len(model.validation_loss_)
    assert model.score(*curve(seed=1)) > 0.85
    assert model.recipe_.startswith("One member")


def test_predictions_are_lazy_and_keep_the_index(client):
    X, y = mixed(500)
    X.index += 1000
    model = classifier(3).fit(X, np.array(["a", "b", "c"])[thirds(y)])
    labels, chances = model.predict(spread(X)), model.predict_proba(spread(X))
    expected = model.predict(X), model.predict_proba(X)
    model.fit(X, y > 0)
    assert isinstance(labels, dd.Series)
    assert labels.compute().to_dict() == dict(zip(X.index, expected[0], strict=True))
    pd.testing.assert_frame_equal(chances.compute(), pd.DataFrame(expected[1], X.index, np.array(["a", "b", "c"])))
    with pytest.raises(ValueError, match="'town'"):
        model.predict(spread(X.drop(columns="town")))


def test_predictions_for_an_array(client):
    X, y = curve()
    forest, boosted = hedgerow.RandomForestRegressor(n_estimators=2).fit(X, y), classifier(3).fit(X, y > 0)
    for predict in (forest.predict, boosted.predict, boosted.predict_proba, boosted.decision_function):
        lazy = predict(da.from_array(X, (300, 2)))
        assert isinstance(lazy, da.Array) and lazy.shape == predict(X).shape
        np.testing.assert_array_equal(lazy.compute(), predict(X), strict=True)


@pytest.mark.parametrize(
    ("estimator", "arguments", "named"),
    [
        (regressor(loss="huber"), {}, 'loss="huber"'),
        (regressor(warm_start=True), {}, "warm_start"),
        (regressor(scoring="r2", n_iter_no_change=3), {}, "scoring"),
        (regressor(max_depth=None), {}, "max_depth"),
        (regressor(), {"offset": np.zeros(9)}, "offset"),
        (regressor(), {"groups": np.zeros(9)}, "groups"),
        (regressor(), {"sample_weight": np.ones(9)}, "sample_weight must be a Dask"),
        (regressor(), {"X_val": np.ones((9, 2)), "y_val": np.ones(9)}, "X_val must be a Dask"),
        (hedgerow.RandomForestRegressor(), {}, "RandomForestRegressor"),
        (hedgerow.AdaBoostRegressor(), {}, "AdaBoostRegressor"),
        (hedgerow.GradientBoostingRanker(), {}, "GradientBoostingRanker"),
    ],
)
def test_what_a_cluster_cannot_do_is_refused_before_any_row_is_read(client, estimator, arguments, named):
    unreadable = da.from_delayed(dask.delayed(lambda: 1 / 0)(), (9, 2), float)
    with pytest.raises(ValueError, match=named):
        estimator.fit(unreadable, unreadable[:, 0], **arguments)


def test_bad_rows_are_named_and_leave_nothing_behind(client):
    X, y = curve()
    with pytest.raises(ValueError, match=r"partition 3 of X: y has 1 missing .* position 80"):
        regressor().fit(spread(X), spread(np.where(np.arange(1000) == 100, np.nan, y)))
    with pytest.raises(ValueError, match="only one class"):
        classifier().fit(spread(X), spread(np.zeros(1000)))
    with pytest.raises(ValueError, match="sample_weight is zero"):
        regressor().fit(spread(X), spread(y), spread(np.zeros(1000)))
    with pytest.raises(ValueError, match="divided alike"):
        regressor().fit(spread(X), spread(pd.Series(y), (0, 1)))
    with pytest.raises(ValueError, match="persist it first"):
        regressor().fit(spread(X), spread(y).map_blocks(lambda block: np.random.default_rng().permutation(block)))
    assert held_on_workers(client) == 0


@pytest.mark.parametrize("failure", [KeyboardInterrupt, ZeroDivisionError])
def test_an_interrupted_fit_leaves_nothing_behind(client, failure):
    def fail(history):
        assert sum(client.run(lambda dask_worker: len(dask_worker.state.actors)).values()) == 2
        raise failure

    estimator = regressor(callback=fail)
    with pytest.raises(failure) as kept_traceback:
        estimator.fit(*map(spread, curve()))
    assert kept_traceback and held_on_workers(client) == 0
    assert not hasattr(estimator, "model_") and client.direct_to_workers is None


def test_a_worker_holds_few_raw_partitions_at_once(client):
    def read(seed):
        worker = get_worker()
        raw = [value for value in list(worker.data.values()) if np.shape(getattr(value, "T", 0)) == (6, 200)]
        worker.raw_partitions = max(len(raw), getattr(worker, "raw_partitions", 0))
        return np.column_stack(curve(200, seed=seed))

    table = da.concatenate([da.from_delayed(dask.delayed(read)(seed), (200, 6), float) for seed in range(40)])
    regressor(2).fit(table[:, :5], table[:, 5])
    assert 0 < max(client.run(lambda dask_worker: dask_worker.raw_partitions).values()) <= 5


def test_the_command_line(client, tmp_path, capsys):
    X, y = mixed(900)
    table = X.assign(grade=np.where(np.arange(900) == 5, np.nan, thirds(y)), id=range(900))
    for number in range(3):
        table[300 * number : 300 * (number + 1)].to_parquet(tmp_path / f"part-{number}.parquet")
    command = ["train", str(tmp_path / "*.parquet"), "--target", "grade", "--scheduler", client.scheduler.address]
    main([*command, "--drop", "id", "--n-estimators", "5", "--out", str(tmp_path / "model.hedgerow")])
    assert "899 rows" in capsys.readouterr().out
    known = table["grade"].notna()
    assert_same(hedgerow.load(tmp_path / "model.hedgerow"), classifier(5).fit(X[known], thirds(y)[known]))
    for refused in (["--method", "forest"], ["--group", "id"], ["--separator", ";"], ["--weight", "absent"]):
        with pytest.raises(SystemExit):
            main([*command, *refused])
        assert refused[0] in capsys.readouterr().err


def test_a_lost_worker_costs_no_finished_round(client):
    (X, y), rounds = mixed(3000), []

    def end_one_worker(history):
        rounds.append(history.round)
        if history.round == 4:
            os.kill(min(client.run(os.getpid).values()), signal.SIGTERM)

    before, estimator = set(client.nthreads()), classifier(8, subsample=0.8)
    model = clone(estimator).set_params(callback=end_one_worker).fit(spread(X), spread(thirds(y)))
    assert rounds == list(range(1, 9))
    assert len(before & set(client.nthreads())) == 1
    assert_same(model, estimator.fit(X, thirds(y)))
    assert held_on_workers(client) == 0


@pytest.mark.parametrize("made", [False, True])
def test_a_worker_lost_before_the_first_round(client, monkeypatch, made):
    client.wait_for_workers(2)
    pids, submit = client.run(os.getpid), client.submit

    def submit_and_end_its_worker(*arguments, **options):
        monkeypatch.undo()
        future = submit(*arguments, **options)
        if made:
            wait(future)
        os.kill(pids[options["workers"][0]], signal.SIGTERM)
        return future

    monkeypatch.setattr(client, "submit", submit_and_end_its_worker)
    check(regressor(3), *curve())
    assert len(pids.keys() & client.nthreads().keys()) == 1
