"""The parts of a term that may name several entities, such as `breast and ovarian cancer`."""

import re

from kg.characters import has_chinese

_MOST_PARTS = 8
_JOINT = re.compile(
    r"\s*(?:,?\s(?:and/or|and|or|&)\s|[+＋;；，、/]|,\s|以及|联合|合并|[及和])\s*", re.IGNORECASE
)


def readings_of_parts(text: str) -> list[list[str]]:
    """For each part of the text, the ways to read it. A text of one part gives an empty list.

    Parts may share words. So `breast` is also read as `breast cancer`, and the `palate` of `cleft lip and
    palate` as `cleft palate`.
    """
    parts = [part for part in _JOINT.split(text) if any(map(str.isalnum, part))]
    if not 2 <= len(parts) <= _MOST_PARTS:
        return []
    space = "" if has_chinese(text) else " "
    first_words, last_words = (part.split() if space else list(part) for part in (parts[0], parts[-1]))
    beginnings = [space.join(first_words[:size]) for size in range(1, min(len(first_words), 4))]
    endings = [space.join(last_words[-size:]) for size in range(1, min(len(last_words), 4))]
    readings = []
    for index, part in enumerate(parts):
        with_beginning = [beginning + space + part for beginning in beginnings if index > 0]
        with_ending = [part + space + ending for ending in endings if index < len(parts) - 1]
        readings.append([part, *with_beginning, *with_ending])
    return readings
