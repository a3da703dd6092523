"""`generate`: sequence to sequence with one encoder, by UniLM's attention mask (Dong et al. 2019)."""

import re
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from ernie_kit.corpus.records import Record
from ernie_kit.downstream import metrics
from ernie_kit.downstream.decoding import beam_search
from ernie_kit.downstream.reading import ID, by_length
from ernie_kit.downstream.tasks.examples import LINKS, UNSPACED, Example, links_of, text_of
from ernie_kit.downstream.tasks.task import Prediction, Row, Task
from ernie_kit.model.fast_ops import summed_cross_entropy
from ernie_kit.model.feed import to_device
from ernie_kit.model.network import Network
from ernie_kit.objectives.contract import Targets
from ernie_kit.progress import log
from ernie_kit.training.hardware import Hardware

_SPARE_SPACE = re.compile(
    rf" ##|(?<=\d [.,:]) (?=\d)| (?=[{UNSPACED}.,!?;:%)\]'/-])|(?<=[{UNSPACED}(\['/-]) "
)


class Generate(Task):
    """`[CLS] source [SEP] target [SEP]`. From the first [SEP] on, each token predicts the next."""

    columns: ClassVar = {
        "text": "source|src|input|text|article|document|content|abstract|摘要|正文",
        "label": "target|tgt|output|summary|highlights|title|headline|标题",
        "links": LINKS,
    }
    metric = "rouge_l"
    architecture = "ForMaskedLM", ""
    parts = ("token_head",)
    causal = True
    takes_word_attention = False

    def guess(self, rows: list[list[str]]) -> Sequence[str]:
        """The last two columns are the source and the target. A prompt that never changes is passed over."""
        prompts = [len(rows) > 1 and len(set(column)) == 1 for column in zip(*rows, strict=True)]
        ignored = max(len(prompts) - 2, int(len(prompts) == 2 and prompts[0]))
        return [*(f"column {index}" for index in range(ignored)), "text", "label"]

    def example(self, record: Record) -> Example:
        text, gold = text_of(record, "text"), text_of(record, "label") if "label" in record else None
        return Example(record.place, text, links=links_of(record, text), gold=gold)

    def fit(self, examples: Sequence[Example]) -> dict[str, Any]:
        sizes = np.diff(self.reader.tokenizer.encode(*(example.gold for example in examples)).text_bounds)
        return {"longest_output": min(max(int(sizes.max()), 1), self.spec.max_length // 2)}

    def rows(self, examples: Sequence[Example], labelled: bool) -> list[Row]:
        longest, texts = self.spec.longest_output, self.texts(examples)
        room = self.spec.max_length - 3 - longest
        self.report_cut(sum(len(text) > room for text in texts), len(texts), "sources")
        sources = [text.tokens[: text.cut_before(room)] for text in texts]
        if not labelled:
            return [
                Row(index, self.reader.row(source), np.array([len(source) + 1]))
                for index, source in enumerate(sources)
            ]
        # A target is not linked: an entity on its first token would tell the rest.
        targets = self.reader.read([example.gold for example in examples], [[] for _ in examples])
        self.report_cut(sum(len(target) > longest for target in targets), len(targets), "targets")
        known = [own.tokens[own.tokens[:, ID] != self.reader.tokenizer.unknown_id] for own in targets]
        if unknown := sum(map(len, targets)) - sum(map(len, known)):
            log.warning("%d tokens of the targets are not in the vocabulary, and are left out.", unknown)
        rows = []
        for index, (source, target) in enumerate(zip(sources, known, strict=True)):
            tokens = self.reader.row(source, target[:longest])
            positions = np.arange(len(source) + 1, len(tokens) - 1)
            rows.append(Row(index, tokens, positions, tokens[positions + 1, ID]))
        return rows

    def loss(self, network: Network, states: Tensor, targets: Targets) -> Tensor:
        labels = to_device(targets.labels, states.device)
        return summed_cross_entropy(network.predict_tokens(states), labels)

    @torch.no_grad()
    def predict(
        self, network: Network, hardware: Hardware, examples: Sequence[Example], rows: Sequence[Row]
    ) -> list[Prediction]:
        network.eval()
        tokenizer, texts = self.reader.tokenizer, {}
        allowed = np.append(tokenizer.ordinary_ids, tokenizer.sep_id)
        for chosen in by_length(
            [row.tokens for row in rows], max(4 * hardware.inference_tokens // self.spec.beams, 1)
        ):
            feed = self.reader.feed([rows[index].tokens for index in chosen])
            with hardware.autocast():
                found = beam_search(
                    network, feed, self.spec.beams, self.spec.longest_output, allowed, tokenizer.sep_id
                )
            for index, ids in zip(chosen, found, strict=True):
                texts[index] = _SPARE_SPACE.sub(
                    "", " " + " ".join(tokenizer.vocabulary[i] for i in ids)
                ).strip()
        return [{"text": texts[index]} for index in range(len(rows))]

    def score(self, examples: Sequence[Example], predictions: Sequence[Prediction]) -> dict[str, float]:
        return metrics.generation(
            [e.gold for e in examples], [prediction["text"] for prediction in predictions]
        )
