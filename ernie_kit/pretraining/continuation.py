"""`--from`: what a new run takes over from a finished one."""

from collections.abc import Mapping
from typing import Any

from ernie_kit.pretraining.run import PretrainingRun
from kg.errors import InputError


def inherited_settings(earlier: PretrainingRun, requested: Mapping[str, Any]) -> dict[str, Any]:
    """The earlier run's recipe, with its model as the base."""
    if not earlier.is_started or not earlier.model.exists():
        raise InputError(
            f"--from {earlier.folder}: that is not a finished run. Give the folder that holds model/."
        )
    if requested.get("base") or requested.get("scratch"):
        raise InputError("--from starts from that run's model. Leave out --base and --scratch.")
    recipe = earlier.recipe
    values = recipe.model_dump(exclude={"scratch", "stages", "runtime", "from_run"})
    values["base"] = str(earlier.model)
    values["optional"] = [name for name in recipe.optional if name not in earlier.trained]
    values["fusion"]["vectors"] = None
    values["training"] |= {"steps": None, "head_steps": None, "lr": None}
    values["schedule"]["replay"] = None
    if not requested.get("corpus.paths"):
        kept = {key: values["corpus"][key] for key in ("linker", "segmenter", "holdout", "encoding")}
        values["corpus"] = kept | {"paths": earlier.store_paths}
    values["objectives"] = {
        name: weight
        for name, weight in recipe.objectives.items()
        if ":" not in name or name in earlier.trained
    }
    values["objectives"] |= {name: 1.0 for name in earlier.trained if not recipe.objectives.get(name)}
    return values
