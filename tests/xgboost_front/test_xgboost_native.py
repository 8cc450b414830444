"""`DMatrix`, `train`, `cv`, `Booster`, metrics and callbacks behave as XGBoost's do."""

import json
import shutil

import matplotlib.figure
import numpy as np
import pytest
import xgboost
from xgboost_tables import assert_same, frame, numbers, params_for, predict_both, train_both

import hedgerow.xgboost as xgb

BOTH = (xgb, xgboost)
METRICS = {
    "reg:gamma": ["rmse", "rmsle", "mae", "mape", "mphe", "gamma-deviance", "gamma-nloglik", "tweedie-nloglik@1.3"],
    "count:poisson": ["poisson-nloglik"],
    "reg:quantileerror": ["quantile"],
    "binary:logistic": ["logloss", "error", "error@0.7", "auc", "aucpr"],
    "multi:softmax": ["mlogloss", "merror", "auc", "aucpr"],
    "rank:ndcg": ["ndcg", "ndcg@3", "ndcg@3-"],
    "rank:map": ["map", "map@2", "map-", "pre@3"],
}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("objective", METRICS)
def test_metrics_equal_xgboost_s(objective, weighted):
    X, y = numbers(objective)
    group = [4, 6] * 60 if objective.startswith("rank") else None
    more = {"group": group, "weight": np.linspace(0.5, 2, len(group or y)) if weighted else None}
    params, log = params_for(objective, eval_metric=METRICS[objective]), {}
    data = xgb.DMatrix(X, y, **more)
    ours = xgb.train(params, data, 3, evals=[(data, "all")], evals_result=log, verbose_eval=False)
    theirs = xgboost.Booster(params, model_file=ours.save_raw())
    wanted = dict(part.split(":") for part in theirs.eval(xgboost.DMatrix(X, y, **more), "all").split("\t")[1:])
    found = {f"all-{name}": values[-1] for name, values in log["all"].items()}
    assert found == pytest.approx({name: float(value) for name, value in wanted.items()}, rel=1e-4)


@pytest.mark.parametrize("objective", ["reg:tweedie", "binary:logitraw", "multi:softprob", "reg:squaredlogerror"])
def test_progress_is_printed_alike(objective, capsys):
    printed = []
    for library in BOTH:
        data = library.DMatrix(*numbers(objective))
        library.train(params_for(objective, max_depth=2), data, 6, evals=[(data, "train")], verbose_eval=4)
        printed.append([line.split(":") for line in capsys.readouterr().out.splitlines()])
    assert [name for name, _ in printed[0]] == [name for name, _ in printed[1]]
    assert_same(*([float(value) for _, value in lines] for lines in printed), 1e-3)


def test_custom_objective_and_metric_see_margins_once_a_round():
    X, y = numbers("multi:softprob")
    calls, results = [], []

    def objective(margin, data):
        calls.append(margin.shape)
        chance = np.exp(margin) / np.exp(margin).sum(axis=1, keepdims=True)
        return chance - np.eye(3)[data.get_label().astype(int)], chance * (1 - chance)

    for library in BOTH:
        data, log = library.DMatrix(X, y), {}
        more = {"custom_metric": lambda margin, _: ("top", float(margin.max())), "evals_result": log}
        params = {"num_class": 3, "max_depth": 2, "nthread": 1}
        library.train(params, data, 4, evals=[(data, "a")], obj=objective, verbose_eval=False, **more)
        results.append(log["a"])
    assert calls == [(len(y), 3)] * 8 and list(results[0]) == list(results[1]) == ["mlogloss", "top"]
    assert_same(*(list(result.values()) for result in results), 1e-4)


def test_training_continues_from_a_booster_or_a_file(tmp_path):
    data, params = xgb.DMatrix(*frame()), {"subsample": 0.7}
    first, whole = xgb.train(params, data, 3), xgb.train(params, data, 6)
    first.save_model(tmp_path / "first.json")
    for earlier in (first, tmp_path / "first.json"):
        assert (xgb.train(params, data, 3, xgb_model=earlier).predict(data) == whole.predict(data)).all()
    assert first.num_boosted_rounds() == 3
    for number in range(3, 6):
        first.update(data, number)
    assert_same(first.predict(data), whole.predict(data))


def test_a_schedule_of_rates_and_checkpoints(tmp_path):
    X, y = numbers()
    boosters = []
    for library in BOTH:
        (folder := tmp_path / library.__name__).mkdir()
        hooks = [library.callback.LearningRateScheduler(lambda epoch: 0.9**epoch)]
        hooks.append(library.callback.TrainingCheckPoint(folder, interval=2))
        boosters.append(library.train({"max_depth": 2, "nthread": 1}, library.DMatrix(X, y), 5, callbacks=hooks))
        assert sorted(path.name for path in folder.iterdir()) == ["model_2.ubj", "model_4.ubj"]
    assert_same(*predict_both(*boosters, X), 1e-4)


def test_early_stopping_can_keep_only_the_best_rounds():
    X, y = numbers("binary:logistic")
    evals = [(xgb.DMatrix(X[300:], y[300:]), "held"), (xgb.DMatrix(X[:300], y[:300]), "train")]
    params, log = params_for("binary:logistic", eval_metric=["auc", "logloss"]), {}
    stop = xgb.callback.EarlyStopping(rounds=4, metric_name="auc", data_name="held", save_best=True)
    booster = xgb.train(params, evals[1][0], 99, evals=evals, callbacks=[stop], evals_result=log, verbose_eval=False)
    curve = log["held"]["auc"]
    assert booster.best_iteration == np.argmax(curve) == len(curve) - 5 == booster.num_boosted_rounds() - 1
    assert booster.best_score == max(curve)


def test_a_callback_cannot_change_what_would_be_ignored():
    class Deepen(xgb.callback.TrainingCallback):
        def after_iteration(self, model, epoch, evals_log):
            model.set_param("max_depth", 9)

    with pytest.raises(ValueError, match="max_depth"):
        xgb.train({}, xgb.DMatrix(*numbers()), callbacks=[Deepen()])


@pytest.mark.parametrize("more", [{}, {"stratified": True, "nfold": 4, "seed": 3}, {"shuffle": False}])
def test_cv_uses_xgboost_s_folds_and_columns(more):
    X, y = numbers("binary:logistic")
    params = params_for("binary:logistic", max_depth=2)
    ours, theirs = (library.cv(params, library.DMatrix(X[:, 2:5], y), 4, metrics=["auc"], **more) for library in BOTH)
    assert list(ours) == list(theirs)
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_cv_is_cut_at_the_best_round():
    result = xgb.cv({}, xgb.DMatrix(*numbers()), 99, early_stopping_rounds=3, as_pandas=False)["test-rmse-mean"]
    assert 1 < len(result) < 90 and np.argmin(result) == len(result) - 1


def test_cv_keeps_queries_whole():
    data, seen = xgb.DMatrix(*numbers("rank:ndcg"), group=[10] * 60), []

    def note(train, test, params):
        seen.append(test.get_group().tolist())
        return train, test, params

    assert xgb.cv({"objective": "rank:ndcg"}, data, 3, fpreproc=note)["test-ndcg@32-mean"].min() > 0.8
    assert seen == [[10] * 20] * 3


def test_importances_and_dumps_of_one_model_are_alike():
    X, y = frame()
    theirs = train_both(params_for("reg:squarederror", max_depth=3), X.drop(columns="open"), y)[1]
    ours = xgb.Booster(model_file=theirs.save_raw())
    for kind in ("weight", "gain", "cover", "total_gain", "total_cover"):
        assert ours.get_score(importance_type=kind) == pytest.approx(theirs.get_score(importance_type=kind), rel=1e-5)
    assert ours.get_dump(with_stats=True) == theirs.get_dump(with_stats=True)
    assert json.loads(ours.get_dump(dump_format="json")[0]) == json.loads(theirs.get_dump(dump_format="json")[0])
    columns = ["Tree", "Node", "ID", "Feature"]
    assert ours.trees_to_dataframe()[columns].values.tolist() == theirs.trees_to_dataframe()[columns].values.tolist()


@pytest.mark.parametrize("objective", ["reg:squarederror", "multi:softprob", "multi:softmax"])
def test_strict_shapes(objective):
    X, y = numbers(objective, rows=50)
    pair = train_both(params_for(objective), X, y, 2)
    for how in ({}, {"output_margin": True}, {"pred_leaf": True}, {"pred_contribs": True}):
        ours, theirs = predict_both(*pair, X, strict_shape=True, **how)
        assert ours.shape == theirs.shape and ours.dtype == np.float32


def test_a_matrix_gives_back_what_it_holds():
    data = xgb.QuantileDMatrix(np.array([[1, -9], [3, 4]]), [0, 1], missing=-9, feature_names=["a", "b"], max_bin=16)
    assert (data.num_row(), data.num_col(), data.num_nonmissing(), data.get_weight().size) == (2, 2, 3, 0)
    assert data.slice([1]).get_label().tolist() == [1] and data.slice([1]).get_data().toarray().tolist() == [[3, 4]]
    with pytest.raises(ValueError, match="max_bin"):
        xgb.train({}, data)


def test_a_matrix_keeps_its_values_when_the_array_changes():
    X, y = np.ones((2, 1), np.float32), np.ones(2)
    data = xgb.DMatrix(X, y)
    X[:] = y[:] = 5
    assert data.get_data().sum() == data.get_label().sum() == 2


def test_matrix_files_and_feature_maps(tmp_path):
    (tmp_path / "train.txt").write_text("0 0:1 2:0\n0 0:2\n4 0:3 1:7\n4 0:4\n")
    (tmp_path / "narrow.txt").write_text("0 0:1\n4 0:4\n")
    (tmp_path / "names.txt").write_text("0\tsize\tq\n1\tage\tq\n2\tnew\ti\n")
    xgb.DMatrix(f"{tmp_path}/train.txt?format=libsvm", weight=[1, 1, 1, 1]).save_binary(tmp_path / "train.buffer")
    data = xgb.DMatrix(tmp_path / "train.buffer")
    assert (data.num_col(), data.num_nonmissing(), data.get_weight().sum()) == (3, 6, 4)
    booster = xgb.train({"eta": 1, "lambda": 0}, data, 1)
    assert booster.predict(xgb.DMatrix(f"{tmp_path}/narrow.txt?format=libsvm")).tolist() == [0, 4]
    assert booster.get_score(tmp_path / "names.txt") == {"size": 1}
    with pytest.raises(ValueError, match=r"train\.txt.*format=libsvm"):
        xgb.DMatrix(tmp_path / "train.txt")


def test_a_configuration_carries_the_parameters():
    data = xgb.DMatrix(*numbers())
    first, second = xgb.train({"max_depth": 1, "eval_metric": "mae"}, data, 1), xgb.Booster()
    second.load_config(first.save_config())
    second.update(data, 0)
    assert second.eval(data) == first.eval(data) and "eval-mae" in first.eval(data)


def test_plots_show_the_model():
    model = xgb.XGBRegressor(n_estimators=3, max_depth=2).fit(*frame())
    scores = model.get_booster().get_score(importance_type="gain")
    ax = xgb.plot_importance(
        model, ax=matplotlib.figure.Figure().subplots(), importance_type="gain", max_num_features=2
    )
    assert [bar.get_width() for bar in ax.patches] == sorted(scores.values())[-2:]
    assert ax.get_yticklabels()[-1].get_text() == max(scores, key=scores.get)
    source = xgb.to_graphviz(model, tree_idx=1, rankdir="LR", with_stats=True).source
    assert source.count("leaf=") == 4 and source.count("->") == 6 and "rankdir=LR" in source and "gain=" in source


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz's program dot is not installed")
def test_plot_tree_draws_a_picture():
    model = xgb.XGBRegressor(n_estimators=1, max_depth=2).fit(*frame())
    assert xgb.plot_tree(model, ax=matplotlib.figure.Figure().subplots()).images[0].get_array().std() > 0
