"""Parquet files, measured before they are unpacked."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fairlab.errors import InputError
from fairlab.io.sources import CELL_BYTES, enforce_columns, enforce_size


def read_parquet(data: bytes) -> pd.DataFrame:
    """The table with its saved types. A named index becomes a column, so that it can be the id."""
    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        _check_size(file, data)
        table = file.read().to_pandas()
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError):
        raise InputError("The Parquet file is damaged or cut short. Save it again.") from None
    named = any(name is not None for name in table.index.names)
    return table.reset_index(allow_duplicates=True) if named else table


def _check_size(file: pq.ParquetFile, data: bytes) -> None:
    about = file.metadata
    enforce_columns(about.num_columns)
    groups = [about.row_group(group) for group in range(about.num_row_groups)]
    chunks = [group.column(column) for group in groups for column in range(about.num_columns)]
    enforce_size(sum(chunk.total_uncompressed_size for chunk in chunks))
    lengths = [max(CELL_BYTES, column.length) for column in file.schema] * len(groups)
    size = sum(chunk.num_values * length for chunk, length in zip(chunks, lengths, strict=True))
    enforce_size(size)
    # The file holds a repeated text once, and the table once for every row.
    texts = [column.path for column in file.schema if column.physical_type == "BYTE_ARRAY"]
    for batch in pq.ParquetFile(pa.BufferReader(data), read_dictionary=texts).iter_batches(1 << 20, columns=texts):
        size += sum(map(_text_bytes, batch.columns))
        enforce_size(size)


def _text_bytes(values: pa.Array) -> int:
    if isinstance(values, pa.DictionaryArray):
        return int(pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0)
    if isinstance(values, pa.StructArray):
        return sum(map(_text_bytes, values.flatten()))
    return _text_bytes(values.values) if hasattr(values, "values") else int(values.nbytes)
