"""The study file, which describes a comparison. docs/comparing.md explains its keys."""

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
"""The name of a variant or a task. It becomes a folder's name, so only safe characters are allowed."""


class Variant(Section):
    """One entry under the study's `variants`."""

    variant: str | None = None
    """The built-in recipe that this entry starts from. By default, it is the recipe with the entry's name."""
    set: dict[str, Any] = {}
    """The recipe keys that this variant changes."""
    finetune: dict[str, Any] = {}
    """The fine-tuning settings that this variant changes."""
    tasks: list[str] | None = None
    """The tasks to run. By default, all of them are run. The control always runs all of them."""


class TaskFiles(Section):
    task: str
    train: NameOrPath
    dev: NameOrPath | None = None
    test: NameOrPath | None = None
    finetune: dict[str, Any] = {}


def _as_variants(value: Any) -> Any:
    """Accept a list as well as a mapping, and add the control as the first variant."""
    if isinstance(value, list):
        by_name: dict[Any, Any] = {}
        for entry in value:
            by_name |= entry if isinstance(entry, dict) else {str(entry): {}}
        value = by_name
    if not isinstance(value, dict):
        return value  # pydantic reports the wrong type.
    return {CONTROL: {}} | {name: settings or {} for name, settings in value.items()}


class Study(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    corpus: NamesOrPaths
    base: NameOrPath | None = None
    scratch: str | None = None
    start: dict[str, Any] | None = None
    """Recipe keys of a `bert` run that every variant then continues."""
    names: OptionalNamesOrPaths = []
    graph: NameOrPath | None = None
    titles: NameOrPath | None = None
    steps: Count | None = None
    batch_tokens: Count | None = None
    set: dict[str, Any] = {}
    variants: Annotated[dict[Label, Variant], BeforeValidator(_as_variants)]
    tasks: dict[Label, TaskFiles] = {}
    facts: NameOrPath | None = None
    templates: NameOrPath | None = None
    seeds: int = Field(default=3, ge=1)


def read_study(path: Path) -> Study:
    """Read a study file. Paths in it are relative to the file's folder, and may hold `$VARIABLES`."""
    study = parse(Study, read_yaml(path))

    def resolve(name: str, must_exist: bool = True) -> str:
        expanded = path.parent.absolute() / Path(expandvars(name)).expanduser()
        if expanded.exists() or re.search(r"[*?]", name):
            return str(expanded)
        if must_exist:
            raise InputError(f"{path} names {expanded}, which does not exist.")
        return name

    def resolve_keys(section: Section, keys: tuple[str, ...]) -> dict[str, Any]:
        # `base` need not be a path: it may name a model on the hub.
        return {
            key: resolve(name, must_exist=key != "base") for key in keys if (name := getattr(section, key))
        }

    for name, variant in study.variants.items():
        if unknown := set(variant.tasks or ()) - study.tasks.keys():
            raise InputError(
                f"{path}: {name} names the task '{unknown.pop()}', which is not among the tasks."
            )
    tasks = {
        name: files.model_copy(update=resolve_keys(files, ("train", "dev", "test")))
        for name, files in study.tasks.items()
    }
    resolved = resolve_keys(study, ("base", "graph", "titles", "facts", "templates"))
    resolved["corpus"] = [resolve(name) for name in study.corpus]
    resolved["names"] = [resolve(name) for name in study.names]
    return study.model_copy(update=resolved | {"tasks": tasks})
