"""How much each piece of evidence counts, in log odds. docs/linking.md says what they mean.

They were set on the first 40 articles of Wiki-Fair, and the Chinese ones on UNER's development set.
"""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Weights:
    bias: float = 1.0
    # Evidence from the name, and from how strongly the name points to the entity.
    prior: float = 1.0
    alias: float = -1.0
    qualified: float = -2.5
    degree: float = 0.5
    several_words: float = 0.5
    short: float = -1.0
    date: float = -4.0
    lower_case: float = -2.5
    everyday: float = -2.0
    usually_lower: float = -4.0
    usually_nested: float = -2.0
    link_rate: float = 0.5
    one_character: float = -4.0
    everyday_chinese: float = -1.5
    # Evidence from the text around the name.
    nested: float = -5.0
    nested_by_particle: float = -2.0
    other_case: float = -1.0
    shadowed: float = -3.0
    # Evidence from the rest of the document.
    neighbours: float = 1.5
    seen: float = 2.0
    short_form: float = 2.0
    threshold: float = 0.45
    """The lowest score of a mention. It is under 0.5, so that one of two equal candidates can win."""
