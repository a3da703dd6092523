"""Held-out loss at each masking level, and each objective's loss and accuracy.

The levels' rows and masks depend on neither the recipe nor the seed. So two runs on one store can be
compared.
"""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import torch

from ernie_kit.corpus.passages import PassageOrder, cut_passages
from ernie_kit.corpus.store import Split
from ernie_kit.engine.batches import Batch
from ernie_kit.engine.hardware import Hardware
from ernie_kit.engine.metrics import StepMetrics
from ernie_kit.model.feed import NO_ENTITY
from ernie_kit.model.network import Network
from ernie_kit.model.targets import Targets
from ernie_kit.objectives.contract import Objective, ObjectiveSetting
from ernie_kit.objectives.mlm import MaskedTokens
from ernie_kit.objectives.rows import Rows
from ernie_kit.pretraining.batches import build_batch
from masking import strategies
from masking.spans import count_inside, cover
from masking.stream import selected_spans, selected_tokens

RATE = 0.15
LEVELS = {
    "basic": strategies.basic,
    "word": strategies.word,
    "phrase": strategies.phrase,
    "entity": strategies.entity,
}


def validation_batches(
    split: Split,
    setting: ObjectiveSetting,
    tokens: int,
    objectives: Mapping[str, Objective],
    tasks: Mapping[str, int] | None = None,
) -> dict[str, Batch]:
    """About `tokens` of text, once for each level, and once for each objective under its own task id."""
    if not len(split) or not tokens:
        return {}
    passages = cut_passages(split, setting.tokenizer.template, setting.max_length)
    if len(split) > tokens:
        passages = PassageOrder(passages, setting.tokenizer.template, tokens, seed=0).at(0)
    rows = Rows.gather(split, setting.tokenizer, passages)
    batches = {level: _level_batch(rows, level, setting) for level in LEVELS}
    for name, objective in objectives.items():
        task = (tasks or {}).get(name, 0)
        batch = batches[name] = build_batch(rows, {name: objective}, np.random.default_rng(0), task)
        if isinstance(objective, MaskedTokens) and rows.entities is not None:
            shuffled = rows.entities.copy()
            linked = rows.entities != NO_ENTITY
            shuffled[linked] = np.random.default_rng(0).permutation(shuffled[linked])
            batches[f"{name}/no-entities"] = batch.with_entities(None)
            batches[f"{name}/shuffled-entities"] = batch.with_entities(shuffled)
    return {name: batch for name, batch in batches.items() if all(batch.targets.values())}


def _level_batch(rows: Rows, level: str, setting: ObjectiveSetting) -> Batch:
    """A mention with a hidden token loses its entity, which would tell the answer."""
    stream = rows.stream()
    selection = {level: LEVELS[level](stream, RATE, np.random.default_rng(0))[level]}
    hidden = selected_tokens(selection)
    ids = rows.ids.copy()
    entities = rows.entities
    ids[hidden] = setting.tokenizer.mask_id
    if entities is not None:
        touched = count_inside(stream.entities, cover(selected_spans(selection), len(ids))) > 0
        entities = entities.copy()
        entities[stream.entities[touched, 0]] = NO_ENTITY
    feed = replace(rows.feed(), ids=ids, entities=entities)
    return Batch(feed, {level: Targets(hidden, rows.ids[hidden])}, {level: MaskedTokens(setting)})


@torch.no_grad()
def validate(
    network: Network, batches: Mapping[str, Batch], hardware: Hardware, micro_batch_tokens: int
) -> StepMetrics:
    """`validation/NAME` is the mean loss, and `majority/NAME` the accuracy of a constant guess."""
    network.eval()
    figures: StepMetrics = {}
    for name, batch in batches.items():
        [(key, targets)] = batch.targets.items()
        objective = batch.scorers[key]
        losses = []
        guesses = []
        assert isinstance(objective, Objective)
        for part in batch.split(math.ceil(len(batch) / micro_batch_tokens)):
            with hardware.autocast():
                states = part.states(network)[key]
                losses.append(objective.loss(network, states, part.targets[key]))
                if name == key and name not in LEVELS:
                    guesses.append(objective.predict(network, states, part.targets[key]))
        figures[f"validation/{name}"] = float(sum(losses)) / targets.divisor
        if made := [guess for guess in guesses if guess is not None]:
            right = torch.cat(made).cpu().numpy() == targets.labels
            groups = {f"{name}/{group}": flags for group, flags in targets.groups.items() if flags.any()}
            for label, flags in {name: np.ones_like(right), **groups}.items():
                figures[f"accuracy/{label}"] = float(right[flags].mean())
                figures[f"majority/{label}"] = float(np.bincount(targets.labels[flags]).max() / flags.sum())
    return figures
