"""Finding names in text."""

from collections.abc import Container, Iterable

import numpy as np
from ahocorasick_rs import AhoCorasick
from numpy.typing import NDArray

from kg.characters import CAPITAL, LETTER, SPACE, fold, kinds, to_codes, to_text

Ints = NDArray[np.int64]

_EDGE = 0x1F  # White space to Python, so it cannot come through from the text.
_BETWEEN_NAMES = "\0"


class NameMatcher:
    """Finds every occurrence of a list of names, whatever its spacing, width and Latin accents.

    In a spaced script a name matches whole words only (`Ann` is not in `Annual`). Chinese word boundaries
    need a segmenter, and are the caller's to check.
    """

    def __init__(self, names: Iterable[str], everyday: Container[str] = ()) -> None:
        """A name that spells one of the `everyday` words, such as `WHO`, always needs its capitals."""
        self.names = sorted({name.replace(_BETWEEN_NAMES, "").strip() for name in names} - {""})
        keys = _search_form(_BETWEEN_NAMES.join(self.names))[0].split(_BETWEEN_NAMES)
        self._automaton = AhoCorasick(keys if self.names else [])
        self._capitals = np.array([_capitals_needed(name) for name in self.names], dtype=np.int64)
        self._everyday = np.array([name.lower() in everyday for name in self.names], dtype=bool)

    def find(self, text: str, caseless: NDArray[np.bool_] | None = None) -> Ints:
        """Rows of `[index into names, start, end)`, in characters. They may overlap.

        A one-word name needs its capitals (`Apple` is not `apple`, nor `US` `Us`) and a longer one needs a
        capital, except at the characters flagged `caseless`: text that has been lower-cased.
        """
        haystack, origin = _search_form(text)
        found = self._automaton.find_matches_as_indexes(haystack, overlapping=True)
        name, start, end = np.array(found, dtype=np.int64).reshape(-1, 3).T
        start, end = origin[start], origin[end - 1] + 1
        capitals = np.concatenate([[0], np.cumsum(kinds(to_codes(text)) == CAPITAL)])
        fits = capitals[end] - capitals[start] >= self._capitals[name]
        if caseless is not None:
            fits |= caseless[start] & ~self._everyday[name]
        matches: Ints = np.stack([name, start, end], axis=1)[fits]
        return matches


def _capitals_needed(name: str) -> int:
    capitals = sum(map(str.isupper, name))
    return min(capitals, 1 if " " in name or not name.isupper() else 2)


def _search_form(text: str) -> tuple[str, Ints]:
    """The text folded, without spaces, with a mark at each edge of a word; and each character's origin."""
    codes = to_codes(text)
    kind = kinds(codes)
    edges = np.diff(kind >= LETTER, prepend=False, append=False)
    opens, closes = edges[:-1] & (kind >= LETTER), edges[1:] & (kind >= LETTER)
    copies = (kind != SPACE).astype(np.int64) + opens + closes
    origin = np.repeat(np.arange(len(codes)), copies)
    form = fold(codes)[origin]
    ends = np.cumsum(copies)
    form[(ends - copies)[opens]] = form[ends[closes] - 1] = _EDGE
    return to_text(form), origin
