"""Settings as users give them: YAML files, dotted keys, and `--set` assignments."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from kg.errors import InputError
from kg.files import read_lines
from masking.plugins import PLUGIN_PATH

_OBJECTIVE_SECTION = re.compile(r"^(objectives|schedule\.budgets)\.")
"""The start of a dotted key that ends in an objective's name."""


def require_named(values: Any, named: Any, source: object) -> None:
    """Refuse a `module:object` among a file's `values` that is not also among what the user `named`."""
    if unnamed := sorted(set(_code_in(values)).difference(_code_in(named))):
        raise InputError(f"{source} runs the code '{unnamed[0]}'. To allow that, add --trust {unnamed[0]}")


def _code_in(values: Any) -> Iterator[str]:
    """Any key or value that has the form of a plugin. A dotted key may end in an objective's name."""
    if isinstance(values, Mapping):
        values = [
            *(_OBJECTIVE_SECTION.sub("", str(key)) for key in values),
            *values.values(),
        ]
    if isinstance(values, list | tuple):
        for value in values:
            yield from _code_in(value)
    elif isinstance(values, str) and PLUGIN_PATH.fullmatch(values):
        yield values


def nested(dotted: Mapping[str, Any]) -> dict[str, Any]:
    """`{"masking.rate": 0.2}` as `{"masking": {"rate": 0.2}}`."""
    values: dict[str, Any] = {}
    for key, value in dotted.items():
        # An objective's name may hold dots, as in `objectives.package.module:Class`.
        section = _OBJECTIVE_SECTION.match(key)
        parts = key.split(".", section[0].count(".") if section else -1)
        for part in reversed(parts):
            value = {part: value}
        values = merged(values, value)
    return values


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


def merged(old: Any, new: Any) -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: merged(old.get(key), value) for key, value in new.items()}
    return new
