"""`evaluate` and `predict`: a fine-tuned model on a file."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ernie_kit.config import PathLike
from ernie_kit.downstream.model import Model, load
from ernie_kit.downstream.tasks.examples import Example
from ernie_kit.downstream.tasks.task import Prediction


def predict(model: PathLike, file: PathLike, **options: Any) -> Iterator[Prediction]:
    """A prediction for each row. `options` are `encoding`, `columns`, `header`, and those of `load`."""
    loaded, examples = _open(model, file, **options)
    return loaded.predict_examples(examples)


def evaluate(model: PathLike, file: PathLike, **options: Any) -> dict[str, float]:
    loaded, examples = _open(model, file, **options)
    loaded.task.check(examples)
    return loaded.task.score(examples, list(loaded.predict_examples(examples)))


def _open(
    model: PathLike,
    file: PathLike,
    encoding: str = "utf-8",
    columns: Mapping[str, str] | None = None,
    header: bool | None = None,
    **options: Any,
) -> tuple[Model, list[Example]]:
    loaded = load(model, **options)
    return loaded, loaded.task.read(Path(file), encoding, columns, header)
