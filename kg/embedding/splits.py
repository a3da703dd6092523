"""Keeping training, validation and test triples apart."""

import hashlib
import logging
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from kg.errors import InputError
from kg.graph import Graph, Triples

log = logging.getLogger("ernie_kit.splits")


@dataclass(frozen=True)
class Splits:
    """The three splits. They share no triple, and all use the numbering of the whole graph."""

    train: Graph
    valid: Triples | None
    test: Triples | None
    origin: dict[str, str]
    """Hashes of the splits that have an effect on the vectors."""


def separate(graph: Graph, valid: Graph | None, test: Graph | None) -> Splits:
    """A test triple is taken out of the other two splits, and a validation triple out of training."""
    valid_triples = None if valid is None else _numbered(graph, valid, "validation")
    test_triples = None if test is None else _numbered(graph, test, "test")
    train = graph.triples
    origin = {}
    if test_triples is not None:
        train = _without(train, test_triples, "the graph", "--test")
        if len(train) < len(graph):
            origin["test"] = hashlib.sha256(test_triples.tobytes()).hexdigest()
        if valid_triples is not None:
            valid_triples = _without(valid_triples, test_triples, "--valid", "--test")
    if valid_triples is not None:
        train = _without(train, valid_triples, "the graph", "--valid")
        origin["valid"] = hashlib.sha256(valid_triples.tobytes()).hexdigest()
    rest = replace(graph, triples=train)
    if untrained := np.count_nonzero(graph.degrees) - np.count_nonzero(rest.degrees):
        log.warning(
            "%d entities are only in validation or test triples, so their vectors learn no fact.", untrained
        )
    return Splits(rest, valid_triples, test_triples, origin)


def _numbered(graph: Graph, split: Graph, name: str) -> Triples:
    triples = graph.number(split)
    if not len(triples):
        raise InputError(
            f"No {name} triple is made of the graph's entities and relations. Is it of another graph?"
        )
    if skipped := len(split) - len(triples):
        log.warning(
            "%d of the %s triples have an entity or relation that the graph lacks, and are not used.",
            skipped,
            name,
        )
    return triples


def _without(triples: Triples, held_out: Triples, source: str, option: str) -> Triples:
    shared = _is_among(triples, held_out)
    if shared.all():
        raise InputError(f"Every triple of {source} is also in {option}. Give {option} triples of its own.")
    if not shared.any():
        return triples
    log.warning("%d triples of %s are also in %s, and are used only there.", shared.sum(), source, option)
    return triples[~shared]


def _is_among(triples: Triples, others: Triples) -> NDArray[np.bool_]:
    # Few triples have both their head and their tail among `others`. Only those are compared in full.
    among = np.isin(triples[:, 0], others[:, 0]) & np.isin(triples[:, 2], others[:, 2])
    whole_row = np.dtype((np.void, 3 * triples.itemsize))
    among[among] = np.isin(triples[among].view(whole_row).ravel(), others.copy().view(whole_row).ravel())
    return among
