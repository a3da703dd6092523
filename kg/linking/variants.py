"""The other ways in which a text may write a listed name."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import permutations

from kg.characters import has_chinese
from kg.chinese import standard_jieba
from kg.matching import loose_keys
from kg.names import Names

Words = tuple[str, ...]

_QUALIFIER = re.compile(r"\s*[(（][^()（）]*[)）]$")
_WORD = re.compile(r"[^\W_]+")
_POSSESSIVE = re.compile(r"['’]s\b")
_ADJECTIVE_ENDINGS = {
    "sion": "sive",
    "tion": "tive",
    "sis": "tic",
    "sy": "tic",
    "sia": "tic",
    "ia": "ic",
    "y": "ic",
    "icity": "ic",
    "ism": "ic",
    "ency": "ent",
    "ence": "ent",
    "ma": "matic",
    "itis": "itic",
    "es": "ic",
}
_SHORTEST_NOUN = 6
_FEWEST_EXAMPLES = 3
_RAREST_SWAP = 0.02
_SHORTEST_VARIANT = 6
"""A shorter variant, in bytes of UTF-8, would too often be another word."""


def without_qualifier(name: str) -> str:
    """`Mercury` for `Mercury (planet)`."""
    return _QUALIFIER.sub("", name)


def uninverted(name: str) -> str:
    """`Dilated Cardiomyopathy` for `Cardiomyopathy, Dilated`. A name without `, ` is returned as it is."""
    return " ".join(reversed(name.split(", ")))


def adjectives(name: str) -> Iterator[str]:
    """The adjectives that English may form from a noun: `hypertensive` from `Hypertension`.

    Most results are not words. They do no harm, because no text contains them.
    """
    noun = name.lower()
    if len(noun) >= _SHORTEST_NOUN and noun.count(" ") <= 1 and "," not in noun:
        for ending, adjective_ending in _ADJECTIVE_ENDINGS.items():
            if noun.endswith(ending):
                yield noun.removesuffix(ending) + adjective_ending


def reworded(names: Names) -> Iterator[tuple[str, str, float, bool]]:
    """Yield new names, made with the word swaps that the list's own synonyms show.

    If several entities have both `renal X` and `kidney X`, then `renal` may be swapped for `kidney` in other
    names too. A swap may also drop a word. It is not used if it often leads to the name of another entity, as
    `acute` for `chronic` does. Each result is a name, its entity, how usual the swap is, and whether it drops
    a word. How usual it is, is the share of the entities with the old words that also have the new name.
    """
    phrases = _phrases(names)
    owners = defaultdict(set)
    for entity, entity_phrases in phrases.items():
        for phrase in entity_phrases:
            owners[phrase].add(entity)
    swaps = _swaps(phrases)
    tried: dict[tuple[Words, Words], list[tuple[Words, str]]] = defaultdict(list)
    for entity, entity_phrases in phrases.items():
        for phrase in entity_phrases:
            for before, old, after in _parts(phrase):
                for new in swaps.get(old, ()):
                    tried[old, new].append((before + new + after, entity))
    for (_, new), results in tried.items():
        agreeing = len({entity for phrase, entity in results if entity in owners.get(phrase, ())})
        clashing = len({entity for phrase, entity in results if entity not in owners.get(phrase, (entity,))})
        share = agreeing / len({entity for _, entity in results})
        if agreeing > clashing and share >= _RAREST_SWAP:
            for phrase, entity in results:
                if phrase not in owners and len((name := _join(phrase)).encode()) >= _SHORTEST_VARIANT:
                    yield name, entity, share, not new


def _phrases(names: Names) -> dict[str, list[Words]]:
    """Each entity's names as words in lower case. All spellings of a word become the commonest one."""
    split = {
        entity: [_split(name) for name in entity_names if ", " not in name]
        or [_split(uninverted(entity_names[0]))]
        for entity, entity_names in names.items()
    }
    counts = Counter(word for phrases in split.values() for phrase in phrases for word in phrase)
    words = sorted(counts, key=lambda word: (-counts[word], word))
    commonest: dict[str, str] = {}
    usual = {
        word: commonest.setdefault(key, word) for word, key in zip(words, loose_keys(words), strict=True)
    }
    return {
        entity: list(dict.fromkeys(tuple(usual[word] for word in phrase) for phrase in phrases))
        for entity, phrases in split.items()
    }


def _split(name: str) -> Words:
    words = _WORD.findall(_POSSESSIVE.sub("", name.lower()))
    if has_chinese(name):
        return tuple(part for word in words for part in standard_jieba().cut(word))
    return tuple(words)


def _join(phrase: Words) -> str:
    return ("" if has_chinese("".join(phrase)) else " ").join(phrase)


def _parts(phrase: Words) -> Iterator[tuple[Words, Words, Words]]:
    """Yield each run of one or two words, with the words before it and after it."""
    for size in (1, 2):
        for first in range(len(phrase) - size + 1):
            yield phrase[:first], phrase[first : first + size], phrase[first + size :]


def _swaps(phrases: dict[str, list[Words]]) -> dict[Words, list[Words]]:
    """The words that take the place of each run of words, in the names of several entities."""
    examples: Counter[tuple[Words, Words]] = Counter()
    for entity_phrases in phrases.values():
        fillers: dict[tuple[Words, Words], list[Words]] = defaultdict(list)
        for phrase in entity_phrases:
            for before, part, after in _parts(phrase):
                if before or after:
                    fillers[before, after].append(part)
        pairs = {pair for parts in fillers.values() for pair in permutations(parts, 2)}
        known = set(entity_phrases)
        pairs.update(
            (part, ())
            for (before, after), parts in fillers.items()
            if before + after in known
            for part in parts
        )
        examples.update((old, new) for old, new in pairs if set(old).isdisjoint(new))
    swaps = defaultdict(list)
    for (old, new), count in sorted(examples.items()):
        if count >= _FEWEST_EXAMPLES:
            swaps[old].append(new)
    return swaps
