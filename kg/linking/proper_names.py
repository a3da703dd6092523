"""The proper names that a text shows by its capitals and dots, whether or not a list has them."""

import re
from functools import lru_cache

import numpy as np

from kg.characters import CAPITAL, HAN, to_codes
from kg.function_words import FUNCTION_WORDS
from kg.linking.text_batch import TextBatch
from kg.linking.word_table import WordTable
from kg.matching import Flags, Ints

# These words have a capital because they start a sentence or are a title. They do not start a name.
_OPENERS = """later today yesterday tomorrow meanwhile finally eventually initially despite following
unlike like mr mrs ms dr sir president senator professor"""
# These stand beside a name without being part of it: `Apple CEO Tim Cook`.
_BESIDE_NAMES = """CEO CFO CTO COO Chairman Director Founder Starring Inc Corp Ltd LLC
Monday Tuesday Wednesday Thursday Friday Saturday Sunday"""
_PARTICLES = ("of", "of the", "de", "du", "da", "del", "van", "von", "la", "le", "al", "bin")
_OPENER, _BESIDE_NAME, _PARTICLE = 1, 2, 3
_ROLES = WordTable(
    dict.fromkeys([*FUNCTION_WORDS, *_OPENERS.split()], _OPENER)
    | dict.fromkeys(_BESIDE_NAMES.lower().split(), _BESIDE_NAME)
    | {f" {particle} ": _PARTICLE for particle in _PARTICLES}
)

_PLACE_OPENERS = ("New ", "North ", "South ", "East ", "West ", "San ", "Los ", "Saint ")
_DOTTED = re.compile(r"[·・•‧](\w{2,})$")


@lru_cache(maxsize=50_000)
def last_name(name: str) -> str | None:
    """The last part of a person's name: `Obama` of `Barack Obama`, and `乔丹` of `迈克尔·乔丹`."""
    if " " not in name:
        match = _DOTTED.search(name)
        return match[1] if match else None
    words = name.split()
    if name.startswith(_PLACE_OPENERS):
        return None
    if len(words) <= 4 and len(words[-1]) > 2 and all(word[0].isupper() for word in words):
        return words[-1]
    return None


class ProperNames:
    def __init__(self, batch: TextBatch) -> None:
        self._batch = batch
        self.start, self.end = _capitalised_runs(batch)
        dots = np.flatnonzero(batch.folded == ord("·"))
        self.dots = dots[(batch.kinds[dots - 1] >= HAN) & (batch.kinds[dots + 1] >= HAN)]
        """The positions of the dots between two parts of a name. The bullets of a list are left out."""

    def nesting(self, start: Ints, end: Ints) -> tuple[Flags, Flags]:
        """Two flags for each span: it is inside a longer proper name; a particle joins it to one."""
        size = len(self._batch.text)
        run_edges = np.zeros(size, dtype=np.int8)
        run_edges[self.start + 1] += 1
        run_edges[self.end] -= 1
        inside = np.cumsum(run_edges, dtype=np.int8) > 0
        inside[self.dots] = True
        inside[self.dots + 1] = True
        is_particle = _ROLES.get(self._batch.hashes(self.end[:-1], self.start[1:])) == _PARTICLE
        beside_particle = np.zeros(size, dtype=bool)
        beside_particle[self.end[:-1][is_particle]] = True
        beside_particle[self.start[1:][is_particle]] = True
        return inside[start] | inside[end], beside_particle[start] | beside_particle[end]

    def dotted_surnames(self, start: Ints, end: Ints) -> Ints:
        """The spans where the last part of a dotted name stands alone. The shape is [spans, 2].

        The dotted names are taken from the spans given. If one is `迈克尔·乔丹`, each lone `乔丹` on its page
        is found.
        """
        batch = self._batch
        dotted = np.searchsorted(self.dots, start) < np.searchsorted(self.dots, end)
        columns = (batch.page_at(start[dotted]), start[dotted], end[dotted])
        surnames = {
            (page, surname)
            for page, first, last in np.column_stack(columns).tolist()
            if (surname := last_name(batch.text[first:last]))
        }
        found = [
            (place, place + len(surname))
            for page, surname in sorted(surnames)
            for place in batch.places(surname, page)
        ]
        spans = np.array(found, dtype=np.int64).reshape(-1, 2)
        return spans.compress(~np.isin(spans - [1, 0], self.dots).any(axis=1), axis=0)


def _capitalised_runs(batch: TextBatch) -> tuple[Ints, Ints]:
    """The start and the end of each run of capitalised words, such as `J. R. Smith` and `Coca-Cola`."""
    is_capitalised = batch.kinds[batch.word_starts] == CAPITAL
    start = batch.word_starts[is_capitalised]
    end = batch.word_ends[is_capitalised]
    after = batch.codes[end]
    gap = np.append(start[1:], -1) - end
    by_space = (gap == 1) & (after == ord(" "))
    by_hyphen = (gap == 1) & np.isin(after, to_codes("-‐‑"))
    is_initial = (end - start == 1) & (after == ord("."))
    by_initial = is_initial & ((gap == 1) | (gap == 2) & (batch.codes[end + 1] == ord(" ")))

    role = _ROLES.get(batch.hashes(start, end)) * ~(by_hyphen | by_initial)
    is_beside = role == _BESIDE_NAME
    is_opener = (role == _OPENER) & (batch.kinds[start + 1] != CAPITAL)
    joins_next = (by_space | by_hyphen | by_initial) & ~is_beside & ~np.roll(is_beside, -1)
    # An opener is dropped if only other openers come before it in its run.
    index = np.arange(len(start))
    first_of_run = np.maximum.accumulate(index * ~np.roll(joins_next, 1))
    last_other_word = np.maximum.accumulate(np.where(is_opener, -1, index))
    is_kept = ~is_beside & (last_other_word >= first_of_run)
    return start[is_kept & ~np.roll(joins_next & is_kept, 1)], end[is_kept & ~joins_next]
