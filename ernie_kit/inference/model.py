"""`load`: a saved model, whole, on raw text."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ernie_kit.config import PathLike, RuntimeConfig, parse
from ernie_kit.engine.hardware import Hardware
from ernie_kit.finetuning.examples import Example, groups_of
from ernie_kit.finetuning.heads import add_heads, load_heads
from ernie_kit.finetuning.settings import TaskConfig
from ernie_kit.finetuning.task_setup import make_task
from ernie_kit.finetuning.tasks.task import Prediction, Task
from ernie_kit.model.featurizer import (
    ENTITY,
    ID,
    SEGMENT,
    Featurizer,
    TokenizedText,
    by_length,
    load_featurizer,
)
from ernie_kit.model.feed import NO_ENTITY
from ernie_kit.model.pretrained import Base, base_at
from kg.errors import InputError
from kg.linking.contract import Mention
from masking.spans import Spans

MASK = "[MASK]"
_ENTITIES_AT_ONCE = 65_536


@dataclass(frozen=True)
class Encoded:
    """A text's last states, without those of [CLS] and [SEP]."""

    tokens: list[str]
    offsets: Spans
    states: NDArray[np.float32]
    mentions: list[Mention]
    entity_states: NDArray[np.float32]
    """A row for each mention."""


class Guess(NamedTuple):
    """A token or an entity's id."""

    answer: str
    probability: float


def load(
    folder: PathLike,
    *,
    device: str | None = None,
    precision: str = "fp32",
    trust: Sequence[str] = (),
    beams: int | None = None,
) -> "Model":
    """Any model that ernie-kit saved, or a plain BERT.

    A linker or segmenter that it names as `module:object` runs only if `trust` lists it.
    """
    runtime = parse(RuntimeConfig, {"device": device, "precision": precision})
    model = Model(base_at(folder), Hardware.choose(runtime), as_texts(trust))
    if beams:
        model.task.config = model.task.config.model_copy(update={"beams": beams})
    return model


class Model:
    """A text that is longer than a row is encoded in windows, so nothing is cut off."""

    def __init__(self, base: Base, hardware: Hardware, trusted: Sequence[str] = ()) -> None:
        self.base = base
        self.hardware = hardware
        self._trusted = trusted
        self.is_tuned = "task" in base.config
        self.network, self.untrained = base.load()
        if self.is_tuned:
            self.network = add_heads(self.network, self.task)
            load_heads(self.network, self.task, base)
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
            for group in groups_of(
                [items] if isinstance(items, str | dict) else items, lambda item: len(str(item))
            ):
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
        starts = np.cumsum([len(part) + len(MASK) for part in text.split(MASK)[:-1]], dtype=np.int64) - len(
            MASK
        )
        if not len(starts):
            raise InputError(f"The text has no {MASK}.")
        # A punctuation mark is a token of its own, and is part of no name.
        [read] = self.featurizer.read([text.replace(MASK, "|".ljust(len(MASK)))])
        hidden = read.offsets[:, 0].searchsorted(starts)
        tokenizer = self.featurizer.tokenizer
        read.tokens[hidden, ID] = tokenizer.mask_id
        logits = self.network.predict_tokens(self._states([read])[0][0][hidden])
        return [_best(row[: len(tokenizer.vocabulary)], tokenizer.vocabulary, top_k) for row in logits]

    @torch.no_grad()
    def predict_entities(self, text: str, start: int, end: int, top_k: int = 5) -> list[Guess]:
        """dEA's likeliest entities for the characters `[start, end)`, whose own link is not shown to it."""
        self.require("entity_head", "entity head")
        assert self.network.entities
        [read] = self.featurizer.read([text])
        first, last = read.token_span(start, end)
        if not 0 <= start < end <= len(text) or first >= last:
            raise InputError(f"[{start}, {end}) holds no token of the text's {len(text)} characters.")
        apart = [mention for mention in read.mentions if mention.end <= start or mention.start >= end]
        state = self._states(self.featurizer.read([text], [apart]))[0][0][first : first + 1]
        ids = self.network.entities.ids
        chunks = np.array_split(np.arange(len(ids)), -(-len(ids) // _ENTITIES_AT_ONCE))
        return _best(
            torch.cat([self.network.predict_entities(state, rows)[0] for rows in chunks]), ids, top_k
        )

    def inputs(self, items: Sequence[Any]) -> dict[str, Tensor]:
        """Padded tensors for the model's `AutoModel` or ONNX export, with `entity_ids` if it fuses entities.

        A fine-tuned model takes what `predict` does, and gives a row for each window.
        """
        if not len(items):
            raise InputError("There is no text to make inputs of.")
        if self.is_tuned:
            groups = self.task.row_groups(self.task.parse(as_texts(items), labelled=False), labelled=False)
            own = [row.tokens for _, rows in groups for row in rows]
        else:
            own = [self.featurizer.row(text.tokens) for text in self.featurizer.read(as_texts(items))]
        rows = list(map(torch.from_numpy, own))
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
            "token_type_ids": padded[..., SEGMENT].where(filled, 0),
        }
        return tensors | ({"entity_ids": padded[..., ENTITY]} if self.network.entities else {})

    def _encode(self, texts: Iterable[str]) -> Iterator[Encoded]:
        vocabulary = self.featurizer.tokenizer.vocabulary
        for some in groups_of(as_texts(texts), lambda text: len(str(text))):
            read = self.featurizer.read(some)
            for text, (states, entities) in zip(read, self._states(read), strict=True):
                tokens = [vocabulary[token] for token in text.tokens[:, ID]]
                yield Encoded(
                    tokens, text.offsets, states.cpu().numpy(), text.mentions, entities.cpu().numpy()
                )

    @torch.no_grad()
    def _states(self, texts: Sequence[TokenizedText]) -> list[tuple[Tensor, Tensor]]:
        """Each text's token states and entity states."""
        windows = [[text.tokens[window] for window in text.windows(self.room)] for text in texts]
        all_windows = list(chain.from_iterable(windows))
        rows = [self.featurizer.row(tokens) for tokens in all_windows]
        first = self.featurizer.template.text_start()
        width = fusion.width if (fusion := self.network.shape.fusion) else 0
        results: dict[int, tuple[Tensor, Tensor]] = {}
        for chosen in by_length(rows, self.hardware.inference_tokens):
            feed = self.featurizer.feed([rows[index] for index in chosen])
            with self.hardware.autocast():
                tokens, slots = self.network(feed)
            entities = tokens.new_zeros(len(tokens), width, dtype=torch.float32)
            if slots:
                entities[slots.positions] = slots.states.float()
            sizes = feed.lengths.tolist()
            for index, states, linked in zip(
                chosen, tokens.float().split(sizes), entities.split(sizes), strict=True
            ):
                text_states = states[first : first + len(all_windows[index])]
                results[index] = text_states, linked[np.flatnonzero(rows[index][:, ENTITY] != NO_ENTITY)]
        ordered = (results[index] for index in range(len(rows)))
        parts = (zip(*islice(ordered, len(own)), strict=True) for own in windows)
        return [(torch.cat(tokens), torch.cat(entities)) for tokens, entities in parts]

    def require(self, part: str, name: str) -> None:
        if part in self.untrained or getattr(self.network, part) is None:
            raise InputError(f"'{self.base.name}' has no trained {name}.")


def as_texts(texts: Any) -> Any:
    """One text is a list of one, and not a list of characters."""
    return [texts] if isinstance(texts, str) else texts


def _best(logits: Tensor, answers: Sequence[str], count: int) -> list[Guess]:
    chances, rows = logits.float().softmax(-1).topk(min(count, len(logits)))
    return [Guess(answers[row], chance) for row, chance in zip(rows.tolist(), chances.tolist(), strict=True)]
