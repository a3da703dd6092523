"""Entities and noun chunks from a spaCy pipeline that the user names."""

from collections.abc import Sequence
from pathlib import Path

from ernie_kit.folders import digest
from ernie_kit.text.document import Document
from kg.errors import InputError
from masking.spans import Ints, Spans, as_spans

NUMERIC_LABELS = frozenset({"CARDINAL", "DATE", "MONEY", "ORDINAL", "PERCENT", "QUANTITY", "TIME"})
"""spaCy calls these entities, but they name nothing."""

_PART = 5000  # Characters at a time: the parser's memory grows with the text.
_LONGEST_CHUNK = 8


class SpacyPipeline:
    def __init__(self, name: str) -> None:
        try:
            import spacy
        except ImportError as error:
            raise InputError('--spacy needs spaCy. In the checkout, run: pip install ".[spacy]"') from error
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
        """A hash of the pipeline's files: one that was retrained often keeps its name and version."""
        folder = self._nlp.path
        return digest(*sorted(filter(Path.is_file, folder.rglob("*")))) if folder else str(self._nlp.lang)

    def __call__(self, texts: Sequence[str], starts: Ints) -> tuple[Spans, Spans]:
        """The entities and the noun chunks of two or more words, each text's shifted by its start."""
        parts = []
        for text, start in zip(texts, starts.tolist(), strict=True):
            for part in Document(text).parts(_PART):
                parts.append((part.text, start))
                start += len(part.text)
        entities = []
        chunks = []
        for parsed, start in self._nlp.pipe(parts, as_tuples=True, batch_size=16):
            named = [span for span in parsed.ents if span.label_ not in NUMERIC_LABELS]
            nouns = [s for s in parsed.noun_chunks if 1 < len(s) <= _LONGEST_CHUNK] if self.has_chunks else []
            entities += [(start + span.start_char, start + span.end_char) for span in named]
            chunks += [(start + span.start_char, start + span.end_char) for span in nouns]
        return as_spans(entities), as_spans(chunks)
