"""Putting a recipe together: the variant's, an earlier run's, the user's file, and the user's options."""

from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any

import yaml

from ernie_kit.config import FILE_TASKS, PathLike, Recipe, parse
from ernie_kit.overrides import merged, nested, read_yaml
from ernie_kit.progress import log
from kg.errors import InputError


def load_recipe(
    variant: str,
    file: PathLike | None = None,
    overrides: Mapping[str, Any] | None = None,
    inherited: Mapping[str, Any] | None = None,
) -> Recipe:
    """The variant's recipe, changed by a YAML file and then by dotted keys such as `masking.rate`."""
    values = _variant_values(variant)
    if inherited:
        values = _continued(values, inherited, is_same_variant=inherited["variant"] == variant)
    from_file = read_yaml(Path(file).expanduser()) if file is not None else {}
    strategy = parse(Recipe, values).masking.strategy
    if (
        isinstance(masking := from_file.get("masking"), dict)
        and masking.get("strategy", strategy) != strategy
    ):
        log.warning(
            "%s changes the masking of %s from %s to %s.", file, variant, strategy, masking["strategy"]
        )
    requested = merged(from_file, nested(overrides or {}))
    recipe = parse(Recipe, merged(values, requested) | {"variant": variant})
    return _require_requested_objectives(recipe, requested)


def _variant_values(variant: str) -> dict[str, Any]:
    """The variant's file in `configs/`. Its objectives are left out if the corpus cannot feed them."""
    files = {
        file.name.removesuffix(".yaml"): file
        for file in resources.files("ernie_kit.configs").iterdir()
        if file.name.endswith(".yaml")
    }
    if variant not in files:
        raise InputError(f"There is no variant '{variant}'. Choose from {', '.join(sorted(files))}.")
    values: dict[str, Any] = yaml.safe_load(files[variant].read_text("utf-8"))
    return values | {"optional": list(values["objectives"])}


def _continued(
    variant: dict[str, Any], inherited: Mapping[str, Any], is_same_variant: bool
) -> dict[str, Any]:
    """An earlier run's settings hold, except those that a different variant sets."""
    values: dict[str, Any] = merged(variant, inherited) if is_same_variant else merged(inherited, variant)
    weighted = {name for name, weight in inherited["objectives"].items() if weight}
    learned = weighted - set(inherited["optional"])
    values["optional"] = [name for name in values["objectives"] if name not in learned]
    if values["schedule"]["kind"] == "joint":
        values["schedule"]["kind"] = "continual"
    return values


def _require_requested_objectives(recipe: Recipe, requested: Mapping[str, Any]) -> Recipe:
    """An objective that the user named, gave a file for, or put in a stage is on, and is not optional."""
    with_file = [name for key, name in FILE_TASKS.items() if getattr(recipe.tasks, key)]
    staged = [name for stage in recipe.stages for name in stage.steps]
    objectives = recipe.objectives | {
        name: 1.0 for name in with_file + staged if name not in recipe.objectives
    }
    if turned_off := [name for name in staged if not objectives[name]]:
        raise InputError(f"A stage gives steps to {turned_off[0]}, whose weight in `objectives` is 0.")
    if staged:
        if unused := [name for name in with_file if name not in staged]:
            raise InputError(f"The {unused[0]} file would not be used: no stage gives that objective steps.")
        objectives = {name: weight if name in staged else 0.0 for name, weight in objectives.items()}
    named = () if "optional" in requested else requested.get("objectives", ())
    optional = [name for name in recipe.optional if name not in {*with_file, *staged, *named}]
    return recipe.model_copy(update={"objectives": objectives, "optional": optional})
