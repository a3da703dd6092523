"""BERT's encoder (Devlin et al. 2019) on a flat stream: sequences end to end, with no padding."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ernie_kit.model.attention import Sequences, attend, to_device
from ernie_kit.model.dropout import dropout
from ernie_kit.model.shape import Shape

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": functional.gelu,
    "gelu_new": partial(functional.gelu, approximate="tanh"),
    "gelu_pytorch_tanh": partial(functional.gelu, approximate="tanh"),
    "relu": functional.relu,
    "silu": functional.silu,
    "swish": functional.silu,
}


class Embeddings(nn.Module):
    """`LayerNorm(token + segment + position + task)`. Only ERNIE 2.0 and later have the last."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        width = shape.hidden_size
        self.tokens = nn.Embedding(shape.vocab_size, width)
        self.segments = nn.Embedding(shape.type_vocab_size, width)
        self.positions = nn.Embedding(shape.max_position_embeddings, width)
        self.tasks = nn.Embedding(shape.task_type_vocab_size, width) if shape.use_task_id else None
        self.norm = nn.LayerNorm(width, shape.layer_norm_eps)

    def forward(self, ids: Tensor, segments: Tensor, positions: Tensor, task: int) -> Tensor:
        states = self.tokens(ids) + self.segments(segments) + self.positions(positions)
        if self.tasks is not None:
            states = states + self.tasks.weight[task]
        normed: Tensor = self.norm(states)
        return normed


class Layer(nn.Module):
    """`a = LN(x + Attention(x))`, then `LN(a + FFN(a))`.

    It is cut in two around the attention kernel. `finish` works on each token alone, so it can be compiled
    once for any sequence lengths, and run on only some tokens.
    """

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        width = shape.hidden_size
        self.heads = shape.num_attention_heads
        self.activation = ACTIVATIONS[shape.hidden_act]
        self.qkv = nn.Linear(width, 3 * width)
        self.attention_out = nn.Linear(width, width)
        self.attention_norm = nn.LayerNorm(width, shape.layer_norm_eps)
        self.up = nn.Linear(width, shape.intermediate_size)
        self.down = nn.Linear(shape.intermediate_size, width)
        self.norm = nn.LayerNorm(width, shape.layer_norm_eps)

    def attend(self, states: Tensor, sequences: Sequences, rate: float) -> Tensor:
        return attend(self.qkv(states).unflatten(1, (3, self.heads, -1)), sequences, rate).flatten(1)

    def finish(self, states: Tensor, context: Tensor, rate: float) -> Tensor:
        # Autocast's LayerNorm gives float32 on CUDA. Casting back halves the residual stream's traffic.
        states = self.attention_norm(states + dropout(self.attention_out(context), rate)).to(context.dtype)
        change = self.down(self.activation(self.up(states)))
        result: Tensor = self.norm(states + dropout(change, rate)).to(context.dtype)
        return result


class Encoder(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.embeddings = Embeddings(shape)
        self.layers = nn.ModuleList(Layer(shape) for _ in range(shape.num_hidden_layers))
        self.hidden_dropout = shape.hidden_dropout_prob
        self.attention_dropout = shape.attention_probs_dropout_prob
        self._compiled_finish = Layer.finish
        self._compiled_tokens = 0

    def compile_layers(self, tokens: int, **options: Any) -> None:
        """Train with layers compiled for streams of exactly `tokens`. Shorter ones are filled up to that."""
        self._compiled_finish = torch.compile(Layer.finish, dynamic=False, **options)
        self._compiled_tokens = tokens

    def forward(
        self,
        ids: Tensor,
        lengths: Sequence[int],
        segments: Tensor | None = None,
        *,
        task: int = 0,
        wanted: Tensor | None = None,
    ) -> Tensor:
        """The last states, [tokens, width], of `ids` [tokens], which holds sequences of the given `lengths`.

        With `wanted`, only the states at those positions, which saves most of the last layer's work.
        """
        device = ids.device
        segments = torch.zeros_like(ids) if segments is None else segments
        positions = np.arange(len(ids)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        compiled = self.training and len(ids) <= self._compiled_tokens
        if compiled and (filler := self._compiled_tokens - len(ids)):
            wanted = torch.arange(len(ids), device=device) if wanted is None else wanted
            ids, segments = functional.pad(ids, (0, filler)), functional.pad(segments, (0, filler))
            positions = np.pad(positions, (0, filler))
            lengths = [*lengths, *(min(max(lengths), left) for left in range(filler, 0, -max(lengths)))]
        sequences = Sequences(lengths, device)
        rate, attention_rate = (self.hidden_dropout, self.attention_dropout) if self.training else (0.0, 0.0)

        states = self.embeddings(ids, segments, to_device(positions, device), task)
        if torch.is_autocast_enabled(device.type):
            states = states.to(torch.get_autocast_dtype(device.type))
        states = dropout(states, rate)
        finish = self._compiled_finish if compiled else Layer.finish
        for layer in self.layers:
            assert isinstance(layer, Layer)
            context = layer.attend(states, sequences, attention_rate)
            if layer is self.layers[-1] and wanted is not None:
                return layer.finish(states.index_select(0, wanted), context.index_select(0, wanted), rate)
            states = finish(layer, states, context, rate)
        return states
