"""Settings that follow from the base, the corpus and the device. docs/configuration.md gives the rules."""

import math

from ernie_kit.config import TrainingConfig
from ernie_kit.model.shape import Shape
from kg.errors import InputError

MOST_STEPS = 100_000
FEWEST_STEPS = 100


def row_length(given: TrainingConfig, shape: Shape) -> int:
    positions = shape.max_position_embeddings
    max_length = given.max_length or min(512, positions, given.batch_tokens or 512)
    if max_length > positions and not shape.relative_reach:
        raise InputError(f"--max-length {max_length} is more than the model's {positions} positions.")
    if given.batch_tokens and given.batch_tokens < max_length:
        raise InputError(
            f"--batch-tokens {given.batch_tokens} cannot hold one row of --max-length {max_length}."
        )
    return max_length


def derive(given: TrainingConfig, shape: Shape, tokens: int, *, scratch: bool, cpu: bool) -> TrainingConfig:
    """Fill in what was not given, bar `head_steps`, which needs the base's weights."""
    max_length = row_length(given, shape)
    planned = tokens * (20 if scratch else 3)
    least, most = (2048, 4096) if cpu else (8192, 65536)
    batch_tokens = given.batch_tokens or max(
        max_length, min(max(2 ** round(math.log2(planned / 1000)), least), most)
    )

    # BERT-base's usual rates, raised for a narrower model and lowered for a smaller batch.
    rate = (
        (4e-4 if scratch else 1e-4) * 768 / max(shape.hidden_size, 128) * min(batch_tokens / 65536, 1) ** 0.25
    )
    derived = {
        "max_length": max_length,
        "batch_tokens": batch_tokens,
        "steps": min(max(planned // batch_tokens, FEWEST_STEPS), MOST_STEPS),
        "lr": float(f"{rate:.2g}"),
        "validation_tokens": 8192 if cpu else 262_144,
    }
    return given.model_copy(
        update={key: value for key, value in derived.items() if getattr(given, key) is None}
    )


def head_steps(steps: int) -> int:
    """How long an untrained MLM head trains alone: a tenth of the run, but never all of it."""
    return min(math.ceil(steps / 10), 1000, steps - 1)
