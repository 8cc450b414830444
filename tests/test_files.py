"""Model files and pickles."""

import copy
import errno
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hedgerow
from hedgerow.loading import ESTIMATORS
from hedgerow.model.file import read_file, write_file
from made_up import classifier, mixed, regressor, thirds

SAMPLES = Path(__file__).parent / "samples"
X, Y = mixed(400)


@pytest.fixture
def saved(tmp_path):
    regressor(3, max_depth=3).fit(X, Y).save(tmp_path / "model.hedgerow")
    return tmp_path / "model.hedgerow"


@pytest.mark.parametrize("name", [name for name in ESTIMATORS if name.endswith(("Classifier", "Regressor"))])
def test_every_estimator_survives_saving_pickling_and_copying(name, tmp_path):
    model = ESTIMATORS[name](n_estimators=4).fit(X, Y if name.endswith("Regressor") else thirds(Y))
    model.save(tmp_path / "model.hedgerow")
    for other in (hedgerow.load(tmp_path / "model.hedgerow"), pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert type(other) is type(model)
        assert other.get_params() == model.get_params()
        assert_array_equal(other.predict(X), model.predict(X))
        assert_array_equal(other.feature_importances_, model.feature_importances_)


def test_code_is_not_saved_and_not_silently_dropped(tmp_path):
    classifier(3, callback=lambda history: False).fit(X, Y > 1).save(tmp_path / "model.hedgerow")
    loaded = hedgerow.load(tmp_path / "model.hedgerow")
    assert loaded.score(X, Y > 1) > 0.7
    with pytest.raises(ValueError, match="callback"):
        loaded.fit(X, Y > 1)


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("format-*")), ids=lambda path: path.name)
def test_models_of_every_format_version_predict_as_they_did(path):
    model = pickle.loads(path.read_bytes()) if path.suffix == ".pickle" else hedgerow.load(path)
    rows = {
        "size": [0.5, None, -2],
        "rooms": [1, 4, 0],
        "colour": ["red", None, "mauve"],
        "town": ["town 1", "town 2", "?"],
    }
    predicted = [model.predict_row(dict(zip(rows, values, strict=True))) for values in zip(*rows.values(), strict=True)]
    assert_allclose(predicted, np.loadtxt(SAMPLES / f"expected-{path.stem}.txt"))


def test_a_cut_or_flipped_file_is_damaged(saved):
    whole, random = saved.read_bytes(), np.random.default_rng(0)
    flipped = [
        whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :] for at in random.integers(len(whole), size=100)
    ]
    for broken in [whole[:size] for size in [*range(50), *random.integers(len(whole), size=50)]] + flipped:
        saved.write_bytes(broken)
        with pytest.raises(ValueError, match=r"model\.hedgerow.*(damaged|newer)"):
            hedgerow.load(saved)


def test_a_newer_format_says_so(saved):
    whole = saved.read_bytes()
    saved.write_bytes(whole[:8] + (999).to_bytes(4, "little") + whole[12:])
    with pytest.raises(ValueError, match="newer"):
        hedgerow.load(saved)


def test_a_file_that_would_unpack_past_the_limit_is_refused(saved, monkeypatch):
    monkeypatch.setattr("hedgerow.model.file.MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(ValueError, match="limit"):
        hedgerow.load(saved)


@pytest.mark.parametrize("seed", range(60))
def test_inconsistent_arrays_under_a_valid_checksum_are_damaged(saved, seed):
    header, arrays = read_file(saved)
    random = np.random.default_rng(seed)
    name = random.choice(
        ["nodes.column", "nodes.child", "nodes.level_set", "nodes.missing_left", "starts", "levels", "roles.output"]
    )
    if seed % 3:
        arrays[name].flat[random.integers(arrays[name].size)] = random.choice([-7, 10**6])
    else:
        arrays[name] = arrays[name][:-1]
    write_file(saved, header, arrays)
    with pytest.raises(ValueError, match="damaged"):
        hedgerow.load(saved)


def test_a_cycle_is_damage(saved):
    header, arrays = read_file(saved)
    arrays["nodes.child"][1] = 0
    write_file(saved, header, arrays)
    with pytest.raises(ValueError, match="damaged"):
        hedgerow.load(saved)


def test_a_full_disk_keeps_the_old_file(saved, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"model\.hedgerow"):
        hedgerow.load(saved).save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]
