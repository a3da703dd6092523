"""Collecting the names of one language from a multilingual graph."""

import re
from collections import defaultdict
from enum import IntEnum
from functools import cache
from typing import NamedTuple

from kg.names import Names


class NameKind(IntEnum):
    """The kinds of names, in the order in which an entity lists them."""

    LABEL = 0
    ALIAS = 1
    INEXACT = 2
    """A narrower or a related synonym. It is left out if it is the label or an alias of any entity."""


class LanguageFit(IntEnum):
    """How well a language tag fits the language that was asked for. The comments suppose `zh-cn`."""

    SAME = 0
    SHORTENED = 1  # zh
    SAME_SCRIPT = 2  # zh-hans, zh-sg
    SAME_LANGUAGE = 3  # zh-hant
    NEUTRAL = 4  # No tag, or `mul`.
    FOREIGN = 5


class _Label(NamedTuple):
    kind: NameKind
    fit: LanguageFit
    text: str


_NEUTRAL_TAGS = ("mul", "und")
_TRADITIONAL_CHINESE = re.compile(r"zh-(hant|tw|hk|mo)\b")
# These look like forms of a language, but are languages of their own: zh-yue, zh-min-nan, zh-classical.
_OTHER_LANGUAGE = re.compile(r"[a-z]+-([a-z]{3}|classical)\b")


def primary_language(tag: str) -> str:
    """`zh` for `zh-Hans`."""
    return _normal_tag(tag).partition("-")[0]


@cache
def language_fit(asked: str, tag: str | None) -> LanguageFit:
    """How well `tag` fits the language that was asked for.

    The best fits are those of BCP 47's lookup (RFC 4647), which shortens the asked tag step by step. The
    other forms of the same language come after them.
    """
    if not tag or tag in _NEUTRAL_TAGS:
        return LanguageFit.NEUTRAL
    asked = _normal_tag(asked)
    tag = _normal_tag(tag)
    if tag == asked:
        return LanguageFit.SAME
    if asked.startswith(f"{tag}-"):
        return LanguageFit.SHORTENED
    if primary_language(tag) != primary_language(asked) or _OTHER_LANGUAGE.match(tag):
        return LanguageFit.FOREIGN
    same_script = bool(_TRADITIONAL_CHINESE.match(tag)) == bool(_TRADITIONAL_CHINESE.match(asked))
    return LanguageFit.SAME_SCRIPT if same_script else LanguageFit.SAME_LANGUAGE


def _normal_tag(tag: str) -> str:
    return tag.lower().replace("_", "-")


class Labels:
    """Collects each entity's texts in one language.

    If the graph has no text at all in that language, the texts in other languages are kept instead.
    """

    def __init__(self, language: str) -> None:
        self._language = language
        self._fitting: dict[str, list[_Label]] = defaultdict(list)
        self._foreign: dict[str, list[_Label]] = defaultdict(list)
        self._has_language = False

    def add(self, entity: str, text: str, language: str | None, kind: NameKind = NameKind.LABEL) -> None:
        fit = language_fit(self._language, language)
        if (fit is LanguageFit.FOREIGN and self._has_language) or not text.strip():
            return
        if fit < LanguageFit.NEUTRAL and not self._has_language:
            self._has_language = True
            self._foreign.clear()
        labels_by_entity = self._foreign if fit is LanguageFit.FOREIGN else self._fitting
        # Only labels are ordered by language, so that OBO, which has no tags, agrees with OWL.
        sort_fit = fit if kind is NameKind.LABEL else LanguageFit.SAME
        labels_by_entity[entity].append(_Label(kind, sort_fit, text.strip()))

    def names(self) -> Names:
        """Each entity's best label, its other labels, and then its aliases."""
        labels_by_entity = dict(self._fitting)
        for entity, foreign in self._foreign.items():
            neutral = labels_by_entity.get(entity, [])
            if all(label.kind is not NameKind.LABEL for label in neutral):
                labels_by_entity[entity] = neutral + foreign
        inexact = {
            label.text.lower()
            for labels in labels_by_entity.values()
            for label in labels
            if label.kind is NameKind.INEXACT
        }
        also_exact = {
            label.text.lower()
            for labels in labels_by_entity.values()
            for label in labels
            if label.kind is not NameKind.INEXACT and label.text.lower() in inexact
        }
        names = {}
        for entity, labels in labels_by_entity.items():
            texts = [
                text
                for kind, _, text in sorted(labels)
                if kind is not NameKind.INEXACT or text.lower() not in also_exact
            ]
            if texts:
                names[entity] = list(dict.fromkeys(texts))
        return names

    def best(self) -> dict[str, str]:
        """Each entity's best text, on one line."""
        return {entity: " ".join(texts[0].split()) for entity, texts in self.names().items()}
