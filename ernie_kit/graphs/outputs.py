"""Writing folders of graphs and of vectors.

Users edit the files in these folders, so a file is replaced only if it is unchanged since it was written.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ernie_kit.folders import digest, replacing
from kg.errors import InputError
from kg.manifest import read_manifest, write_manifest

RECORD = ".written.json"
"""The file that lists the hash of each file that the last command wrote."""
VERSION = 1


def refuse_edited(folder: Path, files: Sequence[str], draft: Path | None = None) -> None:
    """Raise an error if one of `files` is not as ernie-kit wrote it.

    A file is also accepted if the folder `draft` has the same content for it, because nothing is then lost.
    """
    record = folder / RECORD
    written = read_manifest(record, VERSION, files=dict)["files"] if record.exists() else {}
    for name in files:
        path = folder / name
        if not path.exists():
            continue
        file_hash = digest(path)
        if file_hash == written.get(name):
            continue
        if draft and (draft / name).exists() and digest(draft / name) == file_hash:
            continue
        cause = (
            "was edited after ernie-kit wrote it" if name in written else "is not on record as ernie-kit's"
        )
        raise InputError(
            f"{path} {cause}, and would be replaced. Choose another --out, or move the file away."
        )


@contextmanager
def replacing_unedited(folder: Path, files: Sequence[str], *, overwrite: bool = False) -> Iterator[Path]:
    """Like `folders.replacing`, but record the files' hashes, and refuse to replace an edited file.

    With `overwrite`, edited files are replaced too.
    """
    # The record is listed last, so it is removed last and written first. After a crash, no file that
    # ernie-kit wrote is without a record.
    with replacing(folder, [*files, RECORD]) as draft:
        yield draft
        if not overwrite:
            refuse_edited(folder, files, draft)
        hashes = {name: digest(draft / name) for name in files if (draft / name).exists()}
        write_manifest(draft / RECORD, VERSION, {"files": hashes})
