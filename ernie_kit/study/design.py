"""A comparison's file. docs/comparing.md describes the keys."""

import re
from os.path import expandvars
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field, StringConstraints

from ernie_kit.config import Count, NameOrPath, NamesOrPaths, OptionalNamesOrPaths, Section, parse
from ernie_kit.overrides import read_yaml
from kg.errors import InputError

CONTROL = "bert"
Label = Annotated[str, StringConstraints(pattern=r"^\w[\w .+-]*$")]
"""It names a folder."""


class Arm(Section):
    variant: str | None = None
    """By default, the arm's own name."""
    set: dict[str, Any] = {}
    finetune: dict[str, Any] = {}
    tasks: list[str] | None = None


class TaskFiles(Section):
    task: str
    train: NameOrPath
    dev: NameOrPath | None = None
    test: NameOrPath | None = None
    finetune: dict[str, Any] = {}


def _as_arms(value: Any) -> Any:
    if isinstance(value, list):
        value = {
            name: arm
            for own in value
            for name, arm in (own if isinstance(own, dict) else {str(own): {}}).items()
        }
    return (
        {CONTROL: {}} | {name: arm or {} for name, arm in value.items()} if isinstance(value, dict) else value
    )


class Study(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    corpus: NamesOrPaths
    base: NameOrPath | None = None
    scratch: str | None = None
    start: dict[str, Any] | None = None
    """Recipe keys of a `bert` run that every arm then continues."""
    names: OptionalNamesOrPaths = []
    graph: NameOrPath | None = None
    titles: NameOrPath | None = None
    steps: Count | None = None
    batch_tokens: Count | None = None
    set: dict[str, Any] = {}
    variants: Annotated[dict[Label, Arm], BeforeValidator(_as_arms)]
    tasks: dict[Label, TaskFiles] = {}
    facts: NameOrPath | None = None
    templates: NameOrPath | None = None
    seeds: int = Field(default=3, ge=1)


def read_study(path: Path) -> Study:
    """Its paths count from its own folder, and may hold `$VARIABLES`."""
    values = read_yaml(path)
    study = parse(Study, values)

    def found(name: str, must_exist: bool = True) -> str:
        expanded = path.parent.absolute() / Path(expandvars(name)).expanduser()
        if expanded.exists() or re.search(r"[*?]", name):
            return str(expanded)
        if must_exist:
            raise InputError(f"{path} names {expanded}, which does not exist.")
        return name

    def located(section: Section, keys: tuple[str, ...]) -> dict[str, str]:
        return {key: found(name, key != "base") for key in keys if (name := getattr(section, key))}

    for name, arm in study.variants.items():
        if unknown := set(arm.tasks or ()) - study.tasks.keys():
            raise InputError(
                f"{path}: {name} names the task '{unknown.pop()}', which is not among the tasks."
            )
    tasks = {
        name: own.model_copy(update=located(own, ("train", "dev", "test")))
        for name, own in study.tasks.items()
    }
    whole = located(study, ("base", "graph", "titles", "facts", "templates"))
    lists = {"corpus": list(map(found, study.corpus)), "names": list(map(found, study.names))}
    return study.model_copy(update=whole | lists | {"tasks": tasks})
