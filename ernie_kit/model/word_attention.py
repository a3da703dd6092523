"""Multi-source word-aligned attention (Li et al. 2020), with no loop over examples or words."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ernie_kit.model.attention import Grid, padding_groups
from ernie_kit.model.feed import Feed, to_device
from ernie_kit.model.shape import Shape
from masking.spans import Flags, Ints


class WordAttention(nn.Module):
    """For each segmenter s, with `Q, K, V = ReLU(Linear_s(H))` and `A = softmax(QKᵀ/√d)`:

        Â[i, j] = λ·max(A[i, w]) + (1 - λ)·mean(A[i, w]),  where w is the word of key j
        H_s = ReLU(Wo Â V + bo),   output = Σ_s tanh(Wg H_s + bg) + tanh(Wg H + bg)

    That is the author's code, which pools the key axis, less its faults: every word is pooled, padding is
    masked, and the gradient is the pooling's own. Wg starts as the identity, which lets H through.
    """

    def __init__(self, shape: Shape, segmenters: int) -> None:
        super().__init__()
        width = shape.hidden_size
        self.heads = shape.num_attention_heads
        self.query = nn.Linear(width, segmenters * width)
        self.key_value = nn.Linear(width, segmenters * 2 * width)
        self.out = nn.Linear(width, width)
        self.gate = nn.Linear(width, width)
        self.mix = nn.Parameter(torch.tensor(0.5))
        for linear in (self.query, self.key_value, self.out, self.gate):
            nn.init.normal_(linear.weight, std=shape.initializer_range)
            nn.init.zeros_(linear.bias)
        nn.init.eye_(self.gate.weight)

    def forward(self, states: Tensor, feed: Feed, wanted: Ints) -> Tensor:
        """The outputs of the `wanted` tokens, which rise. Only they ask: a classifier has one query a row."""
        own = states.index_select(0, to_device(wanted, states.device))
        queries, keys_values, opens = self._project(own, states, feed)

        asking = np.diff(wanted.searchsorted(np.append(feed.starts, len(feed))))
        rows = np.cumsum([0, *map(len, padding_groups(feed.lengths.tolist()))])
        tokens, asked = (np.append(0, np.cumsum(counts))[rows] for counts in (feed.lengths, asking))
        parts = zip(
            queries.split(np.diff(asked).tolist()),
            keys_values.split(np.diff(tokens).tolist()),
            *(
                np.split(values, cuts[1:-1])
                for values, cuts in ((asking, rows), (feed.lengths, rows), (opens, tokens))
            ),
            strict=True,
        )
        contexts = torch.cat([self._attend(*part) for part in parts if len(part[0])] or [queries])
        aligned = self.out(contexts.flatten(2)).relu()
        return torch.tanh(self.gate(aligned)).sum(1) + torch.tanh(self.gate(own))

    def maps(self, states: Tensor, feed: Feed) -> tuple[Tensor, Tensor]:
        """A and Â of a feed of one row, as [segmenters, heads, queries, keys]."""
        queries, keys_values, opens = self._project(states, states, feed)
        weights = torch.einsum("ishd,jshd->shji", queries, keys_values[:, 0]).softmax(-2)
        word = to_device(opens.cumsum(0).T - 1, states.device)
        member = functional.one_hot(word).to(weights.dtype)[:, None]
        means = member.mT @ weights / member.sum(-2).clamp(min=1)[..., None]
        peaks = word_peaks(weights[None], word[None], member.shape[-1])[0]
        return weights.mT, (member @ (self.mix * peaks + (1 - self.mix) * means)).mT

    def _project(self, asking: Tensor, states: Tensor, feed: Feed) -> tuple[Tensor, Tensor, Flags]:
        """Scaled queries; keys and values; and for each token and segmenter, whether a word opens."""
        assert feed.words is not None
        size = states.shape[1] // self.heads
        queries = (self.query(asking).relu() * size**-0.5).unflatten(1, (-1, self.heads, size))
        opens = feed.words[:, None] >> np.arange(queries.shape[1]) & 1 > 0
        opens[feed.starts] = True
        return queries, self.key_value(states).relu().unflatten(1, (2, -1, self.heads, size)), opens

    def _attend(
        self, queries: Tensor, keys_values: Tensor, asking: Ints, lengths: Ints, opens: Flags
    ) -> Tensor:
        """`Â V` for rows of like length, as [queries, segmenters, heads, size].

        All keys of a word have one weight, so `Â V = λ·Σ_w max(A[w])·Σ V[w] + (1 - λ)·A·V̄`, where V̄ is the
        mean value of each key's word. Keys are the rows of A here, so that a word is a run of whole rows.
        """
        device = queries.device
        query_grid = Grid.of(asking.tolist(), device)
        key_grid = Grid.of(lengths.tolist(), device)
        query = query_grid.pad(queries).permute(0, 2, 3, 4, 1)
        key, value = key_grid.pad(keys_values).permute(2, 0, 3, 4, 1, 5)
        scores = (key @ query).masked_fill_(~key_grid.filled[:, None, None, :, None], -torch.inf)
        weights = scores.softmax(-2, dtype=scores.dtype)

        # [rows, segmenters, keys]. Padding, whose weights and values are zero, counts as words of one key.
        starts = np.ones((len(lengths), lengths.max(), opens.shape[1]), dtype=bool)
        starts[np.arange(lengths.max()) < lengths[:, None]] = opens
        word = to_device(starts.cumsum(1).transpose(0, 2, 1) - 1, device)
        member = functional.one_hot(word, int(starts.sum(1).max())).to(value.dtype)[:, :, None]
        sums = member.mT @ value
        means = member @ (sums / member.sum(-2).clamp(min=1)[..., None])
        peaks = word_peaks(weights, word, member.shape[-1])
        context = self.mix * (peaks.mT @ sums) + (1 - self.mix) * (weights.mT @ means)
        return query_grid.unpad(context.permute(0, 3, 1, 2, 4))


def word_peaks(weights: Tensor, word: Tensor, words: int) -> Tensor:
    """[rows, segmenters, heads, keys, queries] to each word's largest weight, or any past the last word."""
    *leading, keys, queries = weights.shape
    firsts = torch.searchsorted(
        word.contiguous(), torch.arange(words, device=word.device).repeat(*word.shape[:2], 1)
    )
    offsets = firsts[:, :, None] + keys * torch.arange(weights[..., 0, 0].numel(), device=word.device).view(
        *leading, 1
    )
    table = weights.reshape(-1, queries)
    every = torch.arange(len(table), device=word.device)
    # Mode 2 is the maximum, and the last output says where each is. Its own gradient is slow, and lacks bf16.
    rows = torch.embedding_bag(table.detach(), every, offsets.flatten(), mode=2)[-1]
    return table.gather(0, rows.clamp_(min=0)).view(*leading, words, queries)
