"""Choose the settings of an automatic fit."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hedgerow.methods.booster import Booster, Member
from hedgerow.methods.boosting import History
from hedgerow.methods.holdout import hold_out, places
from hedgerow.methods.recipe.design import Design, Split
from hedgerow.methods.recipe.encoding import Encoding, promising_crosses
from hedgerow.methods.recipe.numeric import principal_components, promising_pairs
from hedgerow.methods.recipe.trial import held_out_raw, pull_at
from hedgerow.model.model import Model
from hedgerow.table.dataset import Dataset
from hedgerow.table.derived import columns_of

T = dict(members=5, rate=0.1, features=0.33, hide=32, encode=32, leaf=8, l2=1.0, bins=255, mbins=64, depths=(4, 6, 9), trial_rate=0.25,
         pairs=1, pca=1, crosses=1, patience=30, rounds=2000, mcw=1, choose=1, log=0, stretch=1)
LOG = {}


@dataclass(frozen=True)
class Recipe:
    make_booster: Callable[[dict[str, Any]], Booster]
    free: set[str]
    validation_fraction: float | None
    tick: Callable[[], Any]
    after_round: Callable[[History], bool]

    def fit(self, data: Dataset, validation: Dataset | None) -> Model:
        b0 = self.make_booster({})
        multi = b0.loss.link == "softmax"; clf = b0.classes is not None
        n, schema = data.table.n_rows, data.schema
        ch = dict(learning_rate=T["rate"], max_features=T["features"], min_samples_leaf=1 if clf else T["leaf"], l2_regularization=T["l2"],
                  max_bins=T["mbins"] if multi else T["bins"], multi_strategy="vector", n_iter_no_change=T["patience"], max_depth=6)
        if T["log"] and not clf: ch["loss"] = "tweedie"
        def booster(rounds, **more):
            b = self.make_booster(ch | more)
            return replace(b, schedule=replace(b.schedule, rounds=rounds), settings=replace(b.settings, min_hessian=(T["mcw"]/(len(b.classes) if multi else 1)) if clf else 0, **T.get("extra", {})))
        M = T["members"]
        place = places(data, data.groups, clf, 0)
        splits = []
        for k in range(M):
            held = (place >= k / M) & (place < (k + 1) / M)
            splits.append(Split(np.flatnonzero(~held), np.flatnonzero(held), places(data, data.groups, False, k + 1)[~held]))
        inputs = columns_of(data.table)
        pull = pull_at(booster(1).loss, data)
        cats = [i for i, c in enumerate(schema.level_counts) if c > 2]
        numeric = [i for i, c in enumerate(schema.level_counts) if c < 0]
        base = Design(data, (), tuple(Encoding((i,), inputs, schema, pull) for i in cats if schema.level_counts[i] > T["encode"]), tuple(i for i in cats if schema.level_counts[i] > T["hide"]))
        m0 = base.member(splits[0])
        pb = booster(20, learning_rate=0.3, max_depth=5, max_features=0.5, max_bins=64)
        pilot = replace(pb, schedule=replace(pb.schedule, stop_on=None)).fit([Member(m0.train)])
        imp = base.importances(pilot.importances())
        rows = np.random.default_rng(0).permutation(m0.train.table.n_rows)[:10000]
        part = m0.train.take(rows)
        resid = pull_at(pb.loss, part, pilot.raw(part.table, 1))
        sample = [c[splits[0].train[rows]] for c in inputs]
        ranked = sorted(numeric, key=lambda i: -imp[i])
        pairs = promising_pairs(ranked, sample, schema.names, resid) if T["pairs"] and len(ranked) > 1 else []
        pca = principal_components(ranked, sample) if T["pca"] else []
        crosses = [Encoding(g, inputs, schema, pull) for g in promising_crosses(cats, imp, schema, len(pull.gradient))] if T["crosses"] else []
        def trial(design, **more):
            return booster(300, learning_rate=T["trial_rate"], n_iter_no_change=10, **more).fit([design.member(splits[0])]).extras["validation_loss"].min()
        design = base.plus(pairs + pca, crosses)
        LOG.clear()
        if T["choose"]:
            best = trial(design)
            plain = trial(base) / best
            LOG["plain"] = round(plain, 3)
            if plain < 0.99: design, best = base, best * plain
            by_depth = {d: trial(design, max_depth=d) / best if d != 6 else 0.995 for d in T["depths"]}
            ch["max_depth"] = min(by_depth, key=by_depth.get); LOG.update({d: round(v, 3) for d, v in by_depth.items() if d != 6})
        if "depth" in T: ch["max_depth"] = T["depth"]
        members = [design.member(s) for s in splits]
        b = booster(T["rounds"])
        model = b.fit(members)
        LOG["r"] = model.trees.n_rounds; LOG["c"] = members[0].train.table.n_columns
        if multi:
            from scipy.optimize import minimize_scalar
            raw = held_out_raw(model, members, 1); hd = data.take(np.concatenate([s.held for s in splits]))
            t = minimize_scalar(lambda s: pull_at(b.loss, hd, raw * s).loss, bounds=(0.8, 1.4), options={"xatol": 0.01}).x * T["stretch"]
            model.trees.values *= t; model = replace(model, base=model.base * t); LOG["t"] = round(t, 2)
        return replace(model, schema=schema, derived=design.for_model)
