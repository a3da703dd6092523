"""Masked language modelling, by any masking strategy."""

from dataclasses import replace

from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from ernie_kit.corpus.store import Split
from ernie_kit.model.network import Network
from ernie_kit.objectives.contract import Setting, Targets
from ernie_kit.objectives.rows import Rows
from masking import corrupt
from masking.spans import lengths


class MaskedTokens:
    """Predict every token of each hidden unit: `-Σ log p(token | corrupted row)`."""

    rearranges = False
    heads: tuple[str, ...] = ("token_head",)

    def __init__(self, setting: Setting) -> None:
        self._masking, self._tokenizer = setting.masking, setting.tokenizer
        self._strategy = setting.masking.load()

    def obstacle(self, split: Split) -> str | None:
        return None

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

    @staticmethod
    def loss(network: Network, states: Tensor, labels: Tensor) -> Tensor:
        return functional.cross_entropy(network.predict_tokens(states).float(), labels, reduction="sum")
