"""A run's corpus. It is raw text or a prepared store, and both look the same to the rest of pretraining."""

from __future__ import annotations

from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ernie_kit.config import Recipe
from ernie_kit.corpus.preparation import build_store, prepared_store
from ernie_kit.corpus.source import Source
from ernie_kit.corpus.store import Store
from ernie_kit.corpus.tokenized_source import TokenizedSource
from ernie_kit.linkers import find_linker, load_linker, saved_kind
from ernie_kit.model.pretrained import Base
from ernie_kit.text.annotator import Annotator
from ernie_kit.text.tokenizer import Tokenizer
from ernie_kit.text.vocabulary import load_pretrained
from kg.errors import InputError
from kg.graph import Graph
from kg.linking.contract import Linker

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase


class Corpus(ABC):
    def __init__(self, recipe: Recipe, source: Source, pretrained: PreTrainedTokenizerBase) -> None:
        """`source` holds the names and the graph that the recipe names."""
        self._recipe = recipe
        self._source = source
        self.pretrained = pretrained
        """The `transformers` tokenizer to save with the model."""
        self.tokenizer = Tokenizer(pretrained)

    @property
    @abstractmethod
    def fingerprint(self) -> dict[str, Any]:
        """All that the content of its store depends on."""

    @abstractmethod
    def store(self, folder: Path) -> Store:
        """Its store. Raw text is prepared in `folder`, unless the store there is up to date."""

    @abstractmethod
    def annotator(self, store: Store) -> Annotator:
        """An annotator for text from outside the corpus."""

    @property
    def graph(self) -> Graph | None:
        return self._source.knowledge.graph if self._recipe.corpus.graph else None

    def linker(self, store: Store) -> Linker | None:
        return load_linker(store.folder, self._recipe.corpus.linker) if store.linker_folder.exists() else None


class RawCorpus(Corpus):
    def __init__(self, recipe: Recipe, text: TokenizedSource) -> None:
        super().__init__(recipe, text.source, text.pretrained)
        self._text = text

    @property
    def fingerprint(self) -> dict[str, Any]:
        return self._text.fingerprint

    def store(self, folder: Path) -> Store:
        return build_store(self._text, folder, self._recipe.runtime.workers, self._recipe.runtime.cluster)

    def annotator(self, store: Store) -> Annotator:
        return Annotator(self._text.tokenizer, names=self._source.names, linker=self.linker(store))


class PreparedCorpus(Corpus):
    def __init__(self, recipe: Recipe, store: Store, needs_links: bool) -> None:
        has_its_own_vocabulary = store.fingerprint["words"] or not recipe.base
        pretrained = load_pretrained(str(store.tokenizer_folder if has_its_own_vocabulary else recipe.base))
        super().__init__(recipe, Source(recipe.corpus.model_copy(update={"paths": []})), pretrained)
        self._store = store
        self._require_same_preparation()
        if needs_links and not store.linker_folder.exists():
            raise InputError(
                f"{store.folder} is not linked. Prepare it again with --graph, "
                "or with --names and --set corpus.linker=evidence."
            )

    @property
    def fingerprint(self) -> dict[str, Any]:
        return self._store.fingerprint

    def store(self, folder: Path) -> Store:
        return self._store

    def annotator(self, store: Store) -> Annotator:
        return Annotator(self.tokenizer, linker=self.linker(store))

    def _require_same_preparation(self) -> None:
        """Refuse a tokenizer or a `corpus` key that the store was not prepared with."""
        if self.fingerprint["tokenizer"] != self.tokenizer.fingerprint:
            raise InputError(
                f"{self._store.folder} was prepared with another tokenizer than that of "
                f"'{self._recipe.base}'. Prepare the corpus again with this --base."
            )
        requested = self._recipe.corpus
        for key, value in self._source.settings.items():
            if key == "words" and self.tokenizer.dictionary is not None:
                continue
            if key in requested.model_fields_set and value is not None and value != self.fingerprint.get(key):
                raise InputError(
                    f"{self._store.folder} was not prepared with {key} = {getattr(requested, key)}. "
                    "Leave that out here, or give it to `ernie-kit prepare`."
                )


def open_corpus(
    recipe: Recipe, base: Base | None, out: Path, needs_links: bool, text: TokenizedSource | None = None
) -> Corpus:
    """The corpus that the recipe names. `text` is its raw text, if the caller has opened that already."""
    if store := prepared_store(recipe.corpus):
        return PreparedCorpus(recipe, store, needs_links)
    if not text:
        source = _linked_source(recipe, base, out) if needs_links else Source(recipe.corpus, out)
        text = TokenizedSource(source, recipe.base)
    return RawCorpus(recipe, text)


def _linked_source(recipe: Recipe, base: Base | None, out: Path) -> Source:
    """The corpus is linked to the recipe's names or graph. Without those, the base's linker is used."""
    config = recipe.corpus
    if config.names or config.graph or (config.linker and find_linker(config.linker)):
        return Source(config.model_copy(update={"linker": config.linker or "evidence"}), out)
    if not base or not base.linker_folder:
        raise InputError("Entity fusion needs something to link the corpus to: give --graph or --names.")
    kind = saved_kind(base.linker_folder, config.linker)
    return Source(config.model_copy(update={"linker": kind}), out, linker=base.linker_folder)
