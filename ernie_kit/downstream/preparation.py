"""What fine-tuning works out from the model and the training file."""

import math
from collections.abc import Sequence
from pathlib import Path

from ernie_kit.downstream.model import Model
from ernie_kit.downstream.settings import Spec, Tuning
from ernie_kit.downstream.tasks.examples import Example
from ernie_kit.downstream.tasks.task import Task
from ernie_kit.model.feed import NO_ENTITY
from ernie_kit.model.shape import Shape
from ernie_kit.progress import log
from ernie_kit.text.segmenters import installed_segmenters
from kg.characters import HAN, kinds, to_codes
from kg.errors import InputError

FEWEST_STEPS = 600
DERIVED = ("batch_size", "epochs", "lr")


def fit_task(
    name: str, kind: type[Task], model: Model, train: Path, tuning: Tuning
) -> tuple[Task, list[Example]]:
    """The task with its labels and its way of reading, and the training examples."""
    shape = model.network.shape
    max_length = tuning.max_length or min(shape.max_position_embeddings, 512)
    if max_length > shape.max_position_embeddings and not shape.relative_reach:
        raise InputError(
            f"--max-length {max_length} is more than the model's {shape.max_position_embeddings} positions."
        )
    aligned = tuning.word_attention or bool(tuning.segmenters)
    if aligned and not kind.takes_word_attention:
        raise InputError(f"--word-attention is for classify, tag and span, not {name}.")
    own = tuning.model_dump(include={"columns", "link_threshold", "beams"})
    spec = Spec(name=name, max_length=max_length, kind=tuning.kind or "single", **own)
    task = model.make_task(spec)
    file = task.read_file(train, tuning.file_options())
    examples = file.examples
    task.check(examples)

    learned = task.find_labels(examples) | task.fit(examples)
    learned["columns"] = file.columns | tuning.columns
    learned["links"] = tuning.links or _links(model, examples)
    if aligned:
        chinese = any(HAN in kinds(to_codes(example.text)) for example in examples)
        learned["segmenters"] = tuning.segmenters or (installed_segmenters() if chinese else ["jieba"])
        log.info(
            "Word-aligned attention over: %s", ", ".join(learned["segmenters"]) if chinese else "word pieces"
        )
    task = model.make_task(spec.model_copy(update=learned))
    task.check(examples)
    if labels := task.spec.labels:
        log.info(
            "Labels (%s, %d): %s",
            task.spec.kind,
            len(labels),
            ", ".join(labels[:12]) + "…" * (len(labels) > 12),
        )
    return task, examples


def _links(model: Model, examples: Sequence[Example]) -> str:
    """The file's links serve if they name the model's entities."""
    ids = [link.entity for example in examples for link in example.links or ()]
    if not model.network.entities or not ids:
        return "linker"
    known = int((model.network.entities.rows(ids) != NO_ENTITY).sum())
    log.info("The model has a vector for %s of the file's %s links.", f"{known:,}", f"{len(ids):,}")
    return "file" if known else "linker"


def cpu_micro_batch_tokens(longest_row: int) -> int:
    """The tokens to pass through a CPU at once, so that a step fits in a laptop's memory.

    Attention keeps a weight for each pair of tokens in a row. So longer rows get smaller micro-batches.
    """
    return min(1024, 1024 * 128 // longest_row)


def derive(tuning: Tuning, shape: Shape, rows: int) -> Tuning:
    """BERT-base's usual settings for many rows. Few rows get smaller batches and more epochs.

    A narrow model gets a higher rate. `benchmarks/finetuning_defaults.py` sets these beside a grid.
    """
    size = tuning.batch_size or min(2 ** max(int(math.log2(math.sqrt(rows) / 2)), 1), 32)
    derived = {
        "batch_size": size,
        "epochs": min(max(math.ceil(FEWEST_STEPS / math.ceil(rows / size)), 3), 30),
        "lr": float(f"{3e-5 * (768 / max(shape.hidden_size, 128)) ** 1.5:.2g}"),
    }
    return tuning.model_copy(
        update={key: value for key, value in derived.items() if getattr(tuning, key) is None}
    )
