"""The cluster's back end, on shards in this process, grows the trees of one machine bit for bit."""

import math
import pickle
from copy import copy
from dataclasses import replace

import numpy as np
import pytest

from hedgerow.grow.dask.backend import ClusterBackend
from hedgerow.grow.dask.orders import WorkerLostError
from hedgerow.grow.dask.pieces import BinPlan, Piece, chunk_numbers, share_out, whole_chunks
from hedgerow.grow.dask.shard import Shard, Terms
from hedgerow.methods.booster import Member
from hedgerow.methods.boosting import boost
from hedgerow.table.edges import find_edges
from hedgerow.table.sums import exact_sums, rounded
from hedgerow.table.weights import are_repeats
from made_up import classifier, mixed, regressor, thirds

CUTS = [0, 700, 700, 750, 790, 1900, 3000]
HELD_CUTS = [0, 10, 10, 300, 300, 300, 500]
OWNERS = [[0, 5], [1, 2], [3, 4]]


class NearbyShards:
    def __init__(self, terms, train, held, lost_at=()):
        self.terms, self.train, self.held, self.lost_at = terms, train, held, lost_at
        self.shards, self.trips = None, 0

    def _shard(self, partitions, threads):
        def rows(data, cuts):
            whole, chunks = Piece.of(data, self.terms.plan.binning()), whole_chunks(np.diff(cuts))
            spans = [span for each in partitions for span in chunks[each]]
            return [whole.cut(span.number, span.number + span.stop - span.start) for span in spans], spans

        (train, spans), (held, _) = rows(self.train, CUTS), rows(self.held, HELD_CUTS)
        return Shard(pickle.loads(pickle.dumps(self.terms)), train, held, chunk_numbers(spans), threads)

    def obey(self, orders):
        self.trips += 1
        if self.trips in self.lost_at:
            self.shards = None
            raise WorkerLostError
        self.shards = self.shards or [self._shard(own, 2) for own in OWNERS]
        return [sum(each) for each in zip(*(shard.obey(orders) for shard in self.shards), strict=True)]


def both_ways(estimator, target=lambda y: y, weight=None, lost_at=()):
    X, y = mixed(3500)
    training = estimator._read_training(X, target(y), weight)
    booster = estimator._booster(training, None, 0, {})
    train, held = training.data.take(np.arange(3000)), training.data.take(np.arange(3000, 3500))
    counts = train.schema.level_counts
    edges = find_edges(train.table, np.flatnonzero(counts < 0), booster.max_bins, train.weight, 1)
    terms = Terms(
        plan=BinPlan(edges, counts, np.array([train.table.missing_count(each) for each in range(4)]), 3000),
        loss=copy(booster.loss),
        settings=booster.settings,
        vector_leaves=booster.vector_leaves,
        targets=len(train.target),
        weighted=weight is not None,
        repeats=are_repeats(train.weight),
        validates=True,
    )
    shards = NearbyShards(terms, train, held, lost_at)
    backend = ClusterBackend(terms, shards)
    base, history = backend.start(), boost([backend], booster.schedule, lambda _: False, 0)
    local = replace(booster, threads=1).fit([Member(train, held)])
    assert base.tolist() == local.base.tolist()
    for found, expected in zip([tree for trees in history.trees for *_, tree in trees], local.trees, strict=True):
        assert [part.tobytes() for part in found] == [part.tobytes() for part in expected]
    for curve in ("train_loss", "validation_loss", "oob_loss"):
        assert getattr(history, curve) == local.extras[curve].tolist()
    return shards.trips


RANDOM = np.random.default_rng(0)
CASES = {
    "plain": (regressor(5),),
    "binary, sampled": (classifier(5, subsample=0.6, max_features=0.5), lambda y: y > 1),
    "classes, weighted": (classifier(3, min_samples_leaf=9), thirds, RANDOM.random(3500)),
    "vector leaves": (classifier(3, multi_strategy="vector"), thirds),
    "repeats": (regressor(4, subsample=0.5, max_bins=1000), lambda y: y, RANDOM.integers(1, 4, 3500)),
    "wide cells": (regressor(4), lambda y: y, np.append(1e13, RANDOM.random(3499))),
    "leaf-wise": (regressor(4, max_leaf_nodes=20, monotonic_cst={"size": 1}),),
    "deep": (regressor(2, max_depth=14, min_samples_leaf=2),),
    "tweedie": (regressor(4, loss="tweedie"), np.exp),
}


@pytest.mark.parametrize("case", CASES)
def test_shards_grow_the_trees_of_one_machine(case):
    both_ways(*CASES[case])


def test_a_tree_takes_one_round_trip_for_each_level_and_one_for_its_leaves():
    assert both_ways(regressor(6, learning_rate=0.001)) - both_ways(regressor(2, learning_rate=0.001)) == 4 * 7


def test_a_loss_at_any_round_trip_leaves_the_model_as_it_was():
    estimator = classifier(2, subsample=0.7, max_depth=2)
    for trip in range(1, both_ways(estimator, thirds) + 1):
        both_ways(estimator, thirds, lost_at=(trip, trip + 2))


def test_a_step_that_keeps_losing_workers_is_given_up():
    with pytest.raises(WorkerLostError):
        both_ways(regressor(2), lost_at=range(5, 100))


def test_exact_sums_match_pythons_in_any_order():
    values = RANDOM.normal(size=5000) * 10.0 ** RANDOM.integers(-320, 300, 5000)
    values = np.concatenate([values, -values[:-1], RANDOM.normal(size=100), [-values[-1]]])
    whole = rounded(exact_sums(values[None]))
    assert whole == pytest.approx(math.fsum(values), rel=1e-15)
    assert whole == rounded(sum(exact_sums(part[None]) for part in np.array_split(RANDOM.permutation(values), 7)))
    assert rounded(exact_sums(np.array([[5e-324, 1e-323], [-3.0, 1.0]]))).tolist() == [1.5e-323, -2.0]
    assert np.isnan(rounded(exact_sums(np.array([[1.0, np.inf]]))))


def test_partitions_stay_at_home_unless_that_is_uneven():
    assert share_out([9, 9, 9, 9], list("abba"), "ab") == {"a": [0, 3], "b": [1, 2]}
    assert share_out([9, 9, 9, 9], ["a", "a", "a", "gone"], "ab") == {"a": [0, 1], "b": [2, 3]}
