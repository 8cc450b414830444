"""Propose columns that let a tree cut across its axes: sums, ratios and principal components."""

from itertools import combinations, product

import numpy as np

from hedgerow.methods.recipe.pull import Pull
from hedgerow.runtime.bundle import Bundle
from hedgerow.runtime.kernels import kernel
from hedgerow.runtime.lanes import count_true, load
from hedgerow.runtime.threads import one_blas_thread
from hedgerow.runtime.views import Array, Floats, Floats2
from hedgerow.table.columns import Name
from hedgerow.table.derived import Derived

BINS, PIVOT_ROWS = 16, 500
LEAST_LIFT = 0.5
PLAIN_SUMS_FROM = 20  # Pairs wanted. On smaller tables, more candidates only add noise to the choice.
LEAST_VARIANCE, MOST_COMPONENTS, MOST_COMPONENT_COLUMNS = 1.2, 6, 128


class _Probe(Bundle):
    gradient: Floats2
    hessian: Floats2
    column: Floats
    pivots: Floats
    sums: Floats2


@kernel
def _sum_by_bin(probe: _Probe) -> None:
    pivots, outputs = load(probe.pivots, 0, BINS), probe.gradient.shape[1]
    for row in range(len(probe.column)):
        sums = probe.sums[count_true(pivots <= probe.column[row])]
        for k in range(outputs):
            sums[k] += probe.gradient[row, k]
            sums[outputs + k] += probe.hessian[row, k]


class Judge:
    """How much of the pull a column explains in 16 even bins. Pure noise scores about 1."""

    def __init__(self, pull: Pull) -> None:
        gradient, hessian = (np.ascontiguousarray(part.T) for part in (pull.gradient, pull.hessian))
        self.outputs = gradient.shape[1]
        self.noise = (gradient**2).sum() / (hessian.sum() + 1e-300) * max(1, self.outputs - 1) ** 0.5 + 1e-300
        self.floor = 1e-3 * hessian.mean() + 1e-300
        sums = np.zeros((BINS + 1, 2 * self.outputs))
        self.probe = _Probe(
            gradient=gradient, hessian=hessian, column=np.empty(len(gradient)), pivots=np.empty(BINS), sums=sums
        )

    def __call__(self, column: Array) -> float:
        probe, sample = self.probe, np.sort(column[:PIVOT_ROWS])
        probe.column[:], probe.pivots[:], probe.sums[:] = column, sample[np.arange(BINS) * len(sample) // BINS], 0
        _sum_by_bin(probe)
        gradient, hessian = probe.sums[:, : self.outputs], probe.sums[:, self.outputs :]
        return float((gradient**2 / (hessian + self.floor)).sum() / BINS / self.noise)


def _spread(column: Array) -> float:
    finite = column[np.isfinite(column)]
    with np.errstate(all="ignore"):
        return float(finite.std(dtype=np.float64)) if len(finite) else 0.0


def _pairings(a: int, b: int, spreads: dict[int, float], names: list[Name], plain_too: bool) -> list[Derived]:
    found = [Derived("ratio", (a, b), (f"{names[a]} / {names[b]}",))]
    scalings = {" (scaled)": np.array([1 / spreads[a], 1 / spreads[b]])}
    if plain_too and 1 / 8 < spreads[a] / spreads[b] < 8:  # They may well share a unit.
        scalings[""] = np.ones(2)
    for (note, factors), (sign, symbol) in product(scalings.items(), [(1, "+"), (-1, "-")]):
        found.append(
            Derived("sum", (a, b), (f"{names[a]} {symbol} {names[b]}{note}",), {"factors": factors * [1, sign]})
        )
    return found


def promising_pairs(top: list[int], sample: list[Array], names: list[Name], judge: Judge, most: int) -> list[Derived]:
    """Sums, differences and ratios of the `top` columns that explain more than either of their parts."""
    spreads = {each: spread for each in top if 0 < (spread := _spread(sample[each])) < np.inf}
    alone, scored = {each: judge(sample[each]) for each in spreads}, []
    for a, b in combinations(spreads, 2):
        candidates = _pairings(a, b, spreads, names, most > PLAIN_SUMS_FROM)
        lifts = [(judge(each.compute(sample)[0]) - max(alone[a], alone[b]), each) for each in candidates]
        scored += sorted(lifts, key=lambda pair: -pair[0])[:2]
    return [each for lift, each in sorted(scored, key=lambda pair: -pair[0])[:most] if lift > LEAST_LIFT]


@one_blas_thread()
def principal_components(numbers: list[int], sample: list[Array]) -> list[Derived]:
    """The directions along which the numeric columns clearly vary together."""
    sources = [
        each for each in numbers[:: len(numbers) // MOST_COMPONENT_COLUMNS + 1] if 0 < _spread(sample[each]) < np.inf
    ]
    if len(sources) < 3:
        return []
    values = np.array([sample[each] for each in sources], np.float64)
    values[~np.isfinite(values)] = np.nan
    ordered, counts = np.sort(values), np.isfinite(values).sum(axis=1)
    low, high = (np.nan_to_num(ordered[np.arange(len(values)), (counts * q).astype(int)]) for q in (0.005, 0.995))
    values = values.clip(low[:, None], high[:, None])
    centre = np.nansum(values, axis=1) / np.maximum(counts, 1)
    values = np.nan_to_num(values - centre[:, None])
    scale = np.where(high > low, 1 / (values.std(axis=1) + 1e-300), 0.0)
    # Rounding the product hides how the linear algebra library shared it among its threads.
    variances, directions = np.linalg.eigh((values @ values.T * np.outer(scale, scale) / values.shape[1]).round(6))
    factors = directions[:, variances > LEAST_VARIANCE][:, ::-1][:, :MOST_COMPONENTS].round(6) * scale[:, None]
    names = tuple(f"component {number + 1} of the numbers" for number in range(factors.shape[1]))
    arrays = {"low": low, "high": high, "centre": centre, "factors": np.ascontiguousarray(factors)}
    return [Derived("component", tuple(sources), names, arrays)] if names else []
