"""`load`: a saved model with its tokenizer and linker, ready to run on raw text."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ernie_kit.config import PathLike, RuntimeConfig, parse
from ernie_kit.engine.hardware import Hardware
from ernie_kit.finetuning.examples import Example, groups_of
from ernie_kit.finetuning.heads import load_tuned
from ernie_kit.finetuning.settings import TaskConfig
from ernie_kit.finetuning.task_setup import make_task
from ernie_kit.finetuning.tasks.task import Prediction, Task
from ernie_kit.inference.masks import MASK, read_with_masks
from ernie_kit.model.featurizer import (
    ENTITY,
    ID,
    SEGMENT,
    Featurizer,
    TokenizedText,
    Tokens,
    by_length,
    load_featurizer,
)
from ernie_kit.model.feed import NO_ENTITY
from ernie_kit.model.pretrained import Base, base_at
from kg.errors import InputError
from kg.linking.contract import Mention
from masking.spans import Spans

_ENTITY_CHUNK = 65_536


@dataclass(frozen=True)
class Encoded:
    """A text's last states, without those of [CLS] and [SEP]."""

    tokens: list[str]
    offsets: Spans
    states: NDArray[np.float32]
    mentions: list[Mention]
    entity_states: NDArray[np.float32]
    """The entity stream's last states, with one row for each mention."""


class Guess(NamedTuple):
    """A predicted token or entity id, with its probability."""

    answer: str
    probability: float


class _TextStates(NamedTuple):
    """The last states of a text, or of one window of it."""

    tokens: Tensor
    """[tokens, width]."""
    entities: Tensor
    """[mentions, entity width]."""


def load(
    folder: PathLike,
    *,
    device: str | None = None,
    precision: str = "fp32",
    trust: Sequence[str] = (),
    beams: int | None = None,
) -> "Model":
    """Load any model that ernie-kit saved, or any base.

    If the model names a linker or a segmenter as `module:object`, that code runs only if `trust` lists it.
    """
    runtime = parse(RuntimeConfig, {"device": device, "precision": precision})
    model = Model(base_at(folder), Hardware.choose(runtime), as_texts(trust))
    if beams:
        model.task.config = model.task.config.model_copy(update={"beams": beams})
    return model


class Model:
    """A loaded model. A text that is longer than a row is encoded in windows, so nothing is cut off."""

    def __init__(self, base: Base, hardware: Hardware, trusted: Sequence[str] = ()) -> None:
        self.base = base
        self.hardware = hardware
        self._trusted = trusted
        self.is_tuned = "task" in base.config
        self.network, self.untrained = load_tuned(base, self.task) if self.is_tuned else base.load()
        self.network.to(hardware.device).eval()

    @cached_property
    def featurizer(self) -> Featurizer:
        return self.task.featurizer if self.is_tuned else load_featurizer(self.base, self._trusted)

    @property
    def room(self) -> int:
        """The number of text tokens that fit in one row."""
        return self.featurizer.template.room(self.network.shape.max_position_embeddings)

    @cached_property
    def task(self) -> Task:
        if not self.is_tuned:
            raise InputError(f"'{self.base.name}' has no task. Train one with `ernie-kit finetune`.")
        return make_task(parse(TaskConfig, self.base.config["task"]), self.base, self._trusted)

    def predict(self, items: Iterable[Any]) -> Iterator[Prediction]:
        """A prediction for each text, pair of texts, or dict as the task's JSON files hold it.

        Items are read and answered a batch at a time, so there may be any number.
        """
        task = self.task

        def examples() -> Iterator[Example]:
            count = 0
            all_items = [items] if isinstance(items, str | dict) else items
            for group in groups_of(all_items, lambda item: len(str(item))):
                yield from task.parse(group, count, labelled=False)
                count += len(group)

        return self.predict_examples(examples())

    def predict_examples(self, examples: Iterable[Example]) -> Iterator[Prediction]:
        for group, rows in self.task.row_groups(examples, labelled=False):
            yield from self.task.predict(self.network, self.hardware, group, rows)

    def encode(self, texts: Iterable[str]) -> list[Encoded]:
        return list(self._encode(texts))

    def embed(self, texts: Iterable[str]) -> NDArray[np.float32]:
        """[texts, width]: the mean of each text's token states, and zeros for an empty text."""
        means = [encoded.states.sum(0) / max(len(encoded.states), 1) for encoded in self._encode(texts)]
        return np.array(means, np.float32).reshape(-1, self.network.shape.hidden_size)

    @torch.no_grad()
    def fill_mask(self, text: str, top_k: int = 5) -> list[list[Guess]]:
        """The likeliest tokens for each `[MASK]`."""
        self.require("token_head", "masked language model head")
        if MASK not in text:
            raise InputError(f"The text has no {MASK}.")
        tokenizer = self.featurizer.tokenizer
        tokenized, mask_positions = read_with_masks(self.featurizer, text)
        [states] = self._states([tokenized])
        logits = self.network.predict_tokens(states.tokens[mask_positions])[:, : len(tokenizer.vocabulary)]

        def spelling(token: int) -> str:
            return tokenizer.vocabulary[token] if tokenizer.is_word_piece else tokenizer.to_text([token])

        return [_top_guesses(row, spelling, top_k) for row in logits]

    @torch.no_grad()
    def predict_entities(self, text: str, start: int, end: int, top_k: int = 5) -> list[Guess]:
        """The entity head's likeliest entities for the characters `[start, end)`.

        The model is not shown the link of any mention that overlaps those characters.
        """
        self.require("entity_head", "entity head")
        assert self.network.entities
        [tokenized] = self.featurizer.read([text])
        first, last = tokenized.token_span(start, end)
        if not 0 <= start < end <= len(text) or first >= last:
            raise InputError(f"[{start}, {end}) holds no token of the text's {len(text)} characters.")
        other_mentions = [
            mention for mention in tokenized.mentions if mention.end <= start or mention.start >= end
        ]
        [states] = self._states(self.featurizer.read([text], [other_mentions]))
        first_state = states.tokens[first : first + 1]
        ids = self.network.entities.ids
        chunks = np.array_split(np.arange(len(ids)), math.ceil(len(ids) / _ENTITY_CHUNK))
        logits = torch.cat([self.network.predict_entities(first_state, rows)[0] for rows in chunks])
        return _top_guesses(logits, ids.__getitem__, top_k)

    def inputs(self, items: Sequence[Any]) -> dict[str, Tensor]:
        """Padded tensors for the model's `AutoModel` or ONNX export, with `entity_ids` if it fuses entities.

        A fine-tuned model takes the same items as `predict`, and gives a row for each window.
        """
        if not len(items):
            raise InputError("There is no text to make inputs of.")
        if self.is_tuned:
            groups = self.task.row_groups(self.task.parse(as_texts(items), labelled=False), labelled=False)
            arrays = [row.tokens for _, rows in groups for row in rows]
        else:
            arrays = [self.featurizer.row(text.tokens) for text in self.featurizer.read(as_texts(items))]
        rows = list(map(torch.from_numpy, arrays))
        shape = self.network.shape
        if max(map(len, rows)) > shape.max_position_embeddings and not shape.relative_reach:
            raise InputError(
                f"A text has more than the model's {self.room} tokens. `encode` takes any length."
            )
        padded = pad_sequence(rows, batch_first=True, padding_value=NO_ENTITY)
        ids = padded[..., ID]
        filled = padded[..., ID] != NO_ENTITY
        tensors = {
            "input_ids": ids.where(filled, self.network.shape.pad_token_id or 0),
            "attention_mask": filled.long(),
        }
        if shape.has_segments:
            tensors["token_type_ids"] = padded[..., SEGMENT].where(filled, 0)
        if self.network.entities:
            tensors["entity_ids"] = padded[..., ENTITY]
        return tensors

    def _encode(self, texts: Iterable[str]) -> Iterator[Encoded]:
        vocabulary = self.featurizer.tokenizer.vocabulary
        for group in groups_of(as_texts(texts), lambda text: len(str(text))):
            tokenized = self.featurizer.read(group)
            for text, states in zip(tokenized, self._states(tokenized), strict=True):
                yield Encoded(
                    tokens=[vocabulary[token] for token in text.tokens[:, ID]],
                    offsets=text.offsets,
                    states=states.tokens.cpu().numpy(),
                    mentions=text.mentions,
                    entity_states=states.entities.cpu().numpy(),
                )

    @torch.no_grad()
    def _states(self, texts: Sequence[TokenizedText]) -> list[_TextStates]:
        """Each text's states. The texts are cut into windows, and the windows' states are joined again."""
        windows_by_text = [[text.tokens[window] for window in text.windows(self.room)] for text in texts]
        windows = list(chain.from_iterable(windows_by_text))
        window_states: dict[int, _TextStates] = {}
        rows = [self.featurizer.row(window) for window in windows]
        for indexes in by_length(rows, self.hardware.inference_tokens):
            batch_states = self._batch_states([rows[i] for i in indexes], [len(windows[i]) for i in indexes])
            window_states.update(zip(indexes, batch_states, strict=True))

        text_states = []
        for first, end in pairwise(accumulate(map(len, windows_by_text), initial=0)):
            tokens = torch.cat([window_states[index].tokens for index in range(first, end)])
            entities = torch.cat([window_states[index].entities for index in range(first, end)])
            text_states.append(_TextStates(tokens, entities))
        return text_states

    def _batch_states(self, rows: Sequence[Tokens], text_lengths: Sequence[int]) -> list[_TextStates]:
        """Run the network on one batch. Returns each row's states, without those of the special tokens."""
        feed = self.featurizer.feed(rows)
        with self.hardware.autocast():
            tokens, slots = self.network(feed)
        # Each entity state is put at its token's position, so that both streams split into rows alike.
        fusion = self.network.shape.fusion
        entities = tokens.new_zeros(len(tokens), fusion.width if fusion else 0, dtype=torch.float32)
        if slots:
            entities[slots.positions] = slots.states.float()
        tokens_by_row = tokens.float().split(feed.lengths.tolist())
        entities_by_row = entities.split(feed.lengths.tolist())

        text_start = self.featurizer.template.text_start()
        states = []
        for index, row in enumerate(rows):
            text_tokens = tokens_by_row[index][text_start : text_start + text_lengths[index]]
            mention_starts = np.flatnonzero(row[:, ENTITY] != NO_ENTITY)
            states.append(_TextStates(text_tokens, entities_by_row[index][mention_starts]))
        return states

    def require(self, part: str, name: str) -> None:
        if part in self.untrained or getattr(self.network, part) is None:
            raise InputError(f"'{self.base.name}' has no trained {name}.")


def as_texts(texts: Any) -> Any:
    """Wrap a single string in a list, so that it is not read as a sequence of characters."""
    return [texts] if isinstance(texts, str) else texts


def _top_guesses(logits: Tensor, answer_at: Callable[[int], str], count: int) -> list[Guess]:
    probabilities, indexes = logits.float().softmax(-1).topk(min(count, len(logits)))
    pairs = zip(indexes.tolist(), probabilities.tolist(), strict=True)
    return [Guess(answer_at(index), probability) for index, probability in pairs]
