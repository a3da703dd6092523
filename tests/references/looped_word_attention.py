"""Word-aligned attention a word at a time. The tests hold the layer to this, and a benchmark times it."""

import torch


def looped(layer, states, feed):
    outputs = []
    count = layer.query.out_features // states.shape[1]
    for row, bits in zip(
        states.split(feed.lengths.tolist()),
        torch.tensor(feed.words).split(feed.lengths.tolist()),
        strict=True,
    ):
        queries = layer.query(row).relu().view(len(row), count, layer.heads, -1).permute(1, 2, 0, 3)
        keys, values = (
            layer.key_value(row).relu().view(len(row), 2, count, layer.heads, -1).permute(1, 2, 3, 0, 4)
        )
        output = torch.tanh(layer.gate(row))
        for source in range(count):
            weights = (queries[source] @ keys[source].mT / queries.shape[-1] ** 0.5).softmax(-1)
            starts = [token for token, own in enumerate(bits.tolist()) if token and own >> source & 1]
            words = []
            for word in weights.tensor_split(starts, dim=-1):
                pooled = layer.mix * word.amax(-1, keepdim=True) + (1 - layer.mix) * word.mean(
                    -1, keepdim=True
                )
                words.append(pooled.expand_as(word))
            context = (torch.cat(words, dim=-1) @ values[source]).transpose(0, 1).flatten(1)
            output = output + torch.tanh(layer.gate(layer.out(context).relu()))
        outputs.append(output)
    return torch.cat(outputs)
