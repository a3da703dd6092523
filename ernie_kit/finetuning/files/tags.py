"""Tags on tokens: BIO, BIOES, BMES, BILOU, and bare types."""

import re
from collections.abc import Collection, Iterable

_TAG = re.compile(r"O|[BIMESLU](?:[-_].+)?")
_REVERSED_TAG = re.compile(r"(.+)[-_]([BIMESLU])")


def is_tag(value: object) -> bool:
    """A type may hold spaces, as in `B-Place Name`, but `B-LOC I-LOC O` is three tags."""
    if not isinstance(value, str) or not _TAG.fullmatch(value):
        return False
    return " " not in value or not all(map(_TAG.fullmatch, value.split()))


def standard_tags(tags: Collection[str]) -> dict[str, str]:
    """Each of a file's tags in the form `B-PER`. A tag that does not fit the file's scheme is left out."""
    entity_tags = set(tags) - {"O"}
    prefixed = {tag: tag for tag in entity_tags if is_tag(tag)}
    reversed_tags = {tag: match for tag in entity_tags if (match := _REVERSED_TAG.fullmatch(tag))}
    if prefixed and (len(prefixed) == len(entity_tags) or any(len(tag) > 2 for tag in prefixed)):
        return {"O": "O"} | prefixed
    if len(reversed_tags) == len(entity_tags):
        return {"O": "O"} | {tag: f"{match[2]}-{match[1]}" for tag, match in reversed_tags.items()}
    # Few-NERD has bare types. Neighbours of one type are then one entity.
    bare = {tag: f"I-{tag}" for tag in entity_tags if re.fullmatch(r"[^\W\d][\w./ -]*", tag)}
    return {"O": "O"} | (bare if "O" in tags else {})


def chunks(tags: Iterable[str]) -> list[tuple[int, int, str]]:
    """Return each entity's start, end and type.

    As in conlleval, an inner tag that continues no entity starts a new entity.
    """
    found: list[tuple[int, int, str]] = []
    previous = "O"
    for index, tag in enumerate(tags):
        if tag[0] in "IMEL" and previous[0] in "BIM" and previous[2:] == tag[2:]:
            found[-1] = found[-1][0], index + 1, found[-1][2]
        elif tag != "O":
            found.append((index, index + 1, tag[2:] or "entity"))
        previous = tag
    return found
