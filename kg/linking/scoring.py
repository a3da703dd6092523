"""A linker's precision and recall against gold links."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from kg.linking.contract import Mention

GoldLink = tuple[int, int, str]


@dataclass(frozen=True)
class Gold:
    required: frozenset[GoldLink]
    allowed: frozenset[GoldLink]
    """The required links, and the nested and optional ones, which a linker may give or leave out."""
    window: tuple[float, float]
    """The characters that were labelled."""

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Gold":
        """From `mentions` as `link --json` prints them, or from `labels` in ELEVANT's benchmark format."""
        if "mentions" in record:
            links = frozenset(
                (mention["start"], mention["end"], mention["entity"]) for mention in record["mentions"]
            )
            return cls(links, links, (0, float("inf")))
        labels = [((*label["span"], label["entity_id"]), label) for label in record["labels"]]
        required = (
            link for link, label in labels if label.get("parent") is None and not label.get("optional")
        )
        start, end = record.get("evaluation_span", (0, float("inf")))
        return cls(frozenset(required), frozenset(link for link, _ in labels), (start, end))


def score(pages: Iterable[tuple[Sequence[Mention], Gold]], known: Container[str]) -> dict[str, float]:
    """Compute precision, recall and F1.

    A mention is correct if its span and its id equal those of a gold link. Recall counts only the required
    links to `known` entities.
    """
    predicted = 0
    correct = 0
    required = 0
    recalled = 0
    for mentions, gold in pages:
        links = {
            mention[:3]
            for mention in mentions
            if gold.window[0] <= mention.start and mention.end <= gold.window[1]
        }
        wanted = {link for link in gold.required if link[2] in known}
        predicted += len(links)
        correct += len(links & gold.allowed)
        required += len(wanted)
        recalled += len(links & wanted)
    precision = correct / max(predicted, 1)
    recall = recalled / max(required, 1)
    f1 = 2 * precision * recall / (precision + recall) if correct else 0.0
    return {"precision": precision, "recall": recall, "f1": f1, "predicted": predicted, "gold": required}
