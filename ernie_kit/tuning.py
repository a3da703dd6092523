"""`finetune`: train a model on a task."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ernie_kit.config import PathLike, Paths, given, parse
from ernie_kit.finetuning.job import Finetuning
from ernie_kit.finetuning.run import FinetuningRun
from ernie_kit.finetuning.settings import FinetuningSettings
from ernie_kit.finetuning.tasks.catalogue import TASKS
from ernie_kit.linking.job import LinkSettings, LinkTraining
from ernie_kit.model.pretrained import base_at
from ernie_kit.overrides import nested
from kg.errors import InputError


def finetune(
    task: str,
    model: PathLike,
    train: PathLike,
    out: PathLike,
    *,
    dev: PathLike | None = None,
    names: Paths | None = None,
    graph: PathLike | None = None,
    overrides: Mapping[str, Any] | None = None,
    **options: Any,
) -> FinetuningRun:
    """Train `model` on a task, and save in `out/model` the epoch that is best on `dev`, or else the last.

    `options` are the keys of `FinetuningSettings`, and `overrides` are the same as dotted keys. The same call
    resumes a stopped run. The task `link` also needs `names` or a `graph`.
    """
    if task != "link" and task not in TASKS:
        raise InputError(f"There is no task '{task}'. Choose from {', '.join(TASKS)}, link.")
    knowledge = given({"corpus.names": names or None, "corpus.graph": graph})
    if knowledge and task != "link":
        raise InputError(f"--names and --graph are for the task link, not {task}.")
    values = nested({**(overrides or {}), **knowledge, **given(options)})
    files = {name: Path(file).expanduser() for name, file in (("train", train), ("dev", dev)) if file}
    run = FinetuningRun(Path(out).expanduser())
    if task == "link":
        LinkTraining(run, base_at(model), files, parse(LinkSettings, values)).execute()
    else:
        Finetuning(run, task, base_at(model), files, parse(FinetuningSettings, values)).execute()
    return run
