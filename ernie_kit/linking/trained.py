"""The linker that `finetune link` trains, and its folder."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.numpy

from ernie_kit.inference.model import Model
from ernie_kit.linkers import write_kind
from ernie_kit.linking.mention_spans import best_spans, word_tags
from ernie_kit.linking.term_vectors import TermEncoder, load_encoder
from ernie_kit.progress import log
from ernie_kit.text.document import Span
from kg.errors import InputError
from kg.linking.contract import Knowledge, Mention, Page
from kg.linking.linker import EvidenceLinker
from kg.manifest import read_manifest, reading, write_manifest
from kg.names import Names
from kg.terms import weights
from kg.terms.bags import COLUMNS
from kg.terms.index import NameIndex
from kg.terms.memory import NO_MATCH, Alias, Memory
from kg.terms.normalizer import Normalizer
from kg.terms.ranker import Ranker
from kg.terms.term import Term
from kg.terms.vocabulary import Vocabulary

VERSION = 1
_ENCODER = "encoder"
_FINDER = "finder"


class TrainedLinker:
    """It finds the mentions with its tagger and the built-in linker, and normalises each in its document.

    A model that was trained on terms alone has no tagger.
    """

    def __init__(self, folder: Path, device: str | None = None) -> None:
        self.folder = folder.absolute()
        self.device = device
        self._manifest = read_manifest(folder / "trained.json", VERSION, weights=dict, model=str)
        with reading(folder / "terms.json"):
            terms = json.loads((folder / "terms.json").read_bytes())
            self.names: Names = terms["names"]
            self.types: dict[str, list[str]] = terms["types"]
            self._aliases = [Alias(*alias) for alias in terms["aliases"]]
        self.entities = list(self.names)

    @classmethod
    def build(cls, knowledge: Knowledge, sample: Sequence[Page] = ()) -> Self:
        raise InputError(
            "A trained linker comes from `ernie-kit finetune link`. Give its model with --linker."
        )

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(folder)

    def save(self, folder: Path) -> None:
        """A copy outside its model's folder takes the encoder with it."""
        shutil.copytree(self.folder, folder, dirs_exist_ok=True)
        if not (folder / _ENCODER).exists():
            shutil.copytree(
                self.folder.parent, folder / _ENCODER, ignore=shutil.ignore_patterns(self.folder.name)
            )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.folder, self.device)

    def link(self, pages: Sequence[Page | str]) -> list[list[Mention]]:
        if isinstance(pages, str):
            raise TypeError("`link` takes a list of texts.")
        texts = [page if isinstance(page, str) else page.text for page in pages]
        spans = self._find_spans(texts)
        terms = [
            Term(text[start:end], text)
            for text, found in zip(texts, spans, strict=True)
            for start, end in found
        ]
        results = iter(self.normalizer.normalize(terms, top=1))
        linked = []
        for found in spans:
            mentions = []
            for (start, end), result in zip(found, islice(results, len(found)), strict=True):
                if result.answers:
                    entity, name, score = result.candidates[0]
                    mentions.append(Mention(start, end, entity, score, name, self.types.get(entity, ())))
            linked.append(mentions)
        return linked

    @cached_property
    def normalizer(self) -> Normalizer:
        with reading(file := self.folder / "words.safetensors"):
            stored = safetensors.numpy.load_file(file)
            word_weights = np.zeros(COLUMNS, np.float32)
            word_weights[stored["columns"]] = stored["weights"]
        return Normalizer(
            Vocabulary(self.names, NameIndex.load(self.folder / "names.safetensors")),
            TermEncoder(self._model),
            Ranker(self._manifest["weights"], word_weights),
            Memory(self._aliases, NameIndex.load(self.folder / "aliases.safetensors")),
        )

    @cached_property
    def _model(self) -> Model:
        own = self.folder / _ENCODER
        model = load_encoder(own if own.exists() else self.folder.parent, self.device)
        if model.base.fingerprint != self._manifest["model"]:
            raise InputError(
                f"{self.folder} was trained with another encoder than {model.base.name}. "
                "Keep the model's folder whole, as `finetune link` wrote it."
            )
        return model

    @cached_property
    def _finder(self) -> EvidenceLinker:
        return EvidenceLinker.load(self.folder / _FINDER)

    def _find_spans(self, texts: list[str]) -> list[list[Span]]:
        listed = [[(start, end) for start, end, _, _ in mentions] for mentions in self._finder.link(texts)]
        if not self._model.is_tuned:
            return listed
        return [
            best_spans(tags, spans) for tags, spans in zip(word_tags(self._model, texts), listed, strict=True)
        ]


def save_trained_linker(
    model_folder: Path, knowledge: Knowledge, lexical: Normalizer, sample: Sequence[Page], device: str | None
) -> TrainedLinker:
    """Add the linker to a saved model. `lexical` is the trained normalizer, which has no vectors yet.

    `sample` is the training text, which shows the built-in linker how the names are written.
    """
    assert lexical.memory and lexical.trained and lexical.trained.word_weights is not None
    folder = model_folder / "linker"
    folder.mkdir()
    model = load_encoder(model_folder, device)
    aliases = lexical.memory.aliases
    log.info("Indexing %s names.", f"{len(lexical.vocabulary.texts):,}")
    index = NameIndex.build(lexical.vocabulary.texts, TermEncoder(model))
    index.save(folder / "names.safetensors")
    NameIndex.build([alias.text for alias in aliases], TermEncoder(model), index.centre).save(
        folder / "aliases.safetensors"
    )
    columns = np.flatnonzero(lexical.trained.word_weights)
    word_weights = {"columns": columns.astype(np.int32), "weights": lexical.trained.word_weights[columns]}
    safetensors.numpy.save_file(word_weights, folder / "words.safetensors")
    finder = _finder(knowledge, aliases, sample)
    finder.save(folder / _FINDER)
    terms = {"names": knowledge.names, "types": finder.types, "aliases": aliases}
    (folder / "terms.json").write_text(json.dumps(terms, ensure_ascii=False), "utf-8")
    manifest = {
        "model": model.base.fingerprint,
        "weights": {**lexical.trained.weights, **weights.TUNED_VECTORS},
    }
    write_manifest(folder / "trained.json", VERSION, manifest)
    write_kind(folder, "trained")
    return TrainedLinker(folder, device)


def _finder(knowledge: Knowledge, aliases: Sequence[Alias], sample: Sequence[Page]) -> EvidenceLinker:
    """The built-in linker, with the training terms as more names."""
    names = {entity: list(entity_names) for entity, entity_names in knowledge.names.items()}
    entities = list(names)
    for text, entity, _ in aliases:
        if entity != NO_MATCH:
            names[entities[entity]].append(text)
    return EvidenceLinker.build(replace(knowledge, given_names=names), sample)
