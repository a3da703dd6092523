"""The second pass of preparation, which needs the whole corpus: collocations and the held-out documents."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from ernie_kit.corpus.shards import Shard
from ernie_kit.corpus.store import SplitWriter
from ernie_kit.parallel import map_ahead
from ernie_kit.text.collocations import Collocations
from ernie_kit.text.marks import PHRASE, has

MINED_TOKENS = 8_000_000
"""Collocations come from a sample of this size, spread over the corpus, so memory does not grow with it."""

MOST_HELD_OUT = 1_000_000
"""The held-out split has at most about this many tokens."""


def mine_collocations(shards: Sequence[Path], tokens: int) -> Collocations:
    count = min(len(shards), -(-len(shards) * MINED_TOKENS // tokens))
    sample = [Shard.load(shards[index * len(shards) // count]) for index in range(count)]
    keys = np.concatenate([shard.keys for shard in sample])
    return Collocations.mine(keys, np.concatenate([shard.marks for shard in sample]))


def holdout_threshold(shards: Sequence[Path], tokens: int, share: float) -> int:
    """Return the hash below which a document is held out. Copies of a document are thus in one split.

    At least one document is held out, unless the held-out split would then be over half of the corpus.
    """
    if not share:
        return 0
    lowest_hash = min(int(Shard.load(path).hashes.min(initial=2**32)) for path in shards)
    capped_share = min(share, MOST_HELD_OUT / tokens)
    threshold = max(int(capped_share * 2**32), lowest_hash + 1)
    held_out_tokens = sum(
        int(shard.sizes[shard.hashes < threshold].sum()) for shard in map(Shard.load, shards)
    )
    return threshold if held_out_tokens <= tokens / 2 else 0


def write_splits(
    folder: Path,
    shards: Sequence[Path],
    collocations: Collocations | None,
    threshold: int,
    id_type: str,
    workers: int,
) -> tuple[dict[str, dict[str, int]], int]:
    """Join the shards into the two splits.

    Return the sizes of their files, and the number of tokens in collocations.
    """

    def load(path: Path) -> tuple[Shard, int]:
        shard = Shard.load(path)
        before = has(shard.marks, PHRASE).sum()
        if collocations:
            collocations.mark(shard.keys, shard.marks)
        return shard, int(has(shard.marks, PHRASE).sum() - before)

    collocated = 0
    with (
        SplitWriter.create(folder / "train", id_type) as train,
        SplitWriter.create(folder / "validation", id_type) as validation,
        ThreadPoolExecutor(workers) as threads,
    ):
        for shard, marked in map_ahead(threads, load, shards, ahead=workers):
            collocated += marked
            for writer, chosen in (
                (train, shard.hashes >= threshold),
                (validation, shard.hashes < threshold),
            ):
                tokens = np.repeat(chosen, shard.sizes)
                mentions = shard.mentions[tokens[shard.mentions[:, 0]]]
                mentions[:, :2] -= np.cumsum(~tokens)[mentions[:, :1]]
                writer.append(shard.ids[tokens], shard.marks[tokens], shard.sizes[chosen], mentions)
    return {"train": train.bytes, "validation": validation.bytes}, collocated
