"""`compare`: several recipes against plain continued pretraining, on the user's own tasks."""

import gc
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import torch

from ernie_kit.config import PathLike
from ernie_kit.folders import atomic, claim, write_manifest
from ernie_kit.model.pretrained import Base
from ernie_kit.overrides import require_named
from ernie_kit.parallel import worker_pool
from ernie_kit.pretraining.run import PretrainingRun
from ernie_kit.progress import log
from ernie_kit.reports.comparison_page import write_comparison
from ernie_kit.study.arms import Arms, model_key, short_hash
from ernie_kit.study.design import CONTROL, Study, read_study
from ernie_kit.study.facts import read_facts
from ernie_kit.study.probing import probe
from ernie_kit.study.trials import check_task, plan_trials, score_trials
from kg.errors import InputError
from kg.manifest import reading

VERSION = 1


def compare(file: PathLike, out: PathLike, *, jobs: int = 1, trust: Sequence[str] = ()) -> dict[str, Any]:
    """Run the study in `file`, and write `results.json` and `report.html` in `out`. Finished work is reused.

    `jobs` runs go on at once, which suits a GPU: a small one leaves it mostly idle.
    """
    study = read_study(Path(file).expanduser())
    out = Path(out).expanduser().absolute()
    require_named(study.model_dump(), trust, file)
    arms = Arms(study, out)
    for files in study.tasks.values():
        check_task(study, files)
    facts = short_hash(study.facts and read_facts(study.facts, study.templates))
    with claim(out, "comparison"), _pool(jobs) as run_all:
        runs, calls = arms.prepare()
        run_all("Pretrained", calls)
        trials = list(plan_trials(study, runs, out))
        run_all("Fine-tuned", [trial for trial in trials if not trial.file.exists()])
        distinct = list(dict.fromkeys(runs.values()))
        probed = run_all(
            "Probed", [partial(_pretraining, study, run, runs[CONTROL], out, facts) for run in distinct]
        )
        variants = {name: probed[distinct.index(run)] for name, run in runs.items()}
        known = next(filter(None, (Base(str(run.model)).entities for run in distinct)), None)
        results = {
            "control": CONTROL,
            "seeds": study.seeds,
            "tasks": score_trials(trials, known),
            "variants": variants,
        }
        write_manifest(out / "results.json", VERSION, results)
        write_comparison(out, results, {name: run.metrics for name, run in runs.items()})
    return results


@contextmanager
def _pool(jobs: int) -> Iterator[Callable[[str, Sequence[Callable[[], Any]]], list[Any]]]:
    """A function that makes calls, `jobs` at a time, and returns their results."""
    import loky

    threads = {"OMP_NUM_THREADS": str(max(loky.cpu_count() // jobs, 1))}
    with worker_pool(jobs, env=threads) if jobs > 1 else nullcontext() as pool:

        def run_all(done: str, calls: Sequence[Callable[[], Any]]) -> list[Any]:
            results = []
            for result in (pool.map if pool else map)(_call_and_release, calls):
                results.append(result)
                log.info("%s %d of %d", done, len(results), len(calls))
            return results

        yield run_all


def _call_and_release(call: Callable[[], Any]) -> Any:
    """An idle worker must not keep the GPU's memory from the others."""
    result = call()
    gc.collect()
    torch.cuda.empty_cache()
    return result


def _pretraining(
    study: Study, run: PretrainingRun, control: PretrainingRun, out: Path, facts: str
) -> dict[str, Any]:
    """Its cost and its probes. Those of another vocabulary would not compare, so it has none."""
    training = run.recipe.training
    model = Base(str(run.model))
    figures = {
        "tokens": (training.steps or 0) * (training.batch_tokens or 0),
        "seconds": run.seconds,
        "run": str(run.folder.relative_to(out)),
    }
    if model.shape.vocab_size != Base(str(control.model)).shape.vocab_size:
        return figures
    return figures | {
        "loss": (run.metrics or [{}])[-1].get("validation/basic"),
        "probes": _probes(study, run, out, facts),
    }


def _probes(study: Study, run: PretrainingRun, out: Path, facts: str) -> Any:
    """The run's inputs decide the held-out text and the graph. A failed probe is tried again next time."""
    file = out / "probes" / f"{short_hash(model_key(run), run.manifest['inputs'], facts)}.json"
    if not file.exists():
        graph = run.recipe.corpus.graph
        moved = graph and not Path(graph).exists()  # The study's folder has moved since the run.
        try:
            probes = probe(
                run.model,
                facts=study.facts,
                templates=study.templates,
                graph=study.graph if moved else None,
                device=run.recipe.runtime.device,
            )
        except InputError as error:
            log.warning("%s is not probed: %s", run.folder.name, error)
            return {}
        with atomic(file) as draft:
            draft.write_text(json.dumps(probes))
    with reading(file):
        return json.loads(file.read_bytes())
