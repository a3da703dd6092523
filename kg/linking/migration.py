"""Turns the content of each file of a linker in format 1 into that of format 2."""

from typing import Any

import numpy as np

from kg.linking.lexicon import Lexicon
from kg.linking.weights import Weights
from kg.names import Names

_NEVER = -20.0


def weights(stored: dict[str, float]) -> Weights:
    """The stored odds of the names only fit the stored weights, so those weights are kept.

    Format 1 matched a name only with its own capitals and spelling, and a model was trained on such links.
    """
    kept = ("nested", "nested_by_particle", "other_case", "shadowed", "neighbours", "seen")
    return {key: stored[key] for key in kept} | {
        **dict.fromkeys(("abbreviation", "surname"), stored["short_form"]),
        **dict.fromkeys(("lost_capitals", "respelled", "abbreviation_of_subclass"), _NEVER),
    }


def arrays(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 1 has no types."""
    return stored | {
        **{key: np.zeros(len(stored["bounds"]) - 1) for key in ("capital_share", "trust")},
        "is_alias": np.zeros(len(stored["odds"]), bool),
        "type_bounds": np.zeros(1, np.int64),
        "types": np.zeros(0, np.int64),
    }


def strings(stored: dict[str, Any], lexicon: Lexicon) -> dict[str, Any]:
    """Format 1 has names only in its lexicon. The name with the highest odds becomes the main name."""
    name_of_pair = np.repeat(np.arange(len(lexicon.names)), np.diff(lexicon.bounds))
    order = np.lexsort((-lexicon.odds, lexicon.entities))
    names: Names = {}
    for entity, name in zip(lexicon.entities[order].tolist(), name_of_pair[order].tolist(), strict=True):
        names.setdefault(stored["entities"][entity], []).append(lexicon.names[name])
    return stored | {"entity_names": names, "type_labels": [], "modifiers": {}, "heads": {}}
