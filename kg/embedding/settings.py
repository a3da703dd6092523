"""How entity vectors are trained."""

from dataclasses import dataclass
from typing import Any

from kg.errors import InputError

SMALL_GRAPH = 5000
"""With fewer entities than this, a lower learning rate and fewer negatives give better vectors."""

LARGE_GRAPH = 1_000_000
"""Above this many entities the default width is the ERNIE paper's 100, with fewer negatives."""

MOST_DIM = 16_384
"""The largest width allowed. A larger one is probably a typing error, and could exhaust the memory."""


@dataclass(frozen=True, kw_only=True)
class EmbeddingSettings:
    model: str = "TransE"
    """`TransE`, or the name of a PyKEEN model."""
    loss: str = "softmax"
    """`softmax`, or `margin` for the loss of Bordes et al. (2013)."""
    norm: int = 2
    margin: float = 1.0
    dim: int = 256
    lr: float = 3.0
    decay: float = 0.006
    """The weight decay of an entity's vector. It is applied once for each triple that has the entity."""
    recency: float = 3.0
    """The running mean gives epoch `n` the weight `recency / n`."""
    negatives: int = 1024
    batch: int = 1024
    epochs: int = 200
    """The largest number of epochs. Training stops earlier when the validation MRR no longer rises."""
    seed: int = 0

    def __post_init__(self) -> None:
        if self.loss not in ("softmax", "margin"):
            raise InputError(f"--loss {self.loss}: choose softmax or margin.")
        if self.norm not in (1, 2) or (self.norm, self.loss) == (1, "softmax"):
            raise InputError("--norm is 2, or 1 with --loss margin.")
        for name in ("dim", "lr", "margin", "negatives", "batch", "epochs"):
            if not getattr(self, name) > 0:
                raise InputError(f"--{name} must be above 0.")
        if self.dim > MOST_DIM:
            raise InputError(
                f"--dim {self.dim} is too wide. The most is {MOST_DIM}, and 100 to 500 is usual."
            )
        if not 0 <= self.seed < 2**32:
            raise InputError("--seed must be from 0 to 4294967295.")

    @classmethod
    def derive(cls, entities: int, **given: Any) -> "EmbeddingSettings":
        """The settings given, and for the rest the defaults that suit the model and the graph's size."""
        asked = cls(**given)
        defaults: dict[str, Any] = {}
        if entities > LARGE_GRAPH:
            defaults |= {"dim": 100, "negatives": 256}
        if entities < SMALL_GRAPH:
            defaults |= {"lr": 1.5, "negatives": 256}
        if not asked.is_ours:
            defaults |= {"dim": 100, "lr": 0.005, "negatives": 32}
        elif asked.loss == "margin":
            defaults |= {"lr": 1.0, "margin": 0.25 if asked.norm == 2 else 2.0}
        return cls(**defaults | given)

    @property
    def is_ours(self) -> bool:
        return self.model.lower() == "transe"
