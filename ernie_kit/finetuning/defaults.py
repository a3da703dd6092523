"""The settings that fine-tuning derives from the model and the number of rows."""

import math
from collections.abc import Mapping
from typing import Any

from ernie_kit.finetuning.settings import FinetuningSettings
from ernie_kit.finetuning.tasks.task import Task
from ernie_kit.model.shape import Shape

MANY_ROWS = 1024
SEGMENTERS = ["jieba"]
"""For word-aligned attention. The others are optional packages, so they are used only when named."""


def resolve(
    settings: FinetuningSettings, shape: Shape, task: Task, rows: int, first_start: Mapping[str, Any]
) -> FinetuningSettings:
    """Fill in the batch size, the epochs and the learning rate.

    Many rows get BERT-base's usual settings. Few rows get smaller batches and more epochs, and a narrow model
    gets a higher rate. `benchmarks/finetuning_defaults.py` compares these with a grid. A resumed run keeps
    the values of its `first_start`, because its checkpoints count steps of that size.
    """
    batch_size = settings.batch_size or min(2 ** max(int(math.log2(math.sqrt(rows) / 2)), 1), 32)
    steps_per_epoch = math.ceil(rows / batch_size)
    rate = 3e-5 * (task.rate_factor if rows >= MANY_ROWS else 1)
    derived = {
        "batch_size": batch_size,
        "epochs": min(max(math.ceil(task.fewest_steps / steps_per_epoch), task.fewest_epochs), 30),
        "lr": float(f"{rate * (768 / max(shape.hidden_size, 128)) ** 1.5:.2g}"),
    }
    unset = [key for key in derived if getattr(settings, key) is None]
    return settings.model_copy(update={key: first_start.get(key, derived[key]) for key in unset})


def cpu_micro_batch_tokens(longest_row: int) -> int:
    """The tokens to pass through a CPU at once, so that a step fits in a laptop's memory.

    Attention keeps a weight for each pair of tokens in a row. So longer rows get smaller micro-batches.
    """
    return min(1024, 1024 * 128 // longest_row)
