"""Parquet files, measured before they are unpacked."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fairlab._utils import limits, progress
from fairlab._utils.frames import EXACT_FLOATS, named_frame
from fairlab.io.sources import CELL_BYTES, enforce_columns, enforce_size, refusing, rows_at_once

# Past this many rows, text that repeats is handed over as a category, which takes a tenth of the room.
LONG_TABLE = 1_000_000
_CODE_BYTES = 4
_SHORT_TEXT = 40


def read_parquet(data: bytes) -> tuple[pd.DataFrame, list[str]]:
    """The table with its saved types, and its columns of plain text that came as categories to save room.

    A named index becomes a column, so that it can be the id.
    """
    with refusing("The Parquet file is damaged or cut short, or holds a date past the year 9999. Save it again."):
        file = _open(data)
        columns, apart = _columns(file, data)
        schema = file.schema_arrow
        rest = pa.Table.from_arrays(columns, schema.names, metadata=schema.metadata)
        rest = rest.select([place for place in range(len(schema)) if place not in apart])
        del columns
        table = rest.to_pandas(self_destruct=True) if rest.num_columns else pd.DataFrame()
        for place, values in apart.items():
            position = sum(name not in _indexes(schema) for name in schema.names[:place])
            table.insert(position, schema.names[place], values.array, allow_duplicates=True)
    pa.default_memory_pool().release_unused()
    if any(name is not None for name in table.index.names):
        table = table.reset_index(allow_duplicates=True)
    return named_frame(table), [schema.names[place] for place in apart]


def _columns(file: pq.ParquetFile, data: bytes) -> tuple[list[pa.ChunkedArray], dict[int, pd.Series]]:
    """Each column in its saved type, but by their places those that pandas would convert wastefully or inexactly."""
    size, schema, apart = _size_of_cells(file), file.schema_arrow, {}
    columns = _open(data, _coded(file, data)).read(use_pandas_metadata=True).columns
    with progress.task("Reading the file", len(schema)) as advance:
        for place, field in enumerate(schema):
            column, free = columns[place], field.name not in _indexes(schema)
            compact, text = free and _repeats(column, field.type), sum(map(_text_bytes, column.chunks))
            # A category of long texts still counts for something, since later steps may write it out.
            size += max(0, text // 8 - _CODE_BYTES * len(column)) if compact else text
            enforce_size(size)
            if compact or (free and _is_inexact(column)):
                apart[place] = (column if compact else column.cast(pa.string())).to_pandas()
            columns[place] = pa.nulls(len(column)) if place in apart else _as_saved(column, field.type)
            advance()
    return columns, apart


def _as_saved(column: pa.ChunkedArray, saved: pa.DataType) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type) and not pa.types.is_dictionary(saved):
        column = column.cast(column.type.value_type)  # Arrow has no direct way from codes to a string view
    return column.cast(saved)


def _indexes(schema: pa.Schema) -> list[object]:
    return list((schema.pandas_metadata or {}).get("index_columns", []))


def _open(data: bytes, coded: list[str] | None = None) -> pq.ParquetFile:
    # In nanoseconds, which is the default, the INT96 date 9999-12-31 wraps round to 1816.
    return pq.ParquetFile(pa.BufferReader(data), read_dictionary=coded, coerce_int96_timestamp_unit="us")


def _chunks(file: pq.ParquetFile, column: int) -> list[pq.ColumnChunkMetaData]:
    return [file.metadata.row_group(group).column(column) for group in range(file.num_row_groups)]


def _size_of_cells(file: pq.ParquetFile) -> int:
    """What the table takes apart from its text, which the footer tells."""
    enforce_columns(file.metadata.num_columns)
    size = packed = 0
    for place, column in enumerate(file.schema):
        cell = _CODE_BYTES if column.physical_type == "BYTE_ARRAY" else max(CELL_BYTES, column.length or 0)
        size += cell * sum(chunk.num_values for chunk in _chunks(file, place))
        packed += sum(chunk.total_uncompressed_size for chunk in _chunks(file, place))
    enforce_size(max(size, packed))
    return size


def _coded(file: pq.ParquetFile, data: bytes) -> list[str]:
    """The columns of text to read as codes. The others are known, once this returns, to fit the limit as they are.

    The file holds a repeated text once, and the table once for every row. Codes tell that without unpacking it.
    """
    coded, size, room = [], 0, limits.limit("unpacked_mb") * 1e6
    for place, column in enumerate(file.schema):
        if column.physical_type != "BYTE_ARRAY":
            continue
        chunks = _chunks(file, place)
        values = sum(chunk.num_values for chunk in chunks)
        if any(encoding.startswith("DELTA") for chunk in chunks for encoding in chunk.encodings):
            longest = max(chunk.total_uncompressed_size for chunk in chunks)
            for batch in file.iter_batches(rows_at_once(longest), columns=[column.path]):  # it has no codes
                size += batch.nbytes
                enforce_size(size)
        elif LONG_TABLE < values <= (room - size) / _SHORT_TEXT and _holds_short_ids(data, column.path):
            size += _SHORT_TEXT * values  # it would take seconds to give them codes
        else:
            coded.append(column.path)
    return coded


def _holds_short_ids(data: bytes, path: str) -> bool:
    """Whether each row group starts with texts that all differ, and its whole dictionary has no long one."""
    file = _open(data, [path])
    for group in range(file.num_row_groups):
        first = next(file.iter_batches(1_000, row_groups=[group], columns=[path]), None)
        if not first or not isinstance(first[0], pa.DictionaryArray) or len(first[0].dictionary) < len(first):
            return False
        if pc.max(pc.binary_length(first[0].dictionary)).as_py() > _SHORT_TEXT:
            return False
    return True


def _text_bytes(values: pa.Array) -> int:
    """What the text in an array takes once it is written out."""
    if isinstance(values, pa.DictionaryArray):
        return int(pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0)
    if isinstance(values, pa.StructArray):
        return sum(map(_text_bytes, values.flatten()))
    if isinstance(values, pa.StringArray | pa.LargeStringArray):
        return int(pc.sum(pc.binary_length(values)).as_py() or 0)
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
