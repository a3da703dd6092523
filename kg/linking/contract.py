"""What goes into a linker, and what comes out."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self

from kg.graph import Graph
from kg.names import Names
from kg.titles import Titles


class Anchor(NamedTuple):
    """A hyperlink: its characters, and the title of the page that it points to."""

    start: int
    end: int
    title: str


class _Link(NamedTuple):
    start: int
    end: int
    entity: str
    score: float
    """The chance that the link is right, roughly."""


class Mention(_Link):
    """A tuple of `start`, `end`, `entity` and `score`, which also has the entity's `name` and `types`.

    `name` and `types` are not items of the tuple. So a mention unpacks into four values, and two mentions are
    equal if those four values are. Without a `name`, the id is the name.
    """

    name: str
    types: tuple[str, ...]

    def __new__(
        cls, start: int, end: int, entity: str, score: float, name: str = "", types: Sequence[str] = ()
    ) -> Self:
        mention = tuple.__new__(cls, (start, end, entity, score))
        vars(mention).update(name=name or entity, types=tuple(types))
        return mention

    @classmethod
    def many(
        cls, links: Iterable[tuple[int, int, str, float]], details: Iterable[dict[str, Any]]
    ) -> list[Self]:
        """A mention for each link and its dict of `name` and `types`.

        Mentions are immutable, so those of one entity can share a dict. That saves time and memory.
        """
        mentions = [tuple.__new__(cls, link) for link in links]
        for mention, attributes in zip(mentions, details, strict=True):
            object.__setattr__(mention, "__dict__", attributes)
        return mentions

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("A mention cannot be changed. Use `_replace`.")

    def __repr__(self) -> str:
        return f"Mention({', '.join(f'{key}={value!r}' for key, value in self._asdict().items())})"

    @classmethod
    def _make(cls, values: Iterable[Any]) -> Self:  # type: ignore[override]
        return cls(*values)

    def _asdict(self) -> dict[str, Any]:
        return super()._asdict() | {"name": self.name, "types": self.types}

    def _replace(self, **changes: Any) -> Self:
        """A changed copy. A mention of another entity does not keep this entity's name and types."""
        same_entity = changes.get("entity", self.entity) == self.entity
        return type(self)(**(self._asdict() if same_entity else super()._asdict()) | changes)

    __replace__ = _replace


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
