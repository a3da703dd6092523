"""Collecting the names of one language from a multilingual graph."""

import re
from collections import defaultdict
from enum import IntEnum
from functools import cache
from typing import NamedTuple

from kg.names import Names


class Kind(IntEnum):
    """The kinds of names, in the order in which an entity lists them."""

    LABEL = 0
    ALIAS = 1
    INEXACT = 2
    """A narrower or a related synonym. It is left out if it is the label or an alias of any entity."""


class Fit(IntEnum):
    """How well a language tag fits the language that was asked for. The comments suppose `zh-cn`."""

    SAME = 0
    SHORTENED = 1  # zh
    SAME_SCRIPT = 2  # zh-hans, zh-sg
    SAME_LANGUAGE = 3  # zh-hant
    NEUTRAL = 4  # No tag, or `mul`.
    FOREIGN = 5


class _Label(NamedTuple):
    kind: Kind
    fit: Fit
    text: str


_NEUTRAL_TAGS = ("mul", "und")
_TRADITIONAL_CHINESE = re.compile(r"zh-(hant|tw|hk|mo)\b")
# These look like forms of a language, but are languages of their own: zh-yue, zh-min-nan, zh-classical.
_OTHER_LANGUAGE = re.compile(r"[a-z]+-([a-z]{3}|classical)\b")


def primary_language(tag: str) -> str:
    """`zh` for `zh-Hans`."""
    return _normal_tag(tag).partition("-")[0]


@cache
def language_fit(asked: str, tag: str | None) -> Fit:
    """BCP 47's lookup (RFC 4647), which shortens the asked tag. The language's other forms follow it."""
    if not tag or tag in _NEUTRAL_TAGS:
        return Fit.NEUTRAL
    asked = _normal_tag(asked)
    tag = _normal_tag(tag)
    if tag == asked:
        return Fit.SAME
    if asked.startswith(f"{tag}-"):
        return Fit.SHORTENED
    if primary_language(tag) != primary_language(asked) or _OTHER_LANGUAGE.match(tag):
        return Fit.FOREIGN
    same_script = bool(_TRADITIONAL_CHINESE.match(tag)) == bool(_TRADITIONAL_CHINESE.match(asked))
    return Fit.SAME_SCRIPT if same_script else Fit.SAME_LANGUAGE


def _normal_tag(tag: str) -> str:
    return tag.lower().replace("_", "-")


class Labels:
    """Each entity's texts in one language. A graph with no text in that language keeps those that it has."""

    def __init__(self, language: str) -> None:
        self._language = language
        self._fitting: dict[str, list[_Label]] = defaultdict(list)
        self._foreign: dict[str, list[_Label]] = defaultdict(list)
        self._has_language = False

    def add(self, entity: str, text: str, language: str | None, kind: Kind = Kind.LABEL) -> None:
        fit = language_fit(self._language, language)
        if (fit is Fit.FOREIGN and self._has_language) or not text.strip():
            return
        if fit < Fit.NEUTRAL and not self._has_language:
            self._has_language = True
            self._foreign.clear()
        found = self._foreign if fit is Fit.FOREIGN else self._fitting
        # Only labels are ordered by language, so that OBO, which has no tags, agrees with OWL.
        found[entity].append(_Label(kind, fit if kind is Kind.LABEL else Fit.SAME, text.strip()))

    def names(self) -> Names:
        """Each entity's best label, its other labels, and then its aliases."""
        found = dict(self._fitting)
        for entity, foreign in self._foreign.items():
            neutral = found.get(entity, [])
            if all(label.kind is not Kind.LABEL for label in neutral):
                found[entity] = neutral + foreign
        inexact = {
            label.text.lower() for labels in found.values() for label in labels if label.kind is Kind.INEXACT
        }
        taken = {
            label.text.lower()
            for labels in found.values()
            for label in labels
            if label.kind is not Kind.INEXACT and label.text.lower() in inexact
        }
        names = {}
        for entity, labels in found.items():
            texts = [
                text
                for kind, _, text in sorted(labels)
                if kind is not Kind.INEXACT or text.lower() not in taken
            ]
            if texts:
                names[entity] = list(dict.fromkeys(texts))
        return names

    def best(self) -> dict[str, str]:
        """Each entity's best text, on one line."""
        return {entity: " ".join(texts[0].split()) for entity, texts in self.names().items()}
