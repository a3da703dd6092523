"""Folders of graphs and of vectors. People edit their files, so only an unchanged file is replaced."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ernie_kit.folders import digest, replacing
from kg.errors import InputError
from kg.manifest import read_manifest, write_manifest

RECORD = ".written.json"
"""The hash of each file that the last command wrote."""
VERSION = 1


def refuse_edited(folder: Path, files: Sequence[str], draft: Path | None = None) -> None:
    """Stop if one of `files` is not as we wrote it. A file that the `draft` repeats is not lost."""
    record = folder / RECORD
    written = read_manifest(record, VERSION, files=dict)["files"] if record.exists() else {}
    for name in files:
        path = folder / name
        if not path.exists():
            continue
        content = digest(path)
        if content == written.get(name) or (
            draft and (draft / name).exists() and digest(draft / name) == content
        ):
            continue
        cause = (
            "was edited after ernie-kit wrote it" if name in written else "is not on record as ernie-kit's"
        )
        raise InputError(
            f"{path} {cause}, and would be replaced. Choose another --out, or move the file away."
        )


@contextmanager
def replacing_unedited(folder: Path, files: Sequence[str], *, overwrite: bool = False) -> Iterator[Path]:
    """As `folders.replacing`, but the files are recorded, and edited ones are refused unless `overwrite`."""
    # The record goes last and comes first, so that a crash leaves no file of ours without it.
    with replacing(folder, [*files, RECORD]) as draft:
        yield draft
        if not overwrite:
            refuse_edited(folder, files, draft)
        hashes = {name: digest(draft / name) for name in files if (draft / name).exists()}
        write_manifest(draft / RECORD, VERSION, {"files": hashes})
