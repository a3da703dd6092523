"""Entities and noun chunks from a spaCy pipeline that the user names."""

import importlib.util
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ernie_kit.folders import digest
from ernie_kit.text.document import Document
from kg.errors import InputError
from kg.extras import needs_extra
from masking.spans import Ints, Spans, as_spans

NUMERIC_LABELS = frozenset({"CARDINAL", "DATE", "MONEY", "ORDINAL", "PERCENT", "QUANTITY", "TIME"})
"""spaCy counts spans with these labels as entities, but such spans are not names."""

_PART = 5000  # Characters at a time: the parser's memory grows with the text.
_LONGEST_CHUNK = 8


class SpacyPipeline:
    def __init__(self, name: str) -> None:
        spacy = _import_spacy()
        try:
            self._nlp = spacy.load(name, exclude=["lemmatizer"])
        except (OSError, ImportError) as error:
            raise InputError(
                f"Cannot load the spaCy pipeline '{name}': give an installed package or a folder. {error}"
            ) from error
        # spaCy has no noun chunks for Chinese, nor for any pipeline without a parser.
        self.has_chunks = self._nlp.vocab.get_noun_chunks is not None and self._nlp("a").has_annotation("DEP")

    @property
    def fingerprint(self) -> str:
        """A hash of the pipeline's files, because a retrained pipeline often keeps its name and version."""
        folder = self._nlp.path
        return digest(*sorted(filter(Path.is_file, folder.rglob("*")))) if folder else str(self._nlp.lang)

    def __call__(self, texts: Sequence[str], starts: Ints) -> tuple[Spans, Spans]:
        """Return the character spans of the entities, and of the noun chunks of two or more words.

        The spans of each text are shifted by its value in `starts`.
        """
        parts = []
        for text, start in zip(texts, starts.tolist(), strict=True):
            for part in Document(text).parts(_PART):
                parts.append((part.text, start))
                start += len(part.text)
        entities = []
        chunks = []
        for parsed, start in self._nlp.pipe(parts, as_tuples=True, batch_size=16):
            named = [span for span in parsed.ents if span.label_ not in NUMERIC_LABELS]
            noun_chunks = parsed.noun_chunks if self.has_chunks else ()
            nouns = [span for span in noun_chunks if 1 < len(span) <= _LONGEST_CHUNK]
            entities += [(start + span.start_char, start + span.end_char) for span in named]
            chunks += [(start + span.start_char, start + span.end_char) for span in nouns]
        return as_spans(entities), as_spans(chunks)


def require_spacy() -> None:
    """Fail early if spaCy is missing. An installed spaCy is not imported yet, because that is slow."""
    if importlib.util.find_spec("spacy") is None:
        _import_spacy()


def _import_spacy() -> Any:
    with needs_extra("spacy", "--spacy"):
        import spacy
    return spacy
