"""The encoder with its pretraining heads."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ernie_kit.model.dropout import dropout
from ernie_kit.model.encoder import Encoder, States
from ernie_kit.model.entity_table import Entities
from ernie_kit.model.feed import Feed, to_device
from ernie_kit.model.fusion import Aggregator
from ernie_kit.model.layer import ACTIVATIONS
from ernie_kit.model.linear import Linear, linear
from ernie_kit.model.pre_norm_layer import EntityAdapter
from ernie_kit.model.shape import Shape
from ernie_kit.model.word_attention import WordAttention
from masking.spans import Ints

PARTS = ("token_head", "pooler", "next_sentence_head", "entity_head")
"""The heads that checkpoints have names for. A base may lack any of them."""

TASK_HEAD = "task"
"""The name of a fine-tuning task's head."""


class TaskHead(NamedTuple):
    stock_class: str
    """How the name of its class in `transformers` ends, such as `ForTokenClassification`."""
    outputs: int


class TokenHead(nn.Module):
    """`logits = E · LN(act(W h + b)) + bias`, where E is the token embeddings unless the base unties them."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        width = shape.hidden_size
        self.activation = ACTIVATIONS[shape.hidden_act]
        self.dense = Linear(width, width, bias=shape.has_biases)
        self.norm = nn.LayerNorm(width, shape.layer_norm_eps, bias=shape.has_biases)
        self.decoder = None if shape.tie_word_embeddings else nn.Linear(width, shape.vocab_size, bias=False)
        self.bias = nn.Parameter(torch.zeros(shape.vocab_size))

    def forward(self, states: Tensor, embeddings: Tensor, multiple: int = 1) -> Tensor:
        """The logits. Tensor cores need aligned rows, so impossible entries pad them to a `multiple`."""
        weight = embeddings if self.decoder is None else self.decoder.weight
        bias: Tensor = self.bias
        if extra := -len(bias) % multiple:
            weight = functional.pad(weight, (0, 0, 0, extra))
            bias = functional.pad(bias, (0, extra), value=-1e4)
        return linear(self.transform(states), weight, bias)

    def transform(self, states: Tensor) -> Tensor:
        transformed: Tensor = self.norm(self.activation(self.dense(states)))
        return transformed


class EntityHead(nn.Module):
    """`LN(act(W h + b))`. The denoising entity auto-encoder (dEA) multiplies it by candidates' vectors."""

    def __init__(self, shape: Shape, width: int) -> None:
        super().__init__()
        self.activation = ACTIVATIONS[shape.hidden_act]
        self.dense = nn.Linear(shape.hidden_size, width)
        self.norm = nn.LayerNorm(width, shape.layer_norm_eps)

    def forward(self, states: Tensor) -> Tensor:
        query: Tensor = self.norm(self.activation(self.dense(states)))
        return query


class Network(nn.Module):
    def __init__(self, shape: Shape, entities: Entities | None = None) -> None:
        """The weights are not set: call `initialize`, or load them."""
        super().__init__()
        self.shape = shape
        with torch.device("meta"):
            self.encoder = Encoder(shape, entities)
            self.token_head = TokenHead(shape)
            self.pooler = nn.Linear(shape.hidden_size, shape.hidden_size)
            self.next_sentence_head = nn.Linear(shape.hidden_size, 2)
            self.entity_head = EntityHead(shape, shape.fusion.width) if shape.fusion else None
        self.heads = nn.ModuleDict()
        """The heads that objectives and tasks add for themselves."""
        self.word_attention: WordAttention | None = None
        self.to_empty(device="cpu")

    @property
    def device(self) -> torch.device:
        return self.token_embeddings.weight.device

    @property
    def token_embeddings(self) -> nn.Embedding:
        return self.encoder.embeddings.tokens

    @property
    def entities(self) -> Entities | None:
        return self.encoder.entity_table.entities if self.encoder.entity_table else None

    @torch.no_grad()
    def initialize(self, seed: int, part: str = "") -> "Network":
        """Give the whole network, or one named part, BERT's random weights. Entities have no effect yet."""
        generator = torch.Generator().manual_seed(seed)
        for name, parameter in self.get_submodule(part).named_parameters():
            if name.endswith("bias"):
                parameter.zero_()
            elif name.endswith("norm.weight"):
                parameter.fill_(1)
            else:
                parameter.normal_(0, self.shape.initializer_range, generator=generator)
        aggregators = [
            module for module in self.get_submodule(part).modules() if isinstance(module, Aggregator)
        ]
        for aggregator in aggregators:
            aggregator.start_closed(last=aggregator is aggregators[-1])
        for module in self.get_submodule(part).modules():
            if isinstance(module, EntityAdapter):
                module.down.weight.zero_()
        if self.entity_head and part in ("", "entity_head"):
            # Against vectors of unit variance, a gain of 1 would give logits of about ±√width.
            gain = self.entity_head.norm.weight
            gain.fill_(len(gain) ** -0.5)
        return self

    @torch.no_grad()
    def grown(self, shape: Shape, entities: Entities | None, seed: int) -> "Network":
        """A network of another shape, which starts with as many of this network's weights as it can hold."""
        if shape == self.shape and entities is self.entities:
            return self
        grown = Network(shape, entities).initialize(seed)
        known = self.state_dict()
        embeddings = grown.encoder.embeddings
        if embeddings.tasks is not None:
            embeddings.tasks.weight.zero_()
        for name, parameter in grown.state_dict().items():
            if name in known:
                parameter[: len(known[name])] = known[name]
        # A new segment starts as the last known one, and a new task as the first.
        if embeddings.segments is not None and (segments := self.encoder.embeddings.segments) is not None:
            embeddings.segments.weight[len(segments.weight) :] = segments.weight[-1]
        if embeddings.tasks is not None and (tasks := self.encoder.embeddings.tasks) is not None:
            embeddings.tasks.weight[len(tasks.weight) :] = tasks.weight[0]
        return grown

    def add_head(self, name: str, head: nn.Module, saved: Mapping[str, Tensor]) -> None:
        """Add a head, and load its weights if `saved` has all of them in the right shapes."""
        key = _key(name)
        self.heads[key] = head
        saved_weights = {}
        for weight_name, weight in head.state_dict().items():
            saved_weight = saved.get(f"{key}.{weight_name}")
            if saved_weight is None or saved_weight.shape != weight.shape:
                return
            saved_weights[weight_name] = saved_weight
        head.load_state_dict(saved_weights)

    def with_task_head(self, head: TaskHead) -> "Network":
        """The network with a new head for a task."""
        self.add_head(TASK_HEAD, linear_head(self.shape, head.outputs), {})
        return self

    def task_head_tensors(self, linear_name: str) -> dict[str, Tensor]:
        """The task head's weights that must be saved and loaded beside the encoder's, under that name."""
        return self.head(TASK_HEAD).state_dict(prefix=f"{linear_name}.")

    def causal_obstacle(self) -> str | None:
        """Says why the encoder cannot read a target from left to right, if it cannot."""
        return None

    def task_logits(self, states: Tensor, reads_rows: bool) -> Tensor:
        """The task head's logits. `reads_rows` says that the states are those of the rows' first tokens."""
        if reads_rows or self.shape.family.pooling == "transform":
            states = self.pool(states)
        rate = self.encoder.dropouts.hidden if self.training else 0.0
        logits: Tensor = self.head(TASK_HEAD)(dropout(states, rate))
        return logits

    def parts_in_use(self, parts: Collection[str], has_task_head: bool = False) -> set[str]:
        """The `PARTS` that this family needs for a loss that names those `parts`."""
        if self.shape.family.pooling == "transform" and ("pooler" in parts or has_task_head):
            return set(parts) - {"pooler"} | {"token_head"}
        return set(parts)

    def head(self, name: str) -> nn.Module:
        return self.heads[_key(name)]

    def forward(self, feed: Feed, wanted: Ints | None = None) -> States:
        """The states that the heads read: of all tokens, or of the `wanted` positions, in ascending order."""
        if not self.word_attention:
            states: States = self.encoder(feed, None if wanted is None else to_device(wanted, self.device))
            return states
        tokens, slots = self.encoder(feed)
        if wanted is None:
            wanted = np.arange(len(feed))
        return States(self.word_attention(tokens, feed, wanted), slots)

    def pool(self, states: Tensor) -> Tensor:
        """Turn the states of the rows' first tokens into the input of a sentence-level head."""
        pooling = self.shape.family.pooling
        if pooling == "transform":
            return self.token_head.transform(states)
        return torch.tanh(self.pooler(states)) if pooling == "tanh" else torch.relu(self.pooler(states))

    def predict_entities(self, states: Tensor, candidates: Ints) -> Tensor:
        """Turn states [targets, width] into logits over the `candidates`, which are entity table rows."""
        assert self.entity_head and self.encoder.entity_table
        return functional.linear(self.entity_head(states), self.encoder.entity_table(candidates))

    def predict_tokens(self, states: Tensor) -> Tensor:
        """Turn states [targets, width] into vocabulary logits. A GPU adds up to 63 impossible entries."""
        multiple = 64 if states.is_cuda else 1
        logits: Tensor = self.token_head(states, self.encoder.embeddings.tokens.weight, multiple)
        return logits

    def predict_next_sentence(self, states: Tensor) -> Tensor:
        """Turn [CLS] states into logits. Class 0 is the true continuation, as in `transformers`."""
        logits: Tensor = self.next_sentence_head(self.pool(states))
        return logits


def linear_head(shape: Shape, classes: int) -> nn.Linear:
    head = nn.Linear(shape.hidden_size, classes)
    initialize_linear(head, shape)
    return head


def initialize_linear(layer: nn.Linear, shape: Shape) -> None:
    nn.init.normal_(layer.weight, std=shape.initializer_range)
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)


def _key(name: str) -> str:
    """A head's key in `ModuleDict`.

    A key may not hold a dot or be the name of an attribute of `ModuleDict`, but a plugin's name may.
    """
    return f"{name.replace('.', '/')}_head"
