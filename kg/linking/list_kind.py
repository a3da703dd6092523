"""Whether a list holds terms, such as `Headache`, or proper names, such as `Harbin`."""

from collections.abc import Sequence

import numpy as np

from kg.characters import has_chinese
from kg.chinese import EVERYDAY_COUNT, PROPER_NOUN_TAGS, standard_jieba
from kg.linking.spotting import is_acronym
from kg.linking.usage import Usage
from kg.linking.variants import uninverted
from kg.linking.wording import folded, studied
from kg.names import Names

_MOST_OWN_VOTES = 8
_LONG_NAME = 12


def terminology_share(names: Names, spotted_names: list[str], usage: Usage) -> float:
    """How far the list is a terminology (1), and not a list of proper names (0).

    Terms are common nouns, such as `Headache`, whatever capitals the list gives them. A name that the
    corpus uses votes by whether the corpus writes it in lower case. The list also votes by itself, which
    matters when the corpus is short. `usage` has the counts of `spotted_names`.
    """
    votes = [
        _chinese_vote(name)
        if has_chinese(name)
        else _latin_vote(usage.lower[index], usage.capitalised[index])
        for index in np.flatnonzero(usage.total).tolist()
        if not is_acronym(name := spotted_names[index])
        # A long name is not written in lower case by chance, so it has two votes.
        for _ in range(2 if len(name) >= _LONG_NAME else 1)
    ]
    own_votes = _own_votes(studied(names))
    # Capitals in a list prove little, because many lists of terms have them.
    own_weight = min(sum(own_votes) + len(own_votes) / 20, _MOST_OWN_VOTES)
    cast = [vote for vote in votes if vote is not None]
    terms = sum(cast) + own_weight * sum(own_votes) / max(len(own_votes), 1)
    share = terms / (len(cast) + own_weight + 1)
    return float(np.interp(share, (0.5, 0.65), (0, 1)))


def _own_votes(entities: Sequence[Sequence[str]]) -> list[bool]:
    """A vote for each main name whose spelling shows whether it is a term.

    A Latin name votes for terms if the list writes its last word in lower case in any name or alias.
    """
    main_names = [names[0] for names in entities]
    lower_case_words = {
        word for names in entities for name in names for word in name.split() if word.islower()
    }
    votes = (
        _chinese_vote(name) if has_chinese(name) else uninverted(name).split()[-1].lower() in lower_case_words
        for name in main_names
        if name.strip(", ")
    )
    return [vote for vote in votes if vote is not None]


def _latin_vote(lower: int, capitalised: int) -> bool | None:
    """A name that only starts sentences does not vote."""
    return 2 * lower >= capitalised if lower or capitalised else None


def _chinese_vote(name: str) -> bool | None:
    """Whether jieba knows the name as a common word. An unknown word and an everyday word do not vote."""
    word = folded(name)
    tag = standard_jieba().part_of_speech(word)
    return (
        None
        if tag is None or standard_jieba().everyday_count(word) > 3 * EVERYDAY_COUNT
        else tag not in PROPER_NOUN_TAGS
    )
