"""The settings of fine-tuning, and what a fine-tuned model keeps of them. docs/finetuning.md has the keys."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from ernie_kit.config import Amount, Count, NamesOrPaths, RuntimeConfig, Section, Share
from ernie_kit.finetuning.files.options import FileOptions

Kind = Literal["single", "multi", "regression"]


class FinetuningSettings(Section):
    encoding: str = "utf-8"
    header: bool | None = None
    delimiter: str | None = None
    columns: dict[str, Annotated[str, BeforeValidator(str)]] = {}
    """For each role, the name or number of its column. It is needed only if the column's name is unusual."""
    offsets: str | None = None
    allow_overlap: bool | None = None
    epochs: Count | None = None
    batch_size: Count | None = None
    lr: Amount | None = None
    head_boost: float = Field(default=20.0, gt=0)
    max_length: Annotated[int, Field(ge=16)] | None = None
    warmup: Share = 0.1
    weight_decay: Amount = 0.01
    clip: float = Field(default=1.0, gt=0)
    dropout: Share | None = None
    seed: int = Field(default=0, ge=0, lt=2**32)
    dev_every: Annotated[int, Field(ge=2)] | None = None
    kind: Kind | None = None
    links: Literal["file", "linker", "none"] | None = None
    link_threshold: Amount = 0.3
    entity_dropout: Share = 0.0
    word_attention: bool = False
    segmenters: NamesOrPaths = []
    beams: Count = 1
    runtime: RuntimeConfig = RuntimeConfig()

    def file_options(self, training: bool = True) -> FileOptions:
        """How to read a file. Columns given by name apply only to the training file: others may lack them."""
        numbered = {role: name for role, name in self.columns.items() if name.isdecimal()}
        return FileOptions(
            columns=self.columns if training else numbered,
            **self.model_dump(include={"encoding", "header", "delimiter", "kind", "offsets"}),
        )


class TaskConfig(Section):
    """All that is needed to give a fine-tuned model its input, and to read its output."""

    name: str
    max_length: int
    labels: list[str] = []
    numbers: bool = False
    """Whether the training file's labels were JSON integers."""
    kind: Kind = "single"
    pair: bool = False
    columns: dict[str, str] = {}
    links: Literal["file", "linker", "none"] = "linker"
    link_threshold: float = 0.3
    markers: list[int] = []
    segmenters: list[str] = []
    longest_output: int = 0
    """The largest number of tokens in an answer or a generated text."""
    may_abstain: bool = False
    beams: int = 1
