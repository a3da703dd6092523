"""Rows that are scored although the model was trained on them."""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ernie_kit.finetuning.examples import Example
from ernie_kit.finetuning.tasks.task import Prediction, Task
from ernie_kit.folders import atomic
from kg.errors import InputError
from masking.spans import Flags

FILE = "training_rows.npy"
"""The hashes of the training rows. The file is in the run's folder and not in the model's, because a hash
would let anyone who gets the model confirm a guess about private text."""

UNSEEN = "unseen_"
Hashes = NDArray[np.uint64]


def row_hashes(examples: Iterable[Example]) -> Hashes:
    """A hash of each row's input. It ignores the row's labels, capital letters and spacing."""

    def row_hash(example: Example) -> int:
        mentions = [example.text[start:end] for start, end in example.marked]
        parts = ("".join(text.split()).casefold() for text in (example.text, example.pair or "", *mentions))
        return int.from_bytes(hashlib.blake2b("\n".join(parts).encode(), digest_size=8).digest())

    return np.fromiter(map(row_hash, examples), np.uint64)


def find_seen(examples: Sequence[Example], trained: Hashes) -> Flags:
    # The other kind, a lookup table, overflows on 64-bit hashes in NumPy 2.0.
    return np.isin(row_hashes(examples), trained, kind="sort")


def refuse_training_rows(seen: Flags, file: object, remedy: str) -> None:
    if seen.all():
        raise InputError(
            f"Every row of {file} is also a training row, so its score would not show what the model has "
            f"learned. Give rows that are not trained on{remedy}."
        )


def save_hashes(run: Path, hashes: Hashes) -> None:
    with atomic(run / FILE) as draft:
        np.save(draft, np.unique(hashes))


def load_hashes(model: Path) -> Hashes:
    """The hashes of the run that holds this model. A model that was copied out of its run has none."""
    file = model.resolve().parent / FILE
    try:
        return np.load(file) if model.resolve().name == "model" and file.exists() else np.zeros(0, np.uint64)
    except (ValueError, EOFError) as error:
        raise InputError(
            f"{file} is damaged. Delete it: it only tells which rows were trained on."
        ) from error


def score_with_overlap(
    task: Task, examples: Sequence[Example], predictions: Sequence[Prediction], seen: Flags
) -> dict[str, float]:
    """The task's scores. If some rows were `seen` in training, add their count and the other rows' scores."""
    scores = task.score(examples, predictions)
    if not seen.any():
        return scores
    scores["rows_in_training"] = int(seen.sum())
    if unseen := np.flatnonzero(~seen).tolist():
        others = task.score([examples[row] for row in unseen], [predictions[row] for row in unseen])
        scores |= {UNSEEN + name: score for name, score in others.items()}
    return scores
