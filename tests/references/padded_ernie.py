"""Tsinghua ERNIE's equations on padded tensors, as plainly as they can be written.

The tests hold the encoder to this, and `benchmarks/variants.py` times it. Weights have their released names.
"""

import torch
from torch.nn import functional


def released_weights(layer_types, width, inner, vocabulary, entity=100, positions=512, spread=0.1):
    """Random tensors with the names and shapes of the released checkpoint."""
    linears = {"bert.pooler.dense": (width, width), "cls.seq_relationship": (2, width)}
    linears |= {"cls.predictions.transform.dense": (width, width)}
    linears |= {"cls.predictions_ent.transform.dense": (entity, width)}
    norms = {"bert.embeddings.LayerNorm": width, "cls.predictions.transform.LayerNorm": width}
    norms |= {"cls.predictions_ent.transform.LayerNorm": entity}
    for index, kind in enumerate(layer_types):
        at = f"bert.encoder.layer.{index}"
        for tag, size in [("", width), ("_ent", entity)][: 2 if kind in ("norm", "paper") else 1]:
            linears |= {
                f"{at}.attention.self{tag}.{part}": (size, size) for part in ("query", "key", "value")
            }
            linears[f"{at}.attention.output{tag}.dense"] = size, size
            norms[f"{at}.attention.output{tag}.LayerNorm"] = size
        for tag, size in [("", width), ("_ent", entity)][: 1 if kind == "sim" else 2]:
            linears |= {
                f"{at}.intermediate.dense{tag}": (inner, size),
                f"{at}.output.dense{tag}": (size, inner),
            }
            norms |= {} if kind == "paper" else {f"{at}.output.LayerNorm{tag}": size}
    shapes = {f"{name}.weight": shape for name, shape in linears.items()}
    shapes |= {f"{name}.bias": shape[:1] for name, shape in linears.items()}
    shapes |= {f"{name}.{leaf}": (size,) for name, size in norms.items() for leaf in ("weight", "bias")}
    tables = {"word": vocabulary, "position": positions, "token_type": 2}
    shapes |= {f"bert.embeddings.{name}_embeddings.weight": (rows, width) for name, rows in tables.items()}
    shapes["cls.predictions.bias"] = (vocabulary,)
    for index, kind in enumerate(layer_types):
        if kind == "paper":
            del shapes[f"bert.encoder.layer.{index}.intermediate.dense_ent.bias"]
    gains = {f"{name}.weight" for name in norms}
    return {name: spread * torch.randn(shape) + (name in gains) for name, shape in shapes.items()}


class PaddedErnie:
    def __init__(self, weights, layer_types, heads, dropout=0.0):
        self.weights = weights
        self.layer_types = layer_types
        self.heads = heads
        self.rate = dropout

    def linear(self, name, x):
        return functional.linear(x, self.weights[f"{name}.weight"], self.weights.get(f"{name}.bias"))

    def norm(self, name, x):
        return functional.layer_norm(
            x, x.shape[-1:], self.weights[f"{name}.weight"], self.weights[f"{name}.bias"], 1e-12
        )

    def drop(self, x):
        return functional.dropout(x, self.rate)

    def attention(self, at, tag, x, mask, heads):
        query, key, value = (
            self.linear(f"{at}.attention.self{tag}.{part}", x).unflatten(-1, (heads, -1)).transpose(1, 2)
            for part in ("query", "key", "value")
        )
        scores = query @ key.mT / query.shape[-1] ** 0.5 - 10000 * (1 - mask[:, None, None])
        context = (self.drop(scores.softmax(-1)) @ value).transpose(1, 2).flatten(2)
        change = self.drop(self.linear(f"{at}.attention.output{tag}.dense", context))
        return self.norm(f"{at}.attention.output{tag}.LayerNorm", x + change)

    def encode(self, ids, segments, padding, entities, linked):
        """Token and entity states. `entities` is [rows, tokens, width], and zero where `linked` is 0."""
        if "paper" not in self.layer_types:
            linked = torch.cat([torch.ones_like(linked[:, :1]), linked[:, 1:]], dim=1)
        word, position, segment = (
            self.weights[f"bert.embeddings.{name}_embeddings.weight"]
            for name in ("word", "position", "token_type")
        )
        x = (
            functional.embedding(ids, word)
            + position[: ids.shape[1]]
            + functional.embedding(segments, segment)
        )
        x = self.drop(self.norm("bert.embeddings.LayerNorm", x))
        e = entities
        for index, kind in enumerate(self.layer_types):
            at = f"bert.encoder.layer.{index}"
            a = self.attention(at, "", x, padding, self.heads)
            h = self.linear(f"{at}.intermediate.dense", a)
            if kind != "sim":
                c = linked[..., None] * (e if kind == "mix" else self.attention(at, "_ent", e, linked, 4))
                h = h + self.linear(f"{at}.intermediate.dense_ent", c)
            h = functional.gelu(h)
            if kind == "paper":
                x, e = (functional.gelu(self.linear(f"{at}.output.dense{tag}", h)) for tag in ("", "_ent"))
                continue
            x = self.norm(f"{at}.output.LayerNorm", a + self.drop(self.linear(f"{at}.output.dense", h)))
            if kind != "sim":
                e = self.norm(
                    f"{at}.output.LayerNorm_ent", c + self.drop(self.linear(f"{at}.output.dense_ent", h))
                )
        return x, e

    def logits(self, x, candidates):
        """Of each token, each entity, and the next sentence."""
        tokens, entities = (
            self.norm(f"{head}.LayerNorm", functional.gelu(self.linear(f"{head}.dense", x)))
            for head in ("cls.predictions.transform", "cls.predictions_ent.transform")
        )
        words = self.weights["bert.embeddings.word_embeddings.weight"]
        bias = self.weights["cls.predictions.bias"]
        pooled = torch.tanh(self.linear("bert.pooler.dense", x[:, 0]))
        return (
            functional.linear(tokens, words, bias),
            entities @ candidates.T,
            self.linear("cls.seq_relationship", pooled),
        )
