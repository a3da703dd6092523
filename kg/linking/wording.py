"""What a list's names show about the words that they are made of."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from kg.characters import fold, has_chinese, to_codes, to_text
from kg.function_words import FUNCTION_WORDS
from kg.linking.variants import uninverted
from kg.linking.weights import Floats
from kg.linking.word_table import WordTable
from kg.matching import loose_keys
from kg.names import Names

MOST_STUDIED = 200_000
"""The most entities whose names are studied. A longer list is represented by an even sample."""

LONGEST_CHINESE_WORD = 4


def studied(names: Names) -> list[list[str]]:
    """The names of each entity in the sample."""
    return list(islice(names.values(), 0, None, len(names) // MOST_STUDIED + 1))


def folded(name: str) -> str:
    return name.lower() if name.isascii() else to_text(fold(to_codes(name)))


@dataclass(frozen=True)
class Affixes:
    """The words that make one listed name from another, each with the number of names that it makes."""

    modifiers: dict[str, int]
    """Words before a name: `acute` makes `acute hepatitis` from `hepatitis`."""
    heads: dict[str, int]
    """Words after a name: `virus` makes `hepatitis virus` from `hepatitis`."""

    @cached_property
    def tables(self) -> tuple[WordTable, WordTable]:
        """The modifiers and the heads, for looking up many words at once."""
        return WordTable(self.modifiers), WordTable(self.heads)

    @classmethod
    def count(cls, names: Names) -> "Affixes":
        listed = {folded(uninverted(name)) for entity_names in studied(names) for name in entity_names}
        modifiers: Counter[str] = Counter()
        heads: Counter[str] = Counter()
        for name in listed:
            modifiers.update(first for first, rest in _first_words(name) if rest in listed)
            heads.update(last for rest, last in _last_words(name) if rest in listed)
        return cls(_repeated(modifiers), _repeated(heads))


def word_shares(names: Names, words: Sequence[str]) -> tuple[Floats, Floats]:
    """For each word, the share of the entities with a name that starts with it, and that ends with it."""
    entities = studied(names)
    first_words: Counter[str] = Counter()
    last_words: Counter[str] = Counter()
    for entity_names in entities:
        plain_names = {folded(uninverted(name)) for name in entity_names}
        first_words.update({first for name in plain_names for first, _ in _first_words(name)})
        last_words.update({last for name in plain_names for _, last in _last_words(name)})
    # In a short list, a few names with the same word say nothing about that word.
    as_first = _look_up(first_words, words) / (len(entities) + 5000)
    as_last = np.maximum(_look_up(last_words, words) - 4, 0) / (len(entities) + 200)
    return as_first, as_last


def lower_case_words(names: Names) -> Counter[str]:
    """How often the list writes each word in lower case, inside a name of several words."""
    long_names = (name for entity_names in studied(names) for name in entity_names if " " in name)
    return Counter(word for name in long_names for word in name.split() if word.islower())


def _look_up(counts: Counter[str], words: Sequence[str]) -> Floats:
    """The count of each word, in its commonest spelling."""
    by_key: dict[str, int] = {}
    for key, count in zip(loose_keys(list(counts)), counts.values(), strict=True):
        by_key[key] = max(by_key.get(key, 0), count)
    return np.fromiter((by_key.get(key, 0) for key in loose_keys(words)), float)


def _repeated(counts: Counter[str]) -> dict[str, int]:
    return {word: count for word, count in sorted(counts.items()) if count > 1 and word not in FUNCTION_WORDS}


def _first_words(name: str) -> Iterator[tuple[str, str]]:
    """Yield the name's first word and the rest. In Chinese, each short beginning may be the first word."""
    if has_chinese(name):
        yield from ((name[:size], name[size:]) for size in range(1, min(len(name), LONGEST_CHINESE_WORD + 1)))
    elif " " in name:
        first, _, rest = name.partition(" ")
        yield first, rest


def _last_words(name: str) -> Iterator[tuple[str, str]]:
    """Yield the rest of the name, and its last word."""
    for last, rest in _first_words(name[::-1]):
        yield rest[::-1], last[::-1]
