"""`generate`: sequence to sequence with one encoder, by UniLM's attention mask (Dong et al. 2019)."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from ernie_kit.engine.hardware import Hardware
from ernie_kit.finetuning import metrics
from ernie_kit.finetuning.examples import LINKS, Example, links_of, text_of
from ernie_kit.finetuning.files.guessing import Column, generation_roles
from ernie_kit.finetuning.files.options import FileOptions
from ernie_kit.finetuning.tasks.task import ExampleRow, Prediction, Task, TaskFile
from ernie_kit.model.decoding import beam_search
from ernie_kit.model.fast_ops import summed_cross_entropy
from ernie_kit.model.featurizer import ID, by_length
from ernie_kit.model.feed import to_device
from ernie_kit.model.network import Network
from ernie_kit.model.targets import Targets
from ernie_kit.records.reader import Record, RecordReader


class Generate(Task):
    """`[CLS] source [SEP] target [SEP]`. From the first [SEP] on, each token predicts the next."""

    columns: ClassVar = {
        "text": "source|src|input|source_text|src_text|input_text|text"
        "|article|document|content|abstract|摘要|正文|instruction|prompt|question|问题",
        "label": "target|tgt|output|target_text|tgt_text|output_text|summary|highlights|title|headline|标题"
        "|response|completion|answer|答案",
        "links": LINKS,
    }
    rivals: ClassVar = {
        "text": "instruction|input|prompt|question|text|document|article|content|context|passage",
        "label": "title|headline|abstract|response|completion|answer",
    }
    metric = "rouge_l"
    architecture = "ForMaskedLM", ""
    parts = ("token_head",)
    causal = True
    takes_word_attention = False

    def needs_guess(self, found: Collection[str], labelled: bool) -> bool:
        return "text" not in found or (labelled and "label" not in found)

    def guess(self, reader: RecordReader, columns: list[Column], labelled: bool) -> dict[str, str]:
        return generation_roles(reader.roles, columns, labelled)

    def examples(self, records: Iterable[Record], options: FileOptions) -> TaskFile:
        return TaskFile(list(map(_example, records)))

    def fit(self, examples: Sequence[Example]) -> dict[str, Any]:
        sizes = self.token_counts(example.gold for example in examples)
        return {"longest_output": min(max(int(sizes.max()), 1), self.config.max_length // 2)}

    def rows(self, examples: Sequence[Example], labelled: bool) -> list[ExampleRow]:
        longest = self.config.longest_output
        texts = self.texts(examples)
        room = self.room(segments=2) - longest
        self.count_cut(sum(len(text) > room for text in texts), "sources")
        sources = [text.tokens[: text.cut_before(room)] for text in texts]
        if not labelled:
            prompts = [self.featurizer.row(source) for source in sources]
            return [ExampleRow(index, row, np.array([len(row) - 1])) for index, row in enumerate(prompts)]
        # A target is not linked, because an entity on a name's first token would reveal the rest of the name.
        targets = self.featurizer.read([example.gold for example in examples], [[] for _ in examples])
        self.count_cut(sum(len(target) > longest for target in targets), "targets")
        unknown_id = self.featurizer.tokenizer.unknown_id
        known = [target.tokens[target.tokens[:, ID] != unknown_id] for target in targets]
        unknown = sum(map(len, targets)) - sum(map(len, known))
        self.losses["tokens of the targets are not in the vocabulary, and are left out."] += unknown
        rows = []
        for index, (source, target) in enumerate(zip(sources, known, strict=True)):
            tokens = self.featurizer.row(source, target[:longest])
            positions = np.arange(self.featurizer.template.text_start(len(source)) - 1, len(tokens) - 1)
            rows.append(ExampleRow(index, tokens, positions, tokens[positions + 1, ID]))
        return rows

    def loss(self, network: Network, states: Tensor, targets: Targets) -> Tensor:
        labels = to_device(targets.labels, states.device)
        return summed_cross_entropy(network.predict_tokens(states), labels)

    @torch.no_grad()
    def predict(
        self, network: Network, hardware: Hardware, examples: Sequence[Example], rows: Sequence[ExampleRow]
    ) -> list[Prediction]:
        network.eval()
        tokenizer = self.featurizer.tokenizer
        texts = {}
        allowed = np.append(tokenizer.ordinary_ids, tokenizer.sep_id)
        batch_tokens = max(4 * hardware.inference_tokens // self.config.beams, 1)
        for indexes in by_length([row.tokens for row in rows], batch_tokens):
            feed = self.featurizer.feed([rows[index].tokens for index in indexes])
            with hardware.autocast():
                targets = beam_search(
                    network, feed, self.config.beams, self.config.longest_output, allowed, tokenizer.sep_id
                )
            for index, ids in zip(indexes, targets, strict=True):
                # Byte tokens may spell only a part of a character, which decodes as U+FFFD.
                texts[index] = tokenizer.to_text(ids).replace("\ufffd", "").strip()
        return [{"text": texts[index]} for index in range(len(rows))]

    def score(self, examples: Sequence[Example], predictions: Sequence[Prediction]) -> dict[str, float]:
        return metrics.generation(
            [example.gold for example in examples], [prediction["text"] for prediction in predictions]
        )


def _example(record: Record) -> Example:
    text = text_of(record, "text")
    gold = text_of(record, "label") if "label" in record else None
    return Example(record.place, text, links=links_of(record, text), gold=gold, id=record.fields.get("id"))
