"""The `prepare` command, which turns a corpus into a store."""

from collections.abc import Iterator
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import Any

from ernie_kit.config import CorpusConfig, PathLike, Paths, parse_corpus_config
from ernie_kit.corpus.assembly import holdout_threshold, mine_collocations, write_splits
from ernie_kit.corpus.coverage import Coverage
from ernie_kit.corpus.readers import in_groups
from ernie_kit.corpus.shards import require_dask, write_shards
from ernie_kit.corpus.source import Source
from ernie_kit.corpus.store import MANIFEST, PARTS, VERSION, Store, files_of_parts
from ernie_kit.corpus.tokenized_source import TokenizedSource
from ernie_kit.folders import claim, is_claimed, refuse_to_replace, remove_matching, replacing, write_manifest
from ernie_kit.linkers import save_linker
from ernie_kit.progress import log, progress_bar
from ernie_kit.text.document import Document
from kg import manifest
from kg.errors import InputError
from kg.manifest import read_manifest

SHARD_CHARACTERS = 1_000_000


def prepare(
    corpus: Paths,
    out: PathLike,
    *,
    base: PathLike | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    **settings: Any,
) -> Store:
    """Tokenize and annotate a corpus into the folder `out`, or reuse what is up to date there.

    `settings` are the `corpus` keys of a recipe, such as `names`, `spacy` and `encoding`.
    """
    folder = Path(out).expanduser()
    source = Source(parse_corpus_config(corpus, settings), folder)
    text = TokenizedSource(source, str(base) if base else None)
    return build_store(text, folder, workers, cluster)


def prepared_store(config: CorpusConfig) -> Store | None:
    """Return the store that `config.paths` names, or None if the paths name raw text."""
    paths = [Path(path).expanduser() for path in config.paths]
    folders = [path for path in paths if Store.is_at(path) or is_claimed(path, "store")]
    if not folders:
        return None
    if len(config.paths) > 1:
        raise InputError(f"{folders[0]} is a prepared corpus, and must be the only --corpus.")
    store = Store.open(folders[0])
    newer = folders[0] / "shards/origin.json"
    if newer.exists() and read_manifest(newer, VERSION, fingerprint=dict)["fingerprint"] != store.fingerprint:
        raise InputError(
            f"{store.folder} is out of date: a later `ernie-kit prepare` did not finish. Run it again."
        )
    return store


def build_store(
    text: TokenizedSource, folder: Path, workers: int | None = None, cluster: str | None = None
) -> Store:
    import loky

    workers = workers or loky.cpu_count()
    if workers < 1:
        raise InputError("--workers must be at least 1.")
    if cluster:
        require_dask()
    fingerprint = text.fingerprint
    scratch = folder / "shards"
    # The older store is not opened: Windows and NFS cannot remove a file that is mapped into memory.
    is_current = Store.fingerprint_at(folder) == fingerprint
    if is_current and not (scratch / "origin.json").exists():
        # No lock is taken here, because all the ranks of a run open the store at the same time.
        return Store.open(folder)
    with claim(folder, "store"):
        if not is_current:
            _require_no_foreign_files(folder)
            _keep_only_shards_of(scratch, {"fingerprint": fingerprint, "characters": SHARD_CHARACTERS})
            shards, coverage = _annotate(text, scratch, workers, cluster)
            # An older store stays whole until the new one is.
            with replacing(folder, (MANIFEST, *PARTS)) as draft:
                _assemble(text, shards, coverage, draft, workers)
                _require_no_foreign_files(folder)
        _remove_shards(scratch)
        return Store.open(folder)


def _require_no_foreign_files(folder: Path) -> None:
    if Store.is_at(folder):
        refuse_to_replace(Store.foreign_files(folder))


def _assemble(
    text: TokenizedSource, shards: list[Path], coverage: Coverage, folder: Path, workers: int
) -> None:
    collocations = mine_collocations(shards, coverage.tokens) if text.annotator.needs_collocations else None
    threshold = holdout_threshold(shards, coverage.tokens, text.source.config.holdout)
    id_type = "<u2" if len(text.annotator.tokenizer.vocabulary) <= 2**16 else "<u4"
    sizes, collocated = write_splits(folder, shards, collocations, threshold, id_type, workers)
    text.pretrained.save_pretrained(folder / "tokenizer")
    if text.annotator.linker and text.source.config.linker_kind:
        save_linker(text.annotator.linker, text.source.config.linker_kind, folder / "linker")
    content = {
        "fingerprint": text.fingerprint,
        "id_type": id_type,
        "bytes": sizes,
        "coverage": asdict(coverage + Coverage(sources={"collocations": collocated})),
        "files": files_of_parts(folder),
    }
    manifest.write_manifest(folder / MANIFEST, VERSION, content)


def _keep_only_shards_of(scratch: Path, origin: dict[str, Any]) -> None:
    record = scratch / "origin.json"
    if record.exists() and read_manifest(record, VERSION) == origin:
        log.info("Continuing a stopped preparation.")
        return
    _remove_shards(scratch)
    write_manifest(record, VERSION, origin)


def _remove_shards(scratch: Path) -> None:
    """Remove `origin.json` last, so that an interruption never leaves a shard whose origin is unknown."""
    remove_matching(scratch, "[0-9]" * 8 + ".safetensors", ".*.partial", "origin.json")


def _annotate(
    text: TokenizedSource, scratch: Path, workers: int, cluster: str | None
) -> tuple[list[Path], Coverage]:
    finished_files = 0

    def documents() -> Iterator[Document]:
        nonlocal finished_files
        for file in text.source.files:
            yield from text.source.parts(file)
            finished_files += 1

    paths = (scratch / f"{index:08}.safetensors" for index in count())
    jobs = zip(paths, in_groups(documents(), SHARD_CHARACTERS), strict=False)
    shards = []
    coverage = Coverage()
    with progress_bar("Preparing", len(text.source.files)) as update:
        for path, measured in write_shards(text.annotator, jobs, workers, cluster):
            shards.append(path)
            coverage += measured
            update(finished_files, f"{coverage.documents:,} documents, {coverage.tokens:,} tokens")
    if not coverage.tokens:
        raise InputError(f"The corpus is empty: {', '.join(text.source.config.paths)} holds no text.")
    if text.annotator.linker and not coverage.name_matches:
        raise InputError(
            "No entity could be linked in the corpus. Check the language of the names, and that a graph "
            "of ids such as Q42 comes with --names."
        )
    if (names := text.source.names) and not coverage.name_matches:
        raise InputError(
            f"None of the {len(names):,} names in {', '.join(text.source.config.names)} (such as "
            f"{names[0]!r}) occurs in the corpus. Check the language, script and columns, or leave "
            "out --names."
        )
    return shards, coverage
