"""A corpus with its knowledge and its tokenizer: everything that a store is made from."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ernie_kit.config import CorpusConfig, PathLike
from ernie_kit.corpus.files import corpus_files
from ernie_kit.corpus.readers import in_groups, read_documents
from ernie_kit.folders import digest
from ernie_kit.progress import log
from ernie_kit.text.annotator import Annotator
from ernie_kit.text.document import Document
from ernie_kit.text.entities import is_distinctive
from ernie_kit.text.spacy_pipeline import SpacyPipeline
from ernie_kit.text.tokenizer import Tokenizer
from ernie_kit.text.vocabulary import learn_pretrained, load_pretrained
from kg.errors import InputError
from kg.names import read_names

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

LONGEST_DOCUMENT = 250_000
"""Characters. A longer document is stored as several, which bounds a worker's memory."""

VOCABULARY_SAMPLE = 20_000_000


def load_names(path: PathLike, encoding: str = "utf-8") -> list[str]:
    """All names and aliases of a names file."""
    return sorted(set(chain.from_iterable(read_names(Path(path).expanduser(), encoding).values())))


class Source:
    """Without a `base`, the vocabulary is learned from the corpus. `out` is never read as part of it."""

    def __init__(self, config: CorpusConfig, base: str | None, out: Path | None = None) -> None:
        self.config, self._base = config, base
        self.files = corpus_files(config.paths, exclude=[Path(path) for path in (out, config.names) if path])
        self.names = (
            load_names(config.names, config.names_encoding or config.encoding) if config.names else []
        )

    def documents(self, file: Path) -> Iterator[Document]:
        return read_documents(file, self.config)

    def parts(self, file: Path) -> Iterator[Document]:
        return chain.from_iterable(document.parts(LONGEST_DOCUMENT) for document in self.documents(file))

    @cached_property
    def pretrained(self) -> PreTrainedTokenizerBase:
        if self._base:
            return load_pretrained(self._base)
        each = VOCABULARY_SAMPLE // len(self.files)
        sample = [part.text for file in self.files for part in next(in_groups(self.parts(file), each), [])]
        return learn_pretrained(sample, self.config.vocabulary_size)

    @cached_property
    def annotator(self) -> Annotator:
        if self.names:
            examples = ", ".join(map(repr, self.names[len(self.names) // 8 :: -(-len(self.names) // 4)]))
            log.info("Names: %s, such as %s", f"{len(self.names):,}", examples)
        if ignored := [name for name in self.names if not is_distinctive(name)]:
            log.info(
                "Names that would match everywhere are not used (%d): %s",
                len(ignored),
                ", ".join(map(repr, sorted(ignored, key=lambda name: (not name.isalpha(), -len(name)))[:8])),
            )
        tokenizer = Tokenizer(self.pretrained, names=self.names, segmenter=self.config.segmenter)
        return Annotator(tokenizer, names=self.names, spacy=self.config.spacy, tags=self.config.tags)

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The settings that shape a store, each file among them by a hash of its content."""
        return {
            "names": hashlib.sha256("\n".join(self.names).encode()).hexdigest() if self.names else None,
            "spacy": SpacyPipeline(self.config.spacy).fingerprint if self.config.spacy else None,
        } | self.config.model_dump(exclude={"paths", "names", "names_encoding", "spacy"})

    @cached_property
    def fingerprint(self) -> dict[str, Any]:
        """All that a store depends on. Its files may move, and may not change."""
        if pipe := next((file for file in self.files if not file.is_file()), None):
            raise InputError(f"{pipe} is a pipe, and a corpus is read more than once. Save it as a file.")
        return {
            "text": digest(*self.files),
            "tokenizer": self.annotator.tokenizer.fingerprint,
        } | self.settings
