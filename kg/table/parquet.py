"""Parquet files."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from xopen import xopen

from kg.errors import InputError
from kg.table.contents import Table


def read(path: Path) -> Table:
    records = _records(path)
    columns = next(records)
    return Table(path, "Parquet", "row", columns, enumerate(records, 1))


def _records(path: Path) -> Iterator[Any]:
    """The names of the columns, and then each row as a dict."""
    import pyarrow
    import pyarrow.parquet

    try:
        with xopen(path, "rb", threads=0) as file:
            # Parquet is read from its end, which a compressed stream cannot reach.
            is_plain = path.suffix.lower() == ".parquet"
            table = pyarrow.parquet.ParquetFile(path if is_plain else io.BytesIO(file.read()))
        yield table.schema_arrow.names
        for batch in table.iter_batches(256):
            yield from batch.to_pylist()
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"Cannot read {path} as Parquet: {error}") from error
