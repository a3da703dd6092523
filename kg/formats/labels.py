"""Collecting the names of one language from a multilingual graph."""

from collections import defaultdict

from kg.names import Names


class Labels:
    """Regional forms (`zh-hant` for `zh`) and language-neutral labels count too, after the language's own."""

    def __init__(self, language: str) -> None:
        self._language = language.lower()
        self._found: dict[str, list[tuple[int, str]]] = defaultdict(list)
        self._foreign: dict[str, list[tuple[int, str]]] = defaultdict(list)

    def add(self, entity: str, name: str, language: str | None, *, alias: bool) -> None:
        own = language == self._language
        fits = own or language in (None, "mul") or (language or "").startswith(f"{self._language}-")
        if name.strip() and (fits or not self._found):
            (self._found if fits else self._foreign)[entity].append((2 * alias + (not own), name.strip()))

    def names(self) -> Names:
        """A graph with no label in the language keeps the ones that it has."""
        found = self._found or self._foreign
        return {entity: list(dict.fromkeys(name for _, name in sorted(own))) for entity, own in found.items()}
