"""Finding names in text."""

from collections.abc import Container, Iterator, Sequence
from itertools import chain

import numpy as np
from ahocorasick_rs import AhoCorasick
from numpy.typing import NDArray

from kg.characters import CAPITAL, HAN, LETTER, SPACE, Codes, fold, kinds, to_codes, to_text

Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

_WORD_EDGE = 0x1F  # This counts as white space, which is removed, so the text itself never supplies it.
_BETWEEN_NAMES = "\0"


class NameMatcher:
    """Finds every occurrence of the names, whatever its spacing, width, Latin accents or Chinese script.

    In a script that has spaces, a name matches only whole words (`Ann` is not in `Annual`). Chinese word
    boundaries need a segmenter, so the caller must check them.
    """

    def __init__(self, names: Sequence[str], everyday: Container[str] = ()) -> None:
        """A name that spells one of the `everyday` words, such as `WHO`, always needs its capitals."""
        self.names = names
        self._automaton = AhoCorasick(chain.from_iterable(_keys(names)), store_patterns=False)
        self.capitals = np.fromiter(map(_capitals_needed, names), dtype=np.int8)
        self._everyday = np.fromiter((name.lower() in everyday for name in names), dtype=bool)

    def find(self, text: str, caseless: Flags | None = None) -> Ints:
        """Rows of `[index into names, start, end)`, in characters. They may overlap.

        `caseless` flags the characters of text that has been lower-cased.
        """
        matches = self.find_in_any_case(text)
        name, start, end = matches.T
        codes = to_codes(text)
        capitals = np.concatenate([[0], np.cumsum(kinds(codes) == CAPITAL)])
        waived = amid_chinese(codes, start, end)
        if caseless is not None:
            waived |= caseless[start]
        return matches.compress(self.fits_case(name, capitals[end] - capitals[start], waived), axis=0)

    def find_in_any_case(self, text: str) -> Ints:
        haystack, origin = _search_form(text)
        found = self._automaton.find_matches_as_indexes(haystack, overlapping=True)
        name, start, end = np.fromiter(chain.from_iterable(found), dtype=np.int64).reshape(-1, 3).T
        return np.stack([name, origin[start], origin[end - 1] + 1], axis=1)

    def fits_case(self, name: Ints, capitals: Ints, caseless: Flags) -> Flags:
        """A name with capitals needs one (`Apple` is not `apple`), and an acronym two (`US` is not `Us`)."""
        fits: Flags = (capitals >= self.capitals[name]) | caseless & ~self._everyday[name]
        return fits


def amid_chinese(codes: Codes, start: Ints, end: Ints) -> Flags:
    """Flag the spans that hold Chinese, or whose nearest word on the same line, on either side, is Chinese.

    Capitals mean little in such places. People type `b超` and `复查ct`, and do not mean an English word.
    """
    kind = kinds(codes)
    if not (kind == HAN).any():
        return np.zeros(len(start), dtype=bool)
    # A stop is a character that ends the search for the nearest word: part of a word, or a line break.
    stops = np.flatnonzero((kind >= HAN) | (codes == ord("\n")))
    # Entry `i + 1` is for stop `i`, so that there is an entry before the first stop and after the last.
    is_chinese = np.pad(kind[stops] == HAN, 1)
    chinese_before = np.concatenate([[0], np.cumsum(is_chinese)])
    stop_before = np.searchsorted(stops, start)
    stop_after = np.searchsorted(stops, end) + 1
    found: Flags = chinese_before[stop_after + 1] > chinese_before[stop_before]
    return found


def _keys(names: Sequence[str]) -> Iterator[list[str]]:
    """Yield the search forms of the names in batches. A name of only spaces gets a key that never matches."""
    for first in range(0, len(names), 50_000):
        joined = _BETWEEN_NAMES.join(
            name.replace(_BETWEEN_NAMES, "") for name in names[first : first + 50_000]
        )
        yield [key or " " for key in _search_form(joined)[0].split(_BETWEEN_NAMES)]


def _capitals_needed(name: str) -> int:
    capitals = sum(map(str.isupper, name))
    is_acronym = name.isupper() and " " not in name
    return min(capitals, 2 if is_acronym else 1)


def _search_form(text: str) -> tuple[str, Ints]:
    """Return the form of the text that is searched, and the position in `text` of each of its characters.

    The form is the folded text without its spaces, and with a mark at both edges of each word.
    """
    codes = to_codes(text)
    kind = kinds(codes)
    edges = np.diff(kind >= LETTER, prepend=False, append=False)
    starts_word = edges[:-1] & (kind >= LETTER)
    ends_word = edges[1:] & (kind >= LETTER)
    copies = (kind != SPACE).astype(np.int64) + starts_word + ends_word
    origin = np.repeat(np.arange(len(codes)), copies)
    form = fold(codes)[origin]
    ends = np.cumsum(copies)
    form[(ends - copies)[starts_word]] = _WORD_EDGE
    form[ends[ends_word] - 1] = _WORD_EDGE
    return to_text(form), origin
