"""Putting a recipe together: the variant's, an earlier run's, the user's file, and the user's options."""

import re
from collections.abc import Iterable, Iterator, Mapping
from importlib import resources
from pathlib import Path
from typing import Any

import yaml

from ernie_kit.config import PathLike, Recipe, parse
from ernie_kit.progress import log
from kg.errors import InputError
from kg.files import read_lines
from masking.plugins import PLUGIN_PATH

FILE_TASKS = {"relevance": "relevance", "discourse": "discourse", "dialogues": "dialogue"}
"""The `tasks` keys that name a file, with the objective that each turns on."""


def load_recipe(
    variant: str,
    file: PathLike | None = None,
    overrides: Mapping[str, Any] | None = None,
    inherited: Mapping[str, Any] | None = None,
) -> Recipe:
    """The variant's recipe, changed by a YAML file and then by dotted keys such as `masking.rate`."""
    shipped = {
        item.name.removesuffix(".yaml"): item
        for item in resources.files("ernie_kit.configs").iterdir()
        if item.name.endswith(".yaml")
    }
    if variant not in shipped:
        raise InputError(f"There is no variant '{variant}'. Choose from {', '.join(sorted(shipped))}.")
    values = yaml.safe_load(shipped[variant].read_text("utf-8"))
    values["optional"] = list(values["objectives"])
    if inherited:
        values = _continued(values, inherited, same=inherited["variant"] == variant)
    asked = read_yaml(Path(file).expanduser()) if file is not None else {}
    own = parse(Recipe, values).masking.strategy
    if isinstance(masking := asked.get("masking"), dict) and masking.get("strategy", own) != own:
        log.warning("%s changes the masking of %s from %s to %s.", file, variant, own, masking["strategy"])
    asked = _merged(asked, nested(overrides or {}))
    return _with_wishes(parse(Recipe, _merged(values, asked) | {"variant": variant}), asked)


def _continued(own: dict[str, Any], inherited: Mapping[str, Any], same: bool) -> dict[str, Any]:
    """An earlier run's settings hold, bar those that another variant makes its own."""
    values: dict[str, Any] = _merged(own, inherited) if same else _merged(inherited, own)
    learned = {name for name, weight in inherited["objectives"].items() if weight} - set(
        inherited["optional"]
    )
    values["optional"] = [name for name in values["objectives"] if name not in learned]
    values["schedule"]["kind"] = values["schedule"]["kind"].replace("joint", "continual")
    return values


def require_named(values: Any, named: Any, source: object) -> None:
    """Refuse a `module:object` among a file's `values` that is not also among what the user `named`."""
    if unnamed := sorted(set(_code_in(values)).difference(_code_in(named))):
        raise InputError(f"{source} runs the code '{unnamed[0]}'. To allow that, add --trust {unnamed[0]}")


def _code_in(values: Any) -> Iterator[str]:
    """Any key or value that has the form of a plugin. A dotted key may end in an objective's name."""
    if isinstance(values, Mapping):
        values = [
            *(re.sub(r"^(objectives|schedule\.budgets)\.", "", str(key)) for key in values),
            *values.values(),
        ]
    if isinstance(values, list | tuple):
        for value in values:
            yield from _code_in(value)
    elif isinstance(values, str) and PLUGIN_PATH.fullmatch(values):
        yield values


def nested(dotted: Mapping[str, Any]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in dotted.items():
        # An objective may be `package.module:Class`.
        for part in reversed(
            key.split(".", key.startswith("objectives.") + 2 * key.startswith("schedule.budgets.") or -1)
        ):
            value = {part: value}
        values = _merged(values, value)
    return values


def _with_wishes(recipe: Recipe, asked: Mapping[str, Any]) -> Recipe:
    """An objective that the user named, gave a file for, or put in a stage is on, and is not optional."""
    implied = [name for key, name in FILE_TASKS.items() if getattr(recipe.tasks, key)]
    staged = [name for stage in recipe.stages for name in stage.steps]
    objectives = recipe.objectives | {name: 1.0 for name in implied + staged if name not in recipe.objectives}
    if off := [name for name in staged if not objectives[name]]:
        raise InputError(f"A stage gives steps to {off[0]}, whose weight in `objectives` is 0.")
    if staged and (idle := [name for name in implied if name not in staged]):
        raise InputError(f"The {idle[0]} file would not be used: no stage gives that objective steps.")
    if staged:
        objectives = {name: weight if name in staged else 0.0 for name, weight in objectives.items()}
    named = {*implied, *staged, *(() if "optional" in asked else asked.get("objectives", ()))}
    optional = [name for name in recipe.optional if name not in named]
    return recipe.model_copy(update={"objectives": objectives, "optional": optional})


class _UniqueKeyLoader(yaml.SafeLoader):
    """YAML forbids a repeated key, but PyYAML would keep only its last value."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.YAMLError(f"line {key.start_mark.line + 1} repeats the key '{key.value}'.")
            seen.add(str(key.value))
        return node


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        text = "\n".join(read_lines(path, advice="Save it as UTF-8."))
        values = yaml.load(text, _UniqueKeyLoader) or {}
    except RecursionError as error:
        raise InputError(f"{path} is nested too deeply.") from error
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from error
    if not isinstance(values, dict):
        raise InputError(f"{path} must hold `key: value` lines, such as `training: {{steps: 1000}}`.")
    return values


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """`KEY=VALUE` strings, each value read as YAML."""
    values: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set {assignment}: write KEY=VALUE, such as masking.rate=0.2.")
        if key.strip() in values:
            raise InputError(f"--set {key.strip()} is given twice, and takes one value. Give it once.")
        try:
            values[key.strip()] = yaml.safe_load(value)
        except yaml.YAMLError as error:
            raise InputError(f"--set {assignment}: the value is not valid YAML. Put it in quotes.") from error
    return values


def _merged(old: Any, new: Any) -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _merged(old.get(key), value) for key, value in new.items()}
    return new
