"""Multi-source word-aligned attention (Li et al. 2020), with no loop over examples or words."""

import math
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ernie_kit.model.attention import Grid, padding_groups
from ernie_kit.model.feed import Feed, to_device
from ernie_kit.model.linear import Linear
from ernie_kit.model.shape import Shape
from masking.spans import Flags, Ints


class WordAttention(nn.Module):
    """For each segmenter s, with `Q, K, V = ReLU(Linear_s(H))` and `A = softmax(QKᵀ/√d)`:

        Â[i, j] = λ·max(A[i, w]) + (1 - λ)·mean(A[i, w]),  where w is the word of key j
        H_s = ReLU(Wo Â V + bo),   output = Σ_s tanh(Wg H_s + bg) + tanh(Wg H + bg)

    This follows the author's code, which pools over the keys, but without its faults: here every word is
    pooled, padding is masked, and the gradient is the true gradient of the pooling. Wg starts as the identity
    matrix, so H reaches the output from the first step.
    """

    def __init__(self, shape: Shape, segmenters: int) -> None:
        super().__init__()
        width = shape.hidden_size
        self.heads = shape.num_attention_heads
        self.query = Linear(width, segmenters * width)
        self.key_value = Linear(width, segmenters * 2 * width)
        self.out = Linear(width, width)
        self.gate = Linear(width, width)
        self.mix = nn.Parameter(torch.tensor(0.5))
        for linear in (self.query, self.key_value, self.out, self.gate):
            nn.init.normal_(linear.weight, std=shape.initializer_range)
            nn.init.zeros_(linear.bias)
        nn.init.eye_(self.gate.weight)

    def forward(self, states: Tensor, feed: Feed, wanted: Ints) -> Tensor:
        """The outputs of the `wanted` tokens, whose positions must be in ascending order.

        Only these tokens are queries, so a classifier needs just one query for each row.
        """
        query_states = states.index_select(0, to_device(wanted, states.device))
        queries, keys_values, word_starts = self._project(query_states, states, feed)
        contexts = self._attend_in_groups(queries, keys_values, word_starts, feed, wanted)
        aligned = self.out(contexts.flatten(2)).relu()
        return torch.tanh(self.gate(aligned)).sum(1) + torch.tanh(self.gate(query_states))

    def maps(self, states: Tensor, feed: Feed) -> tuple[Tensor, Tensor]:
        """A and Â for a feed of one row, each as [segmenters, heads, queries, keys]."""
        queries, keys_values, word_starts = self._project(states, states, feed)
        weights = torch.einsum("ishd,jshd->shji", queries, keys_values[:, 0]).softmax(-2)
        word_of_key = to_device(word_starts.cumsum(0).T - 1, states.device)
        membership = functional.one_hot(word_of_key).to(weights.dtype)[:, None]
        means = membership.mT @ weights / membership.sum(-2).clamp(min=1)[..., None]
        maxima = word_maxima(weights[None], word_of_key[None], membership.shape[-1])[0]
        pooled = membership @ (self.mix * maxima + (1 - self.mix) * means)
        return weights.mT, pooled.mT

    def _project(self, query_states: Tensor, states: Tensor, feed: Feed) -> tuple[Tensor, Tensor, Flags]:
        """The inputs of attention.

        They are the scaled queries [queries, segmenters, heads, size], the keys and values
        [tokens, 2, segmenters, heads, size], and whether a word starts at each token [tokens, segmenters].
        """
        assert feed.words is not None
        size = states.shape[1] // self.heads
        queries = (self.query(query_states).relu() * size**-0.5).unflatten(1, (-1, self.heads, size))
        keys_values = self.key_value(states).relu().unflatten(1, (2, -1, self.heads, size))
        segmenter_bits = 1 << np.arange(queries.shape[1])
        word_starts = (feed.words[:, None] & segmenter_bits) != 0
        word_starts[feed.starts] = True
        return queries, keys_values, word_starts

    def _attend_in_groups(
        self, queries: Tensor, keys_values: Tensor, word_starts: Flags, feed: Feed, wanted: Ints
    ) -> Tensor:
        """`Â V` for all rows. Rows of similar length are padded together, as one group."""
        row_bounds = np.append(feed.starts, len(feed))
        query_bounds = wanted.searchsorted(row_bounds)
        query_counts = np.diff(query_bounds)
        # Group g holds the rows from `group_bounds[g]` up to `group_bounds[g + 1]`.
        group_bounds = np.cumsum([0, *map(len, padding_groups(feed.lengths.tolist()))])
        queries_by_group = queries.split(np.diff(query_bounds[group_bounds]).tolist())
        keys_values_by_group = keys_values.split(np.diff(row_bounds[group_bounds]).tolist())

        contexts = []
        for group, (first, end) in enumerate(pairwise(group_bounds)):
            if len(queries_by_group[group]):
                context = self._attend(
                    queries_by_group[group],
                    keys_values_by_group[group],
                    query_counts[first:end],
                    feed.lengths[first:end],
                    word_starts[row_bounds[first] : row_bounds[end]],
                )
                contexts.append(context)
        return torch.cat(contexts or [queries])  # With no context, `queries` is empty and has its shape.

    def _attend(
        self, queries: Tensor, keys_values: Tensor, query_counts: Ints, lengths: Ints, word_starts: Flags
    ) -> Tensor:
        """`Â V` for one group of rows, as [queries, segmenters, heads, size].

        All keys of a word have one weight, so `Â V = λ·Σ_w max(A[w])·Σ V[w] + (1 - λ)·A·V̄`, where V̄ is the
        mean value of each key's word. A is transposed here, to [keys, queries], so that the weights of one
        word lie together in memory.
        """
        device = queries.device
        query_grid = Grid.of(query_counts.tolist(), device)
        key_grid = Grid.of(lengths.tolist(), device)
        query = query_grid.pad(queries).permute(0, 2, 3, 4, 1)
        key, value = key_grid.pad(keys_values).permute(2, 0, 3, 4, 1, 5)
        scores = (key @ query).masked_fill_(~key_grid.filled[:, None, None, :, None], -torch.inf)
        weights = scores.softmax(-2, dtype=scores.dtype)

        # Each padding cell counts as a word of one key. Its weights and values are zero, so it adds nothing.
        padded_starts = np.ones((len(lengths), lengths.max(), word_starts.shape[1]), dtype=bool)
        padded_starts[np.arange(lengths.max()) < lengths[:, None]] = word_starts
        word_count = int(padded_starts.sum(1).max())
        # `word_of_key` is [rows, segmenters, keys], and `membership` is [rows, segmenters, 1, keys, words].
        word_of_key = to_device(padded_starts.cumsum(1).transpose(0, 2, 1) - 1, device)
        membership = functional.one_hot(word_of_key, word_count).to(value.dtype)[:, :, None]

        value_sums = membership.mT @ value
        value_means = membership @ (value_sums / membership.sum(-2).clamp(min=1)[..., None])
        maxima = word_maxima(weights, word_of_key, word_count)
        context = self.mix * (maxima.mT @ value_sums) + (1 - self.mix) * (weights.mT @ value_means)
        return query_grid.unpad(context.permute(0, 3, 1, 2, 4))


def word_maxima(weights: Tensor, word_of_key: Tensor, word_count: int) -> Tensor:
    """Each word's largest weight: from [rows, segmenters, heads, keys, queries] to [..., words, queries].

    A row may have fewer than `word_count` words. The entries after its last word hold arbitrary weights.
    """
    *leading, keys, queries = weights.shape
    device = word_of_key.device
    words = torch.arange(word_count, device=device).repeat(*word_of_key.shape[:2], 1)
    first_keys = torch.searchsorted(word_of_key.contiguous(), words)
    # All the [keys, queries] matrices are stacked into one table, in which each word is a bag of rows.
    table = weights.reshape(-1, queries)
    matrix_starts = keys * torch.arange(math.prod(leading), device=device).view(*leading, 1)
    bag_starts = first_keys[:, :, None] + matrix_starts
    table_rows = torch.arange(len(table), device=device)
    # Mode 2 takes the maximum of each bag, and the last output is the row of each maximum. The values are
    # then gathered, because the gradient of `embedding_bag` is slow and does not support bf16.
    largest_rows = torch.embedding_bag(table.detach(), table_rows, bag_starts.flatten(), mode=2)[-1]
    return table.gather(0, largest_rows.clamp_(min=0)).view(*leading, word_count, queries)
