"""Settings that follow from the base, the corpus and the device. docs/configuration.md gives the rules."""

import math
from collections.abc import Mapping
from typing import Any

from ernie_kit.config import CorpusConfig, Recipe, TrainingConfig
from ernie_kit.corpus.source import BY_CONTENT
from ernie_kit.corpus.store import Store
from ernie_kit.model.families.family import Family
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


def with_family_defaults(requested: Recipe, family: Family) -> Recipe:
    """Unless the recipe gives a masking rate, it is the rate that the base's family was pretrained with."""
    if "rate" in requested.masking.model_fields_set:
        return requested
    return requested.model_copy(
        update={"masking": requested.masking.model_copy(update={"rate": family.masking_rate})}
    )


def resolve_recipe(
    requested: Recipe, shape: Shape, store: Store, first_start: Mapping[str, Any], *, is_cpu: bool
) -> Recipe:
    """The recipe with every default filled in. It is not changed after this.

    A resumed run keeps the `training` keys of its `first_start`. The `corpus` keys are those that the store
    was prepared with. Only `head_steps` may stay unset, because its default depends on the base's weights.
    """
    defaults = first_start or _training_defaults(requested, shape, len(store.train), is_cpu)
    filled = {key: defaults.get(key) for key, value in requested.training if value is None}
    prepared_keys = (store.fingerprint.keys() & CorpusConfig.model_fields.keys()) - set(BY_CONTENT)
    prepared = {key: store.fingerprint[key] for key in prepared_keys}
    sections = {
        "training": requested.training.model_copy(update=filled),
        "corpus": requested.corpus.model_copy(update=prepared),
    }
    return requested.model_copy(update=sections)


def _training_defaults(recipe: Recipe, shape: Shape, corpus_tokens: int, is_cpu: bool) -> dict[str, Any]:
    max_length = row_length(recipe.training, shape)
    passes = 20 if recipe.scratch else 3
    planned_tokens = corpus_tokens * passes
    smallest_batch, largest_batch = (2048, 4096) if is_cpu else (8192, 65536)
    for_a_thousand_steps = 2 ** round(math.log2(planned_tokens / 1000))
    usual_batch = min(max(for_a_thousand_steps, smallest_batch), largest_batch)
    batch_tokens = recipe.training.batch_tokens or max(max_length, usual_batch)

    # BERT-base's usual rate is raised for a narrower model, and lowered for a smaller batch.
    usual_rate = 4e-4 if recipe.scratch else 1e-4
    rate = usual_rate * 768 / max(shape.hidden_size, 128) * min(batch_tokens / 65536, 1) ** 0.25
    return {
        "max_length": max_length,
        "batch_tokens": batch_tokens,
        "steps": recipe.written_steps or min(max(planned_tokens // batch_tokens, FEWEST_STEPS), MOST_STEPS),
        "lr": float(f"{rate:.2g}"),
        "validation_tokens": 8192 if is_cpu else 262_144,
    }


def head_steps(steps: int) -> int:
    """How long an untrained MLM head trains alone: a tenth of the run, but never all of it."""
    return min(math.ceil(steps / 10), 1000, steps - 1)
