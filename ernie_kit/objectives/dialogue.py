"""ERNIE 1.0's dialogue language model."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator

from ernie_kit.corpus.store import Split
from ernie_kit.objectives.contract import ObjectiveSetting
from ernie_kit.objectives.pairs import is_held_out
from ernie_kit.objectives.sentence_level import (
    CANDIDATES,
    Examples,
    SentenceObjective,
    closest_in_length,
    sentence_spans,
)
from ernie_kit.records.columns import Columns
from ernie_kit.records.reader import Record, read_records
from masking.spans import Ints

TURNS = 3

_COLUMNS = {"turns": "messages|turns|dialog|dialogue|conversations?|utterances"}
_TEXT_KEYS = ("message", "content", "text", "utterance", "value")
_SPEAKER_KEYS = ("speaker", "role", "from")


class Dialogue(SentenceObjective):
    """Tell three turns of a real thread (0) from a fake (1), in which one turn is another dialogue's.

    The role, Q for the dialogue's first speaker and R for any other, takes the place of the segment. The
    false turn has the true one's role, about its length, and its place in the dialogue.
    """

    classes = 2
    scarcity = "it needs several dialogues of two turns or more"

    def __init__(self, setting: ObjectiveSetting) -> None:
        super().__init__(setting)
        self._sides: dict[bool, tuple[Split, Ints]] = {}
        if file := setting.recipe.tasks.dialogues:
            dialogues = [
                _turns(record)
                for record in read_records(Path(file), Columns(_COLUMNS), setting.recipe.corpus.encoding)
            ]
            for held_out in (False, True):
                own = [
                    turns
                    for turns in dialogues
                    if len(turns) > 1 and is_held_out(setting, repr(turns)) == held_out
                ]
                roles = np.array([role for turns in own for _, role in turns], dtype=np.int64)
                self._sides[held_out] = setting.read([[text for text, _ in turns] for turns in own]), roles

    def obstacle(self) -> str | None:
        return super().obstacle() if self._sides else "it needs dialogues (--dialogues)"

    def draw(self, split: Split, count: int, rng: Generator) -> Examples:
        split, roles = self._sides[split.held_out]
        if not len(roles):
            return Examples.none(split)
        firsts = split.first_sentences
        each = np.arange(count)
        dialogue = firsts.searchsorted(rng.integers(len(roles), size=count), "right") - 1
        opening = firsts[dialogue]
        end = firsts[dialogue + 1]
        size = np.minimum(end - opening, TURNS)
        turns = np.minimum(
            rng.integers(opening, end - size + 1)[:, None] + np.arange(TURNS), end[:, None] - 1
        )

        swapped = rng.integers(size)
        true = turns[each, swapped]
        others = rng.integers(len(firsts) - 1, size=(count, CANDIDATES))
        theirs = np.minimum(firsts[others] + (true - opening)[:, None], firsts[others + 1] - 1)
        usable = (others != dialogue[:, None]) & (roles[theirs] == roles[true, None])
        false, found = closest_in_length(split, true, theirs, usable)

        labels = rng.integers(2, size=count)
        turns[each, swapped] = np.where(labels, false, true)
        spans = sentence_spans(split, turns) * (np.arange(TURNS) < size[:, None])[..., None]
        return Examples(split, spans, labels, roles[turns])[found]


def _turns(record: Record) -> list[tuple[str, int]]:
    """Each turn's text and role. Turns that name no speaker alternate."""
    turns: list[tuple[str, Any]] = []
    for index, turn in enumerate(record.items("turns")):
        fields = turn if isinstance(turn, dict) else {"text": turn}
        text = next((fields[key] for key in _TEXT_KEYS if key in fields), None)
        if not isinstance(text, str):
            raise record.error(f"a turn must be text, or an object with one of {', '.join(_TEXT_KEYS)}")
        speaker = next((fields[key] for key in _SPEAKER_KEYS if key in fields), index % 2)
        if text.strip():
            turns.append((text, str(speaker)))
    if len({speaker for _, speaker in turns}) > 2:  # Beside two speakers, `system` is a prompt.
        turns = [turn for turn in turns if turn[1] != "system"]
    return [(text, int(speaker != turns[0][1])) for text, speaker in turns]
