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
    """Classify three turns as a real thread (0), or as a fake in which one turn was replaced (1).

    A turn's role is used as its segment id: Q for the dialogue's first speaker, and R for any other speaker.
    The false turn comes from another dialogue. It has the same role as the true turn, about the same length,
    and the same position in its dialogue.
    """

    classes = 2
    scarcity = "it needs several dialogues of two turns or more"

    def __init__(self, setting: ObjectiveSetting) -> None:
        super().__init__(setting)
        self._splits_and_roles: dict[bool, tuple[Split, Ints]] = {}
        if file := setting.recipe.tasks.dialogues:
            dialogues = [
                _turns(record)
                for record in read_records(Path(file), Columns(_COLUMNS), setting.recipe.corpus.encoding)
            ]
            for held_out in (False, True):
                selected = [
                    turns
                    for turns in dialogues
                    if len(turns) > 1 and is_held_out(setting, repr(turns)) == held_out
                ]
                roles = np.array([role for turns in selected for _, role in turns], dtype=np.int64)
                split = setting.read([[text for text, _ in turns] for turns in selected])
                self._splits_and_roles[held_out] = split, roles

    def obstacle(self) -> str | None:
        return super().obstacle() if self._splits_and_roles else "it needs dialogues (--dialogues)"

    def draw(self, split: Split, count: int, rng: Generator) -> Examples:
        split, roles = self._splits_and_roles[split.held_out]
        if not len(roles):
            return Examples.none(split)
        first_turns = split.first_sentences
        examples = np.arange(count)
        dialogue = first_turns.searchsorted(rng.integers(len(roles), size=count), "right") - 1
        opening = first_turns[dialogue]
        end = first_turns[dialogue + 1]
        size = np.minimum(end - opening, TURNS)
        first_turn = rng.integers(opening, end - size + 1)
        turns = np.minimum(first_turn[:, None] + np.arange(TURNS), end[:, None] - 1)

        swapped = rng.integers(size)
        true_turn = turns[examples, swapped]
        other_dialogues = rng.integers(len(first_turns) - 1, size=(count, CANDIDATES))
        candidates = np.minimum(
            first_turns[other_dialogues] + (true_turn - opening)[:, None],
            first_turns[other_dialogues + 1] - 1,
        )
        usable = (other_dialogues != dialogue[:, None]) & (roles[candidates] == roles[true_turn, None])
        false_turn, found = closest_in_length(split, true_turn, candidates, usable)

        labels = rng.integers(2, size=count)
        turns[examples, swapped] = np.where(labels, false_turn, true_turn)
        is_present = np.arange(TURNS) < size[:, None]
        spans = np.where(is_present[..., None], sentence_spans(split, turns), 0)
        return Examples(split, spans, labels, roles[turns])[found]


def _turns(record: Record) -> list[tuple[str, int]]:
    """Return the text and the role of each turn. If the turns name no speaker, two speakers alternate."""
    turns: list[tuple[str, Any]] = []
    for index, turn in enumerate(record.items("turns")):
        fields = turn if isinstance(turn, dict) else {"text": turn}
        text = next((fields[key] for key in _TEXT_KEYS if key in fields), None)
        if not isinstance(text, str):
            raise record.error(f"a turn must be text, or an object with one of {', '.join(_TEXT_KEYS)}")
        speaker = next((fields[key] for key in _SPEAKER_KEYS if key in fields), index % 2)
        if text.strip():
            turns.append((text, str(speaker)))
    # When there are two other speakers, `system` is a prompt and not a speaker.
    if len({speaker for _, speaker in turns}) > 2:
        turns = [turn for turn in turns if turn[1] != "system"]
    return [(text, int(speaker != turns[0][1])) for text, speaker in turns]
