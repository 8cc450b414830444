"""Model files travel both ways, and a damaged one is refused."""

import io
import json
import pickle

import numpy as np
import pytest
import scipy.sparse
import xgboost
from sklearn.metrics import mean_pinball_loss
from xgboost_tables import OLDER, assert_same, frame, numbers, params_for, predict_both, train_both

import hedgerow
import hedgerow.xgboost as xgb
from hedgerow.formats.xgboost_learner import OBJECTIVES


def crossed(ours, theirs, path):
    """Each library's model beside its copy in the other library, as (our booster, XGBoost's)."""
    ours.save_model(path)
    yield ours, xgboost.Booster({"nthread": 1}, model_file=path)
    theirs.save_model(path)
    yield xgb.Booster(model_file=path), theirs


@pytest.mark.parametrize("suffix", ["json", "ubj"])
@pytest.mark.parametrize("objective", OBJECTIVES)
def test_every_objective_travels_both_ways(objective, suffix, tmp_path):
    X, y = numbers(objective, rows=200)
    unseen = np.random.default_rng(1).random((300, 6))
    unseen[::7, ::2] = np.nan
    for pair in crossed(*train_both(params_for(objective), X, y), tmp_path / f"model.{suffix}"):
        for how in ({}, {"output_margin": True}, {"pred_leaf": True}, {"pred_contribs": True}):
            assert_same(*predict_both(*pair, np.vstack([X, unseen]), **how))


@pytest.mark.parametrize("suffix", ["json", "ubj"])
def test_categories_travel_with_their_labels(suffix, tmp_path):
    X, y = frame()
    reordered = X.assign(town=X["town"].cat.reorder_categories(sorted(X["town"].cat.categories)))
    for ours, theirs in crossed(*train_both(params_for("reg:squarederror"), X, y), tmp_path / f"model.{suffix}"):
        for how in ({}, {"pred_leaf": True}, {"pred_contribs": True}):
            assert_same(*predict_both(ours, theirs, reordered, **how))
        loaded = hedgerow.load(tmp_path / f"model.{suffix}")
        assert_same(loaded.predict(X.astype({"town": object})), predict_both(ours, theirs, X)[1])


@pytest.mark.parametrize("encoding", ["json", "ubj"])
@pytest.mark.parametrize(
    "dtype", ["int8", "uint8", "int16", "int32", *(() if OLDER else ("uint16", "uint32", "uint64"))]
)
def test_integer_labels_keep_their_type(dtype, encoding):
    X, y = frame(200)
    X = X.assign(shop=(X["shop"].cat.codes.astype(dtype) + min(np.iinfo(dtype).max - 80, 2**40)).astype("category"))
    ours, theirs = train_both(params_for("reg:squarederror"), X, y, 2)
    assert_same(*predict_both(ours, xgboost.Booster(model_file=ours.save_raw(encoding)), X))
    again = xgb.Booster(model_file=theirs.save_raw(encoding))
    assert_same(*predict_both(again, xgboost.Booster(model_file=again.save_raw(encoding)), X))
    assert_same(again.to_hedgerow().predict(X), predict_both(again, theirs, X)[1])


def test_unseen_codes_go_left(tmp_path):
    X, y = frame()
    codes, types = np.column_stack([X["size"], X["shop"].cat.codes]), ["q", "c"]
    later = np.column_stack([np.zeros(6), [3, 79, 80, 500, 70_000, np.nan]])
    path = tmp_path / "model.json"
    for ours, theirs in crossed(*train_both(params_for("reg:squarederror"), codes, y, feature_types=types), path):
        assert_same(*predict_both(ours, theirs, later))


def test_values_beside_a_threshold_fall_on_xgboost_s_side(tmp_path):
    X, y = np.random.default_rng(0).normal(size=(200, 1)), np.random.default_rng(1).normal(size=200)
    for ours, theirs in crossed(*train_both(params_for("reg:squarederror"), X, y), tmp_path / "model.ubj"):
        cuts = theirs.trees_to_dataframe()["Split"].dropna().to_numpy(np.float32)
        middles = (cuts.astype(float) + np.nextafter(cuts, np.float32(-np.inf))) / 2
        near = np.concatenate([cuts, middles, np.nextafter(middles, 9), np.nextafter(middles, -9)])[:, None]
        assert_same(*predict_both(ours, theirs, near))
        assert_same(hedgerow.load(tmp_path / "model.ubj").predict(near), theirs.predict(xgboost.DMatrix(near)))


def test_absent_sparse_entries_are_missing(tmp_path):
    X, y = numbers()
    sparse = scipy.sparse.csr_matrix(np.nan_to_num(X) - 0.5 * (X > 0.2))
    ours, theirs = train_both(params_for("reg:squarederror", max_depth=3), sparse, y)
    assert_same(*predict_both(ours, theirs, sparse), 1e-4)
    for pair in crossed(ours, theirs, tmp_path / "model.json"):
        assert_same(*predict_both(*pair, sparse))
        assert_same(*predict_both(*pair, sparse.toarray()))


@pytest.mark.parametrize(
    "more",
    [
        {"tree_method": "exact", "gamma": 3},
        {"grow_policy": "lossguide", "max_leaves": 20, "max_depth": 0},
        {"num_parallel_tree": 3, "subsample": 0.5},
    ],
)
def test_pruned_leafwise_and_forest_models_load(more):
    X, y = numbers()
    theirs = xgboost.train(params_for("reg:squarederror", **more), xgboost.DMatrix(X, y), 4)
    ours = xgb.Booster(model_file=theirs.save_raw())
    assert_same(*predict_both(ours, theirs, X, iteration_range=(1, 3)))
    assert_same(*predict_both(ours, xgboost.Booster(model_file=ours.save_raw()), X))


@pytest.mark.parametrize("objective", ["reg:gamma", "binary:logistic", "multi:softprob"])
def test_an_imported_model_gains_shap_values_pages_and_our_file(objective, tmp_path):
    X, y = numbers(objective)
    theirs = xgboost.train(params_for(objective), xgboost.DMatrix(X, y), 5)
    theirs.save_model(tmp_path / "model.ubj")
    hedgerow.load(tmp_path / "model.ubj").save(tmp_path / "model.hedgerow")
    model, wanted = hedgerow.load(tmp_path / "model.hedgerow"), theirs.predict(xgboost.DMatrix(X))
    predicted = model.predict(X) if objective == "reg:gamma" else model.predict_proba(X)
    assert_same(predicted[:, 1] if objective == "binary:logistic" else predicted, wanted)
    values, base = hedgerow.shap_values(model, X)
    contributions = np.moveaxis(theirs.predict(xgboost.DMatrix(X), pred_contribs=True), -1, 1)
    assert_same(values, contributions[:, :-1])
    assert_same(base, contributions[0, -1], 1e-4)
    for page in (hedgerow.report, hedgerow.step_through):
        page(model, X, y).save(tmp_path / "page.html")
        assert type(model).__name__ in (tmp_path / "page.html").read_text("utf-8")


@pytest.mark.parametrize("library", [xgb, xgboost])
@pytest.mark.parametrize("levels", [[0.9], [0.1, 0.8, 0.9]])
def test_an_imported_quantile_model_is_judged_at_its_own_level(library, levels, tmp_path):
    X, y = numbers()
    theirs = library.XGBRegressor(n_estimators=3, objective="reg:quantileerror", quantile_alpha=levels, n_jobs=1)
    theirs.fit(X, y).save_model(tmp_path / "model.json")
    model, middle = hedgerow.load(tmp_path / "model.json"), len(levels) // 2
    assert model.quantile == pytest.approx(levels)
    loss = mean_pinball_loss(y, model.predict(X).reshape(len(y), -1)[:, middle], alpha=levels[middle])
    assert f'<dd class="model">{loss:.4g}</dd>' in hedgerow.report(model, X, y).html


def test_a_dump_goes_to_a_path_or_to_an_open_file(tmp_path):
    booster, file = xgb.train({}, xgb.DMatrix(*numbers()), 2), io.StringIO()
    booster.dump_model(tmp_path / "dump.txt")
    booster.dump_model(file)
    assert file.getvalue() == (tmp_path / "dump.txt").read_text("utf-8") and "booster[1]:" in file.getvalue()


def test_estimators_keep_their_best_round_across_libraries(tmp_path):
    X, y = numbers("multi:softprob")
    for writer, reader in [(xgb, xgboost), (xgboost, xgb)]:
        model = writer.XGBClassifier(early_stopping_rounds=3, n_jobs=1)
        model.fit(X[:300], y[:300], eval_set=[(X[300:], y[300:])], verbose=False).save_model(tmp_path / "model.json")
        loaded = reader.XGBClassifier(n_jobs=1)
        loaded.load_model(tmp_path / "model.json")
        assert loaded.best_iteration == model.best_iteration and loaded.n_classes_ == 3
        assert_same(loaded.predict_proba(X), model.predict_proba(X))
        assert_same(hedgerow.load(tmp_path / "model.json").predict_proba(X), model.predict_proba(X))
    with pytest.raises(TypeError, match="classifier"):
        xgb.XGBRegressor().load_model(tmp_path / "model.json")


def test_a_pickle_predicts_exactly_the_same():
    X, y = frame()
    model = xgb.XGBRegressor(n_estimators=5).fit(X, y)
    assert (pickle.loads(pickle.dumps(model)).predict(X) == model.predict(X)).all()


TREE = ("gradient_booster", "model", "trees", 0)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({(*TREE, "left_children", 0): 999}, "out of range"),
        ({(*TREE, "left_children", 1): -5}, "out of range"),
        ({(*TREE, "left_children", 1): 1, (*TREE, "right_children", 1): 2}, "inconsistent"),
        ({(*TREE, "left_children", 2): 3, (*TREE, "right_children", 2): 4}, "inconsistent"),
        ({(*TREE, "split_indices", 0): 4}, "inconsistent|damaged"),
        ({(*TREE, "split_conditions", -1): float("nan")}, "inconsistent"),
        ({(*TREE, "sum_hessian"): [1.0]}, "length"),
        ({(*TREE, "categories", 0): 4000}, "inconsistent"),
        ({(*TREE, "categories_sizes", 0): 4000}, "out of range"),
        ({(*TREE, "tree_param", "size_leaf_vector"): "2"}, "vector leaves"),
        ({("gradient_booster", "model", "tree_info", 0): 1}, "inconsistent"),
        ({("gradient_booster", "model", "iteration_indptr"): [0, 5]}, "disagree"),
        ({("gradient_booster", "model", "weight_drop"): [1.0]}, "dart"),
        ({("gradient_booster", "name"): "gblinear"}, "gblinear"),
        ({("objective", "name"): "survival:aft"}, "survival:aft"),
        ({("learner_model_param",): None}, "damaged"),
    ],
)
def test_an_inconsistent_file_is_refused(changes, message, tmp_path):
    document = json.loads(xgb.train({"max_depth": 3}, xgb.DMatrix(*frame()), 2).save_raw("json"))
    for (*path, last), value in changes.items():
        part = document["learner"]
        for key in path:
            part = part[key]
        part[last] = value
    (tmp_path / "bad.json").write_text(json.dumps(document))
    for load in (hedgerow.load, xgb.Booster().load_model):
        with pytest.raises(ValueError, match=f"bad.json.*({message})"):
            load(tmp_path / "bad.json")


@pytest.mark.parametrize("encoding", ["json", "ubj"])
def test_a_file_cut_short_is_refused(encoding):
    content = xgb.train({}, xgb.DMatrix(*numbers()), 1).save_raw(encoding)
    for length in range(0, len(content), 97):
        with pytest.raises(ValueError, match="damaged"):
            xgb.Booster(model_file=content[:length])
