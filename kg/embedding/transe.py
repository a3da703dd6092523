"""TransE (Bordes et al. 2013): a true triple has `head + relation ≈ tail`."""

import torch
from torch import Tensor
from torch.nn import functional

from kg.embedding.settings import Settings


class TransE:
    """The tables, and what both recipes share: scores, and row-wise Adagrad on the rows that a batch touches."""

    inverse: bool
    """Whether heads are predicted through a second vector for each relation."""

    def __init__(self, entities: int, relations: int, settings: Settings, device: torch.device) -> None:
        self.settings, self.lr = settings, settings.lr
        self.generator = torch.Generator(device).manual_seed(settings.seed)
        self.entities, self.relations = (
            torch.empty(rows, settings.dim, device=device).normal_(
                0, settings.dim**-0.5, generator=self.generator
            )
            for rows in (entities, relations * (1 + self.inverse))
        )
        self._squares = [torch.zeros(len(table), device=device) for table in (self.entities, self.relations)]

    def score(self, given: Tensor, relations: Tensor, heads: bool) -> Tensor:
        """Minus the distance to every entity."""
        if self.inverse:
            queries = self.entities[given] + self.relations[relations + heads * len(self.relations) // 2]
        else:
            queries = self.entities[given] + (-1 if heads else 1) * self.relations[relations]
        if self.settings.norm == 1:
            return torch.cdist(queries, self.entities, p=1).neg_()
        # The square, less the query's own length, ranks alike. `cdist` would copy the whole table.
        lengths = torch.linalg.vector_norm(self.entities, dim=1).square_()
        return torch.addmm(lengths, queries, self.entities.T, beta=-1, alpha=2)

    def random_entities(self, count: int) -> Tensor:
        return torch.randint(
            len(self.entities), (count,), generator=self.generator, device=self.entities.device
        )

    def descend(self, which: int, rows: Tensor, gradients: Tensor) -> None:
        """Update the entity (0) or relation (1) table. One sum of squares a row keeps the state small."""
        table, squares = (self.entities, self.relations)[which], self._squares[which]
        squares.index_add_(0, rows, torch.linalg.vector_norm(gradients, dim=1).square_())
        table.index_add_(0, rows, gradients.mul_((-self.lr * (squares[rows] + 1e-12).rsqrt())[:, None]))


class SoftmaxTransE(TransE):
    """`-log softmax(-‖h + r - t‖₂)` over the true tail and negatives that the whole batch shares.

    Sharing makes all distances one matrix product. A head is predicted as the tail of an inverse relation.
    """

    inverse = True

    def step(self, triples: Tensor) -> None:
        heads, relations, tails = triples.unbind(1)
        negatives = self.random_entities(self.settings.negatives)
        rows = torch.cat([heads, tails, negatives])
        vectors = self.entities.index_select(0, rows)
        head, tail, negative = vectors.split([len(heads), len(tails), len(negatives)])
        query, toward_tail, toward_negative = self.gradients(
            head + self.relations.index_select(0, relations), tail, negative, tails[:, None] == negatives
        )
        gradients = torch.cat([query, toward_tail, toward_negative]).add_(vectors, alpha=self.settings.decay)
        self.descend(0, rows, gradients)
        self.descend(1, relations, query)

    @staticmethod
    def gradients(
        query: Tensor, tail: Tensor, negative: Tensor, is_tail: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The summed loss's gradients, worked by hand: autograd takes twice as long at this size."""
        miss = query - tail
        true = torch.linalg.vector_norm(miss, dim=1, keepdim=True).clamp_(min=1e-6)
        false = torch.addmm(negative.square().sum(1), query, negative.T, alpha=-2)
        false.add_(query.square().sum(1, keepdim=True)).clamp_(min=1e-6).sqrt_()
        odds = (true - false).clamp_(max=30).exp_().masked_fill_(is_tail, 0)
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
