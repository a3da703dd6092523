"""The plain dictionary, against which a linker is measured."""

from collections.abc import Sequence

import numpy as np

from kg.linking.contract import Mention
from kg.linking.text_batch import TextBatch, batches
from kg.matching import NameMatcher
from kg.names import Names

_LONGEST_SKIPPED_ACRONYM = 4


def longest_matches(names: Names, texts: Sequence[str]) -> list[list[Mention]]:
    """Link the longest name at each place, from left to right, in any letter case and with no scoring.

    A name of several entities goes to the first one that has it as its main name, or else to the first one.
    Short names in capitals are left out, because `AS` and `ALL` would match everyday words. Names of
    one character are left out too.
    """
    owners = {entity_names[0].lower(): entity for entity, entity_names in reversed(names.items())}
    owner_of = {
        name.lower(): owners.get(name.lower(), entity)
        for entity, entity_names in reversed(names.items())
        for name in entity_names
        if len(name) > 1 and not (name.isascii() and name.isupper() and len(name) <= _LONGEST_SKIPPED_ACRONYM)
    }
    entities = list(owner_of.values())
    matcher = NameMatcher(list(owner_of))
    linked: list[list[Mention]] = [[] for _ in texts]
    for part in batches(texts):
        batch = TextBatch(texts[part])
        matches = matcher.find_in_any_case(batch.text)
        matches = matches[batch.page_at(matches[:, 1]) == batch.page_at(matches[:, 2] - 1)]
        matches = matches[np.lexsort((matches[:, 0], -matches[:, 2], matches[:, 1]))]
        covered_until = 0
        for page, (name, start, end) in zip(
            batch.page_at(matches[:, 1]).tolist(), matches.tolist(), strict=True
        ):
            if start >= covered_until:
                covered_until = end
                offset = int(batch.starts[page])
                linked[part.start + page].append(Mention(start - offset, end - offset, entities[name], 1.0))
    return linked
