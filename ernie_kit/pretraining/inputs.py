"""The data and the model that a recipe starts from."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from torch import Tensor

from ernie_kit.config import FILE_TASKS, Recipe
from ernie_kit.corpus.tokenized_source import TokenizedSource
from ernie_kit.folders import digest
from ernie_kit.model.conversion import with_vocabulary
from ernie_kit.model.entity_table import Entities
from ernie_kit.model.families.bert import NEZHA_REACH
from ernie_kit.model.network import PARTS, Network
from ernie_kit.model.pretrained import Base
from ernie_kit.model.shape import Fusion, Shape
from ernie_kit.pretraining.corpora import open_corpus
from ernie_kit.pretraining.defaults import row_length, with_family_defaults
from ernie_kit.pretraining.entity_vectors import EntitySource
from ernie_kit.progress import log
from ernie_kit.text.tokenizer import Tokenizer
from kg.errors import InputError


class Inputs:
    """Building this checks all that is quick to check. The long work is in `corpus.store` and `network`."""

    def __init__(self, requested: Recipe, out: Path, text: TokenizedSource | None = None) -> None:
        """`text` is the recipe's raw corpus, if the caller has opened it already."""
        if not requested.corpus.paths:
            raise InputError("Name the text to train on with --corpus.")
        if not requested.base and not requested.scratch:
            raise InputError(
                "Name a model to start from, such as --base google-bert/bert-base-chinese, "
                "or a size to train from scratch, such as --scratch small."
            )
        self.base = Base(requested.base) if requested.base and not requested.scratch else None
        """The model that the weights start from."""
        starting_shape = self.base.shape if self.base else Shape.named(requested.scratch or "", vocab_size=0)
        _require_supported(requested, starting_shape)
        self.requested = with_family_defaults(requested, starting_shape.family)
        # A base's entity stream is never dropped, whatever the recipe says.
        fuses = bool(requested.fusion.layers or starting_shape.fusion)
        if requested.fusion.vectors and not fuses:
            raise InputError("--vectors are for a model that fuses entities, such as ernie-thu.")
        self.corpus = open_corpus(requested, self.base, out, fuses, text)
        self.entities = self._entity_source() if fuses else None
        self.shape = self._with_options(self._with_vocabulary(starting_shape))
        row_length(requested.training, self.shape)

    @cached_property
    def fingerprints(self) -> dict[str, Any]:
        fingerprints = {f"corpus's {name}": value for name, value in self.corpus.fingerprint.items()}
        if self.base:
            fingerprints |= self.base.featurizer_fingerprints
        fingerprints["base model"] = self.base.fingerprint if self.base else None
        fingerprints["entity vectors"] = self.entities.fingerprint if self.entities else None
        for key in FILE_TASKS:
            file = getattr(self.requested.tasks, key)
            fingerprints[f"{key} file"] = digest(Path(file).expanduser()) if file else None
        return fingerprints

    @property
    def saved_heads(self) -> dict[str, Tensor]:
        return self.base.heads if self.base else {}

    def network(self, shape: Shape, entities: Entities | None) -> tuple[Network, list[str]]:
        """The starting network, and its parts that have never been trained."""
        seed = self.requested.training.seed
        if not self.base:
            return Network(shape, entities).initialize(seed), list(PARTS)
        network, untrained = self.base.load(seed)
        if self._has_new_words:
            network = with_vocabulary(network, self._base_tokenizer, self.corpus.tokenizer.vocabulary)
        if not network.shape.fusion:
            untrained.append("entity_head")
        shape = replace(shape, tie_word_embeddings=network.shape.tie_word_embeddings)
        return network.grown(shape, entities, seed), untrained

    @cached_property
    def _base_tokenizer(self) -> Tokenizer:
        return Tokenizer.from_pretrained(self.requested.base or "")

    @cached_property
    def _has_new_words(self) -> bool:
        tokenizer = self.corpus.tokenizer
        return tokenizer.dictionary is not None and tokenizer.vocabulary != self._base_tokenizer.vocabulary

    def _with_vocabulary(self, shape: Shape) -> Shape:
        entries = len(self.corpus.tokenizer.vocabulary)
        if not self.base or self._has_new_words:
            return replace(shape, vocab_size=entries, pad_token_id=self.corpus.pretrained.pad_token_id)
        if entries > shape.vocab_size:
            raise InputError(
                f"'{self.requested.base}' has {entries:,} tokens, but only {shape.vocab_size:,} embeddings."
            )
        return shape

    def _with_options(self, shape: Shape) -> Shape:
        """Add relative positions and entity fusion, if the recipe asks for them and the base lacks them."""
        fusion = self.requested.fusion
        if self.requested.model.relative_positions and not shape.relative_reach:
            shape = replace(shape, relative_reach=NEZHA_REACH)
        if shape.fusion:
            if (fusion.layers or self.requested.corpus.graph) and not self.requested.from_run:
                log.info("The base fuses entities already, so its own layers and vectors are kept.")
        elif self.entities and fusion.layers:
            layout = Fusion.lay_out(fusion.layers, shape.num_hidden_layers, self.entities.width, fusion.heads)
            shape = replace(shape, fusion=layout)
        return shape

    def _entity_source(self) -> EntitySource:
        source = EntitySource(self.requested, self.corpus.graph, self.base.entities if self.base else None)
        if self.corpus.fingerprint["graph"] and not source.has_vectors:
            raise InputError(
                "The corpus was prepared with a graph. Give that --graph here too, or its --vectors."
            )
        return source


def _require_supported(recipe: Recipe, shape: Shape) -> None:
    """Refuse an option that the base's family cannot have, before any long work."""
    layers = recipe.fusion.layers or ()
    is_native = shape.family.is_native
    unsupported = {
        "entity fusion": layers and not is_native,
        "word-level vocabulary": recipe.corpus.words and not is_native,
        "NEZHA's relative positions": recipe.model.relative_positions
        and (shape.rotary_bases or not is_native),
        "the paper's aggregator, which replaces BERT's feed-forward block": "paper" in layers
        and shape.rotary_bases,
    }
    for option, is_unsupported in unsupported.items():
        if is_unsupported:
            raise InputError(
                f"'{recipe.base}' is a {shape.model_type} model, which cannot have {option}. "
                "docs/bases.md shows what works on each base."
            )
