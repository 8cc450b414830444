"""XGBoost's tree parameters as the grower's settings."""

from dataclasses import replace

import numpy as np

from hedgerow.estimators.constraints import interaction_groups, monotone_directions
from hedgerow.formats.xgboost_learner import Features
from hedgerow.grow.settings import TreeSettings
from hedgerow.runtime.views import Array
from hedgerow.xgboost.objectives import Chosen

LEAST_GAIN = 1e-6


def tree_settings(chosen: Chosen, features: Features, sources: Array) -> TreeSettings:
    """`sources` holds the feature behind each of the grower's columns."""
    names = features.shown_names
    columns = (replace(column, name=name) for column, name in zip(features.schema.columns, names, strict=True))
    schema = replace(features.schema, columns=tuple(columns))
    directions, groups = chosen["monotone_constraints"], chosen["interaction_constraints"]
    if directions is not None and not isinstance(directions, dict):
        directions = [*directions, *[0] * (len(names) - len(directions))]
    try:
        monotone = monotone_directions(directions, schema)
        interactions = interaction_groups(groups, schema) if groups is not None and len(groups) else None
    except ValueError as error:
        message = str(error).replace("monotonic_cst", "monotone_constraints")
        raise ValueError(message.replace("interaction_cst", "interaction_constraints")) from None
    if interactions is not None:  # In XGBoost, a column that no group names interacts with no other.
        alone = np.flatnonzero(interactions[-1])[:, None] == np.arange(len(names))
        interactions = np.vstack([interactions[:-1], alone])[:, sources]
    return TreeSettings(
        max_depth=chosen["max_depth"] or None,
        max_leaves=chosen["max_leaves"] or None,
        by_level=chosen["grow_policy"] == "depthwise",
        min_hessian=chosen["min_child_weight"],
        min_gain=max(LEAST_GAIN, float(np.nextafter(chosen["gamma"], 0))),
        l1=chosen["reg_alpha"],
        l2=chosen["reg_lambda"],
        max_step=chosen["max_delta_step"] or np.inf,
        columns_per_tree=chosen["colsample_bytree"],
        columns_per_level=chosen["colsample_bylevel"],
        columns_per_node=chosen["colsample_bynode"],
        missing_left=False,
        monotone=None if monotone is None else monotone[sources],
        interactions=interactions,
    )
