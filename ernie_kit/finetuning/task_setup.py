"""Setting a task up for a model: from a training file, or from the config of a fine-tuned model."""

from collections.abc import Sequence
from pathlib import Path

from ernie_kit.finetuning.examples import Example
from ernie_kit.finetuning.settings import FinetuningSettings, TaskConfig
from ernie_kit.finetuning.tasks.catalogue import task_class
from ernie_kit.finetuning.tasks.task import Task
from ernie_kit.model.featurizer import load_featurizer
from ernie_kit.model.feed import NO_ENTITY
from ernie_kit.model.pretrained import Base
from ernie_kit.plugins import segmenter_class
from ernie_kit.progress import log
from kg.errors import InputError


def make_task(config: TaskConfig, base: Base, trusted: Sequence[str]) -> Task:
    """The task with the base's tokenizer and linker. A `module:object` runs only if it is `trusted`."""
    for name in config.segmenters:
        if ":" in name and name not in trusted:
            raise InputError(f"'{base.name}' runs the code '{name}'. To allow that, add --trust {name}")
        segmenter_class(name)
    kind = task_class(config.name)
    return kind(config, load_featurizer(base, trusted, config.segmenters, kind.characters, kind.causal))


def fit_task(
    name: str, base: Base, train: Path, settings: FinetuningSettings, default_segmenters: list[str]
) -> tuple[Task, list[Example]]:
    """The task with the labels and the columns of the training file, and that file's examples."""
    max_length = row_length(settings, base)
    segmenters = settings.segmenters or (default_segmenters if settings.word_attention else [])
    kind = task_class(name)
    if segmenters and not kind.takes_word_attention:
        raise InputError(f"--word-attention is for classify, tag and span, not {name}.")
    config = TaskConfig(
        name=name,
        max_length=max_length,
        kind=settings.kind or "single",
        segmenters=segmenters,
        **settings.model_dump(include={"columns", "link_threshold", "beams"}),
    )
    task = make_task(config, base, trusted=settings.segmenters)
    file = task.read_file(train, settings.file_options())
    task.check(file.examples)

    learned = task.find_labels(file.examples) | task.fit(file.examples)
    learned["columns"] = file.columns | settings.columns
    learned["links"] = settings.links or _source_of_links(base, file.examples)
    task = kind(config.model_copy(update=learned), task.featurizer)
    task.check(file.examples)
    if segmenters:
        log.info("Word-aligned attention over the words of: %s", ", ".join(segmenters))
    if labels := task.config.labels:
        listed = ", ".join(labels[:12]) + ("…" if len(labels) > 12 else "")
        log.info("Labels (%s, %d): %s", task.config.kind, len(labels), listed)
    return task, file.examples


def row_length(settings: FinetuningSettings, base: Base) -> int:
    positions = base.shape.max_position_embeddings
    max_length = settings.max_length or min(positions, 512)
    if max_length > positions and not base.shape.relative_reach:
        raise InputError(f"--max-length {max_length} is more than the model's {positions} positions.")
    return max_length


def _source_of_links(base: Base, examples: Sequence[Example]) -> str:
    """The file's links are used if they name the model's entities. Otherwise the model's linker is used."""
    ids = [link.entity for example in examples for link in example.links or ()]
    if not base.entities or not ids:
        return "linker"
    known = int((base.entities.rows(ids) != NO_ENTITY).sum())
    log.info("The model has a vector for %s of the file's %s links.", f"{known:,}", f"{len(ids):,}")
    return "file" if known else "linker"
