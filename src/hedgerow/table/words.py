"""The words of short texts."""

import re

import numpy as np

from hedgerow.runtime.views import Array
from hedgerow.table.columns import Level, RawColumn

WORD = re.compile(r"\w+")


def words_in(level: Level) -> set[str]:
    return set(WORD.findall(str(level).casefold()))


def word_flags(text: RawColumn, words: list[str]) -> list[Array]:
    """For each word, 1 where the text has it, 0 where not and NaN where the text is missing."""
    flags, places = (
        np.zeros((len(words), len(text.levels) + 1), np.float32),
        {word: at for at, word in enumerate(words)},
    )
    for code, level in enumerate(text.levels):
        flags[[places[word] for word in words_in(level) & places.keys()], code] = 1
    flags[:, -1] = np.nan
    return list(flags.take(text.values, axis=1))
