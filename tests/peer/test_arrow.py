"""Tables that pyarrow exports arrive with the values that it shows."""

import ctypes
import datetime
from ctypes import POINTER, byref, c_char_p, c_size_t, c_uint32, c_void_p
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from conftest import PAGEWOOD

library = ctypes.CDLL(PAGEWOOD.parents[2] / "libpagewood.so")
library.pgw_page_value.restype = ctypes.c_float
library.pgw_dataset_info.restype = POINTER(c_void_p)
library.pgw_schema_category.restype = c_char_p
capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
DEFAULTS = (None, c_size_t(0))


def call(name, *arguments):
    error = ctypes.create_string_buffer(2048)
    if getattr(library, f"pgw_{name}")(*arguments, error):
        raise ValueError(error.raw[4:].split(b"\0")[0].decode())


def through_pagewood(table):
    """The columns of a table of one page, as lists of numbers, category names and None."""
    engine, writer, dataset, iterator, page = (c_void_p() for _ in range(5))
    capsule = table.__arrow_c_stream__()
    stream = c_void_p(capsule_pointer(capsule, b"arrow_array_stream"))

    def cell(row, feature):
        value = library.pgw_page_value(page, row, feature)
        if np.isnan(value):
            return None
        if not library.pgw_schema_categories(schema, feature):
            return value
        return library.pgw_schema_category(schema, feature, c_uint32(int(value))).decode()

    try:
        call("engine_open_sized", *DEFAULTS, byref(engine))
        call("writer_open_sized", engine, None, *DEFAULTS, byref(writer))
        call("writer_push_arrow_sized", writer, stream, *DEFAULTS)
        call("writer_finish", writer, byref(dataset))
        schema = c_void_p(library.pgw_dataset_info(dataset)[1])
        call("iter_open_sized", dataset, *DEFAULTS, byref(iterator))
        call("iter_next", iterator, byref(page))
        rows, features = table.shape
        return [[cell(row, feature) for row in range(rows)] for feature in range(features)]
    finally:
        library.pgw_iter_close(iterator)
        library.pgw_dataset_close(dataset)
        library.pgw_writer_close(writer)
        library.pgw_engine_close(engine)


def plain(value):
    if value is None or isinstance(value, str):
        return value
    if type(value) is datetime.date:
        value = datetime.datetime.combine(value, datetime.time(), datetime.UTC)
    if isinstance(value, datetime.datetime):
        value = value.timestamp()
    if isinstance(value, datetime.timedelta):
        value = value.total_seconds()
    return float(np.float32(float(value)))


def test_sliced_and_chunked_columns_of_every_type():
    numbers = [None if i % 7 == 3 else i * 37 % 100 for i in range(60)]
    signed = [None if n is None else n - 50 for n in numbers]
    words = [None if n is None else "é" * (1 + n % 13) for n in numbers]
    decimals = [None if n is None else Decimal(n) / 100 for n in signed]
    columns = [
        *(pa.array(numbers, kind) for kind in ["uint8", "uint16", "uint32", "uint64"]),
        *(pa.array(signed, kind) for kind in ["int8", "int16", "int32", "int64", "date32"]),
        *(pa.array(signed, "float32").cast(kind) for kind in ["float16", "float32", "float64"]),
        *(pa.array(signed, kind) for kind in [pa.timestamp("ms", "UTC"), pa.duration("us")]),
        *(pa.array(decimals, kind) for kind in [pa.decimal128(9, 2), pa.decimal256(50, 3)]),
        *(pa.array(words, kind) for kind in [pa.string(), pa.large_string(), pa.string_view()]),
        pa.array([None if n is None else n % 3 == 0 for n in numbers]),
        pa.nulls(len(numbers)),
        pa.chunked_array(pa.array(words[i : i + 20]).dictionary_encode() for i in range(0, 60, 20)),
    ]
    whole = pa.table(columns, [f"column {i}" for i in range(len(columns))])
    table = pa.concat_tables([whole.slice(3, 30), whole.slice(0, 0), whole.slice(41)])

    assert through_pagewood(table) == [list(map(plain, column.to_pylist())) for column in table]


def test_a_nested_column_is_refused_by_name():
    with pytest.raises(ValueError, match=r'column "tags".*ignore'):
        through_pagewood(pa.table({"x": [1], "tags": [[1, 2]]}))
