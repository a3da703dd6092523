"""A recipe: every setting of a run. docs/configuration.md describes the keys.

`None` in `training` and `runtime` means "derive it from the base, the corpus and the device".
"""

import difflib
import os
from collections.abc import Iterable, Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from ernie_kit.progress import log
from kg.errors import InputError
from kg.files import read_lines
from masking import Strategy, load_strategy

PathLike = str | os.PathLike[str]
Paths = PathLike | Sequence[PathLike]


def _as_text(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | os.PathLike) else value


Name = Annotated[str, BeforeValidator(_as_text)]
Names = Annotated[list[Name], BeforeValidator(_as_list)]
Count = Annotated[int, Field(ge=1)]
Amount = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, lt=1)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _know_every_key(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                close = difflib.get_close_matches(str(key), cls.model_fields, n=1)
                hint = (
                    f"Did you mean '{close[0]}'?" if close else f"The keys are {', '.join(cls.model_fields)}."
                )
                raise ValueError(f"unknown key '{key}'. {hint}")
        return values


class CorpusConfig(Section):
    paths: Names = []
    names: Name | None = None
    graph: Name | None = None
    titles: Name | None = None
    language: str = "en"
    header: bool | None = None
    linker: str | None = None
    spacy: Name | None = None
    tags: bool | None = None
    segmenter: str = "jieba"
    encoding: str = "utf-8"
    names_encoding: str | None = None
    text_field: str = "text"
    documents: Literal["lines", "blocks"] | None = None
    spans: bool = True
    holdout: float = Field(default=0.05, ge=0, le=0.5)
    vocabulary_size: int = Field(default=16_000, ge=100)

    @property
    def linker_kind(self) -> str | None:
        """A corpus is linked if it has a graph or titles, or names a linker."""
        return self.linker or ("evidence" if self.graph or self.titles else None)


class MaskingConfig(Section):
    strategy: str = "knowledge"
    options: dict[str, Any] = {}
    rate: float = Field(default=0.15, gt=0, lt=1)
    per_token: bool = False

    def load(self) -> Strategy:
        return load_strategy(self.strategy, **self.options)


class StageConfig(Section):
    share: float = Field(default=1.0, gt=0)
    strategy: str | None = None


class TrainingConfig(Section):
    steps: Count | None = None
    batch_tokens: Annotated[int, Field(ge=8)] | None = None
    max_length: Annotated[int, Field(ge=8)] | None = None
    lr: Amount | None = None
    warmup: Share = 0.1
    weight_decay: Amount = 0.01
    clip: float = Field(default=1.0, gt=0)
    dropout: Share | None = None
    head_steps: Annotated[int, Field(ge=0)] | None = None
    validation_tokens: Annotated[int, Field(ge=0)] | None = None
    seed: int = Field(default=0, ge=0, lt=2**32)


class RuntimeConfig(Section):
    """How the run is carried out. These alone may change when it resumes."""

    device: str | None = None
    precision: Literal["bf16", "fp32"] | None = None
    compile: bool | None = None
    micro_batch_tokens: Count | None = None
    workers: Count | None = None
    log_every: Count = 10
    validate_every: Count | None = None
    save_every: Count | None = None
    trackers: Names = []


class Recipe(Section):
    base: Name | None = None
    scratch: str | None = None
    corpus: CorpusConfig = CorpusConfig()
    masking: MaskingConfig = MaskingConfig()
    objectives: dict[str, Amount] = {"mlm": 1.0}
    stages: list[StageConfig] = Field(default=[StageConfig()], min_length=1)
    training: TrainingConfig = TrainingConfig()
    runtime: RuntimeConfig = RuntimeConfig()


AnySection = TypeVar("AnySection", bound=Section)


def parse(section: type[AnySection], values: Mapping[str, Any]) -> AnySection:
    try:
        return section.model_validate(dict(values))
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        if fault["type"] == "value_error":
            problem = str(fault["ctx"]["error"])
        else:
            problem = f"{fault['msg']}, not {fault['input']!r}."
        raise InputError(f"Bad setting{f' {place}' if place else ''}: {problem}") from error


def given(values: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that were set."""
    return {key: value for key, value in values.items() if value is not None}


def parse_corpus_config(paths: Paths, settings: Mapping[str, Any]) -> CorpusConfig:
    return parse(CorpusConfig, given(settings) | {"paths": paths})


def load_recipe(
    variant: str, file: PathLike | None = None, overrides: Mapping[str, Any] | None = None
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
    if file is not None:
        own, values = parse(Recipe, values).masking.strategy, _merged(values, read_yaml(Path(file)))
        if isinstance(masking := values.get("masking"), dict) and masking.get("strategy", own) != own:
            log.warning(
                "%s changes the masking of %s from %s to %s.", file, variant, own, masking["strategy"]
            )
    for key, value in (overrides or {}).items():
        for part in reversed(key.split(".")):
            value = {part: value}
        values = _merged(values, value)
    return parse(Recipe, values)


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        values = yaml.safe_load("\n".join(read_lines(path))) or {}
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from error
    if not isinstance(values, dict):
        raise InputError(f"{path} must hold `key: value` lines, such as `training: {{steps: 1000}}`.")
    return values


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """`KEY=VALUE` strings, each value read as YAML."""
    values = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set {assignment}: write KEY=VALUE, such as masking.rate=0.2.")
        try:
            values[key.strip()] = yaml.safe_load(value)
        except yaml.YAMLError as error:
            raise InputError(f"--set {assignment}: the value is not valid YAML. Put it in quotes.") from error
    return values


def _merged(old: Any, new: Any) -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _merged(old.get(key), value) for key, value in new.items()}
    return new
