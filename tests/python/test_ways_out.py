"""Pages, cuts, views and changes, against what NumPy works out."""

import gc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pagewood


def bins_of(x, cuts):
    bins = np.column_stack([np.searchsorted(cuts[f], x[:, f], "right") for f in range(len(cuts))])
    return np.where(np.isnan(x), -1, bins)


def unpack(packed, offsets, bits):
    """The integers of `bits` bits at these offsets of each row of bytes."""
    spread = np.unpackbits(packed, axis=-1, bitorder="little").astype(np.int64)
    return spread[..., np.add.outer(offsets, np.arange(bits))] @ (1 << np.arange(bits))


def read_ghist(page, feature):
    column, bins = page.ghist_column(feature), np.full(page.rows, -1)
    if column.codes is not None:
        codes = unpack(column.codes.view(np.uint8), np.arange(page.rows) * column.bits, column.bits)
        bins = np.where(codes == column.null_code, -1, codes)
    entries = unpack(column.entries, 0, 8 * column.entries.shape[1])
    bins[entries % 2**column.row_bits] = entries >> column.row_bits
    return bins


def read_columns(page, feature):
    column, bins = page.matrix_column(feature), np.full(page.rows, -1)
    bins[np.arange(len(column.bins)) if column.rows is None else column.rows] = column.bins
    if column.missing is not None:
        bins[unpack(column.missing.view(np.uint8), np.arange(page.rows), 1) == 1] = -1
    return bins


def read_ellpack(page, feature):
    *stripes, last = page.stripes()
    for stripe in stripes:
        for number, null, offset, bits in stripe.columns.tolist():
            if number == feature:
                symbols = unpack(stripe.symbols, offset, bits)
                return np.where(symbols == null, -1, symbols)
    bits, bins = last.symbol_bits, np.full(page.rows, -1)
    listed = unpack(last.symbols, np.arange(last.row_stride) * bits, bits).ravel()
    overflow = unpack(last.overflow_symbols, np.arange(len(last.overflow_rows)) * bits, bits)
    symbols = np.r_[listed, overflow]
    rows = np.r_[np.repeat(np.arange(page.rows), last.row_stride), last.overflow_rows]
    own = symbols >> last.bin_bits == feature
    bins[rows[own]] = symbols[own] % 2**last.bin_bits
    return bins


@pytest.mark.parametrize(
    ("kind", "read"), [("ghist", read_ghist), ("columns", read_columns), ("ellpack", read_ellpack)]
)
def test_binned_pages(xy, data, kind, read):
    expected, pages = bins_of(xy[0], data.cuts), list(data.pages(kind))
    assert [page.base_row for page in pages] == list(range(0, data.rows, 64))
    assert_array_equal(np.vstack([page.bins() for page in pages]), expected)
    assert_array_equal(bins_of(np.vstack([page.to_numpy() for page in pages]), data.cuts), expected)
    for feature in range(data.features):
        assert_array_equal(np.hstack([read(page, feature) for page in pages]), expected[:, feature])
    assert_array_equal(np.bincount(np.hstack([p.decode()[1] for p in pages])), data.hit_counts())


def test_an_array_is_the_page_itself_and_keeps_it(xy):
    with pagewood.ingest(xy, page_rows=64) as data:
        arrays = [(page.to_numpy(), page.labels) for page in data.pages()]
        assert np.shares_memory(next(data.pages()).values, arrays[0][0])
        cuts, edges = data.cuts.values, data.cuts.values.copy()
    del data
    gc.collect()
    pagewood.ingest(np.zeros((999, 5)))
    assert_array_equal(np.vstack([x for x, _ in arrays]), xy[0])
    assert_array_equal(np.hstack([y for _, y in arrays]), xy[1])
    assert_array_equal(cuts, edges)
    with pytest.raises(ValueError, match="read-only"):
        arrays[0][0][0, 0] = 1
    with pytest.raises(ValueError, match="WRITEABLE"):
        arrays[0][1].flags.writeable = True


def test_pages_that_are_let_go_leave_memory():
    x = np.random.default_rng(0).random((300_000, 20), np.float32)
    data = pagewood.ingest(x, memory="16M", page_rows=4096, max_bin=4, threads=1)
    assert sum(page.rows for page in data.pages()) == len(x)
    stats = data.stats()
    assert stats["peak_bytes"] <= stats["budget_bytes"] == 16 << 20 < x.nbytes


def test_a_sparse_page_is_csr():
    x = np.where(np.eye(9), np.arange(9), np.nan)
    (page,) = pagewood.ingest(x).pages()
    assert (page.offsets.tolist(), page.indices.tolist()) == (list(range(10)), list(range(9)))
    assert_array_equal(page.to_numpy(), x)
    with pytest.raises(pagewood.ArgumentError, match="not sparse"):
        page.bins()


def test_counters_and_info(data):
    with pagewood.open("data.pgw", memory="64M", threads=1) as again:
        for _ in range(2):
            assert len(list(again.pages("ghist"))) == again.info()["pages"] == 8
        stats = again.stats()
    assert (stats["fetches"]["ghist"], stats["fetches"]["sparse"], stats["threads"]) == (8, 0, 1)
    assert 0 < data.feature_bytes().sum() <= data.info()["bytes"]["ghist"]


def test_views(xy, data):
    y = xy[1]
    for rows in (slice(70, -30), slice(None, None, 3), y > 0):
        assert_array_equal(data.view(rows).field("label"), y[rows])
    assert data.view(features=[3, 0]).selected_features.tolist() == [1, 0, 0, 1, 0]
    for parts in (data.split(0.25, seed=3), [valid for _, valid in data.folds(3)]):
        assert sorted(np.hstack([part.field("label") for part in parts])) == sorted(y)
    assert 80 < data.split(0.25)[1].rows < 170
    for wrong in (slice(5, 5), slice(None, None, -1), [1, 2], np.ones(3, bool)):
        with pytest.raises(pagewood.ArgumentError):
            data.view(wrong)
    for wrong in ([True, False], np.ones(5, bool), [1.5]):
        with pytest.raises(pagewood.ArgumentError, match="a name or a whole number"):
            data.view(features=wrong)


def test_changes_give_new_datasets(xy, data):
    weighted = data.amend(weight=xy[1] ** 2, feature_weights=[1, 2, 3, 4, 5])
    assert data.field("weight") is None
    assert_array_equal(pagewood.open("data.pgw").field("weight"), xy[1] ** 2)
    assert weighted.field("feature_weights").tolist() == [1, 2, 3, 4, 5]
    assert (len(weighted.rebin(8).cuts[0]), len(weighted.cuts[0])) == (7, 255)
    assert pagewood.open("data.pgw").drop("sparse").info()["bytes"]["sparse"] == 0


def test_a_reference_gives_its_cuts_and_its_budget(xy, data):
    valid = pagewood.ingest((xy[0][:50], xy[1][:50]), reference=data)
    assert valid.cuts.fingerprint == data.cuts.fingerprint
    assert valid.stats() == data.stats()
