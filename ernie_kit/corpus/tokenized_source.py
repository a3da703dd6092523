"""A source with the tokenizer of its base: everything that a store is made from."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

from ernie_kit.corpus.source import Source, all_names
from ernie_kit.folders import digest
from ernie_kit.progress import log
from ernie_kit.text.annotator import Annotator
from ernie_kit.text.segmenters import require_segmenter
from ernie_kit.text.spacy_pipeline import require_spacy
from ernie_kit.text.tokenizer import Tokenizer
from ernie_kit.text.vocabulary import learn_pretrained, load_pretrained
from ernie_kit.text.word_choice import grow_vocabulary
from kg.errors import InputError
from kg.function_words import is_distinctive

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

VOCABULARY_SAMPLE = 20_000_000
WORDS_SAMPLE = 10_000_000


class TokenizedSource:
    def __init__(self, source: Source, base: str | None) -> None:
        """Without a `base`, the vocabulary is learned from the corpus."""
        if source.config.spacy:
            require_spacy()
        require_segmenter(source.config.segmenter)
        self.source = source
        self._base = base

    @cached_property
    def pretrained(self) -> PreTrainedTokenizerBase:
        if self._base:
            pretrained = load_pretrained(self._base)
        else:
            texts = [part.text for part in self.source.sample(VOCABULARY_SAMPLE)]
            pretrained = learn_pretrained(texts, self.source.config.vocabulary_size)
        if not self.source.config.words:
            return pretrained
        if hasattr(pretrained, "dictionary"):
            log.info("The base's vocabulary has words already, and is kept. `ernie-kit vocab` adds more.")
            return pretrained
        sample = self.source.sample(WORDS_SAMPLE) if self.source.config.words_from == "corpus" else []
        names = self.source.names
        if not names and self.source.config.graph:
            names = all_names(self.source.knowledge.names)
        return grow_vocabulary(pretrained, self.source.config.words, [part.text for part in sample], names)

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer(self.pretrained, names=self.source.names, segmenter=self.source.config.segmenter)

    @cached_property
    def annotator(self) -> Annotator:
        if self.source.names:
            count = len(self.source.names)
            stride = -(-count // 4)
            examples = ", ".join(map(repr, self.source.names[count // 8 :: stride]))
            log.info("Names: %s, such as %s", f"{count:,}", examples)
        if ignored := [name for name in self.source.names if not is_distinctive(name)]:
            log.info(
                "Names that would match everywhere are not used (%d): %s",
                len(ignored),
                ", ".join(map(repr, sorted(ignored, key=lambda name: (not name.isalpha(), -len(name)))[:8])),
            )
        linker = self.source.build_linker() if self.source.config.linker_kind else None
        return Annotator(
            self.tokenizer,
            names=self.source.names,
            linker=linker,
            spacy=self.source.config.spacy,
            tags=self.source.config.tags,
        )

    @cached_property
    def fingerprint(self) -> dict[str, Any]:
        """Everything that a store depends on. The corpus's files may move, but must not change."""
        if pipe := next((file for file in self.source.files if not file.is_file()), None):
            raise InputError(f"{pipe} is a pipe, and a corpus is read more than once. Save it as a file.")
        return {
            "text": digest(*self.source.files),
            "tokenizer": self.tokenizer.fingerprint,
        } | self.source.settings
