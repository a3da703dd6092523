"""Spotting: finding where names occur in a batch of texts, and what kind of text surrounds them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kg.characters import CAPITAL, HAN, HAN_CLASS, LETTER, fold, kinds, to_codes, to_text
from kg.chinese import LONG_NAME, ChineseRuns, Jieba, dictionary_words
from kg.function_words import FUNCTION_WORDS
from kg.matching import Flags, Ints, NameMatcher, amid_chinese

_UPPER = "A-ZÀ-ÖØ-ÞΑ-ΩА-ЯĆČŁŚŠŻŽ"
_LETTER = rf"[^\W{HAN_CLASS}]"
# These words have a capital because they start a sentence or are a title. They do not start a name.
_OTHER_OPENERS = """later today yesterday tomorrow meanwhile finally eventually initially despite following
unlike like mr mrs ms dr sir president senator professor"""
_OPENERS = frozenset(map(str.capitalize, [*FUNCTION_WORDS, *_OTHER_OPENERS.split()]))
# These stand beside a name without being part of it: `Apple CEO Tim Cook`.
_BESIDE_NAMES = """CEO CFO CTO COO Chairman Director Founder Starring Inc Corp Ltd LLC
Monday Tuesday Wednesday Thursday Friday Saturday Sunday"""
_BREAKS = frozenset(_BESIDE_NAMES.split())
_SUFFIX = re.compile("公司|集团|市|省|县")
_PLACE_OPENERS = ("New ", "North ", "South ", "East ", "West ", "San ", "Los ", "Saint ")
_WORD = rf"[{_UPPER}](?:\.(?= ?[{_UPPER}])|{_LETTER}*)"  # An initial keeps its full stop.
_CAPITALISED_RUN = re.compile(rf"{_WORD}(?:(?:[ ‐‑-]|(?<=\.)){_WORD})*")
_PARTICLE = re.compile(r" (?:of|of the|de|du|da|del|van|von|la|le|al|bin) ")
_DOTTED = re.compile(r"[·・•‧](\w{2,})$")


def last_name(name: str) -> str | None:
    """The last part of a person's name: `Obama` of `Barack Obama`, and `乔丹` of `迈克尔·乔丹`."""
    if " " not in name:
        if name.isascii():
            return None
        match = _DOTTED.search(name)
        return match[1] if match else None
    words = name.split()
    if name.startswith(_PLACE_OPENERS):
        return None
    if len(words) <= 4 and len(words[-1]) > 2 and all(word[0].isupper() for word in words):
        return words[-1]
    return None


@dataclass(frozen=True)
class Occurrences:
    """The occurrences of names in a `TextBatch`. Each array has one value for each occurrence."""

    name: Ints
    start: Ints
    end: Ints
    in_lower_case: Flags
    """The occurrence has no capital, although it is in text where a name would have its capitals."""
    fits_case: Flags
    """The occurrence has the capitals that the name needs. See `NameMatcher.fits_case`."""
    other_case: Flags
    """The occurrence has more or fewer capitals than the name: `The practice` for `The Practice`."""
    nested: Flags
    """The occurrence is inside a longer proper name: `York` in `York Minster`, `约翰` in `约翰·保罗`."""
    nested_by_particle: Flags
    """A particle such as `of` joins it to another proper name: `England` in `Bank of England`."""


class TextBatch:
    """Several texts joined by blank lines, so that one pass finds the names in all of them."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.text = "\n\n".join(texts)
        self.starts = np.cumsum([0, *(len(text) + 2 for text in texts)])
        self.codes = to_codes(self.text)
        self.folded = fold(self.codes)
        self.capitals = np.concatenate([[0], np.cumsum(kinds(self.codes) == CAPITAL)])
        self.caseless = np.diff(self.capitals[np.minimum(self.starts, len(self.text))]) == 0

    def page_at(self, characters: Ints) -> Ints:
        """The index of the text that holds each of these character positions."""
        return np.searchsorted(self.starts, characters, side="right") - 1

    @cached_property
    def capitalised_runs(self) -> Ints:
        """The start and end of each run of capitalised words. The shape is [runs, 2]."""
        runs = []
        for match in _CAPITALISED_RUN.finditer(self.text):
            start = match.start()
            position = start
            for word in match[0].split(" "):
                if word in _BREAKS or (start == position and word in _OPENERS):
                    if start < position:
                        runs.append((start, position - 1))
                    start = position + len(word) + 1
                position += len(word) + 1
            if start < position:
                runs.append((start, position - 1))
        spans = np.array(runs, dtype=np.int64).reshape(-1, 2)
        # A run must start at the start of a word, so the P of `iPhone` does not start one.
        return spans.compress((spans[:, 0] == 0) | (kinds(self.codes[spans[:, 0] - 1]) < LETTER), axis=0)

    def surnames(self, starts: Ints, ends: Ints) -> list[tuple[int, int]]:
        """The spans where the last part of a dotted name stands alone.

        The dotted names are taken from the spans given. If one is `迈克尔·乔丹`, each lone `乔丹` is found.
        """
        dotted = np.searchsorted(self._dots, starts) < np.searchsorted(self._dots, ends)
        names = {
            last_name(self.text[start:end])
            for start, end in zip(starts[dotted].tolist(), ends[dotted].tolist(), strict=True)
        }
        if not any(names):
            return []
        matches = NameMatcher(sorted(filter(None, names))).find_in_any_case(self.text)
        dots = set(self._dots.tolist())
        return [
            (int(start), int(end)) for _, start, end in matches if start - 1 not in dots and end not in dots
        ]

    @cached_property
    def _dots(self) -> Ints:
        """The positions of the dots between two parts of a name. The bullets of a list are left out."""
        dots = np.flatnonzero(self.folded[1:-1] == ord("·")) + 1
        return dots[(kinds(self.codes[dots - 1]) >= HAN) & (kinds(self.codes[dots + 1]) >= HAN)]

    def nesting(self, start: Ints, end: Ints) -> tuple[Flags, Flags]:
        """Two flags for each span: it is inside a longer proper name; a particle joins it to one."""
        runs = self.capitalised_runs
        run_edges = np.zeros(len(self.text) + 1, dtype=np.int8)
        beside_particle = np.zeros_like(run_edges)
        run_edges[runs[:, 0] + 1] += 1
        run_edges[runs[:, 1]] -= 1
        inside = np.cumsum(run_edges, dtype=np.int8) > 0
        inside[self._dots] = True
        inside[self._dots + 1] = True
        gaps = np.stack([runs[:-1, 1], runs[1:, 0]], axis=1)
        # A particle with its two spaces is 4, 5 or 8 characters long.
        for gap_start, gap_end in gaps[np.isin(gaps[:, 1] - gaps[:, 0], (4, 5, 8))].tolist():
            if _PARTICLE.fullmatch(self.text, gap_start, gap_end):
                beside_particle[gap_start] = 1
                beside_particle[gap_end] = 1
        return inside[start] | inside[end], (beside_particle[start] | beside_particle[end]).astype(bool)


class Spotter:
    def __init__(self, names: list[str]) -> None:
        self._matcher = NameMatcher(names, everyday=FUNCTION_WORDS)
        self._capitals = np.fromiter((min(sum(map(str.isupper, name)), 2) for name in names), np.int8)
        non_ascii_names = " ".join(name for name in names if not name.isascii())
        self._words = dictionary_words([to_text(fold(to_codes(non_ascii_names)))])

    @cached_property
    def _segmenter(self) -> Jieba:
        return Jieba(self._words)

    def __call__(self, batch: TextBatch) -> Occurrences:
        """Find every occurrence on word boundaries, in any case. Sort by start, and then longest first."""
        name, start, end = self._matcher.find_in_any_case(batch.text).T
        keep = batch.page_at(start) == batch.page_at(end - 1)
        chinese = ChineseRuns(batch.folded)
        if chinese.text:
            _, word_spans = chinese.cut(self._segmenter.cut)
            edges = chinese.edges(word_spans)
            end = _extend_over_suffixes(batch, start, end, edges)
            keep &= edges[start] & edges[end] | (end - start >= LONG_NAME)
        order = np.flatnonzero(keep)[np.lexsort((name[keep], -end[keep], start[keep]))]
        name = name[order]
        start = start[order]
        end = end[order]
        capitals = batch.capitals[end] - batch.capitals[start]
        in_chinese = amid_chinese(batch.codes, start, end)
        caseless = batch.caseless[batch.page_at(start)] | in_chinese
        fits = self._matcher.fits_case(name, capitals, caseless)
        other_case = (np.minimum(capitals, 2) != self._capitals[name]) & ~in_chinese
        in_lower_case = (capitals == 0) & ~caseless
        nested, nested_by_particle = batch.nesting(start, end)
        return Occurrences(name, start, end, in_lower_case, fits, other_case, nested, nested_by_particle)


def _extend_over_suffixes(batch: TextBatch, start: Ints, end: Ints, edges: Flags) -> Ints:
    """Move each end past a suffix that forms one word with the name, as `市` does in `北京市`.

    An end is not moved if the longer text is itself a name.
    """
    spotted = set((start << 32 | end).tolist())
    end = end.copy()
    for row in np.flatnonzero(edges[start] & ~edges[end] & (end - start > 1)).tolist():
        if suffix := _SUFFIX.match(to_text(batch.folded[end[row] : end[row] + 2])):
            longer = end[row] + suffix.end()
            if edges[longer] and (start[row] << 32 | longer) not in spotted:
                end[row] = longer
    return end
