"""TransE (Bordes et al. 2013): a true triple has `head + relation ≈ tail`."""

from typing import ClassVar

import torch
from torch import Tensor
from torch.nn import functional

from kg.embedding.known import KnownTails
from kg.embedding.settings import EmbeddingSettings
from kg.graph import Triples


class TransE:
    """What both recipes share: the tables, row-wise Adagrad on the rows that a batch touches, and scores.

    The result is `averages`, a running mean of the tables over the epochs, which is steadier than they are.
    """

    inverse: ClassVar[bool]
    """Whether a head is predicted as the tail of an inverse relation, which has a vector of its own."""

    def __init__(
        self, entities: int, relations: int, settings: EmbeddingSettings, device: torch.device
    ) -> None:
        self.settings = settings
        self._relation_count = relations
        self._epochs = 0
        self.generator = torch.Generator(device).manual_seed(settings.seed)
        self.entities, self.relations = self._tables = [
            torch.empty(rows, settings.dim, device=device).normal_(
                0, 0.3 * settings.dim**-0.5, generator=self.generator
            )
            for rows in (entities, relations * (1 + self.inverse))
        ]
        self.averages = [table.clone() for table in self._tables]
        self._squares = [torch.zeros(len(table), device=device) for table in self._tables]

    def feed(self, triples: Triples) -> None:
        """Set the triples that an epoch goes over."""
        self.examples = torch.from_numpy(triples).to(self.entities.device)

    def run_epoch(self) -> None:
        rows = self.examples
        order = torch.randperm(len(rows), generator=self.generator, device=rows.device, dtype=torch.int32)
        for batch in order.split(self.settings.batch):
            self.step(rows.index_select(0, batch).long())
        self._epochs += 1
        for average, table in zip(self.averages, self._tables, strict=True):
            average.lerp_(table, min(1, self.settings.recency / self._epochs))

    def step(self, triples: Tensor) -> None:
        raise NotImplementedError

    def score(self, given: Tensor, relations: Tensor, heads: bool) -> Tensor:
        """Higher for the nearer entities."""
        entities, translations = self.averages
        if self.inverse:
            queries = entities[given] + translations[relations + heads * self._relation_count]
        else:
            queries = entities[given] + (-1 if heads else 1) * translations[relations]
        if self.settings.norm == 1:
            return torch.cdist(queries, entities, p=1).neg_()
        # The square, less the query's own length, ranks alike. `cdist` would copy the whole table.
        lengths = torch.linalg.vector_norm(entities, dim=1).square_()
        return torch.addmm(lengths, queries, entities.T, beta=-1, alpha=2)

    def random_entities(self, count: int) -> Tensor:
        return torch.randint(
            len(self.entities), (count,), generator=self.generator, device=self.entities.device
        )

    def descend(self, which: int, rows: Tensor, gradients: Tensor) -> None:
        """Update the entity (0) or relation (1) table. One sum of squares a row keeps the state small."""
        table = self._tables[which]
        squares = self._squares[which]
        rows, place = rows.unique(return_inverse=True)
        gradients = gradients.new_zeros(len(rows), gradients.shape[1]).index_add_(0, place, gradients)
        squares.index_add_(0, rows, torch.linalg.vector_norm(gradients, dim=1).square_())
        table.index_add_(
            0, rows, gradients.mul_((-self.settings.lr * (squares[rows] + 1e-12).rsqrt())[:, None])
        )


class SoftmaxTransE(TransE):
    """`-log softmax(-‖h + r - t‖₂)` over the true tail and negatives that the whole batch shares.

    Sharing makes all distances one matrix product. A negative that is also a true tail is left out.
    """

    inverse = True

    def feed(self, triples: Triples) -> None:
        super().feed(triples)
        shift = self.examples.new_tensor([0, self._relation_count, 0])
        self.examples = torch.cat([self.examples, self.examples.flip(1) + shift])
        self._known = KnownTails(self.examples, len(self.entities), len(self.relations))

    def step(self, triples: Tensor) -> None:
        heads, relations, tails = triples.unbind(1)
        negatives, weights = self._negatives()
        rows = torch.cat([heads, tails, negatives])
        vectors = self.entities.index_select(0, rows)
        head, tail, negative = vectors.split([len(heads), len(tails), len(negatives)])
        query = head + self.relations.index_select(0, relations)
        parts = self.gradients(query, tail, negative, weights * ~self._known(heads, relations, negatives))
        gradients = torch.cat(parts)
        gradients[: 2 * len(heads)].add_(vectors[: 2 * len(heads)], alpha=self.settings.decay)
        self.descend(0, rows, gradients)
        self.descend(1, relations, parts[0])

    def _negatives(self) -> tuple[Tensor, Tensor]:
        """Half are drawn evenly and half by degree. Weighed by 1 / chance, they stand for all entities."""
        half = -(-self.settings.negatives // 2)
        picks = torch.randint(
            len(self.examples), (half,), generator=self.generator, device=self.entities.device
        )
        negatives = torch.cat([self.random_entities(half), self.examples[picks, 2]]).unique()
        draws = half * (1 / len(self.entities) + self._known.degrees(negatives) / len(self.examples))
        return negatives, -1 / torch.expm1(-draws)

    @staticmethod
    def gradients(
        query: Tensor, tail: Tensor, negative: Tensor, weights: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The summed loss's gradients, worked by hand so that the large arrays are changed in place."""
        miss = query - tail
        true = torch.linalg.vector_norm(miss, dim=1, keepdim=True).clamp_(min=1e-6)
        false = torch.addmm(negative.square().sum(1), query, negative.T, alpha=-2)
        false.add_(query.square().sum(1, keepdim=True)).clamp_(min=1e-6).sqrt_()
        odds = (true - false).clamp_(max=30).exp_().mul_(weights)
        total = odds.sum(1, keepdim=True)
        push = odds.div_(false).div_(1 + total)
        pull = miss.mul_(total / (1 + total) / true)
        of_query = torch.addmm(pull, push, negative).addcmul_(query, push.sum(1, keepdim=True), value=-1)
        of_negative = (push.T @ query).addcmul_(negative, push.sum(0)[:, None], value=-1)
        return of_query, pull.neg_(), of_negative


class MarginTransE(TransE):
    """The 2013 recipe: `max(0, γ + d(h + r, t) - d(h' + r, t'))`, with one end replaced, on unit entities.

    The paper's plain SGD gives way to the shared Adagrad.
    """

    inverse = False

    def step(self, triples: Tensor) -> None:
        false = triples[:, ::2].clone()
        end = torch.randint(2, (len(triples), 1), generator=self.generator, device=triples.device)
        false.scatter_(1, end, self.random_entities(len(triples))[:, None])
        rows = torch.stack([triples[:, ::2], false])
        entities = self.entities[rows].requires_grad_()
        relations = self.relations[triples[:, 1]].requires_grad_()
        distances = (entities[:, :, 0] + relations - entities[:, :, 1]).norm(p=self.settings.norm, dim=-1)
        loss = functional.relu(self.settings.margin + distances[0] - distances[1]).sum()
        of_entities, of_relations = torch.autograd.grad(loss, [entities, relations])
        self.descend(0, rows.flatten(), of_entities.flatten(0, 2))
        self.descend(1, triples[:, 1], of_relations)
        self.entities[rows] = functional.normalize(self.entities[rows], dim=-1)
