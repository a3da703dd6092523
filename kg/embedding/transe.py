"""TransE (Bordes et al. 2013): a true triple has `head + relation ≈ tail`."""

from typing import ClassVar

import torch
from torch import Tensor
from torch.nn import functional

from kg.embedding.known import KnownTails
from kg.embedding.settings import EmbeddingSettings
from kg.graph import Triples

_ENTITY_TABLE = 0
_RELATION_TABLE = 1


class TransE:
    """The parts that both losses share: the embedding tables, the optimizer and the scores.

    The optimizer is row-wise Adagrad, applied only to the rows that a batch uses. The result of training is
    `averages`, a running mean of the tables over the epochs. It varies less than the tables do.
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
        relation_rows = 2 * relations if self.inverse else relations
        self.entities = self._random_table(entities, device)
        self.relations = self._random_table(relation_rows, device)
        self._tables = [self.entities, self.relations]
        self.averages = [table.clone() for table in self._tables]
        self._squared_gradients = [torch.zeros(len(table), device=device) for table in self._tables]

    def _random_table(self, rows: int, device: torch.device) -> Tensor:
        table = torch.empty(rows, self.settings.dim, device=device)
        return table.normal_(0, 0.3 * self.settings.dim**-0.5, generator=self.generator)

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
        """Score every entity as the answer to each query. A nearer entity has a higher score."""
        entities, translations = self.averages
        if self.inverse:
            first_row = self._relation_count if heads else 0
            queries = entities[given] + translations[first_row + relations]
        elif heads:
            queries = entities[given] - translations[relations]
        else:
            queries = entities[given] + translations[relations]
        if self.settings.norm == 1:
            return torch.cdist(queries, entities, p=1).neg_()
        # The score is 2 q·e - ‖e‖². It differs from -‖q - e‖² only by ‖q‖², so the ranks are the same.
        # `cdist` is not used here, because it would copy the whole table.
        squared_norms = torch.linalg.vector_norm(entities, dim=1).square_()
        return torch.addmm(squared_norms, queries, entities.T, beta=-1, alpha=2)

    def random_entities(self, count: int) -> Tensor:
        return torch.randint(
            len(self.entities), (count,), generator=self.generator, device=self.entities.device
        )

    def adagrad_update(self, table_index: int, rows: Tensor, gradients: Tensor) -> None:
        """Update these rows of the entity table or the relation table.

        Adagrad keeps one sum of squared gradients for each row, and not for each weight, to save memory.
        """
        table = self._tables[table_index]
        squares = self._squared_gradients[table_index]
        rows, row_index = rows.unique(return_inverse=True)
        gradients = gradients.new_zeros(len(rows), gradients.shape[1]).index_add_(0, row_index, gradients)
        squares.index_add_(0, rows, torch.linalg.vector_norm(gradients, dim=1).square_())
        step_sizes = -self.settings.lr * (squares[rows] + 1e-12).rsqrt()
        table.index_add_(0, rows, gradients.mul_(step_sizes[:, None]))


class SoftmaxTransE(TransE):
    """`-log softmax(-‖h + r - t‖₂)` over the true tail and negatives that the whole batch shares.

    Because the negatives are shared, one matrix product gives all the distances. A negative that is also a
    true tail of the query is left out.
    """

    inverse = True

    def feed(self, triples: Triples) -> None:
        super().feed(triples)
        shift = self.examples.new_tensor([0, self._relation_count, 0])
        self.examples = torch.cat([self.examples, self.examples.flip(1) + shift])
        self._known = KnownTails(self.examples, len(self.entities), len(self.relations))

    def step(self, triples: Tensor) -> None:
        heads, relations, tails = triples.unbind(1)
        negatives, weights = self._sample_negatives()
        rows = torch.cat([heads, tails, negatives])
        vectors = self.entities.index_select(0, rows)
        head, tail, negative = vectors.split([len(heads), len(tails), len(negatives)])
        query = head + self.relations.index_select(0, relations)
        weights = weights * ~self._known(heads, relations, negatives)
        query_gradient, tail_gradient, negative_gradient = self.gradients(query, tail, negative, weights)
        gradients = torch.cat([query_gradient, tail_gradient, negative_gradient])
        # Weight decay applies to the heads and the tails, and not to the negatives.
        gradients[: 2 * len(heads)].add_(vectors[: 2 * len(heads)], alpha=self.settings.decay)
        self.adagrad_update(_ENTITY_TABLE, rows, gradients)
        self.adagrad_update(_RELATION_TABLE, relations, query_gradient)

    def _sample_negatives(self) -> tuple[Tensor, Tensor]:
        """Return the negatives and their importance weights.

        Half are drawn uniformly, and half in proportion to their degree. The weight of a negative is 1
        divided by its chance of being drawn, so that the sample estimates the sum over all entities.
        """
        half = (self.settings.negatives + 1) // 2
        picks = torch.randint(
            len(self.examples), (half,), generator=self.generator, device=self.entities.device
        )
        negatives = torch.cat([self.random_entities(half), self.examples[picks, 2]]).unique()
        expected_draws = half * (1 / len(self.entities) + self._known.degrees(negatives) / len(self.examples))
        return negatives, -1 / torch.expm1(-expected_draws)

    @staticmethod
    def gradients(
        query: Tensor, tail: Tensor, negative: Tensor, weights: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The gradients of the summed loss for `query`, `tail` and `negative`.

        They are written out, without autograd, so that the large tensors can be changed in place.
        """
        residual = query - tail
        tail_distance = torch.linalg.vector_norm(residual, dim=1, keepdim=True).clamp_(min=1e-6)
        negative_distances = torch.addmm(negative.square().sum(1), query, negative.T, alpha=-2)
        negative_distances.add_(query.square().sum(1, keepdim=True)).clamp_(min=1e-6).sqrt_()
        odds = (tail_distance - negative_distances).clamp_(max=30).exp_().mul_(weights)
        total_odds = odds.sum(1, keepdim=True)
        push = odds.div_(negative_distances).div_(1 + total_odds)
        pull = residual.mul_(total_odds / (1 + total_odds) / tail_distance)
        query_gradient = torch.addmm(pull, push, negative).addcmul_(
            query, push.sum(1, keepdim=True), value=-1
        )
        negative_gradient = (push.T @ query).addcmul_(negative, push.sum(0)[:, None], value=-1)
        return query_gradient, pull.neg_(), negative_gradient


class MarginTransE(TransE):
    """The loss of Bordes et al. (2013): `max(0, γ + d(h + r, t) - d(h' + r, t'))`.

    The negative `(h', r, t')` has either its head or its tail replaced by a random entity. Entity vectors are
    normalised to length 1. The paper uses plain SGD, and this class uses the Adagrad of `TransE`.
    """

    inverse = False

    def step(self, triples: Tensor) -> None:
        corrupted = triples[:, ::2].clone()
        replaced_end = torch.randint(2, (len(triples), 1), generator=self.generator, device=triples.device)
        corrupted.scatter_(1, replaced_end, self.random_entities(len(triples))[:, None])
        rows = torch.stack([triples[:, ::2], corrupted])
        entities = self.entities[rows].requires_grad_()
        relations = self.relations[triples[:, 1]].requires_grad_()
        distances = (entities[:, :, 0] + relations - entities[:, :, 1]).norm(p=self.settings.norm, dim=-1)
        loss = functional.relu(self.settings.margin + distances[0] - distances[1]).sum()
        entity_gradients, relation_gradients = torch.autograd.grad(loss, [entities, relations])
        self.adagrad_update(_ENTITY_TABLE, rows.flatten(), entity_gradients.flatten(0, 2))
        self.adagrad_update(_RELATION_TABLE, triples[:, 1], relation_gradients)
        self.entities[rows] = functional.normalize(self.entities[rows], dim=-1)
