"""The encoder with its pretraining heads."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ernie_kit.model.encoder import ACTIVATIONS, Encoder
from ernie_kit.model.shape import Shape


class TokenHead(nn.Module):
    """`logits = E · LN(act(W h + b)) + bias`, where E is the token embeddings unless the base unties them."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        width = shape.hidden_size
        self.activation = ACTIVATIONS[shape.hidden_act]
        self.dense = nn.Linear(width, width)
        self.norm = nn.LayerNorm(width, shape.layer_norm_eps)
        self.decoder = None if shape.tie_word_embeddings else nn.Linear(width, shape.vocab_size, bias=False)
        self.bias = nn.Parameter(torch.zeros(shape.vocab_size))

    def forward(self, states: Tensor, embeddings: Tensor, multiple: int = 1) -> Tensor:
        """Impossible entries fill the vocabulary to a `multiple`: tensor cores need aligned rows."""
        weight = embeddings if self.decoder is None else self.decoder.weight
        bias: Tensor = self.bias
        if extra := -len(bias) % multiple:
            weight, bias = (
                functional.pad(weight, (0, 0, 0, extra)),
                functional.pad(bias, (0, extra), value=-1e4),
            )
        return functional.linear(self.norm(self.activation(self.dense(states))), weight, bias)


class Network(nn.Module):
    def __init__(self, shape: Shape) -> None:
        """The weights are not set: call `initialize`, or load them."""
        super().__init__()
        self.shape = shape
        with torch.device("meta"):
            self.encoder = Encoder(shape)
            self.token_head = TokenHead(shape)
            self.pooler = nn.Linear(shape.hidden_size, shape.hidden_size)
            self.next_sentence_head = nn.Linear(shape.hidden_size, 2)
        self.to_empty(device="cpu")

    @torch.no_grad()
    def initialize(self, seed: int, part: str = "") -> "Network":
        """BERT's random start, for the whole network or one named part."""
        generator = torch.Generator().manual_seed(seed)
        for name, parameter in self.get_submodule(part).named_parameters():
            if name.endswith("bias"):
                parameter.zero_()
            elif name.endswith("norm.weight"):
                parameter.fill_(1)
            else:
                parameter.normal_(0, self.shape.initializer_range, generator=generator)
        return self

    def predict_tokens(self, states: Tensor) -> Tensor:
        """[targets, width] to logits over the vocabulary, and on a GPU over up to 63 impossible entries."""
        logits: Tensor = self.token_head(
            states, self.encoder.embeddings.tokens.weight, 64 if states.is_cuda else 1
        )
        return logits

    def predict_next_sentence(self, states: Tensor) -> Tensor:
        """[CLS] states to logits: 0 is the true continuation, as in `transformers`."""
        logits: Tensor = self.next_sentence_head(torch.tanh(self.pooler(states)))
        return logits
