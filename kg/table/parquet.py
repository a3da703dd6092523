"""Parquet files."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from xopen import xopen

from kg.errors import InputError
from kg.extras import needs_extra
from kg.table.contents import Table


def read(path: Path, needed: Sequence[str] = ()) -> Table:
    records = _records(path, needed)
    columns = next(records)
    return Table(path, "Parquet", "row", columns, enumerate(records, 1))


def _records(path: Path, needed: Sequence[str]) -> Iterator[Any]:
    """The names of the columns, and then each row as a dict."""
    with needs_extra("parquet", f"Reading the Parquet file {path}"):
        import pyarrow
        import pyarrow.parquet

    try:
        with xopen(path, "rb", threads=0) as file:
            # Parquet is read from its end, which a compressed stream cannot reach.
            is_plain = path.suffix.lower() == ".parquet"
            table = pyarrow.parquet.ParquetFile(path if is_plain else io.BytesIO(file.read()))
        columns = table.schema_arrow.names
        if needed and needed[0] in columns:
            columns = [name for name in columns if name in needed]
        yield columns
        for batch in table.iter_batches(256, columns=columns):
            yield from batch.to_pylist()
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"Cannot read {path} as Parquet: {error}") from error
