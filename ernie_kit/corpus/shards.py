"""The first pass of preparation: workers annotate the corpus, a shard at a time.

A shard is a file that appears only when whole, so a stopped preparation keeps the ones it finished.
"""

import json
import os
import signal
import threading
import time
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from ernie_kit.corpus.coverage import Coverage
from ernie_kit.folders import atomic
from ernie_kit.parallel import map_ahead
from ernie_kit.text.annotator import Annotator
from ernie_kit.text.collocations import Keys
from ernie_kit.text.document import Document
from ernie_kit.text.marks import Marks
from masking.spans import Ints

Job = tuple[Path, list[Document]]


@dataclass(frozen=True)
class Shard:
    ids: NDArray[np.uint32]
    marks: Marks
    keys: Keys
    sizes: Ints
    """Each document's tokens."""
    hashes: Ints
    """A 32-bit hash of each document's text, which decides whether it is held out."""
    mentions: Ints

    @classmethod
    def load(cls, path: Path) -> "Shard":
        return cls(**safetensors.numpy.load_file(path))


def write_shards(annotator: Annotator, jobs: Iterable[Job], workers: int) -> Iterator[tuple[Path, Coverage]]:
    """Annotate each job's documents into its file, unless that is there already. Yields them in order."""
    jobs = iter(jobs)
    first = list(islice(jobs, workers))
    if len(first) <= 1:
        yield from (_write_shard(annotator, job) for job in chain(first, jobs))
        return
    import loky  # Unlike the standard pool, it does not run the user's script again in each worker.

    pool = loky.ProcessPoolExecutor(len(first), initializer=_start_worker, initargs=(annotator, os.getpid()))
    try:
        yield from map_ahead(pool, _work, chain(first, jobs), ahead=2 * len(first))
    finally:
        pool.shutdown(kill_workers=True)


def _write_shard(annotator: Annotator, job: Job) -> tuple[Path, Coverage]:
    path, documents = job
    if not path.exists():
        annotation = annotator.annotate(documents)
        sizes = np.diff(annotation.encoding.text_bounds)
        hashes = np.array([zlib.crc32(document.text.strip().encode()) for document in documents], np.int64)
        ids = annotation.encoding.ids.astype(np.uint32)
        shard = Shard(
            ids,
            annotation.marks,
            annotation.word_keys,
            sizes[sizes > 0],
            hashes[sizes > 0],
            annotation.mentions,
        )
        coverage = Coverage.measure(annotation, annotator)
        with atomic(path) as draft:
            draft.write_bytes(safetensors.numpy.save(vars(shard), {"coverage": json.dumps(asdict(coverage))}))
    with safetensors.safe_open(path, "numpy") as file:
        return path, Coverage(**json.loads(file.metadata()["coverage"]))


_annotator: Annotator
"""A worker's own copy, sent once."""


def _start_worker(annotator: Annotator, parent: int) -> None:
    global _annotator
    _annotator = annotator
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()


def _end_with(parent: int) -> None:
    """A worker whose parent was killed would otherwise wait for work for ever."""
    while os.getppid() == parent:
        time.sleep(0.1)
    os._exit(1)


def _work(job: Job) -> tuple[Path, Coverage]:
    return _write_shard(_annotator, job)
