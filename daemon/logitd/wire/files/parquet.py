"""Parquet, whose columns say their own types."""

from collections.abc import Iterator
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.parquet import ParquetFile

from logitd.errors import BadFileError
from logitd.wire.files.cells import CATEGORY, JSON, NUMBER
from logitd.wire.files.chunk import Chunk
from logitd.wire.files.columns import Columns, check_distinct
from logitd.wire.files.options import FileOptions
from logitd_client.encoding import encode

CHUNK_CELLS = 2**17


def read_parquet(file: BinaryIO, options: FileOptions) -> Iterator[Chunk]:
    try:
        parquet = ParquetFile(file, pre_buffer=False)
        schema = parquet.schema_arrow
        check_distinct(schema.names)
        fields = [field for field in schema if not field.name.startswith("__index_level_")]
        columns = Columns({field.name: _kind(field.type) for field in fields}, options, False)
        for batch in parquet.iter_batches(CHUNK_CELLS // len(fields) + 1, use_threads=False):
            yield columns.chunk([pa.chunked_array([_text(batch[n])]) for n in columns.names])
    except (pa.ArrowException, ValueError, TypeError, OSError) as error:
        raise BadFileError(f"cannot read it as Parquet: {error}") from None


def _kind(kind: pa.DataType) -> int:
    if pa.types.is_nested(kind):
        return JSON
    numeric = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    return NUMBER if numeric else CATEGORY


def _text(column: pa.Array) -> pa.Array:
    """Null becomes empty, and so does NaN, which is what pandas means by it."""
    if pa.types.is_nested(column.type):
        text = pa.array(map(encode, column.to_pylist()), pa.string())
    else:
        exact = column.cast(pa.float64()) if pa.types.is_floating(column.type) else column
        text = exact.cast(pa.string())
    return pc.if_else(column.is_null(nan_is_null=True), "", text)
