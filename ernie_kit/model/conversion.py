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
    """A copy of the network for another vocabulary.

    A token that the `old` tokenizer has keeps its embedding and its output bias. A new token gets the mean
    over the pieces into which `old` splits it.
    """
    old_ids = {token: index for index, token in enumerate(old.vocabulary)}
    encoding = old.characters().encode(*vocabulary)
    pieces_by_token = []
    for token, first, end in zip(vocabulary, encoding.text_bounds, encoding.text_bounds[1:], strict=False):
        if token in old_ids:
            pieces_by_token.append([old_ids[token]])
        else:
            pieces_by_token.append(encoding.ids[first:end].tolist() or [old.unknown_id])
    rows = torch.tensor([piece for pieces in pieces_by_token for piece in pieces])
    starts = torch.tensor([0, *map(len, pieces_by_token[:-1])]).cumsum(0)
    weights = network.state_dict()
    for name in weights.keys() & _BY_TOKEN:
        table = weights[name].view(len(weights[name]), -1)
        weights[name] = functional.embedding_bag(rows, table, starts).view(-1, *weights[name].shape[1:])
    shape = replace(network.shape, vocab_size=len(vocabulary), pad_token_id=vocabulary.index("[PAD]"))
    converted = Network(shape, network.entities)
    converted.load_state_dict(weights)
    return converted
