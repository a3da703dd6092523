"""Reading a user's text file, compressed or not."""

from collections.abc import Iterator
from pathlib import Path

from xopen import xopen

from kg.errors import InputError

BOM = "\ufeff"
LONGEST_LINE = 200_000_000
"""The most characters in a line: sixty times War and Peace. A whole line is held in memory."""
ENCODING_ADVICE = "Name its encoding, such as --encoding gb18030 for Chinese saved on Windows."


def read_lines(
    path: Path, encoding: str = "utf-8", longest: int = LONGEST_LINE, advice: str = ENCODING_ADVICE
) -> Iterator[str]:
    """The file's lines without their ends, which may be LF, CRLF or CR."""
    try:
        with xopen(path, "rt", encoding=encoding, threads=0) as file:
            while line := file.readline(longest + 1):
                if len(line) > longest and line[-1] != "\n":
                    raise ValueError(f"a line has over {longest:,} characters. Break it into lines.")
                # Any line may start with a byte order mark, because people join files with `cat`.
                yield line.removeprefix(BOM).removesuffix("\n")
    except UnicodeError as error:
        raise InputError(f"{path} is not {encoding} text ({error}). {advice}") from error
    except Exception as error:  # Each decompressor has an error class of its own.
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}") from error


def format_suffix(path: Path) -> str:
    """The file's last suffix in lower case, ignoring a compression suffix: `.tsv` for `a.TSV.gz`."""
    suffixes = [suffix.lower() for suffix in path.suffixes]
    return next((suffix for suffix in reversed(suffixes) if suffix not in (".gz", ".bz2", ".xz", ".zst")), "")
