"""Finding names in text."""

from collections.abc import Container, Iterator, Sequence
from itertools import chain

import numpy as np
from ahocorasick_rs import AhoCorasick
from numpy.typing import NDArray

from kg.characters import CAPITAL, HAN, LETTER, SPACE, Codes, Kinds, fold, kinds, to_codes, to_text
from kg.spelling import joining_hyphens, plain_spelling, possessives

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
        keys = (key for joined in _joined(names) for key in _split(_search_form(joined)[0]))
        self._automaton = AhoCorasick(keys, store_patterns=False)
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
        return np.stack(_find(self._automaton, *_search_form(text)), axis=1)

    def fits_case(self, name: Ints, capitals: Ints, caseless: Flags) -> Flags:
        """A name with capitals needs one (`Apple` is not `apple`), and an acronym two (`US` is not `Us`)."""
        fits: Flags = (capitals >= self.capitals[name]) | caseless & ~self._everyday[name]
        return fits


class LooseMatcher:
    """Like `NameMatcher`, but it ignores capitals, hyphens, plurals, possessives and British spelling."""

    def __init__(self, names: Sequence[str]) -> None:
        dropped_counts = [np.zeros(0, np.int16)]
        self._ends_in_possessive = np.fromiter((name.endswith(("'s", "’s")) for name in names), dtype=bool)

        def keys() -> Iterator[str]:
            for joined in _joined(names):
                codes = to_codes(joined)
                form, _, dropped = _loose_form(fold(codes), kinds(codes))
                ends = np.append(np.flatnonzero(codes == ord(_BETWEEN_NAMES)), len(joined))
                dropped_counts.append(np.diff(dropped[ends], prepend=0).astype(np.int16))
                yield from _split(form)

        self._automaton = AhoCorasick(keys(), store_patterns=False)
        self._dropped = np.concatenate(dropped_counts)

    def find(self, folded: Codes, kind: Kinds) -> tuple[Ints, Ints, Ints, Flags]:
        """Search a folded text, whose characters are of the given kinds.

        For each match, return the index into the names, the start, the end, and whether it is respelled.
        """
        form, origin, dropped = _loose_form(folded, kind)
        name, start, end = _find(self._automaton, form, origin)
        # The search leaves out every `'s`, but that of `McDonald's` belongs to the name.
        rows = np.flatnonzero(self._ends_in_possessive[name] & (end + 2 <= len(folded)))
        end[rows] += 2 * ((folded[end[rows]] == ord("'")) & (folded[end[rows] + 1] == ord("s")))
        return name, start, end, dropped[end] - dropped[start] != self._dropped[name]


def loose_keys(names: Sequence[str]) -> list[str]:
    """A key for each name. Two names have the same key if `LooseMatcher` takes one for the other."""
    forms = (_loose_form(fold(codes), kinds(codes))[0] for codes in map(to_codes, _joined(names)))
    return [key for form in forms for key in _split(form)]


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


def _find(automaton: AhoCorasick, form: str, origin: Ints) -> tuple[Ints, Ints, Ints]:
    found = automaton.find_matches_as_indexes(form, overlapping=True)
    name, start, end = np.fromiter(chain.from_iterable(found), np.int64, 3 * len(found)).reshape(-1, 3).T
    return name, origin[start], origin[end - 1] + 1


def _joined(names: Sequence[str]) -> Iterator[str]:
    """Yield the names in batches, each as one text."""
    for first in range(0, len(names), 50_000):
        yield _BETWEEN_NAMES.join(name.replace(_BETWEEN_NAMES, "") for name in names[first : first + 50_000])


def _split(form: str) -> list[str]:
    """The keys in the search form of joined names. A name of only spaces gets a key that never matches."""
    return [key or " " for key in form.split(_BETWEEN_NAMES)]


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
    return _mark_words(fold(codes), kind >= LETTER, kind != SPACE)


def _loose_form(folded: Codes, kind: Kinds) -> tuple[str, Ints, NDArray[np.int32]]:
    """Like `_search_form`, in plain spelling. The third result counts the dropped letters, cumulatively."""
    folded, dropped = plain_spelling(folded, kind)
    possessive = possessives(folded, kind)
    dropped[possessive] = True
    in_word = kind >= LETTER
    in_word[possessive] = False
    kept = (kind != SPACE) & ~dropped
    kept[joining_hyphens(folded, kind)] = False
    return *_mark_words(folded, in_word, kept), np.cumsum(np.append(False, dropped), dtype=np.int32)


def _mark_words(folded: Codes, in_word: Flags, kept: Flags) -> tuple[str, Ints]:
    """Each kept character, with a mark before the first letter of each word and after its last letter."""
    edges = np.diff(in_word, prepend=False, append=False)
    # A character has three places in the form: a mark before it, itself, and a mark after it.
    places = np.flatnonzero(np.stack([edges[:-1] & in_word, kept, edges[1:] & in_word], axis=1))
    origin = places // 3
    form = np.where(places - 3 * origin == 1, folded.take(origin), np.uint32(_WORD_EDGE))
    return to_text(form), origin
