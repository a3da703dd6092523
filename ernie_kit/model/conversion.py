"""Giving a network another vocabulary."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch.nn import functional

from ernie_kit.model.network import Network
from ernie_kit.text.tokenizer import Tokenizer

_BY_TOKEN = ("encoder.embeddings.tokens.weight", "token_head.decoder.weight", "token_head.bias")


@torch.no_grad()
def with_vocabulary(network: Network, old: Tokenizer, vocabulary: Sequence[str]) -> Network:
    """A token that `old` has keeps its embedding and output bias. Any other takes the mean of its pieces'."""
    known = {token: index for index, token in enumerate(old.vocabulary)}
    spelt = old.characters().encode(*vocabulary)
    pieces = [
        [known[token]] if token in known else spelt.ids[first:end].tolist() or [old.unknown_id]
        for token, first, end in zip(vocabulary, spelt.text_bounds, spelt.text_bounds[1:], strict=False)
    ]
    rows = torch.tensor([piece for own in pieces for piece in own])
    starts = torch.tensor([0, *map(len, pieces[:-1])]).cumsum(0)
    weights = network.state_dict()
    for name in weights.keys() & _BY_TOKEN:
        table = weights[name].view(len(weights[name]), -1)
        weights[name] = functional.embedding_bag(rows, table, starts).view(-1, *weights[name].shape[1:])
    shape = replace(network.shape, vocab_size=len(vocabulary), pad_token_id=vocabulary.index("[PAD]"))
    converted = Network(shape, network.entities)
    converted.load_state_dict(weights)
    return converted
