"""The data and the model that a recipe starts from."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ernie_kit.config import CorpusConfig, Recipe
from ernie_kit.corpus.linkers import load_linker, saved_kind
from ernie_kit.corpus.preparation import build_store, prepared_store
from ernie_kit.corpus.source import BY_CONTENT, Source
from ernie_kit.corpus.store import Store
from ernie_kit.folders import digest
from ernie_kit.model.configs import NEZHA_REACH
from ernie_kit.model.conversion import with_vocabulary
from ernie_kit.model.entity_table import Entities
from ernie_kit.model.network import PARTS, Network
from ernie_kit.model.pretrained import Base
from ernie_kit.model.shape import Fusion, Shape
from ernie_kit.progress import log
from ernie_kit.recipes import FILE_TASKS
from ernie_kit.text.annotator import Annotator
from ernie_kit.text.tokenizer import Tokenizer
from ernie_kit.text.vocabulary import load_pretrained
from ernie_kit.training.defaults import row_length
from ernie_kit.training.entities import EntitySource
from kg.errors import InputError
from kg.linking.contract import Linker

if TYPE_CHECKING:
    from torch import Tensor
    from transformers import PreTrainedTokenizerBase


class Inputs:
    """Building this checks all that is quick to check. The long work is in `store` and `network`."""

    def __init__(self, recipe: Recipe, out: Path, source: Source | None = None) -> None:
        """`source` is that of the recipe's corpus, if the caller has it."""
        if not recipe.corpus.paths:
            raise InputError("Name the text to train on with --corpus.")
        if not recipe.base and not recipe.scratch:
            raise InputError(
                "Name a model to start from, such as --base google-bert/bert-base-chinese, "
                "or a size to train from scratch, such as --scratch small."
            )
        self._base = Base(recipe.base) if recipe.base and not recipe.scratch else None
        self._recipe = recipe
        self._corpus = prepared_store(recipe.corpus) or source or self._source(out)
        shape = self._base.shape if self._base else Shape.named(recipe.scratch or "", vocab_size=0)
        self.tokenizer = Tokenizer(self.pretrained)
        entries = len(self.tokenizer.vocabulary)
        self.shape = (
            shape
            if self._base and not self._has_new_words
            else replace(shape, vocab_size=entries, pad_token_id=self.pretrained.pad_token_id)
        )
        if entries > self.shape.vocab_size:
            raise InputError(
                f"'{recipe.base}' has {entries:,} tokens, but only {shape.vocab_size:,} embeddings."
            )
        if recipe.model.relative_positions and not self.shape.relative_reach:
            self.shape = replace(self.shape, relative_reach=NEZHA_REACH)
        row_length(recipe.training, self.shape)
        if isinstance(self._corpus, Store):
            self._check_prepared(self._corpus)
        self.entities = self._entity_source() if self._fuses else None
        if self.entities and not self.shape.fusion and (layout := recipe.fusion.layers):
            fusion = Fusion.lay_out(layout, shape.num_hidden_layers, self.entities.width, recipe.fusion.heads)
            self.shape = replace(self.shape, fusion=fusion)
        if (
            self._base
            and self._base.entities
            and (recipe.fusion.layers or recipe.corpus.graph)
            and not recipe.from_run
        ):
            log.info("The base fuses entities already, so its own layers and vectors are kept.")
        if recipe.fusion.vectors and not self.entities:
            raise InputError("--vectors are for a model that fuses entities, such as ernie-thu.")

    @cached_property
    def pretrained(self) -> PreTrainedTokenizerBase:
        """The tokenizer to save with the model."""
        if isinstance(self._corpus, Source):
            return self._corpus.pretrained
        own = self._corpus.fingerprint["words"] or not self._recipe.base
        return load_pretrained(str(self._corpus.tokenizer_folder if own else self._recipe.base))

    @cached_property
    def _base_tokenizer(self) -> Tokenizer:
        return Tokenizer.from_pretrained(self._recipe.base or "")

    @cached_property
    def _has_new_words(self) -> bool:
        grown = self.tokenizer.dictionary is not None
        return grown and self._base_tokenizer.vocabulary != self.tokenizer.vocabulary

    @cached_property
    def fingerprints(self) -> dict[str, Any]:
        corpus = {f"corpus's {name}": value for name, value in self._corpus.fingerprint.items()}
        files = {
            key: Path(file).expanduser() for key in FILE_TASKS if (file := getattr(self._recipe.tasks, key))
        }
        reader = self._base.reader_fingerprints if self._base else {}
        return corpus | {
            **reader,
            "base model": self._base.fingerprint if self._base else None,
            "entity vectors": self.entities.fingerprint if self.entities else None,
            **{f"{key} file": digest(files[key]) if key in files else None for key in FILE_TASKS},
        }

    @property
    def corpus_config(self) -> CorpusConfig:
        """The corpus settings in force: a prepared corpus has its own."""
        kept = self._corpus.fingerprint.keys() & CorpusConfig.model_fields.keys() - set(BY_CONTENT)
        return self._recipe.corpus.model_copy(update={key: self._corpus.fingerprint[key] for key in kept})

    def store(self, folder: Path) -> Store:
        """The prepared corpus that was named, or else one in `folder`, made if it is not up to date."""
        if isinstance(self._corpus, Store):
            return self._corpus
        return build_store(self._corpus, folder, self._recipe.runtime.workers, self._recipe.runtime.cluster)

    def linker(self, store: Store) -> Linker | None:
        return load_linker(store.folder, self._recipe.corpus.linker) if store.linker_folder.exists() else None

    def annotator(self, store: Store) -> Annotator:
        """For text from outside the corpus."""
        if isinstance(self._corpus, Store):
            return Annotator(self.tokenizer, linker=self.linker(store))
        return Annotator(self._corpus.tokenizer, names=self._corpus.names, linker=self.linker(store))

    def network(self, shape: Shape, entities: Entities | None) -> tuple[Network, list[str]]:
        """The starting network, and its parts that have never been trained."""
        seed = self._recipe.training.seed
        if not self._base:
            return Network(shape, entities).initialize(seed), list(PARTS)
        network, lacking = self._base.load(seed)
        if self._has_new_words:
            network = with_vocabulary(network, self._base_tokenizer, self.tokenizer.vocabulary)
        lacking += [] if network.shape.fusion else ["entity_head"]
        shape = replace(shape, tie_word_embeddings=network.shape.tie_word_embeddings)
        return network.grown(shape, entities, seed), lacking

    @property
    def base(self) -> Base | None:
        """The model that the weights start from."""
        return self._base

    @property
    def saved_heads(self) -> dict[str, Tensor]:
        return self._base.heads if self._base else {}

    @property
    def _fuses(self) -> bool:
        """A base's entity stream is never dropped, whatever the recipe."""
        return bool(self._recipe.fusion.layers or (self._base and self._base.shape.fusion))

    def _source(self, out: Path) -> Source:
        config, inherited = self._recipe.corpus, None
        if self._fuses and not (config.names or config.graph):
            if not (inherited := self._base.linker_folder if self._base else None):
                raise InputError(
                    "Entity fusion needs something to link the corpus to: give --graph or --names."
                )
            config = config.model_copy(update={"linker": saved_kind(inherited, config.linker)})
        elif self._fuses:
            config = config.model_copy(update={"linker": config.linker or "evidence"})
        return Source(config, self._recipe.base, out, linker=inherited)

    def _entity_source(self) -> EntitySource:
        corpus, config = self._corpus, self._recipe.corpus
        named = corpus if isinstance(corpus, Source) else self._knowledge_named
        inherited = self._base.entities if self._base else None
        source = EntitySource(self._recipe, named.knowledge.graph if config.graph else None, inherited)
        if isinstance(corpus, Store) and not corpus.linker_folder.exists():
            raise InputError(
                f"{corpus.folder} is not linked. Prepare it again with --graph, "
                "or with --names and --set corpus.linker=evidence."
            )
        if corpus.fingerprint["graph"] and not source.has_vectors:
            raise InputError(
                "The corpus was prepared with a graph. Give that --graph here too, or its --vectors."
            )
        return source

    @cached_property
    def _knowledge_named(self) -> Source:
        """The files that were named beside a prepared corpus."""
        return Source(self._recipe.corpus.model_copy(update={"paths": []}), None)

    def _check_prepared(self, store: Store) -> None:
        if store.fingerprint["tokenizer"] != self.tokenizer.fingerprint:
            raise InputError(
                f"{store.folder} was prepared with another tokenizer than that of '{self._recipe.base}'. "
                "Prepare the corpus again with this --base."
            )
        asked = self._recipe.corpus
        for key, value in self._knowledge_named.settings.items():
            if key == "words" and self.tokenizer.dictionary is not None:
                continue
            if key in asked.model_fields_set and value is not None and value != store.fingerprint.get(key):
                raise InputError(
                    f"{store.folder} was not prepared with {key} = {getattr(asked, key)}. "
                    "Leave that out here, or give it to `ernie-kit prepare`."
                )
