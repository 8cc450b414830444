"""Small measurements on a fit in the making."""

from copy import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hedgerow.losses.base import Loss
from hedgerow.losses.scores import Scores
from hedgerow.methods.booster import Member
from hedgerow.model.model import Model
from hedgerow.model.trees import Trees
from hedgerow.runtime.team import solo
from hedgerow.runtime.views import Array
from hedgerow.table.dataset import Dataset


class Pull(NamedTuple):
    """The weighted derivatives of the loss, each (outputs, rows), and its mean."""

    gradient: Array
    hessian: Array
    loss: float


def pull_at(loss: Loss, data: Dataset, raw: Array | None = None) -> Pull:
    """At `raw` (rows, outputs), or else at the best constant."""
    order, loss, team = loss.row_order(data.target, data.groups), copy(loss), solo()
    data = data if order is None else data.take(order)
    scores = Scores(data.target, data.weight, loss.outputs(data.target), 1)
    scores.raw[:] = 0.0 if data.offset is None else data.offset.T
    loss.prepare(scores, data.groups)
    scores.raw += loss.start(scores, team)[:, None]
    scores.parameters[:] = loss.parameters()
    if raw is not None:
        scores.raw[:] = (raw if order is None else raw[order]).T
    mean = loss.evaluate(scores, team)
    back, weight = slice(None) if order is None else np.argsort(order), 1.0 if data.weight is None else data.weight
    return Pull((scores.gradient * weight)[:, back], (scores.hessian * weight)[:, back], mean)


def held_out_raw(model: Model, members: list[Member], threads: int) -> Array:
    """Each member's own raw scores on its validation rows, one member after the other."""
    parts, trees = [], model.trees
    for number, (_, held) in enumerate(members):
        own = model
        if len(members) > 1:
            mine = np.flatnonzero(trees.roles["member"] == number)
            alone = Trees.join([trees[index] for index in mine], trees.roles[mine])
            alone.values *= len(members)
            own = replace(model, trees=alone, base=model.extras["member_bases"][number])
        if held is not None:
            parts.append(own.raw(held.table, threads, held.offset))
    return np.concatenate(parts)
