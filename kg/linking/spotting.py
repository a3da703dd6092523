"""Where names occur in a batch of texts, and the shape of the text around them."""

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
# These are capitalised for their place in the sentence, or as a title, and open no name.
_OTHER_OPENERS = """later today yesterday tomorrow meanwhile finally eventually initially despite following
unlike like mr mrs ms dr sir president senator professor"""
_OPENERS = frozenset(map(str.capitalize, [*FUNCTION_WORDS, *_OTHER_OPENERS.split()]))
# These stand beside a name without being part of it: `Apple CEO Tim Cook`.
_BESIDE = """CEO CFO CTO COO Chairman Director Founder Starring Inc Corp Ltd LLC
Monday Tuesday Wednesday Thursday Friday Saturday Sunday"""
_BREAKS = frozenset(_BESIDE.split())
_SUFFIX = re.compile("公司|集团|市|省|县")
_PLACE_OPENERS = ("New ", "North ", "South ", "East ", "West ", "San ", "Los ", "Saint ")
_WORD = rf"[{_UPPER}](?:\.(?= ?[{_UPPER}])|{_LETTER}*)"  # An initial keeps its full stop.
_PROPER = re.compile(rf"{_WORD}(?:(?:[ ‐‑-]|(?<=\.)){_WORD})*")
_PARTICLE = re.compile(r" (?:of|of the|de|du|da|del|van|von|la|le|al|bin) ")
_DOTTED = re.compile(r"[·・•‧](\w{2,})$")


def last_name(name: str) -> str | None:
    """`Obama` of `Barack Obama`, and `乔丹` of `迈克尔·乔丹`."""
    if " " not in name:
        return match[1] if not name.isascii() and (match := _DOTTED.search(name)) else None
    words = name.split()
    if name.startswith(_PLACE_OPENERS):
        return None
    return (
        words[-1] if len(words) <= 4 and len(words[-1]) > 2 and all(w[0].isupper() for w in words) else None
    )


@dataclass(frozen=True)
class Spots:
    """Occurrences of names in texts that are joined by blank lines. Each array has a value an occurrence."""

    name: Ints
    start: Ints
    end: Ints
    in_lower_case: Flags
    """With no capital, in text where a name would have its capitals."""
    fits_case: Flags
    other_case: Flags
    """With more capitals than the name has, or fewer: `The practice` for `The Practice`."""
    nested: Flags
    """Inside a longer proper name: `York` in `York Minster`, `约翰` in `约翰·保罗`."""
    nested_by_particle: Flags
    """Tied to another proper name: `England` in `Bank of England`."""


class Batch:
    def __init__(self, texts: Sequence[str]) -> None:
        self.text = "\n\n".join(texts)
        self.starts = np.cumsum([0, *(len(text) + 2 for text in texts)])
        self.codes = to_codes(self.text)
        self.folded = fold(self.codes)
        self.capitals = np.concatenate([[0], np.cumsum(kinds(self.codes) == CAPITAL)])
        self.caseless = np.diff(self.capitals[np.minimum(self.starts, len(self.text))]) == 0

    def page_at(self, characters: Ints) -> Ints:
        return np.searchsorted(self.starts, characters, side="right") - 1

    @cached_property
    def proper(self) -> Ints:
        """The runs of capitalised words, [runs, 2]."""
        runs = []
        for match in _PROPER.finditer(self.text):
            start = at = match.start()
            for word in match[0].split(" "):
                if word in _BREAKS or (start == at and word in _OPENERS):
                    if start < at:
                        runs.append((start, at - 1))
                    start = at + len(word) + 1
                at += len(word) + 1
            if start < at:
                runs.append((start, at - 1))
        spans = np.array(runs, dtype=np.int64).reshape(-1, 2)
        # The P of iPhone opens no word.
        return spans.compress((spans[:, 0] == 0) | (kinds(self.codes[spans[:, 0] - 1]) < LETTER), axis=0)

    def surnames(self, start: Ints, end: Ints) -> list[tuple[int, int]]:
        """Where the last parts of dotted names among these spans stand alone: `乔丹`, given `迈克尔·乔丹`."""
        dotted = np.searchsorted(self._dots, start) < np.searchsorted(self._dots, end)
        names = {
            last_name(self.text[a:b])
            for a, b in zip(start[dotted].tolist(), end[dotted].tolist(), strict=True)
        }
        if not any(names):
            return []
        matches = NameMatcher(sorted(filter(None, names))).find_in_any_case(self.text)
        beside = set(self._dots.tolist())
        return [(int(a), int(b)) for _, a, b in matches if a - 1 not in beside and b not in beside]

    @cached_property
    def _dots(self) -> Ints:
        """Those between two parts of a name, and not the bullets of a list."""
        dots = np.flatnonzero(self.folded[1:-1] == ord("·")) + 1
        return dots[(kinds(self.codes[dots - 1]) >= HAN) & (kinds(self.codes[dots + 1]) >= HAN)]

    def surroundings(self, start: Ints, end: Ints) -> tuple[Flags, Flags]:
        """Whether each span is nested in a longer proper name: outright, and by a particle."""
        runs = self.proper
        joined, tied = np.zeros((2, len(self.text) + 1), dtype=np.int8)
        joined[runs[:, 0] + 1] += 1
        joined[runs[:, 1]] -= 1
        inside = np.cumsum(joined, dtype=np.int8) > 0
        inside[self._dots] = inside[self._dots + 1] = True
        gaps = np.stack([runs[:-1, 1], runs[1:, 0]], axis=1)
        for before, after in gaps[np.isin(gaps[:, 1] - gaps[:, 0], (4, 5, 8))].tolist():
            if _PARTICLE.fullmatch(self.text, before, after):
                tied[before] = tied[after] = 1
        return inside[start] | inside[end], (tied[start] | tied[end]).astype(bool)


class Spotter:
    def __init__(self, names: list[str]) -> None:
        self._matcher = NameMatcher(names, everyday=FUNCTION_WORDS)
        self._capitals = np.fromiter((min(sum(map(str.isupper, name)), 2) for name in names), np.int8)
        self._words = dictionary_words(
            [to_text(fold(to_codes(" ".join(n for n in names if not n.isascii()))))]
        )

    @cached_property
    def _segmenter(self) -> Jieba:
        return Jieba(self._words)

    def __call__(self, batch: Batch) -> Spots:
        """Every occurrence on word boundaries, in any case, sorted by start and then longest first."""
        name, start, end = self._matcher.find_in_any_case(batch.text).T
        keep = batch.page_at(start) == batch.page_at(end - 1)
        if (chinese := ChineseRuns(batch.folded)).text:
            edges = chinese.edges(chinese.cut(self._segmenter.cut)[1])
            end = _over_suffixes(batch, start, end, edges)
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
        return Spots(name, start, end, in_lower_case, fits, other_case, *batch.surroundings(start, end))


def _over_suffixes(batch: Batch, start: Ints, end: Ints, edges: Flags) -> Ints:
    """The ends, moved over a suffix that makes one word with a name (`北京市`), unless that is a name."""
    spotted = set((start << 32 | end).tolist())
    end = end.copy()
    for row in np.flatnonzero(edges[start] & ~edges[end] & (end - start > 1)).tolist():
        if suffix := _SUFFIX.match(to_text(batch.folded[end[row] : end[row] + 2])):
            longer = end[row] + suffix.end()
            if edges[longer] and (start[row] << 32 | longer) not in spotted:
                end[row] = longer
    return end
