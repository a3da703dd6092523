"""The user's settings for reading a task file."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from kg.table import TableOptions


@dataclass(frozen=True, kw_only=True)
class FileOptions(TableOptions):
    columns: Mapping[str, str] = field(default_factory=dict)
    """The column of each role that the user named."""
    kind: str | None = None
    """The kind of the labels: `single`, `multi` or `regression`."""
    offsets: str | None = None
    """What the spans' offsets count: one of `offsets.CONVENTIONS`."""
