"""A recipe: every setting of a run. docs/configuration.md describes the keys.

`None` in `training` and `runtime` means "derive it from the base, the corpus and the device".
"""

import difflib
import os
import reprlib
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from ernie_kit.hub import expand_home
from kg.errors import InputError
from masking import Strategy, load_strategy

PathLike = str | os.PathLike[str]
Paths = PathLike | Sequence[PathLike]


def _as_text(value: Any) -> Any:
    return expand_home(os.fspath(value)) if isinstance(value, str | os.PathLike) else value


def _as_label(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool | int | float) else value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | os.PathLike) else value


def _as_optional_list(value: Any) -> Any:
    return _as_list(value or [])


def _as_words(value: Any) -> Any:
    """`--set corpus.names_columns=id,name` needs no brackets, which a shell would take for a pattern."""
    return [word.strip() for word in value.split(",")] if isinstance(value, str) else value


NameOrPath = Annotated[str, BeforeValidator(_as_text)]
NamesOrPaths = Annotated[list[NameOrPath], BeforeValidator(_as_list)]
OptionalNamesOrPaths = Annotated[list[NameOrPath], BeforeValidator(_as_optional_list)]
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
    paths: NamesOrPaths = []
    names: OptionalNamesOrPaths = []
    graph: NameOrPath | None = None
    titles: NameOrPath | None = None
    language: str = "en"
    header: bool | None = None
    graph_delimiter: str | None = None
    graph_encoding: str | None = None
    alias_relations: OptionalNamesOrPaths = []
    type_relations: OptionalNamesOrPaths = []
    linker: NameOrPath | None = None
    """A plugin, or the folder of a saved linker."""
    spacy: NameOrPath | None = None
    tags: bool | None = None
    segmenter: str = "jieba"
    encoding: str = "utf-8"
    names_encoding: str | None = None
    names_header: bool | None = None
    names_delimiter: str | None = None
    names_columns: Annotated[
        list[Literal["id", "name", "alias", "count", "other"]], BeforeValidator(_as_words)
    ] = []
    names_separator: str | None = None
    text_field: Annotated[str, BeforeValidator(_as_label)] = "text"
    text_header: bool | None = None
    text_delimiter: str | None = None
    documents: Literal["lines", "blocks"] | None = None
    spans: bool = True
    holdout: float = Field(default=0.05, ge=0, le=0.5)
    vocabulary_size: int = Field(default=16_000, ge=100)
    words: Count | None = None
    words_from: Literal["corpus", "jieba"] = "corpus"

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
    steps: dict[str, Count] = {}


class ScheduleConfig(Section):
    kind: Literal["joint", "continual", "sequential", "multitask"] = "joint"
    replay: Annotated[int, Field(ge=0)] | None = None
    budgets: dict[str, Annotated[float, Field(gt=0)]] = {}


FILE_TASKS = {"relevance": "relevance", "discourse": "discourse", "dialogues": "dialogue"}
"""The `tasks` keys that name a file, with the objective that each turns on."""


class TasksConfig(Section):
    relevance: NameOrPath | None = None
    relevance_order: list[Annotated[str, BeforeValidator(_as_label)]] | None = None
    discourse: NameOrPath | None = None
    dialogues: NameOrPath | None = None
    reordering_segments: int = Field(default=3, ge=2, le=6)


class ModelConfig(Section):
    task_embeddings: bool = False
    relative_positions: bool = False


class FusionConfig(Section):
    layers: Literal["released", "paper"] | list[str] | None = None
    width: Count | None = None
    heads: Count | None = None
    vectors: NameOrPath | None = None
    transe: dict[str, Any] = {}
    candidates: Literal["step", "sequence"] = "step"
    min_entities: Annotated[int, Field(ge=0)] = 0
    text_share: Share = 0.7


class TrainingConfig(Section):
    steps: Count | None = None
    batch_tokens: Annotated[int, Field(ge=8)] | None = None
    max_length: Annotated[int, Field(ge=8)] | None = None
    lr: Amount | None = None
    optimizer: Literal["adamw", "muon"] = "adamw"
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
    kernels: bool | Literal["all"] = True
    recompute: bool | None = None
    micro_batch_tokens: Count | None = None
    workers: Count | None = None
    cluster: str | None = None
    log_every: Count = 10
    validate_every: Count | None = None
    save_every: Count | None = None
    trackers: NamesOrPaths = []


class Recipe(Section):
    variant: str | None = None
    base: NameOrPath | None = None
    scratch: str | None = None
    from_run: NameOrPath | None = None
    corpus: CorpusConfig = CorpusConfig()
    model: ModelConfig = ModelConfig()
    fusion: FusionConfig = FusionConfig()
    masking: MaskingConfig = MaskingConfig()
    objectives: dict[str, Amount] = {"mlm": 1.0}
    optional: list[str] = []
    tasks: TasksConfig = TasksConfig()
    schedule: ScheduleConfig = ScheduleConfig()
    stages: list[StageConfig] = Field(default=[StageConfig()], min_length=1)
    training: TrainingConfig = TrainingConfig()
    runtime: RuntimeConfig = RuntimeConfig()

    @model_validator(mode="after")
    def _write_all_stages_or_none(self) -> "Recipe":
        if len({bool(stage.steps) for stage in self.stages}) > 1:
            raise ValueError("give every stage its `steps`, or none.")
        return self

    @property
    def written_steps(self) -> int:
        """The total of hand-written stages, or 0."""
        return sum(sum(stage.steps.values()) for stage in self.stages)


def parse[AnySection: Section](section: type[AnySection], values: Mapping[str, Any]) -> AnySection:
    try:
        return section.model_validate(dict(values))
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        if fault["type"] == "value_error":
            problem = str(fault["ctx"]["error"])
        else:
            problem = f"{fault['msg']}, not {reprlib.repr(fault['input'])}."
        raise InputError(f"Bad setting{f' {place}' if place else ''}: {problem}") from error


def given(values: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that were set."""
    return {key: value for key, value in values.items() if value is not None}


def parse_corpus_config(paths: Paths, settings: Mapping[str, Any]) -> CorpusConfig:
    return parse(CorpusConfig, given(settings) | {"paths": paths})
