"""A linker's precision and recall against gold links."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from kg.linking.contract import Mention

Link = tuple[int, int, str]


@dataclass(frozen=True)
class Gold:
    required: frozenset[Link]
    allowed: frozenset[Link]
    """Nested and optional links: neither wrong to give, nor to leave out."""
    window: tuple[float, float]
    """The characters that were labelled."""

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Gold":
        """From `mentions` as `link --json` prints them, or from `labels` in ELEVANT's benchmark format."""
        if "mentions" in record:
            links = frozenset((m["start"], m["end"], m["entity"]) for m in record["mentions"])
            return cls(links, links, (0, float("inf")))
        labels = [((*label["span"], label["entity_id"]), label) for label in record["labels"]]
        required = (
            link for link, label in labels if label.get("parent") is None and not label.get("optional")
        )
        start, end = record.get("evaluation_span", (0, float("inf")))
        return cls(frozenset(required), frozenset(link for link, _ in labels), (start, end))


def score(pages: Iterable[tuple[Sequence[Mention], Gold]], known: Container[str]) -> dict[str, float]:
    """A mention is right if its span and id are gold. Recall counts required links to `known` entities."""
    predicted = right = required = found = 0
    for mentions, gold in pages:
        links = {
            mention[:3]
            for mention in mentions
            if gold.window[0] <= mention.start and mention.end <= gold.window[1]
        }
        wanted = {link for link in gold.required if link[2] in known}
        predicted = predicted + len(links)
        right = right + len(links & gold.allowed)
        required = required + len(wanted)
        found = found + len(links & wanted)
    precision = right / max(predicted, 1)
    recall = found / max(required, 1)
    f1 = 2 * precision * recall / (precision + recall) if right else 0.0
    return {"precision": precision, "recall": recall, "f1": f1, "predicted": predicted, "gold": required}
