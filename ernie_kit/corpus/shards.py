"""The first pass of preparation, in which workers annotate the corpus one shard at a time.

A shard's file appears only when it is complete, so an interrupted preparation keeps its finished shards.
"""

import importlib
import json
import signal
import zlib
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import asdict, dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from ernie_kit.corpus.coverage import Coverage
from ernie_kit.folders import atomic
from ernie_kit.parallel import map_ahead, worker_pool
from ernie_kit.text.annotator import Annotator
from ernie_kit.text.collocations import Keys
from ernie_kit.text.document import Document
from ernie_kit.text.marks import Marks
from kg.errors import InputError
from kg.extras import needs_extra
from kg.manifest import reading
from masking.spans import Ints

Job = tuple[Path, list[Document]]


@dataclass(frozen=True)
class Shard:
    ids: NDArray[np.uint32]
    marks: Marks
    keys: Keys
    sizes: Ints
    """The number of tokens in each document."""
    hashes: Ints
    """A 32-bit hash of each document's text, which decides whether it is held out."""
    mentions: Ints

    @classmethod
    def load(cls, path: Path) -> "Shard":
        return cls(**safetensors.numpy.load_file(path))


def write_shards(
    annotator: Annotator, jobs: Iterable[Job], workers: int, cluster: str | None = None
) -> Iterator[tuple[Path, Coverage]]:
    """Annotate each job's documents into its file, unless the file exists.

    Yield the path and the coverage of each shard, in the order of the jobs.
    """
    paths: deque[Path] = deque()

    def missing() -> Iterator[list[Document]]:
        for path, documents in jobs:
            paths.append(path)
            yield [] if path.exists() else documents

    if cluster:
        contents = _on_cluster(annotator, missing(), cluster)
    else:
        contents = _on_this_machine(annotator, missing(), workers)
    with closing(contents):
        for content in contents:
            path = paths.popleft()
            if content:
                with atomic(path) as draft:
                    draft.write_bytes(content)
            with reading(path), safetensors.safe_open(path, "numpy") as file:
                coverage = Coverage(**json.loads(file.metadata()["coverage"]))
            yield path, coverage


def _on_this_machine(
    annotator: Annotator, groups: Iterator[list[Document]], workers: int
) -> Generator[bytes, None, None]:
    first = list(islice(groups, workers))
    if len(first) <= 1:
        yield from (_shard_bytes(annotator, group) for group in chain(first, groups))
        return
    with worker_pool(len(first), partial(_start_worker, annotator)) as pool:
        yield from map_ahead(pool, _work, chain(first, groups), ahead=2 * len(first))


def require_dask() -> None:
    """Fail if the `cluster` extra is not installed."""
    with needs_extra("cluster", "--cluster"):
        importlib.import_module("distributed")


def _on_cluster(
    annotator: Annotator, groups: Iterator[list[Document]], address: str
) -> Generator[bytes, None, None]:
    """Text goes out and shards come back over the network, so the workers need no shared disk."""
    require_dask()
    from distributed import Client

    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from error
    with client:
        if not (threads := sum(client.nthreads().values())):
            raise InputError(f"The Dask cluster at {address} has no workers.")
        executor = client.get_executor(pure=False)
        shared = client.scatter(annotator, broadcast=True, hash=False)
        yield from map_ahead(executor, _shard_bytes, groups, 2 * threads, shared)


def _shard_bytes(annotator: Annotator, documents: list[Document]) -> bytes:
    if not documents:
        return b""
    annotation = annotator.annotate(documents)
    sizes = np.diff(annotation.encoding.text_bounds)
    hashes = np.array([zlib.crc32(document.text.strip().encode()) for document in documents], np.int64)
    ids = annotation.encoding.ids.astype(np.uint32)
    shard = Shard(
        ids, annotation.marks, annotation.word_keys, sizes[sizes > 0], hashes[sizes > 0], annotation.mentions
    )
    coverage = Coverage.measure(annotation, annotator)
    return safetensors.numpy.save(vars(shard), {"coverage": json.dumps(asdict(coverage))})


_annotator: Annotator
"""The annotator of a worker process. It is sent once, when the worker starts."""


def _start_worker(annotator: Annotator) -> None:
    global _annotator
    _annotator = annotator
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _work(documents: list[Document]) -> bytes:
    return _shard_bytes(_annotator, documents)
