"""`pretrain --dry-run`: the plan of a run, without training."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ernie_kit.config import PathLike, Paths
from ernie_kit.pretraining.job import Pretraining
from ernie_kit.pretraining.plan import Plan
from ernie_kit.pretraining.request import read_recipe
from ernie_kit.pretraining.run import PretrainingRun


def plan_pretraining(
    variant: str,
    corpus: Paths | None,
    out: PathLike,
    *,
    config: PathLike | None = None,
    overrides: Mapping[str, Any] | None = None,
    **options: Any,
) -> dict[str, Any]:
    """What `pretrain` would do: `stages`, the resolved `config` and a `summary`. It leaves `out` alone."""
    # The plan maps the store's files, so no variable may hold the plan when they are removed.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        return _outline(make_plan(variant, corpus, Path(out), Path(scratch), config, overrides, options))


def make_plan(
    variant: str,
    corpus: Paths | None,
    out: Path,
    scratch: Path,
    config: PathLike | None,
    overrides: Mapping[str, Any] | None,
    options: Mapping[str, Any],
) -> Plan:
    """The plan of a run in `out`. Any raw text is prepared in `scratch`."""
    run = PretrainingRun(out.expanduser())
    job = Pretraining(run, read_recipe(variant, corpus, config, overrides, options))
    if run.is_started:
        job.require_same_run()
    return Plan.make(job.inputs, job.inputs.corpus.store(scratch), job.hardware, run)


def _outline(plan: Plan) -> dict[str, Any]:
    plan.warn()
    stages = [stage.leads for stage in plan.schedule.stages]
    return {"stages": stages, "config": plan.recipe.model_dump(), "summary": plan.describe()}
