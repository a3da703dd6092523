"""Reading a user's text file, compressed or not."""

import zlib
from collections.abc import Iterator
from pathlib import Path

from xopen import xopen

from kg.errors import InputError

BOM = "\ufeff"


def read_lines(path: Path, encoding: str = "utf-8") -> Iterator[str]:
    """The file's lines without their ends, which may be LF, CRLF or CR."""
    try:
        with xopen(path, "rt", encoding=encoding, threads=0) as file:
            # Any line may open with a byte order mark: files get joined with `cat`.
            yield from (line.removeprefix(BOM).removesuffix("\n") for line in file)
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {encoding} text ({error}). Name its encoding, such as --encoding gb18030 "
            "for Chinese saved on Windows, or --encoding utf-16."
        ) from error
    except (OSError, EOFError, LookupError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}") from error
