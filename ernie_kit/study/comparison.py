"""`compare`: several recipes against plain continued pretraining, on the user's own tasks."""

import gc
import json
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch

from ernie_kit.config import PathLike, parse
from ernie_kit.downstream.finetuning import finetune
from ernie_kit.downstream.model import load
from ernie_kit.downstream.settings import Spec, Tuning
from ernie_kit.downstream.tasks.catalogue import task_class
from ernie_kit.folders import atomic, claim, digest, remove
from ernie_kit.model.pretrained import Base
from ernie_kit.pages.comparison import write_comparison
from ernie_kit.progress import log
from ernie_kit.recipes import nested, require_named
from ernie_kit.study.arms import Arms, short_hash
from ernie_kit.study.design import CONTROL, Study, TaskFiles, read_study
from ernie_kit.study.probing import probe
from ernie_kit.study.statistics import summarise
from ernie_kit.training.run import Run
from kg.errors import InputError

LINKED = ", rows with a link"


def compare(file: PathLike, out: PathLike, *, jobs: int = 1, trust: Sequence[str] = ()) -> dict[str, Any]:
    """Run the study in `file`, and write `results.json` and `report.html` in `out`. Finished work is reused.

    `jobs` runs go on at once, which suits a GPU: a small one leaves it mostly idle.
    """
    study, out = read_study(Path(file).expanduser()), Path(out).expanduser().absolute()
    require_named(study.model_dump(), trust, file)
    arms = Arms(study, out)
    for files in study.tasks.values():
        _check(study, files)
    with claim(out, "comparison"), _pool(jobs) as run_all:
        runs, calls = arms.prepare()
        run_all("Pretrained", calls)
        trials = list(_trials(study, runs, out))
        run_all("Fine-tuned", [trial for trial in trials if not trial.file.exists()])
        distinct = list(dict.fromkeys(runs.values()))
        probed = run_all(
            "Probed", [partial(_pretraining, study, run, runs[CONTROL], out) for run in distinct]
        )
        variants = {name: probed[distinct.index(run)] for name, run in runs.items()}
        results = {"control": CONTROL, "seeds": study.seeds, "tasks": _tables(trials), "variants": variants}
        with atomic(out / "results.json") as draft:
            draft.write_text(json.dumps(results, indent=2, ensure_ascii=False), "utf-8")
        write_comparison(out, results, {name: run.metrics for name, run in runs.items()})
    return results


@dataclass(frozen=True)
class Trial:
    """One arm on one task with one seed. Its score is kept, and its model is not."""

    task: str
    arm: str
    model: Path
    files: TaskFiles
    settings: dict[str, Any]
    known: Path | None
    """A knowledge model of the study, whose entities decide which rows have a link."""
    file: Path

    def __call__(self) -> None:
        started, files, folder = time.perf_counter(), self.files, self.file.with_suffix("")
        run = finetune(files.task, self.model, files.train, folder, dev=files.dev, overrides=self.settings)
        seconds, tuning = time.perf_counter() - started, parse(Tuning, nested(self.settings))
        model = load(run.model, device=tuning.runtime.device, trust=tuning.segmenters)
        examples = model.task.read(Path(files.test or files.dev or ""), tuning.encoding, header=tuning.header)
        predictions, metric = list(model.predict_examples(examples)), model.task.metric
        scores = {"": model.task.score(examples, predictions)[metric]}
        if self.known and (entities := Base(str(self.known)).entities):
            links = [[m.entity for m in e.links or () if m.score > tuning.link_threshold] for e in examples]
            if rows := [row for row, own in enumerate(links) if (entities.rows(own) >= 0).any()]:
                scores[LINKED] = model.task.score(
                    [examples[r] for r in rows], [predictions[r] for r in rows]
                )[metric]
        chosen = run.scores[metric] if run.scores["scored_on"] == "dev" else None
        with atomic(self.file) as draft:
            draft.write_text(
                json.dumps({"metric": metric, "scores": scores, "dev": chosen, "seconds": seconds})
            )
        remove(folder)


def _check(study: Study, files: TaskFiles) -> None:
    """So that a fault in a task's settings or files does not show only after the pretraining."""
    if not (files.dev or files.test):
        raise InputError(f"The task on {files.train} needs a `dev` or a `test` file to be scored on.")
    for arm in study.variants.values():
        tuning = parse(Tuning, nested(files.finetune | arm.finetune))
    spec = Spec(name=files.task, max_length=0, columns=tuning.columns, kind=tuning.kind or "single")
    task = task_class(files.task)(spec)
    for path in filter(None, (files.train, files.dev, files.test)):
        task.check(task.read(Path(path), tuning.encoding, header=tuning.header))


def _trials(study: Study, runs: Mapping[str, Run], out: Path) -> Iterator[Trial]:
    bases = {name: Base(str(run.model)) for name, run in runs.items()}
    known = next((runs[name].model for name, base in bases.items() if base.shape.fusion), None)
    for task, files in study.tasks.items():
        data = digest(*(Path(path) for path in (files.train, files.dev, files.test) if path))
        for name, arm in study.variants.items():
            for seed in (
                range(study.seeds) if name == CONTROL or arm.tasks is None or task in arm.tasks else ()
            ):
                settings = files.finetune | arm.finetune | {"seed": seed}
                key = short_hash(
                    files.task, data, bases[name].fingerprint, sorted(settings.items()), bool(known)
                )
                yield Trial(
                    task,
                    name,
                    runs[name].model,
                    files,
                    settings,
                    known,
                    out / "tasks" / task / name / f"{seed}-{key}.json",
                )


@contextmanager
def _pool(jobs: int) -> Iterator[Callable[[str, Sequence[Callable[[], Any]]], list[Any]]]:
    """A function that makes calls, `jobs` at a time, and returns their results."""
    import loky

    threads = {"OMP_NUM_THREADS": str(max(loky.cpu_count() // jobs, 1))}
    pool = loky.ProcessPoolExecutor(jobs, env=threads) if jobs > 1 else None

    def run_all(done: str, calls: Sequence[Callable[[], Any]]) -> list[Any]:
        results = []
        for result in (pool.map if pool else map)(_call_and_release, calls):
            results.append(result)
            log.info("%s %d of %d", done, len(results), len(calls))
        return results

    try:
        yield run_all
    finally:
        if pool:
            pool.shutdown(kill_workers=True)


def _call_and_release(call: Callable[[], Any]) -> Any:
    """An idle worker must not keep the GPU's memory from the others."""
    result = call()
    gc.collect()
    torch.cuda.empty_cache()
    return result


def _tables(trials: list[Trial]) -> dict[str, Any]:
    tables: dict[str, Any] = {}
    for trial in trials:
        result = json.loads(trial.file.read_bytes())
        for part, score in result["scores"].items():
            table = {
                "metric": result["metric"],
                "scored_on": "test" if trial.files.test else "dev",
                "variants": {},
            }
            arms = tables.setdefault(trial.task + part, table)["variants"]
            arms.setdefault(trial.arm, []).append((score, None if part else result["dev"], result["seconds"]))
    for table in tables.values():
        control = [score for score, _, _ in table["variants"][CONTROL]]
        for name, own in table["variants"].items():
            scores, chosen, seconds = zip(*own, strict=True)
            extra = {
                "dev": None if None in chosen else sum(chosen) / len(own),
                "seconds": sum(seconds) / len(own),
            }
            table["variants"][name] = summarise(scores, None if name == CONTROL else control) | extra
    return tables


def _pretraining(study: Study, run: Run, control: Run, out: Path) -> dict[str, Any]:
    """Its cost and its probes. Those of another vocabulary would not compare, so it has none."""
    training, file = (
        run.recipe.training,
        out
        / "probes"
        / f"{short_hash(Base(str(run.model)).fingerprint, study.facts and digest(Path(study.facts)))}.json",
    )
    figures = {
        "tokens": (training.steps or 0) * (training.batch_tokens or 0),
        "seconds": run.seconds,
        "run": str(run.folder.relative_to(out)),
    }
    if Base(str(run.model)).shape.vocab_size != Base(str(control.model)).shape.vocab_size:
        return figures
    if not file.exists():
        try:
            probes = probe(run.model, facts=study.facts, device=run.recipe.runtime.device)
        except InputError as error:
            log.warning("%s is not probed: %s", run.folder.name, error)
            return figures
        with atomic(file) as draft:
            draft.write_text(json.dumps(probes))
    return figures | {
        "loss": run.metrics[-1].get("validation/basic"),
        "probes": json.loads(file.read_bytes()),
    }
