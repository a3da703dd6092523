"""Our masking strategies for the `transformers` Trainer."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from ernie_kit.config import MaskingConfig, PathLike, parse
from ernie_kit.corpus.preview import GROUP_CHARACTERS
from ernie_kit.corpus.readers import in_groups
from ernie_kit.corpus.source import all_names
from ernie_kit.progress import log
from ernie_kit.text.annotator import Annotator
from ernie_kit.text.document import Document
from ernie_kit.text.marks import Marks, to_stream
from ernie_kit.text.tokenizer import Tokenizer
from kg.errors import InputError
from kg.names import read_names_files
from masking import Selection, Stream, corrupt
from masking.spans import Ints, as_spans, runs
from masking.stream import selected_spans

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

IGNORED = -100
"""The label of a token that is not a target."""


class MaskingCollator:
    """Stands in for `DataCollatorForLanguageModeling`, with any fast tokenizer.

    It takes rows that hold `input_ids`, finds their words, phrases and entities in the text that they spell,
    and returns padded tensors with `labels`. Masks follow torch's seed, in a data loader's workers too.
    """

    def __init__(
        self,
        tokenizer: PreTrainedTokenizerBase,
        strategy: str = "knowledge",
        *,
        names: PathLike | Iterable[PathLike] = (),
        corpus: Iterable[str] = (),
        spacy: str | None = None,
        rate: float = 0.15,
        options: Mapping[str, Any] | None = None,
        pad_to_multiple_of: int | None = None,
    ) -> None:
        """`names` is a names file, or a list in which a `Path` is a file and a string is a name.

        Phrases are mined from the first texts of `corpus`.
        """
        if isinstance(corpus, str):
            raise InputError("`corpus` takes the texts themselves, such as dataset['text'], and not a path.")
        self.tokenizer = tokenizer
        self._multiple = pad_to_multiple_of
        self._masking = parse(MaskingConfig, {"strategy": strategy, "rate": rate, "options": options or {}})
        self._strategy = self._masking.load()
        items = [Path(names)] if isinstance(names, str | os.PathLike) else list(names)
        files = [Path(item) for item in items if not isinstance(item, str)]
        listed = [item for item in items if isinstance(item, str)] + all_names(read_names_files(files))
        self._annotator = Annotator(Tokenizer(tokenizer, names=listed), names=listed, spacy=spacy)

        sample = next(in_groups(map(Document, corpus), 20_000 if spacy else GROUP_CHARACTERS), [Document("")])
        annotation = self._annotator.annotate(sample)
        self._collocations = self._annotator.mine(annotation)
        levels = self._strategy(Stream(np.zeros(0, np.int64), as_spans()), rate, np.random.default_rng(0))
        if "phrase" in levels and self._annotator.needs_collocations and not self._collocations:
            log.warning(
                "There are no phrases to hide, so whole words take their place. Give `corpus` or `spacy`."
            )
        if "entity" in levels and not (listed or spacy or annotation.sources["jieba tags"]):
            log.warning("Without `names` or `spacy`, the only entities are Chinese proper nouns.")

    def __call__(self, features: Sequence[Mapping[str, Any]]) -> dict[str, torch.Tensor]:
        if not all("input_ids" in row for row in features):
            raise InputError("Each row needs `input_ids`. Tokenize the dataset first, as for any collator.")
        inputs = ("input_ids", "token_type_ids", "attention_mask")
        rows = [{key: np.asarray(row[key]).tolist() for key in inputs if key in row} for row in features]
        padded = self.tokenizer.pad(rows, pad_to_multiple_of=self._multiple, return_attention_mask=True)
        batch = {key: torch.tensor(values, dtype=torch.int64) for key, values in padded.items()}

        # Numbers such as `next_sentence_label` pass through.
        scalars = [key for key, value in features[0].items() if isinstance(value, int | float)]
        batch |= {key: torch.tensor([row[key] for row in features]) for key in scalars}

        ids = batch["input_ids"].numpy()
        stream = to_stream(ids.ravel(), self._mark(ids, batch["attention_mask"].numpy()))
        rng = np.random.default_rng(int(torch.randint(2**62, ())))
        tokenizer = self._annotator.tokenizer
        selection = self._select(stream, rng)
        corrupted, targets = corrupt(
            stream, selection, rng, mask_id=tokenizer.mask_id, replacements=tokenizer.ordinary_ids
        )
        labels = np.full(ids.size, IGNORED, dtype=np.int64)
        labels[targets] = stream.ids[targets]
        return batch | {
            "input_ids": torch.from_numpy(corrupted).view(ids.shape),
            "labels": torch.from_numpy(labels).view(ids.shape),
        }

    def _select(self, stream: Stream, rng: np.random.Generator) -> Selection:
        """The mean loss of no targets is NaN, so a draw that hides nothing is repeated at a higher rate."""
        rate = self._masking.rate
        selection = self._strategy(stream, rate, rng)
        while rate < 1 and not len(selected_spans(selection)):
            rate = min(2 * rate, 1.0)
            selection = self._strategy(stream, rate, rng)
        return selection

    def _mark(self, ids: Ints, attended: Ints) -> Marks:
        """Marks for the flattened rows. Each run of tokens between special ones is a text."""
        tokenizer = self._annotator.tokenizer
        flat = ids.ravel()
        is_text = ~np.isin(flat, list(tokenizer.special_ids)) & attended.ravel().astype(bool)
        texts = runs(np.arange(len(flat)) % ids.shape[1] == 0, is_text)
        marks = np.zeros(len(flat), dtype=np.uint8)
        if len(texts):
            encoding = tokenizer.decode(*(flat[start:end].tolist() for start, end in texts))
            annotation = self._annotator.annotate([Document(text) for text in encoding.texts], encoding)
            if self._collocations:
                self._collocations.mark(annotation.word_keys, annotation.marks)
            marks[is_text] = annotation.marks
        return marks
