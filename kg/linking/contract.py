"""What goes into a linker, and what comes out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Protocol, Self

from kg.graph import Graph
from kg.names import Names
from kg.titles import Titles


class Anchor(NamedTuple):
    """A hyperlink: its characters, and the title of the page that it points to."""

    start: int
    end: int
    title: str


class Mention(NamedTuple):
    start: int
    end: int
    entity: str
    score: float
    """The chance that the link is right, roughly."""


class Page(Protocol):
    @property
    def text(self) -> str: ...

    @property
    def links(self) -> Sequence[Anchor]: ...


@dataclass(frozen=True)
class Knowledge:
    """The user's names, graph and page titles, of which any may be missing."""

    given_names: Names | None = None
    graph: Graph | None = None
    given_titles: Titles | None = None
    redirects: Mapping[str, str] = field(default_factory=dict)
    """Each page title that is a redirect, with the title that it leads to."""

    @cached_property
    def names(self) -> Names:
        """The names given, or else the graph's labels, or else its ids."""
        if not self.graph:
            return self.given_names or {}
        graph = self.graph.with_names(self.given_names) if self.given_names else self.graph
        return graph.names_or_ids()

    @property
    def titles(self) -> Titles:
        return self.given_titles or (self.graph.titles if self.graph else {})

    @cached_property
    def entities(self) -> list[str]:
        """The graph's entities in its own order, and then those that are in no triple."""
        graph_entities = self.graph.entities if self.graph else []
        return graph_entities + sorted({*self.names, *self.titles.values()}.difference(graph_entities))


class Linker(Protocol):
    """A plugin of the `ernie_kit.linkers` group. It is pickled to reach the workers of `prepare`."""

    entities: list[str]
    """Every entity id that the linker can return."""

    @classmethod
    def build(cls, knowledge: Knowledge, sample: Sequence[Page]) -> Self:
        """`sample` is text of the kind that will be linked."""

    def link(self, pages: Sequence[Page | str]) -> list[list[Mention]]:
        """Return the mentions of each page, in reading order. Mentions must not overlap."""

    def save(self, folder: Path) -> None: ...

    @classmethod
    def load(cls, folder: Path) -> Self: ...
