/* Iterators, and where the arrays of a page are. */
#include "native.h"

#include <pagewood/device.h>
#include <pagewood/layouts.h>

FUNCTION(iter_open)
{
    pgw_dataset *dataset;
    pgw_iter_options options = {.labels = true,
                                .weights = true,
                                .base_margins = true,
                                .label_bounds = true,
                                .groups = true};
    int on_device;
    pgw_iter *iter;
    native_call call;

    if (!PyArg_ParseTuple(args, "O&Ip", as_dataset, &dataset, &options.kind, &on_device))
        return NULL;
    options.on_device = on_device;
    options.last_pass = true;
    RUN(pgw_iter_open(dataset, &options, &iter, &call.error));
    return wrap(ITERATOR, iter);
}

/* A page on the device is waited for, so that a consumer may use any stream. */
static pgw_status retain_next(pgw_engine *engine, pgw_iter *iter, const pgw_page **page,
                              pgw_error *error)
{
    PGW_TRY(pgw_iter_next(iter, page, error));
    if (!*page)
        return PGW_OK;
    pgw_page_retain(*page);
    return engine ? pgw_stream_wait(engine, NULL, error) : PGW_OK;
}

FUNCTION(iter_next)
{
    pgw_iter *iter;
    pgw_engine *device_engine;
    const pgw_page *page = NULL;
    native_call call;

    if (!PyArg_ParseTuple(args, "O&O&", as_iterator, &iter, as_engine, &device_engine))
        return NULL;
    if (RUN(retain_next(device_engine, iter, &page, &call.error)) && !page)
        return Py_NewRef(Py_None);
    return wrap(PAGE, page);
}

PyObject *describe_page(const pgw_page *page)
{
    /* clang-format off */
    return Py_BuildValue("{sI sI sK sK sN sN sN sN sN sN sN sI sN sN sI sN sN sN}",
        "kind", page->kind,
        "rows", page->rows,
        "index", (unsigned long long)page->index,
        "base_row", (unsigned long long)page->base_row,
        "labels", address(page->labels),
        "weights", address(page->weights),
        "base_margins", address(page->base_margins),
        "lower_bounds", address(page->lower_bounds),
        "upper_bounds", address(page->upper_bounds),
        "selected", address(page->selected),
        "row_numbers", address(page->row_numbers),
        "groups", page->groups.count,
        "group_offsets", address(page->groups.offsets),
        "group_ids", address(page->groups.ids),
        "width", page->sparse.width,
        "offsets", address(page->sparse.offsets),
        "indices", address(page->sparse.indices),
        "values", address(page->sparse.values));
    /* clang-format on */
}

FUNCTION(page_facts)
{
    pgw_page *page;

    return PyArg_ParseTuple(args, "O&", as_page, &page) ? describe_page(page) : NULL;
}

/* `engine` is NULL if `from` is on the host. */
static pgw_status fetch(pgw_engine *engine, void *to, const void *from, size_t size,
                        pgw_error *error)
{
    if (engine)
        return pgw_device_read(engine, NULL, to, from, size, error);
    memcpy(to, from, size);
    return PGW_OK;
}

FUNCTION(page_entries)
{
    pgw_page *page;
    pgw_engine *device_engine;
    uint32_t count;
    native_call call;

    if (!PyArg_ParseTuple(args, "O&O&", as_page, &page, as_engine, &device_engine) ||
        !RUN(fetch(device_engine, &count, page->sparse.offsets + page->rows, sizeof count,
                   &call.error)))
        return NULL;
    return PyLong_FromUnsignedLong(count);
}

FUNCTION(page_convert)
{
    const pgw_page *page;
    pgw_kind kind;
    const pgw_page *converted;
    native_call call;

    if (!PyArg_ParseTuple(args, "O&I", as_page, &page, &kind))
        return NULL;
    RUN(pgw_pages_join(&page, 1, kind, &converted, &call.error));
    return wrap(PAGE, converted);
}

FUNCTION(page_decode)
{
    pgw_page *page;
    uint64_t *offsets;
    uint32_t *bins;
    uint64_t count;
    native_call call;

    if (!PyArg_ParseTuple(args, "O&O&O&", as_page, &page, as_address, &offsets, as_address,
                          &bins) ||
        !RUN((count = pgw_page_decode(page, offsets, bins), PGW_OK)))
        return NULL;
    return PyLong_FromUnsignedLongLong(count);
}

FUNCTION(page_ghist_column)
{
    pgw_page *page;
    uint32_t feature;
    pgw_column column;

    if (!PyArg_ParseTuple(args, "O&I", as_page, &page, &feature))
        return NULL;
    pgw_page_column(page, feature, &column);
    return Py_BuildValue("NIINIII", address(column.codes), column.bits, column.null_code,
                         address(column.entries), column.entry_count, column.entry_bytes,
                         column.row_bits);
}

FUNCTION(page_matrix_column)
{
    pgw_page *page;
    uint32_t feature;
    pgw_cursor cursor;

    if (!PyArg_ParseTuple(args, "O&I", as_page, &page, &feature))
        return NULL;
    pgw_page_cursor(page, feature, 0, &cursor);
    return Py_BuildValue("NIINN", address(cursor.column.bins), cursor.column.count,
                         cursor.column.bin_bytes, address(cursor.column.rows),
                         address(cursor.column.missing));
}

static PyObject *describe_stripe(const pgw_ellpack *stripe)
{
    return Py_BuildValue("NNIIIIINN", address(stripe->symbols), address(stripe->columns),
                         stripe->row_stride, stripe->row_bytes, stripe->symbol_bits,
                         stripe->bin_bits, stripe->overflow_count, address(stripe->overflow_rows),
                         address(stripe->overflow_symbols));
}

static PyObject *describe_device_stripe(pgw_engine *engine, const uint8_t *block)
{
    pgw_ellpack_header header;
    native_call call;

    if (!RUN(fetch(engine, &header, block, sizeof header, &call.error)))
        return NULL;

    pgw_ellpack_extents at = pgw_ellpack_extents_of(&header);

    return describe_stripe(&(pgw_ellpack){
        .symbols = block + at.symbols,
        .columns = header.symbol_bits ? NULL : (const void *)(block + sizeof header),
        .row_stride = header.row_stride,
        .row_bytes = header.row_bytes,
        .symbol_bits = (uint8_t)header.symbol_bits,
        .bin_bits = (uint8_t)header.bin_bits,
        .overflow_count = header.overflow_count,
        .overflow_rows = (const void *)(block + at.overflow_rows),
        .overflow_symbols = block + at.overflow_symbols,
    });
}

FUNCTION(page_stripes)
{
    pgw_page *page;
    pgw_engine *device_engine;
    pgw_ellpack stripe;

    if (!PyArg_ParseTuple(args, "O&O&", as_page, &page, as_engine, &device_engine))
        return NULL;

    PyObject *stripes = PyList_New(0);

    for (uint32_t i = 0; stripes && i < page->device_block_count; i++) {
        if (page->device_blocks[i])
            append(&stripes, describe_device_stripe(device_engine, page->device_blocks[i]));
    }
    for (uint32_t i = 0; stripes && (i = pgw_page_next_ellpack(page, i, &stripe)) != PGW_NONE; i++)
        append(&stripes, describe_stripe(&stripe));
    return stripes;
}

PyMethodDef page_methods[] = {
    METHOD(iter_open),         METHOD(iter_next),
    METHOD(page_facts),        METHOD(page_entries),
    METHOD(page_convert),      METHOD(page_decode),
    METHOD(page_ghist_column), METHOD(page_matrix_column),
    METHOD(page_stripes),      {0},
};
