"""Masked language modelling, by any masking strategy."""

from dataclasses import replace

from numpy.random import Generator
from torch import Tensor

from ernie_kit.model.fast_ops import summed_cross_entropy
from ernie_kit.model.feed import to_device
from ernie_kit.model.network import Network
from ernie_kit.model.targets import Targets
from ernie_kit.objectives.contract import Objective, ObjectiveSetting
from ernie_kit.objectives.rows import Rows
from masking import corrupt
from masking.spans import lengths


class MaskedTokens(Objective):
    """Predict every token of each hidden unit: `-Σ log p(token | corrupted row)`."""

    parts = ("token_head",)

    def __init__(self, setting: ObjectiveSetting) -> None:
        super().__init__(setting)
        self._masking = setting.recipe.masking
        self._tokenizer = setting.tokenizer
        self._strategy = self._masking.load()

    def build(self, rows: Rows, rng: Generator) -> tuple[Rows, Targets]:
        stream = rows.stream()
        selection = self._strategy(stream, self._masking.rate, rng)
        ids, positions = corrupt(
            stream,
            selection,
            rng,
            mask_id=self._tokenizer.mask_id,
            replacements=self._tokenizer.ordinary_ids,
            per_token=self._masking.per_token,
        )
        tally = {f"masked/{level}": int(lengths(spans).sum()) for level, spans in selection.items()}
        return replace(rows, ids=ids), Targets(positions, rows.ids[positions], tally)

    def loss(self, network: Network, states: Tensor, targets: Targets) -> Tensor:
        return summed_cross_entropy(network.predict_tokens(states), to_device(targets.labels, states.device))

    def logits(self, network: Network, states: Tensor, targets: Targets) -> Tensor:
        return network.predict_tokens(states)
