"""The data and the model that a recipe starts from."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ernie_kit.config import CorpusConfig, Recipe
from ernie_kit.corpus.preparation import build_store, prepared_store
from ernie_kit.corpus.source import BY_CONTENT, Source
from ernie_kit.corpus.store import Store
from ernie_kit.model.network import Network
from ernie_kit.model.pretrained import HEADS, Base
from ernie_kit.model.shape import Shape
from ernie_kit.text.tokenizer import Tokenizer
from ernie_kit.text.vocabulary import load_pretrained
from ernie_kit.training.defaults import row_length
from kg.errors import InputError

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase


class Inputs:
    """Building this checks all that is quick to check. The long work is in `store` and `network`."""

    def __init__(self, recipe: Recipe, out: Path) -> None:
        if not recipe.corpus.paths:
            raise InputError("Name the text to train on with --corpus.")
        if not recipe.base and not recipe.scratch:
            raise InputError(
                "Name a model to start from, such as --base google-bert/bert-base-chinese, "
                "or a size to train from scratch, such as --scratch small."
            )
        self._recipe = recipe
        self._corpus = prepared_store(recipe.corpus) or Source(recipe.corpus, recipe.base, out)
        self._base = Base(recipe.base) if recipe.base and not recipe.scratch else None
        shape = self._base.shape if self._base else Shape.named(recipe.scratch or "", vocab_size=0)
        self.tokenizer = Tokenizer(self.pretrained)
        entries = len(self.tokenizer.vocabulary)
        self.shape = (
            shape
            if self._base
            else replace(shape, vocab_size=entries, pad_token_id=self.pretrained.pad_token_id)
        )
        if entries > self.shape.vocab_size:
            raise InputError(
                f"'{recipe.base}' has {entries:,} tokens, but only {shape.vocab_size:,} embeddings."
            )
        row_length(recipe.training, self.shape)
        if isinstance(self._corpus, Store):
            self._check_prepared(self._corpus)

    @cached_property
    def pretrained(self) -> PreTrainedTokenizerBase:
        """The tokenizer to save with the model."""
        if isinstance(self._corpus, Source):
            return self._corpus.pretrained
        return load_pretrained(self._recipe.base or str(self._corpus.tokenizer_folder))

    @cached_property
    def fingerprints(self) -> dict[str, Any]:
        corpus = {f"corpus's {name}": value for name, value in self._corpus.fingerprint.items()}
        return corpus | {"base model": self._base.fingerprint if self._base else None}

    @property
    def corpus_config(self) -> CorpusConfig:
        """The corpus settings in force: a prepared corpus has its own."""
        kept = self._corpus.fingerprint.keys() & CorpusConfig.model_fields.keys() - set(BY_CONTENT)
        return self._recipe.corpus.model_copy(update={key: self._corpus.fingerprint[key] for key in kept})

    def store(self, folder: Path) -> Store:
        """The prepared corpus that was named, or else one in `folder`, made if it is not up to date."""
        if isinstance(self._corpus, Store):
            return self._corpus
        return build_store(self._corpus, folder, self._recipe.runtime.workers)

    def network(self) -> tuple[Network, list[str]]:
        """The starting network, and its heads that have never been trained."""
        seed = self._recipe.training.seed
        return self._base.load(seed) if self._base else (Network(self.shape).initialize(seed), list(HEADS))

    def _check_prepared(self, store: Store) -> None:
        if store.fingerprint["tokenizer"] != self.tokenizer.fingerprint:
            raise InputError(
                f"{store.folder} was prepared with another tokenizer than that of '{self._recipe.base}'. "
                "Prepare the corpus again with this --base."
            )
        asked = self._recipe.corpus
        for key, value in Source(asked.model_copy(update={"paths": []}), None).settings.items():
            if key in asked.model_fields_set and value is not None and value != store.fingerprint[key]:
                raise InputError(
                    f"{store.folder} was not prepared with {key} = {getattr(asked, key)}. "
                    "Leave that out here, or give it to `ernie-kit prepare`."
                )
