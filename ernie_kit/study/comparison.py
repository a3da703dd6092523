"""`compare`: measure several recipes against plain continued pretraining, on the user's tasks."""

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
from ernie_kit.model.entity_table import Entities
from ernie_kit.model.pretrained import Base
from ernie_kit.overrides import require_named
from ernie_kit.parallel import worker_pool
from ernie_kit.pretraining.run import PretrainingRun
from ernie_kit.progress import log
from ernie_kit.reports.comparison_page import write_comparison
from ernie_kit.study.design import CONTROL, Study, read_study
from ernie_kit.study.facts import read_facts
from ernie_kit.study.probing import probe
from ernie_kit.study.trials import check_task, plan_trials, score_trials
from ernie_kit.study.variants import VariantPlanner, model_key, short_hash
from ernie_kit.text.tokenizer import Tokenizer
from kg.errors import InputError
from kg.manifest import reading

VERSION = 1


def compare(file: PathLike, out: PathLike, *, jobs: int = 1, trust: Sequence[str] = ()) -> dict[str, Any]:
    """Run the study in `file`, and write `results.json` and `report.html` in `out`. Finished work is reused.

    `jobs` is the number of runs that train at the same time. Several jobs suit a GPU, because one small run
    leaves a GPU mostly idle.
    """
    study = read_study(Path(file).expanduser())
    out = Path(out).expanduser().absolute()
    require_named(study.model_dump(), trust, file)
    planner = VariantPlanner(study, out)
    for files in study.tasks.values():
        check_task(study, files)
    facts_key = short_hash(study.facts and read_facts(study.facts, study.templates))
    with claim(out, "comparison"), _pool(jobs) as run_all:
        runs, calls = planner.prepare()
        run_all("Pretrained", calls)
        trials = list(plan_trials(study, runs, out))
        run_all("Fine-tuned", [trial for trial in trials if not trial.file.exists()])
        distinct_runs = list(dict.fromkeys(runs.values()))
        probe_calls = [
            partial(_pretraining_figures, study, run, runs[CONTROL], out, facts_key) for run in distinct_runs
        ]
        figures_by_run = dict(zip(distinct_runs, run_all("Probed", probe_calls), strict=True))
        results = {
            "control": CONTROL,
            "seeds": study.seeds,
            "tasks": score_trials(trials, _entities_with_vectors(distinct_runs)),
            "variants": {name: figures_by_run[run] for name, run in runs.items()},
        }
        write_manifest(out / "results.json", VERSION, results)
        write_comparison(out, results, {name: run.metrics for name, run in runs.items()})
    return results


def _entities_with_vectors(runs: Sequence[PretrainingRun]) -> Entities | None:
    """The entities of the first model that has entity vectors."""
    for run in runs:
        if entities := Base(str(run.model)).entities:
            return entities
    return None


@contextmanager
def _pool(jobs: int) -> Iterator[Callable[[str, Sequence[Callable[[], Any]]], list[Any]]]:
    """Yield a function that runs a list of calls, `jobs` at a time, and returns their results."""
    import loky

    threads = {"OMP_NUM_THREADS": str(max(loky.cpu_count() // jobs, 1))}
    with worker_pool(jobs, env=threads) if jobs > 1 else nullcontext() as pool:

        def run_all(progress_label: str, calls: Sequence[Callable[[], Any]]) -> list[Any]:
            results = []
            map_calls = pool.map if pool else map
            for result in map_calls(_call_and_release, calls):
                results.append(result)
                log.info("%s %d of %d", progress_label, len(results), len(calls))
            return results

        yield run_all


def _call_and_release(call: Callable[[], Any]) -> Any:
    """Free the GPU's memory after the call, so that the other workers can use it while this one is idle."""
    result = call()
    gc.collect()
    torch.cuda.empty_cache()
    return result


def _pretraining_figures(
    study: Study, run: PretrainingRun, control: PretrainingRun, out: Path, facts_key: str
) -> dict[str, Any]:
    """The cost of a run, its held-out loss and the results of its probes.

    A model whose vocabulary differs from the control's gets only the cost, since its other figures could not
    be compared.
    """
    training = run.recipe.training
    figures = {
        "tokens": (training.steps or 0) * (training.batch_tokens or 0),
        "seconds": run.seconds,
        "run": str(run.folder.relative_to(out)),
    }
    if (
        Tokenizer.from_pretrained(str(run.model)).vocabulary
        != Tokenizer.from_pretrained(str(control.model)).vocabulary
    ):
        return figures
    records = run.metrics
    last_record = records[-1] if records else {}
    return figures | {
        "loss": last_record.get("validation/basic"),
        "probes": _probes(study, run, out, facts_key),
    }


def _probes(study: Study, run: PretrainingRun, out: Path, facts_key: str) -> Any:
    """Probe the run's model, or read the saved results. A failure is not saved, so it is tried again."""
    # The run's inputs are in the key because they decide the held-out text and the graph.
    key = short_hash(model_key(run), run.manifest["inputs"], facts_key)
    file = out / "probes" / f"{key}.json"
    if not file.exists():
        graph = run.recipe.corpus.graph
        # The run's path to the graph is out of date if the study's folder has moved since the run.
        graph_has_moved = graph and not Path(graph).exists()
        try:
            probes = probe(
                run.model,
                facts=study.facts,
                templates=study.templates,
                graph=study.graph if graph_has_moved else None,
                device=run.recipe.runtime.device,
            )
        except InputError as error:
            log.warning("%s is not probed: %s", run.folder.name, error)
            return {}
        with atomic(file) as draft:
            draft.write_text(json.dumps(probes))
    with reading(file):
        return json.loads(file.read_bytes())
