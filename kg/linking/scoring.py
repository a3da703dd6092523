"""A linker's precision, recall and commonest errors, against gold links."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from kg.linking.contract import Mention


class GoldLink(NamedTuple):
    start: int
    end: int
    entities: tuple[str, ...] | None
    """The right ids. It is empty if no entity fits the mention, and None if only the span is labelled."""

    def accepts(self, entity: str) -> bool:
        return self.entities is None or entity in self.entities

    def is_findable(self, known: Container[str]) -> bool:
        return self.entities is None or any(entity in known for entity in self.entities)


@dataclass(frozen=True)
class Gold:
    required: frozenset[GoldLink]
    allowed: frozenset[GoldLink]
    """The required links, and the nested and optional ones, which a linker may give or leave out."""
    window: tuple[float, float] = (0, float("inf"))
    """The characters that were labelled."""

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Gold":
        """From `mentions` as `link --json` prints them, ELEVANT's `labels`, or CBLUE's `entities`."""
        window_start, window_end = record.get("evaluation_span") or (0, float("inf"))
        if "mentions" in record:
            required = [_link(item["start"], item["end"], _ids(item)) for item in record["mentions"]]
            allowed = required
        elif "entities" in record and "labels" not in record:
            # CBLUE's end is the last character, and its `entity` is the mention's text.
            required = [_link(item["start_idx"], item["end_idx"] + 1, None) for item in record["entities"]]
            allowed = required
        else:
            labels = record["labels"]
            allowed = [
                _link(label["span"][0], label["span"][1], (str(label["entity_id"]),)) for label in labels
            ]
            required = [
                link
                for link, label in zip(allowed, labels, strict=True)
                if label.get("parent") is None and not label.get("optional")
            ]
        return cls(frozenset(required), frozenset(allowed), (float(window_start), float(window_end)))

    @property
    def has_ids(self) -> bool:
        return any(link.entities for link in self.allowed)

    def spans_only(self) -> "Gold":
        """The same spans, each of which accepts any id."""
        required = frozenset(link._replace(entities=None) for link in self.required)
        allowed = frozenset(link._replace(entities=None) for link in self.allowed)
        return replace(self, required=required, allowed=allowed)

    def covers(self, start: int, end: int) -> bool:
        return self.window[0] <= start and end <= self.window[1]


def _link(start: Any, end: Any, entities: tuple[str, ...] | None) -> GoldLink:
    if not 0 <= start < end or start != int(start) or end != int(end):
        raise ValueError(f"[{start}, {end}) is not a span")
    return GoldLink(int(start), int(end), entities)


def _ids(mention: Mapping[str, Any]) -> tuple[str, ...] | None:
    if "entity" not in mention:
        return None
    given = [mention["entity"], mention.get("also")]
    ids = [entity for value in given for entity in (value if isinstance(value, list) else [value])]
    return tuple(dict.fromkeys(str(entity) for entity in ids if entity not in (None, "")))


class _Comparison(NamedTuple):
    """The mentions of one page against its gold links."""

    predicted: list[Mention]
    wrong: list[Mention]
    wanted: list[GoldLink]
    missed: list[GoldLink]

    @classmethod
    def of(cls, mentions: Sequence[Mention], gold: Gold, known: Container[str]) -> "_Comparison":
        predicted = {mention[:2]: mention for mention in mentions if gold.covers(mention.start, mention.end)}
        matched = {
            link
            for link in gold.allowed
            if link[:2] in predicted and link.accepts(predicted[link[:2]].entity)
        }
        matched_spans = {link[:2] for link in matched}
        wrong = [mention for span, mention in predicted.items() if span not in matched_spans]
        wanted = [link for link in gold.required if link.is_findable(known)]
        return cls(list(predicted.values()), wrong, wanted, [link for link in wanted if link not in matched])


def score(pages: Iterable[tuple[Sequence[Mention], Gold]], known: Container[str]) -> dict[str, float]:
    """Compute precision, recall and F1.

    A mention is correct if a gold link has its span and accepts its id. Recall counts the required links,
    except those whose ids are all outside `known`.
    """
    comparisons = [_Comparison.of(mentions, gold, known) for mentions, gold in pages]
    predicted = sum(len(page.predicted) for page in comparisons)
    correct = predicted - sum(len(page.wrong) for page in comparisons)
    required = sum(len(page.wanted) for page in comparisons)
    recalled = required - sum(len(page.missed) for page in comparisons)
    precision = correct / max(predicted, 1)
    recall = recalled / max(required, 1)
    f1 = 2 * precision * recall / (precision + recall) if correct else 0.0
    return {"precision": precision, "recall": recall, "f1": f1, "predicted": predicted, "gold": required}


class _Error(NamedTuple):
    kind: str
    text: str
    entity: str | None = None
    gold_text: str | None = None
    gold_entity: str | None = None


def commonest_errors(
    pages: Iterable[tuple[str, Sequence[Mention], Gold]], known: Container[str], most: int = 20
) -> list[dict[str, Any]]:
    """The commonest errors, each with its `count`. Each page is a text, its mentions and its gold."""
    counts = Counter(
        error
        for text, mentions, gold in pages
        for error in _errors(text, _Comparison.of(mentions, gold, known))
    )
    ranked = sorted(counts, key=lambda error: (-counts[error], str(error)))
    return [{"count": counts[error], **error._asdict()} for error in ranked[:most]]


def _errors(text: str, page: _Comparison) -> Iterator[_Error]:
    """A wrong mention and the missed link that it overlaps are one error."""
    missed = sorted(page.missed, key=lambda link: (link.start, link.end, link.entities or ()))
    explained = set()
    for start, end, entity, _ in page.wrong:
        overlapping = [link for link in missed if link.start < end and start < link.end]
        if not overlapping:
            yield _Error("spurious", text[start:end], entity)
            continue
        link = min(overlapping, key=lambda link: abs(link.start - start) + abs(link.end - end))
        explained.add(link)
        kind = "wrong entity" if link[:2] == (start, end) else "wrong span"
        yield _Error(kind, text[start:end], entity, text[link.start : link.end], _first_id(link))
    for link in missed:
        if link not in explained:
            words = text[link.start : link.end]
            yield _Error("missed", words, None, words, _first_id(link))


def _first_id(link: GoldLink) -> str | None:
    return link.entities[0] if link.entities else None
