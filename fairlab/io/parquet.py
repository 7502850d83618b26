"""Parquet files, measured before they are unpacked."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fairlab import progress
from fairlab.io.frames import EXACT_FLOATS, named_frame
from fairlab.io.sources import CELL_BYTES, enforce_columns, enforce_size, refusing, rows_at_once

# Past this many rows, text that repeats is handed over as a category, which takes a tenth of the room.
LONG_TABLE = 1_000_000
_CODE_BYTES = 4


def read_parquet(data: bytes) -> tuple[pd.DataFrame, list[str]]:
    """The table with its saved types, and its columns of plain text that came as categories to save room.

    A named index becomes a column, so that it can be the id.
    """
    with refusing("The Parquet file is damaged or cut short, or holds a date past the year 9999. Save it again."):
        file = _open(data)
        size = _size_of_cells(file)
        size, coded = _measure_delta_text(file, size)
        stored = _open(data, coded).read(use_pandas_metadata=True)
        schema, columns = file.schema_arrow, stored.columns
        del stored
        indexes = (schema.pandas_metadata or {}).get("index_columns", [])
        apart: dict[int, pd.Series] = {}  # the columns that pandas would convert wastefully or inexactly
        with progress.task("Reading the file", len(schema)) as advance:
            for place, field in enumerate(schema):
                column, free = columns[place], field.name not in indexes
                text = sum(map(_text_bytes, column.chunks)) if _holds_codes(column.type) else 0
                compact = free and _repeats(column, field.type)
                size += max(0, text / 8 - _CODE_BYTES * len(column)) if compact else text
                enforce_size(size)
                if compact or (free and _is_inexact(column)):
                    apart[place] = (column if compact else column.cast(pa.string())).to_pandas()
                columns[place] = pa.nulls(len(column)) if place in apart else column.cast(field.type)
                advance()
        kept = [place for place in range(len(schema)) if place not in apart]
        rest = pa.Table.from_arrays(columns, schema.names, metadata=schema.metadata).select(kept)
        del columns, column
        table = rest.to_pandas(self_destruct=True) if kept else pd.DataFrame(index=range(file.metadata.num_rows))
        for place, values in apart.items():
            position = sum(name not in indexes for name in schema.names[:place])
            table.insert(position, schema.names[place], values.array, allow_duplicates=True)
    pa.default_memory_pool().release_unused()
    if any(name is not None for name in table.index.names):
        table = table.reset_index(allow_duplicates=True)
    return named_frame(table), [schema.names[place] for place in apart]


def _open(data: bytes, coded: list[str] | None = None) -> pq.ParquetFile:
    # In nanoseconds, which is the default, the INT96 date 9999-12-31 wraps round to 1816.
    return pq.ParquetFile(pa.BufferReader(data), read_dictionary=coded, coerce_int96_timestamp_unit="us")


def _chunks(file: pq.ParquetFile, column: int) -> list[pq.ColumnChunkMetaData]:
    return [file.metadata.row_group(group).column(column) for group in range(file.num_row_groups)]


def _size_of_cells(file: pq.ParquetFile) -> float:
    """What the table takes apart from its text, which the footer tells."""
    enforce_columns(file.metadata.num_columns)
    size = packed = 0
    for place, column in enumerate(file.schema):
        cell = _CODE_BYTES if column.physical_type == "BYTE_ARRAY" else max(CELL_BYTES, column.length or 0)
        size += cell * sum(chunk.num_values for chunk in _chunks(file, place))
        packed += sum(chunk.total_uncompressed_size for chunk in _chunks(file, place))
    enforce_size(max(size, packed))
    return size


def _measure_delta_text(file: pq.ParquetFile, size: float) -> tuple[float, list[str]]:
    """The size with the text that Arrow cannot read as codes, and the columns that it can.

    The file holds a repeated text once, and the table once for every row. Codes tell that without unpacking it.
    """
    coded = []
    for place, column in enumerate(file.schema):
        chunks = _chunks(file, place) if column.physical_type == "BYTE_ARRAY" else []
        if any(encoding.startswith("DELTA") for chunk in chunks for encoding in chunk.encodings):
            longest = max(chunk.total_uncompressed_size for chunk in chunks)
            for batch in file.iter_batches(rows_at_once(longest), columns=[column.path]):
                size += batch.nbytes
                enforce_size(size)
        elif chunks:
            coded.append(column.path)
    return size, coded


def _holds_codes(kind: pa.DataType) -> bool:
    return pa.types.is_dictionary(kind) or pa.types.is_nested(kind)


def _text_bytes(values: pa.Array) -> int:
    """What the coded text in an array takes once it is written out."""
    if isinstance(values, pa.DictionaryArray):
        return int(pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0)
    if isinstance(values, pa.StructArray):
        return sum(map(_text_bytes, values.flatten()))
    return _text_bytes(values.values) if hasattr(values, "values") else 0


def _repeats(column: pa.ChunkedArray, saved: pa.DataType) -> bool:
    if len(column) <= LONG_TABLE or saved not in (pa.string(), pa.large_string(), pa.string_view()):
        return False
    return pa.types.is_dictionary(column.type) and 2 * sum(len(c.dictionary) for c in column.chunks) <= len(column)


def _is_inexact(column: pa.ChunkedArray) -> bool:
    """Whether these are whole numbers that a missing value would turn into floats too short for them."""
    if not pa.types.is_integer(column.type) or column.null_count in (0, len(column)):
        return False
    return bool(np.abs(np.array(list(pc.min_max(column).as_py().values()), dtype=float)).max() >= EXACT_FLOATS)
