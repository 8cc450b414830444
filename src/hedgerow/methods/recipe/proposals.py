"""Propose derived columns from dates, words, levels and numbers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from hedgerow.methods.recipe.design import Design, Words
from hedgerow.methods.recipe.encoding import MOST_OUTPUTS, Encoding
from hedgerow.methods.recipe.numeric import Judge, principal_components, promising_pairs
from hedgerow.methods.recipe.pull import Pull
from hedgerow.methods.recipe.splits import Split
from hedgerow.runtime.views import Array
from hedgerow.table.dataset import Dataset
from hedgerow.table.derived import DATE_PARTS, DAY, Derived, columns_of, date_part
from hedgerow.table.words import words_in

FEW_LEVELS = 32  # Set splits handle this many well by themselves.
TOP_COLUMNS, LONGEST_TEXT = 12, 200
CROSSES = ((2, 1e3, 30), (3, 1e4, 15))  # Columns, the combinations from which trees cannot isolate them, and how many.
PAIRS_BY_ROWS = (1_200, 2_400, 15_000), (12, 24, 40)
LEAST_LIFT, LEAST_SCORE, COMPONENT_ROWS = 2.0, 4.0, 4_000


class Proposer:
    def __init__(self, data: Dataset, eligible: list[int], pull: Pull) -> None:
        """Only `eligible` columns feed derived ones. `pull` is that of the best constant."""
        self.data, self.schema, self.pull, self.inputs = data, data.schema, pull, columns_of(data.table)
        self.times = [each for each in eligible if self.schema.columns[each].kind in ("time", "zoned time")]
        self.categories = [each for each in eligible if self.schema.level_counts[each] > 2]
        self.numbers = [each for each in eligible if self.schema.columns[each].kind == "number"]

    def _encode(self, groups: Sequence[tuple[int, ...]]) -> tuple[Encoding, ...]:
        found = (Encoding(group, self.inputs, self.schema, self.pull) for group in groups)
        return tuple(each for each in found if len(each.keys) < 0.95 * self.data.table.n_rows)  # The rest are ids.

    def basics(self) -> Design:
        """What needs no trial: the parts of dates, principal components, and statistics for many levels."""
        parts = []
        for source in self.times:
            times = self.inputs[source][np.isfinite(self.inputs[source])]
            years = np.ptp(times) / DAY / 365 if len(times) else 0
            for part in DATE_PARTS:
                if len(np.unique(date_part(times[:100_000], part))) > 1 and (part != "day of the year" or years > 1.5):
                    parts.append(Derived(part, (source,), (f"{part} of {self.schema.names[source]}",)))
        step = self.data.table.n_rows // COMPONENT_ROWS + 1
        parts += principal_components(self.numbers, [column[::step] for column in self.inputs])
        many = [(each,) for each in self.categories if self.schema.level_counts[each] > FEW_LEVELS]
        return Design(self.data, (), tuple(parts), self._encode(many))

    def doubtful(self, design: Design, split: Split) -> tuple[int, ...]:
        """The columns with many levels whose statistics explain no more than noise would."""
        judge = Judge(self.pull.of(split.train))
        scores = {each.sources[0]: max(map(judge, each.for_member(split)[:, split.train])) for each in design.encodings}
        return tuple(source for source, score in scores.items() if score < LEAST_SCORE)

    def words(self, most: int) -> Words:
        """The commonest words that several levels of a short text share."""
        found = []
        for source in self.categories:
            levels = self.schema.columns[source].levels
            if not isinstance(levels[-1], str) or np.mean([len(str(level)) for level in levels[:500]]) > LONGEST_TEXT:
                continue
            counts = np.bincount(np.fmax(self.inputs[source] + 1, 0).astype(np.intp))[1:].tolist()
            rows, spread = Counter[str](), Counter[str]()
            for level, count in zip(levels, counts, strict=False):
                spread.update(words := words_in(level))
                rows.update(dict.fromkeys(words, count))
            least = max(5, sum(counts) // 200)
            found += [
                (-n, source, word) for word, n in rows.items() if spread[word] > 2 and least <= n <= sum(counts) - least
            ]
        return tuple(sorted((source, word) for _, source, word in sorted(found)[:most]))

    def extend(self, design: Design, importances: Array, split: Split, rows: Array, left: Pull) -> Design:
        """Add what promises to explain the pull that a pilot model has `left` on `rows` of the split."""
        sample, judge = [column[rows] for column in self.inputs], Judge(left)
        ranked = sorted(self.numbers, key=lambda each: -importances[each])
        most = int(np.interp(self.data.table.n_rows, *PAIRS_BY_ROWS))
        pairs = promising_pairs(ranked[:TOP_COLUMNS], sample, self.schema.names, judge, most)
        # A number with few distinct values may behave like a category.
        repeated = [
            each for each in ranked[:TOP_COLUMNS] if 16 < len(np.unique(sample[each])) < self.data.table.n_rows / 8
        ]
        codes = [
            each
            for each in self._encode([(each,) for each in repeated] if len(left.gradient) == 1 else [])
            if len(each.keys) < self.data.table.n_rows / 8
            and judge(each.for_member(split)[0, rows]) > judge(sample[each.sources[0]]) + LEAST_LIFT
        ]
        derived = (*design.derived, *pairs)
        return replace(
            design, derived=derived, encodings=(*design.encodings, *codes, *self._encode(self._crosses(importances)))
        )

    def _crosses(self, importances: Array) -> list[tuple[int, ...]]:
        ranked = sorted(
            (each for each in self.categories if importances[each] > 0.01), key=lambda each: -importances[each]
        )
        crosses: list[tuple[int, ...]] = []
        for size, least_cells, most in CROSSES:
            groups = [list(group) for group in combinations(ranked[:TOP_COLUMNS], size)]
            groups = [group for group in groups if self.schema.level_counts[group].prod() > least_cells]
            groups.sort(key=lambda group: -importances[group].prod())
            crosses += map(tuple, groups[: most // min(len(self.pull.gradient), MOST_OUTPUTS)])
        return crosses
