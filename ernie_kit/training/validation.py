"""Held-out loss at each masking level.

The rows and masks depend on neither the recipe nor the seed, so the figures of two runs on one store compare.
"""

from collections.abc import Mapping

import numpy as np
import torch

from ernie_kit.corpus.store import Split
from ernie_kit.model.network import Network
from ernie_kit.objectives.contract import Objective, Setting, Targets
from ernie_kit.objectives.mlm import MaskedTokens
from ernie_kit.objectives.rows import Rows
from ernie_kit.training.batches import Batch
from ernie_kit.training.hardware import Hardware
from ernie_kit.training.passages import PassageOrder, cut_passages
from masking import strategies
from masking.stream import selected_tokens

RATE = 0.15
LEVELS = {
    "basic": strategies.basic,
    "word": strategies.word,
    "phrase": strategies.phrase,
    "entity": strategies.entity,
}


def validation_batches(
    split: Split, setting: Setting, tokens: int, objectives: Mapping[str, Objective]
) -> list[Batch]:
    """About `tokens` of text, once for each level and once for each objective other than masking."""
    if not len(split) or not tokens:
        return []
    passages = cut_passages(split, setting.max_length)
    if len(split) > tokens:
        passages = PassageOrder(passages, tokens, seed=0).at(0)
    rows = Rows.gather(split, setting.tokenizer, passages)
    stream = rows.stream()
    batches = []
    for level, strategy in LEVELS.items():
        hidden = selected_tokens({level: strategy(stream, RATE, np.random.default_rng(0))[level]})
        ids = rows.ids.copy()
        ids[hidden] = setting.tokenizer.mask_id
        targets = {level: Targets(hidden, rows.ids[hidden])}
        batches.append(Batch(ids, rows.segments, rows.lengths, targets, {level: MaskedTokens.loss}))
    for name, objective in objectives.items():
        if not isinstance(objective, MaskedTokens):
            batches.append(Batch.build(rows, {name: objective}, np.random.default_rng(0)))
    return [batch for batch in batches if all(batch.targets.values())]


@torch.no_grad()
def mean_losses(network: Network, batches: list[Batch], hardware: Hardware, at_once: int) -> dict[str, float]:
    """The loss for each target, under each name that the batches have."""
    network.eval()
    losses: dict[str, float] = {}
    with hardware.autocast():
        for batch in batches:
            sums = [part.summed_losses(network) for part in batch.split(-(-len(batch) // at_once))]
            losses |= {name: float(sum(s[name] for s in sums)) / len(t) for name, t in batch.targets.items()}
    return losses
