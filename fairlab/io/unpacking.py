"""The libraries that unpack Excel, Parquet and Stata files, run as a program of their own.

A small file in these formats can unpack to any size, and no library says so before it has taken the memory. So
`formats._unpacked` runs this script, watches what it takes, and stops it at the limit. A request comes in as one pickle
and the answer goes out as a stream of them. The script imports only the library that it needs, and none of fairlab.
"""

import io
import os
import pickle
import sys
from collections.abc import Iterator
from typing import Any

_SAMPLE_ROWS = 10_000


def sheets(data: bytes, look: bool) -> Iterator[tuple[str, bool]]:
    """Each sheet's name, and whether it is visible. With `look`, an empty one among several counts as hidden."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    found = [about for about in book.sheets_metadata if about.typ == SheetTypeEnum.WorkSheet]
    visible = [about.name for about in found if about.visible == SheetVisibleEnum.Visible]
    if look and len(visible) > 1:
        visible = [name for name in visible if book.get_sheet_by_name(name).height]
    yield from ((about.name, about.name in visible) for about in found)


def sheet(data: bytes, name: str) -> Iterator[Any]:
    """The sheet's height, width and merged ranges, and then each row from the first, with every column from A."""
    from python_calamine import CalamineWorkbook

    page = CalamineWorkbook.from_filelike(io.BytesIO(data)).get_sheet_by_name(name)
    yield (page.end[0] + 1 if page.end else 0), page.width, page.merged_cell_ranges or []
    if page.start:
        yield from ([""] * page.start[1] + row for row in page.iter_rows())


def parquet(data: bytes, long_table: int) -> Iterator[Any]:
    """The schema and then each column. Past `long_table` rows, text that repeats comes as codes into its values."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    def opened(coded: list[str] | None = None) -> pq.ParquetFile:
        # In nanoseconds, which is the default, the INT96 date 9999-12-31 wraps round to 1816.
        return pq.ParquetFile(pa.BufferReader(data), read_dictionary=coded, coerce_int96_timestamp_unit="us")

    file = opened()
    schema = file.schema_arrow
    yield schema
    for place, (name, kind) in enumerate(zip(schema.names, schema.types, strict=True)):
        repeats = False
        if kind in (pa.string(), pa.large_string(), pa.string_view()) and file.metadata.num_rows > long_table:
            start = next(file.iter_batches(_SAMPLE_ROWS, columns=[name]))[0]
            repeats = 2 * len(start.unique()) <= len(start)
        namesakes = opened([name] if repeats else None).read([name])
        column = namesakes[schema.names[:place].count(name)]
        yield column.cast(pa.large_string()) if column.type == pa.string_view() else column  # views hide their size


def stata(data: bytes) -> Iterator[Any]:
    """The columns' labels; the table as it is stored; and the columns whose values have labels, with those in place."""
    import pandas as pd

    with pd.read_stata(io.BytesIO(data), iterator=True) as reader:
        yield reader.variable_labels()
    yield pd.read_stata(io.BytesIO(data), convert_categoricals=False)
    yield pd.read_stata(io.BytesIO(data)).select_dtypes("category")


if __name__ == "__main__":
    job, arguments = pickle.load(sys.stdin.buffer)
    status = 0
    try:
        for piece in globals()[job](*arguments):
            pickle.dump(piece, sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)
    except Exception as error:
        status = 2 if isinstance(error, MemoryError) or "Cell limit exceeded" in str(error) else 1
    sys.stdout.buffer.flush()
    # Arrow's threads now and then abort Python while it shuts down, which would look like a lack of memory.
    os._exit(status)
