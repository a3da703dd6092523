"""`evaluate` and `predict`: a fine-tuned model on a file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ernie_kit.config import PathLike, given
from ernie_kit.finetuning import overlap
from ernie_kit.finetuning.examples import Example
from ernie_kit.finetuning.files.options import FileOptions
from ernie_kit.finetuning.tasks.task import Prediction
from ernie_kit.inference.model import Model, load

FILE_OPTIONS = ("encoding", "header", "delimiter", "columns", "offsets")


def predict(model: PathLike, file: PathLike, **options: Any) -> Iterator[Prediction]:
    """A prediction for each row, with the `row`'s number from 1, and its `id` if the file has one.

    `options` may hold the `FILE_OPTIONS` and the options of `load`.
    """
    loaded, examples = _open(model, file, options, labelled=False)
    pairs = zip(loaded.predict_examples(examples), examples, strict=True)
    return (
        prediction | given({"row": row, "id": example.id})
        for row, (prediction, example) in enumerate(pairs, 1)
    )


def evaluate(
    model: PathLike, file: PathLike, *, allow_overlap: bool = False, **options: Any
) -> dict[str, float]:
    """The task's scores. A file that holds only training rows is refused, unless `allow_overlap` is set."""
    loaded, examples = _open(model, file, options, labelled=True)
    loaded.task.check(examples)
    seen = overlap.find_seen(examples, overlap.load_hashes(Path(loaded.base.name)))
    if not allow_overlap:
        overlap.refuse_training_rows(seen, file, ", or add --allow-overlap")
    return overlap.score_with_overlap(loaded.task, examples, list(loaded.predict_examples(examples)), seen)


def _open(
    model: PathLike, file: PathLike, options: dict[str, Any], labelled: bool
) -> tuple[Model, list[Example]]:
    file_options = FileOptions(**given({key: options.pop(key, None) for key in FILE_OPTIONS}))
    loaded = load(model, **options)
    return loaded, loaded.task.read(Path(file), file_options, labelled)
