"""The scikit-learn estimators, and the errors that a user can meet."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from sklearn.base import clone
from sklearn.metrics import mean_absolute_error, ndcg_score
from sklearn.model_selection import GridSearchCV
from xgboost_tables import assert_same, frame, numbers

import hedgerow
import hedgerow.xgboost as xgb

BOTH = (xgb, xgboost)


@pytest.mark.parametrize("name", ["XGBRegressor", "XGBClassifier", "XGBRanker"])
def test_the_parameters_and_their_defaults_are_xgboost_s(name):
    ours, theirs = (getattr(library, name)(enable_categorical=True).get_params() for library in BOTH)
    assert str(sorted(ours.items())) == str(sorted(theirs.items()))


@pytest.mark.parametrize("objective", ["binary:logistic", "multi:softprob", "multi:softmax"])
def test_a_classifier_answers_alike(objective):
    X, y = numbers(objective)
    more = {"objective": objective} if objective == "multi:softmax" else {}
    ours, theirs = (each.XGBClassifier(n_estimators=4, max_depth=2, n_jobs=1, **more).fit(X, y) for each in BOTH)
    for method in ("predict", "predict_proba", "apply"):
        mine, wanted = getattr(ours, method)(X), getattr(theirs, method)(X)
        assert mine.dtype == wanted.dtype
        assert_same(mine, wanted, 1e-4)
    for attribute in ("classes_", "n_classes_", "n_features_in_", "intercept_", "feature_importances_"):
        assert_same(getattr(ours, attribute), getattr(theirs, attribute), 1e-3)
    assert not hasattr(ours, "best_iteration") and not hasattr(ours, "feature_names_in_")


@pytest.mark.parametrize("name", ["XGBRegressor", "XGBClassifier"])
def test_several_targets(name):
    X, y = numbers("binary:logistic")
    weight = np.linspace(1, 2, len(y))
    Y = np.column_stack([y, np.roll(y, 1) * (X[:, 0] > 0.3)])
    models = (
        getattr(each, name)(n_estimators=3, max_depth=2, n_jobs=1).fit(X, Y, sample_weight=weight) for each in BOTH
    )
    assert_same(*(model.predict(X, output_margin=True) for model in models), 1e-4)


def test_early_stopping_keeps_later_trees_but_predicts_without_them():
    X, y = numbers()
    model = xgb.XGBRegressor(early_stopping_rounds=3, eval_metric=["rmse", mean_absolute_error])
    model.fit(X[:300], y[:300], eval_set=[(X[:300], y[:300]), (X[300:], y[300:])], verbose=False)
    curve, best = model.evals_result()["validation_1"]["mean_absolute_error"], model.best_iteration
    assert best == np.argmin(curve) and model.get_booster().num_boosted_rounds() == len(curve) == best + 4
    assert mean_absolute_error(y[300:], model.predict(X[300:], iteration_range=(0, 0))) == pytest.approx(curve[best])
    every = model.get_booster().predict(xgb.DMatrix(X[300:]))
    assert mean_absolute_error(y[300:], every) == pytest.approx(curve[-1]) and model.apply(X).shape == (600, best + 1)
    continued = xgb.XGBRegressor(n_estimators=2).fit(X, y, xgb_model=model)
    assert continued.apply(X).shape == (600, best + 6)


def test_a_custom_objective_takes_labels_first_and_the_weights():
    X, y = numbers()

    def squared(y, margin, sample_weight):
        return (margin - y) * sample_weight, sample_weight

    weight = np.linspace(1, 2, len(y))
    models = [each.XGBRegressor(objective=squared, n_estimators=3, max_depth=2, n_jobs=1) for each in BOTH]
    assert_same(*(model.fit(X, y, sample_weight=weight).predict(X) for model in models), 1e-4)
    assert models[0].intercept_ == 0.5


def test_a_ranker_takes_its_queries_in_three_ways():
    X, y = numbers("rank:ndcg")
    qid = np.arange(len(y)) // 10
    table = pd.DataFrame(X).add_prefix("x").assign(qid=qid)
    model = xgb.XGBRanker(n_estimators=5, eval_metric=["ndcg@5", ndcg_score]).fit(table, y, eval_set=[(table, y)])
    for more in ({"qid": qid}, {"group": [10] * 60}):
        assert (xgb.XGBRanker(n_estimators=5).fit(X, y, **more).predict(X) == model.predict(table)).all()
    log = model.evals_result()["validation_0"]
    assert model.score(table, y) == pytest.approx(log["ndcg@5"][-1])
    assert log["ndcg_score"][-1] == pytest.approx(ndcg_score(y.reshape(60, 10), model.predict(X).reshape(60, 10)))
    first, second = (
        xgb.XGBRanker(n_estimators=5).fit(X, labels, qid=qid, sample_weight=np.arange(60) < 30).predict(X)
        for labels in (y, np.where(qid < 30, y, 2 - y))
    )
    assert (first == second).all() and (first != model.predict(X)).any()
    for more, message in [
        ({}, "qid or group"),
        ({"qid": qid[::-1]}, "sorted"),
        ({"qid": qid, "sample_weight": y}, "60"),
    ]:
        with pytest.raises(ValueError, match=message):
            xgb.XGBRanker().fit(X, y, **more)


def test_aliases_survive_cloning_and_a_grid_search():
    assert clone(xgb.XGBRegressor(eta=0.1)).get_params()["eta"] == 0.1
    search = GridSearchCV(xgb.XGBRegressor(n_estimators=5), {"eta": [0.001, 0.3], "max_depth": [2]}, cv=2)
    assert search.fit(*numbers()).best_params_["eta"] == 0.3


def test_polars_categories_match_pandas_ones():
    X, y = frame()
    X = X.drop(columns="shop")
    model = xgb.XGBRegressor(n_estimators=5).fit(pl.from_pandas(X), y)
    assert (model.predict(X) == model.predict(pl.from_pandas(X))).all() and model.score(X, y) > 0.6


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"max_dept": 3}, "max_dept.*max_depth"),
        ({"eta": 0.1, "learning_rate": 0.2}, "learning_rate.*eta"),
        ({"subsample": 1.5}, "subsample"),
        ({"max_depth": 2.5}, "max_depth"),
        ({"booster": "dart"}, "booster"),
        ({"rate_drop": 0.1}, "rate_drop"),
        ({"num_parallel_tree": 4}, "num_parallel_tree"),
        ({"sampling_method": "gradient_based"}, "sampling_method"),
        ({"multi_strategy": "multi_output_tree"}, "multi_strategy"),
        ({"feature_weights": [1] * 6}, "feature_weights"),
        ({"process_type": "update"}, "process_type"),
        ({"tree_method": "gpu_hist"}, "tree_method"),
        ({"objective": "survival:cox"}, "survival:cox"),
        ({"objective": "reg:gamma"}, "reg:gamma needs labels above 0"),
        ({"objective": "reg:quantileerror"}, "quantile_alpha"),
        ({"eval_metric": "ams@0.1"}, "ams"),
        ({"early_stopping_rounds": 2}, "evaluation set"),
        ({"monotone_constraints": {"z": 1}}, "monotone_constraints.*z"),
        ({"num_class": 3}, "num_class"),
    ],
)
def test_what_cannot_act_is_refused_by_name(params, message):
    with pytest.raises(ValueError, match=message):
        xgb.XGBRegressor(**params).fit(*numbers())


@pytest.mark.parametrize("params", [{"use_label_encoder": False}, {"device": "cuda"}, {"huber_slope": 2}])
def test_what_is_harmless_warns(params):
    with pytest.warns(UserWarning, match=next(iter(params))):
        xgb.XGBRegressor(n_estimators=1, **params).fit(*numbers())


def test_bad_data_is_refused():
    X, y = frame()
    model = xgb.XGBRegressor(n_estimators=1).fit(X, y)
    for action, message in [
        (lambda: xgb.XGBClassifier().fit(X, (y > 0) + 1), "0 to 1"),
        (lambda: clone(model).fit(X, np.where(y > 0, y, np.nan)), "label.*NaN"),
        (lambda: clone(model).fit(X.assign(size=np.inf), y), "'size' holds inf"),
        (lambda: clone(model).fit(X.astype({"town": str}), y), "'town'.*category"),
        (lambda: xgb.XGBRegressor(enable_categorical=False).fit(X, y), "'town'.*enable_categorical"),
        (lambda: model.predict(X[X.columns[::-1]]), "feature_names mismatch"),
        (lambda: model.predict(X.assign(town=pd.Categorical(["rome"] * len(X)))), "'town' holds 'rome'"),
        (lambda: model.predict(np.ones((2, 3))), "3 features"),
        (lambda: model.predict(X, iteration_range=(0, 2)), "iteration_range"),
        (model.evals_result, "eval_set"),
    ]:
        with pytest.raises(ValueError, match=message):
            action()
    with pytest.raises(TypeError, match="early_stopping_rounds"):
        model.fit(X, y, early_stopping_rounds=2)


def test_the_house_price_example_runs(tmp_path, monkeypatch, capsys):
    X = frame()[0]
    X.assign(price=1e5 * (3 + X["size"])).to_csv(tmp_path / "listings.csv", index=False)
    monkeypatch.setattr(sys, "argv", ["house_prices.py", str(tmp_path / "listings.csv")])
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "house_prices.py"), run_name="__main__")
    assert float(capsys.readouterr().out.split()[-1]) > 0.9


def test_models_go_straight_into_shap_values_and_the_pages():
    X, y = numbers()
    model = xgb.XGBClassifier(n_estimators=4).fit(X, labels := y > np.median(y))
    for each in (model, model.get_booster()):
        values, base = hedgerow.shap_values(each, X)
        np.testing.assert_allclose(base + values.sum(axis=1), model.predict(X, output_margin=True), atol=1e-5)
        assert f"{model.score(X, labels):.1%}" in hedgerow.report(each, X, labels).html
        assert "4 trees" in hedgerow.step_through(each, X, labels).html
    with pytest.raises(TypeError, match=r"DMatrix.*pass the table"):
        hedgerow.shap_values(model.get_booster(), xgb.DMatrix(X))


def test_a_code_for_missing_values_is_not_dropped_in_silence():
    X, y = numbers()
    with pytest.warns(UserWarning, match="missing=-999"):
        hedgerow.shap_values(xgb.XGBRegressor(n_estimators=2, missing=-999).fit(X, y), X)
