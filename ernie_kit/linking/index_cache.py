"""The index of a list of names is built once, and kept in the cache folder of the Hugging Face hub."""

from collections.abc import Sequence
from contextlib import suppress

from filelock import FileLock
from huggingface_hub import cached_assets_path

from ernie_kit.folders import atomic, digest_values
from ernie_kit.progress import log
from kg.errors import InputError
from kg.terms.index import VERSION, Encode, NameIndex

FEWEST_NAMES = 20_000
"""Without an encoder, a shorter list is indexed as fast as its index is read."""


def cached_index(names: Sequence[str], encode: Encode | None = None, model_key: object = None) -> NameIndex:
    """`model_key` stands for everything that decides the vectors of `encode`."""
    if not encode and len(names) < FEWEST_NAMES:
        return NameIndex.build(names)
    file_name = digest_values([VERSION, names, model_key])[:32] + ".safetensors"
    with suppress(OSError, InputError):  # A missing or damaged index is built again.
        return NameIndex.load(cached_assets_path("ernie-kit", subfolder="indexes") / file_name)
    log.info("Indexing %s names. The next run reuses the index.", f"{len(names):,}")
    index = NameIndex.build(names, encode)
    try:
        path = cached_assets_path("ernie-kit", subfolder="indexes") / file_name
        with FileLock(path.with_suffix(".lock")), atomic(path) as draft:
            index.save(draft)
    except OSError as error:
        log.warning(
            "The index cannot be kept: %s. Set HF_ASSETS_CACHE to a folder that can be written.", error
        )
    return index
