"""A word as an RE2 pattern. ONNX cannot fold case as Python does, so the pattern lists every spelling."""

import re
import sys
from collections import defaultdict
from functools import cache

LONGEST_FOLD = 3  # One character folds to at most this many.
GAP = " "  # Stands for any character between words.
ANY_GAP = r"[^\pL\pN_\x{345}]"  # U+0345 is the one mark that folds to a letter.


@cache
def _characters_by_fold() -> dict[str, list[str]]:
    found = defaultdict(list)
    for character in map(chr, range(sys.maxunicode + 1)):
        if (folded := character.casefold()) != character:
            found[re.sub(r"\W", GAP, folded)].append(character)
    return dict(found)


@cache
def _folds_with_gaps() -> list[str]:
    """Such as that of the Turkish capital İ: an i, then a dot that ends the word."""
    return [fold for fold in _characters_by_fold() if GAP in fold]


def _one_character(text: str, start: int, stop: int) -> list[str]:
    """Patterns for the single characters that fold to `text[start:stop]`, or to more beyond the text's ends."""
    piece = text[start:stop]
    folds = {piece} | {
        fold
        for fold in _folds_with_gaps()
        if (start == 0 and fold.endswith(piece)) or (stop == len(text) and fold.startswith(piece))
    }
    characters = [character for fold in sorted(folds) for character in _characters_by_fold().get(fold, [])]
    return characters + ([] if len(piece) > 1 else [ANY_GAP if piece == GAP else piece])


def _either(options: list[str]) -> str:
    return f"(?:{'|'.join(options)})"


def _spellings(text: str, start: int, stop: int) -> str:
    """Splitting in halves keeps the pattern short even where folds overlap, as in a run of s."""
    if stop - start <= 1:
        return _either(_one_character(text, start, stop)) if stop > start else ""
    middle = (start + stop) // 2
    options = [_spellings(text, start, middle) + _spellings(text, middle, stop)]
    for first in range(max(start, middle + 1 - LONGEST_FOLD), middle):
        for last in range(middle + 1, min(stop, first + LONGEST_FOLD) + 1):
            if across := _one_character(text, first, last):
                options.append(_spellings(text, start, first) + _either(across) + _spellings(text, last, stop))
    return _either(options)


def word_pattern(word: str) -> str:
    """Matches the whole of a text that has the word, once the text has a `GAP` at each end."""
    return f"(?s).*{_spellings(GAP + word + GAP, 0, len(word) + 2)}.*"
