"""Choose a loss, columns, a kind of tree and a rate, by the table's shape and by trials."""

from dataclasses import replace
from typing import Any

import numpy as np

from hedgerow.methods.booster import Booster, Member
from hedgerow.methods.recipe.design import Design, Words
from hedgerow.methods.recipe.lines import MOST_TERMS, STAIRS
from hedgerow.methods.recipe.plan import Plan
from hedgerow.methods.recipe.proposals import Proposer
from hedgerow.methods.recipe.pull import pull_at, skewness, tempered
from hedgerow.methods.recipe.trials import TRIAL_RATE, TRIAL_ROWS, Trial, Trials
from hedgerow.table.dataset import Dataset

PILOT = {"learning_rate": 0.3, "max_depth": 5, "max_features": 0.5, "max_bins": 64, "cuts": 0}
PILOT_ROUNDS, PILOT_ROWS = 20, 10_000
SKEWED, VERY_SKEWED = 1.0, 6.0
FEWEST_COLUMNS, MANY_OUTPUTS = 3, 8
TINY_ROWS, SMALL_ROWS, MODEST_ROWS = 1_500, 5_000, 10_000
SURE_ROWS = 2_500  # From here on, the pilot judges crosses of numbers better than a trial would.
MOST_WORDS, MODEST_WORDS = 60, 200  # The lines of a modest table learn from rarer words than trees do.
SMOOTH, USUAL, SHARP = {"max_depth": 4, "cuts": 1}, {"max_depth": 6, "cuts": 3}, {"max_depth": 6, "cuts": 0}
DEEP, BUSY = {"max_depth": 8}, {"max_depth": None, "max_leaf_nodes": 256}
DEEP_FROM_ROUNDS = 25
LINES_NEED = {"learning_rate", "max_depth", "min_samples_leaf", "max_bins", "l2_regularization"}
NEARLY_EXACT = 0.02  # With so little noise, drawing columns may cost more than it saves.
WANTED_ROUNDS, LOWEST_RATE, HIGHEST_RATE = 200, 0.06, 0.25


def first_choices(data: Dataset, given: Booster) -> dict[str, Any]:
    n_rows, n_columns, by_classes = data.table.n_rows, data.table.n_columns, given.classes is not None
    least_rows = 1 if by_classes or given.loss.needs_groups else int(np.clip(n_rows // 25, 1, 4))
    if given.loss.name in ("quantile", "cox", "lambdarank", "poisson"):
        least_rows = int(np.clip(n_rows // 50, 1, 30))  # Few rows say little about a tail or a rate.
    return {
        "learning_rate": LOWEST_RATE,
        "max_features": min(1.0, max(FEWEST_COLUMNS / n_columns, 1 / 3 if n_columns <= 30 else 0.2)),
        "min_samples_leaf": least_rows,
        "max_bins": 64 if given.loss.link == "softmax" else 255,
        "multi_strategy": "vector" if by_classes and given.settings.monotone is None else "per_output",
    } | (SMOOTH if n_rows < TINY_ROWS else USUAL)


def choose(plan: Plan, trials: Trials, has_validation: bool) -> Plan:
    data, given = plan.design.data, plan.make_booster({})
    skew = skewness(data) if "loss" in plan.free and given.classes is None and data.offset is None else 0.0
    plan = plan.but(loss="tweedie") if skew > VERY_SKEWED else plan
    if data.table.sparse is not None or given.settings.interactions is not None:
        [first], words = trials.run([plan]), Words()
    else:
        proposer = _proposer(plan)
        most_words = MODEST_WORDS if data.table.n_rows < MODEST_ROWS else MOST_WORDS
        words = () if has_validation else proposer.words(most_words)
        first = _choose_columns(plan, trials, proposer, words)
    best = _choose_trees(first, trials)
    if SKEWED < skew <= VERY_SKEWED:
        [logged] = trials.run([best.plan.but(loss="tweedie")])
        best = logged if _log_link_pays(best, logged, trials) else best
    if not has_validation and _may_start_from_lines(best.plan):
        lined = replace(best.plan.design, words=words).with_lines(best.plan.booster(0).loss)
        best = _better(best, best.plan.on(lined), trials, 1 / trials.margin)
    # More rows than the trials saw need more rounds, so they get a higher rate.
    growth = max(1.0, data.table.n_rows / TRIAL_ROWS) ** 0.5
    # Twice the rounds cost little on a small table, and classes gain more from them than numbers do.
    wanted = WANTED_ROUNDS * (2 if data.table.n_rows < (TINY_ROWS if given.classes is None else SMALL_ROWS) else 1)
    rate = np.clip(best.rounds * growth * TRIAL_RATE / wanted, LOWEST_RATE, HIGHEST_RATE)
    return best.plan.but(learning_rate=round(float(rate), 2))


def _proposer(plan: Plan) -> Proposer:
    data, booster = plan.design.data, plan.booster(0)
    monotone = booster.settings.monotone
    eligible = [each for each in range(data.table.n_columns) if monotone is None or not monotone[each]]
    return Proposer(data, eligible, tempered(pull_at(booster.loss, data), booster.classes is None))


def _choose_columns(plan: Plan, trials: Trials, proposer: Proposer, words: Words) -> Trial:
    design, best = proposer.basics(), None
    for change in ({"hidden": proposer.doubtful(design, trials.splits[0])}, {"words": words}):
        if any(change.values()):
            best = _better(best or plan.on(design), plan.on(replace(design, **change)), trials, 1.0)
            design = best.plan.design
    richer = _with_crosses(design, proposer, plan.but(**PILOT).booster(PILOT_ROUNDS), trials)
    if len(richer.for_model) == len(design.for_model):
        return best or trials.run([plan.on(design)])[0]
    # Crosses rarely do harm, so it takes a clear loss to drop them, unless many outputs make each column costly.
    costly = len(proposer.pull.gradient) > MANY_OUTPUTS
    if not costly and richer.encodings == design.encodings and design.data.table.n_rows >= SURE_ROWS:
        return trials.run([plan.on(richer)])[0]
    return _better(best or plan.on(design), plan.on(richer), trials, trials.margin ** (1 if costly else -2))


def _better(holder: Trial | Plan, rival: Plan, trials: Trials, share: float) -> Trial:
    """The rival wins with a loss below `share` of the holder's."""
    old, new = [holder, *trials.run([rival])] if isinstance(holder, Trial) else trials.run([holder, rival])
    return new if new.loss < old.loss * share else old


def _with_crosses(design: Design, proposer: Proposer, pilot: Booster, trials: Trials) -> Design:
    split, train = trials.splits[0], trials.members(design)[0].train
    model = replace(pilot, schedule=replace(pilot.schedule, stop_on=None)).fit([Member(train)])
    rows = np.random.default_rng(pilot.schedule.seed).permutation(len(split.train))[:PILOT_ROWS]
    left = pull_at(pilot.loss, train, model.raw(train.table, pilot.threads, train.offset)).of(rows)
    importances = design.attach(model).importances()
    return proposer.extend(design, importances, split, split.train[rows], tempered(left, pilot.classes is None))


def _may_start_from_lines(plan: Plan) -> bool:
    """Only on a small table, with a smooth loss of one output, and no setting that their trees would break."""
    data, booster = plan.design.data, plan.booster(0)
    terms = data.schema.level_counts[data.schema.level_counts <= STAIRS].clip(1).sum()
    small = data.table.sparse is None and data.table.n_rows < MODEST_ROWS and terms <= MOST_TERMS
    smooth = booster.loss.name in ("squared_error", "log_loss", "tweedie") and booster.loss.outputs(data.target) == 1
    rules = booster.settings
    constrained = rules.monotone is not None or rules.interactions is not None or rules.l1 or rules.min_gain
    untouched = plan.free >= LINES_NEED and rules.min_hessian <= 1 and data.offset is None
    return small and smooth and untouched and not constrained


def _log_link_pays(plain: Trial, logged: Trial, trials: Trials) -> bool:
    held = plain.plan.design.data.take(trials.held)
    error = np.average((np.exp(logged.raw()[:, 0]) - held.target[0]) ** 2, weights=held.weight)
    return bool(error < plain.loss or plain.raw().min() < 0)


def _choose_trees(first: Trial, trials: Trials) -> Trial:
    """A trial that soon overfits leaves no room for deeper trees, and one that is slow to none for smoother."""
    plan, n_rows = first.plan, first.plan.design.data.table.n_rows
    drawn = 1.0 if first.unexplained < NEARLY_EXACT else plan.choices["max_features"]
    sharp, deep = plan.but(**SHARP, max_features=drawn), plan.but(**DEEP)
    if n_rows < TINY_ROWS:
        rivals = [sharp, plan.but(**USUAL)]
    elif first.rounds < DEEP_FROM_ROUNDS:
        rivals = [sharp, plan.but(**SMOOTH)] if n_rows < MODEST_ROWS else [sharp]
    else:
        rivals = [deep, sharp] if "max_depth" in plan.free else [sharp]
    share = trials.margin * max(1.0, n_rows / TRIAL_ROWS) ** 0.02  # More rows than the trials saw would favour detail.
    better = {trial.plan: trial for trial in trials.run(rivals) if trial.loss < first.loss * share}
    best = min(better.values(), key=lambda trial: trial.loss, default=first)
    if deep in better:
        further = [sharp.but(**BUSY), sharp.but(**DEEP)] if sharp in better else [plan.but(**BUSY)]
        rival = min(trials.run(further), key=lambda trial: trial.loss)
        best = rival if rival.loss < best.loss * share else best
    return best
