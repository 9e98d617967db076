#include "pages/sparse.h"

#include <math.h>

typedef struct header {
    uint32_t rows;
    uint32_t width;
    uint32_t entries;
    uint32_t dense;
    uint32_t zeros[12];
} header;

_Static_assert(sizeof(header) == 64, "part of the file format");

uint64_t pgw_sparse_dense_bytes(uint64_t rows, uint64_t width)
{
    return sizeof(header) + rows * width * sizeof(float);
}

uint64_t pgw_sparse_csr_bytes(uint64_t rows, uint64_t entries)
{
    return sizeof(header) + (rows + 1 + entries) * sizeof(uint32_t) + entries * sizeof(float);
}

pgw_sparse pgw_sparse_view_at(const uint8_t *head, const uint8_t *block)
{
    const header *facts = (const header *)head;
    const uint32_t *offsets = (const uint32_t *)(block + sizeof *facts);

    if (facts->dense)
        return (pgw_sparse){.width = facts->width, .values = (const float *)offsets};

    const uint32_t *indices = offsets + facts->rows + 1;

    return (pgw_sparse){facts->width, offsets, indices, (const float *)(indices + facts->entries)};
}

static void encode_dense(const pgw_sparse *source, size_t rows, float *values)
{
    size_t width = source->width;

    if (!source->offsets) {
        memcpy(values, source->values, rows * width * sizeof *values);
        return;
    }
    for (size_t row = 0; row < rows; row++, values += width) {
        for (size_t feature = 0; feature < width; feature++)
            values[feature] = NAN;
        for (size_t i = source->offsets[row]; i < source->offsets[row + 1]; i++)
            values[source->indices[i]] = source->values[i];
    }
}

static void encode_csr(const pgw_sparse *source, size_t rows, size_t entries, uint32_t *offsets)
{
    uint32_t *indices = offsets + rows + 1;
    float *values = (float *)(indices + entries);
    uint32_t count = 0;

    if (source->offsets) {
        memcpy(offsets, source->offsets, (rows + 1) * sizeof *offsets);
        memcpy(indices, source->indices, entries * sizeof *indices);
        memcpy(values, source->values, entries * sizeof *values);
        return;
    }
    offsets[0] = 0;
    for (size_t row = 0; row < rows; row++) {
        for (uint32_t feature = 0; feature < source->width; feature++) {
            float value = source->values[row * source->width + feature];

            if (!isnan(value)) {
                indices[count] = feature;
                values[count++] = value;
            }
        }
        offsets[row + 1] = count;
    }
}

uint64_t pgw_sparse_encode_header(uint32_t rows, uint32_t width, uint32_t entries, void *head)
{
    bool dense = pgw_sparse_is_dense(rows, width, entries);

    *(header *)head = (header){rows, width, entries, .dense = dense};
    return dense ? pgw_sparse_dense_bytes(rows, width) : pgw_sparse_csr_bytes(rows, entries);
}

void pgw_sparse_encode(const pgw_sparse *source, uint32_t rows, uint32_t entries, uint8_t *block)
{
    header *head = (header *)block;

    pgw_sparse_encode_header(rows, source->width, entries, head);
    if (head->dense)
        encode_dense(source, rows, (float *)(head + 1));
    else
        encode_csr(source, rows, entries, (uint32_t *)(head + 1));
}

pgw_status pgw_sparse_begin(pgw_output *output, pgw_engine *engine, uint32_t rows, uint32_t width,
                            uint64_t entries, pgw_sparse_draft *draft, pgw_error *error)
{
    bool dense = pgw_sparse_is_dense(rows, width, entries);
    uint64_t size =
        dense ? pgw_sparse_dense_bytes(rows, width) : pgw_sparse_csr_bytes(rows, entries);
    uint8_t *block;

    PGW_TRY(pgw_output_begin(output, engine, 1, error));
    PGW_TRY(pgw_output_add_block(output, size, &block, error));
    *(header *)block = (header){rows, width, (uint32_t)entries, .dense = dense};

    pgw_sparse page = pgw_sparse_view(block);

    *draft = (pgw_sparse_draft){(uint32_t *)page.offsets, (uint32_t *)page.indices,
                                (float *)page.values};
    for (size_t i = 0; dense && i < (size_t)rows * width; i++)
        draft->values[i] = NAN;
    return PGW_OK;
}

static uint64_t count_present(const pgw_page *page)
{
    const pgw_sparse *sparse = &page->sparse;
    size_t count =
        sparse->offsets ? sparse->offsets[page->rows] : (size_t)page->rows * sparse->width;
    uint64_t present = 0;

    for (size_t i = 0; i < count; i++)
        present += !isnan(sparse->values[i]);
    return present;
}

/* Copies a page's values to the rows from `first_row` on, which follow all that are written. */
static void copy_rows(const pgw_page *page, uint32_t first_row, uint32_t width,
                      const pgw_sparse_draft *draft)
{
    const pgw_sparse *from = &page->sparse;
    uint32_t count = draft->offsets ? draft->offsets[first_row] : 0;

    for (size_t row = 0; row < page->rows; row++) {
        size_t begin = from->offsets ? from->offsets[row] : row * from->width;
        size_t end = from->offsets ? from->offsets[row + 1] : begin + from->width;

        for (size_t i = begin; i < end; i++) {
            uint32_t feature = from->offsets ? from->indices[i] : (uint32_t)(i - begin);

            if (!draft->offsets) {
                draft->values[(first_row + row) * width + feature] = from->values[i];
            } else if (!isnan(from->values[i])) {
                draft->indices[count] = feature;
                draft->values[count++] = from->values[i];
            }
        }
        if (draft->offsets)
            draft->offsets[first_row + row + 1] = count;
    }
}

pgw_status pgw_sparse_concatenate(pgw_output *output, pgw_engine *engine,
                                  const pgw_page *const *pages, uint32_t count, pgw_error *error)
{
    uint32_t rows = 0;
    uint32_t width = 0;
    uint64_t entries = 0;
    pgw_sparse_draft draft;

    for (uint32_t i = 0; i < count; i++) {
        rows += pages[i]->rows;
        width = MAX(width, pages[i]->sparse.width);
        entries += count_present(pages[i]);
    }
    PGW_TRY(pgw_sparse_begin(output, engine, rows, width, entries, &draft, error));
    for (uint32_t i = 0, row = 0; i < count; row += pages[i++]->rows)
        copy_rows(pages[i], row, width, &draft);
    return PGW_OK;
}

static bool rows_are_sound(const pgw_sparse *page, uint32_t rows, uint32_t entries)
{
    if (page->offsets[0] != 0 || page->offsets[rows] != entries)
        return false;
    for (uint32_t row = 0; row < rows; row++) {
        size_t begin = page->offsets[row];
        size_t end = page->offsets[row + 1];
        uint32_t unordered = 0;

        if (begin > end || end > entries || (begin < end && page->indices[end - 1] >= page->width))
            return false;
        for (size_t i = begin + 1; i < end; i++)
            unordered |= page->indices[i - 1] >= page->indices[i];
        if (unordered)
            return false;
    }
    return true;
}

bool pgw_sparse_is_sound(const uint8_t *block, uint32_t size, uint32_t rows, uint32_t features)
{
    const header *head = (const header *)block;

    if (size < sizeof *head || head->rows != rows || head->width > features)
        return false;
    if (head->dense)
        return size == pgw_sparse_dense_bytes(rows, head->width);
    if (size != pgw_sparse_csr_bytes(rows, head->entries))
        return false;

    pgw_sparse page = pgw_sparse_view(block);

    return rows_are_sound(&page, rows, head->entries);
}

static const char transposing[] = "a page by column";

#define SCATTER_AHEAD 24 /* entries; in a wide page each goes to cache lines of its own */

static void scatter_entries(const pgw_sparse *page, const pgw_transposed *columns,
                            uint32_t *cursors)
{
    const uint32_t *indices = page->indices;
    const uint32_t begin = columns->feature_begin;
    const uint32_t width = columns->feature_end - begin;
    const size_t entries = page->offsets[columns->rows];
    float *values = columns->values;
    uint32_t *value_rows = columns->value_rows;

    for (uint32_t row = 0; row < columns->rows; row++) {
        for (size_t i = page->offsets[row], end = page->offsets[row + 1]; i < end; i++) {
            uint32_t coming = indices[MIN(i + SCATTER_AHEAD, entries - 1)] - begin;

            if (coming < width) {
                __builtin_prefetch(values + cursors[coming], 1);
                __builtin_prefetch(value_rows + cursors[coming], 1);
            }
            if (indices[i] - begin < width) {
                uint32_t at = cursors[indices[i] - begin]++;

                values[at] = page->values[i];
                value_rows[at] = row;
            }
        }
    }
}

/* A counting sort, which keeps each column's rows in order. */
static pgw_status transpose_csr(pgw_engine *engine, const pgw_sparse *page, pgw_transposed *columns,
                                pgw_error *error)
{
    uint32_t begin = columns->feature_begin;
    uint32_t width = columns->feature_end - begin;

    PGW_TRY(pgw_grow(engine, &columns->starts, width + 2, sizeof(uint32_t), transposing, error));

    /* Offset by one, so that filling a column moves its cursor onto the next one's start. */
    uint32_t *cursors = columns->starts + 1;

    memset(columns->starts, 0, (width + 2) * sizeof(uint32_t));
    for (size_t i = 0; i < page->offsets[columns->rows]; i++)
        if (page->indices[i] - begin < width)
            cursors[page->indices[i] - begin + 1]++;
    for (uint32_t i = 0; i < width; i++)
        cursors[i + 1] += cursors[i];

    uint32_t count = cursors[width];

    PGW_TRY(pgw_grow(engine, &columns->values, count, sizeof(float), transposing, error));
    PGW_TRY(pgw_grow(engine, &columns->value_rows, count, sizeof(uint32_t), transposing, error));
    scatter_entries(page, columns, cursors);
    return PGW_OK;
}

pgw_status pgw_transpose(pgw_engine *engine, const pgw_page *page, uint32_t feature_begin,
                         uint32_t feature_end, pgw_transposed *columns, pgw_error *error)
{
    const pgw_sparse *sparse = &page->sparse;

    columns->rows = page->rows;
    columns->feature_begin = feature_begin;
    columns->feature_end = MAX(feature_begin, MIN(feature_end, sparse->width));
    columns->dense = !sparse->offsets;
    if (!columns->dense)
        return transpose_csr(engine, sparse, columns, error);

    uint32_t width = columns->feature_end - feature_begin;

    PGW_TRY(pgw_grow(engine, &columns->values, (uint64_t)page->rows * width, sizeof(float),
                     transposing, error));
    if (width)
        pgw_kernels_for(engine->options.isa)
            .binning->transpose(sparse->values + feature_begin, page->rows, sparse->width, width,
                                columns->values);
    return PGW_OK;
}

void pgw_transposed_clear(pgw_transposed *columns)
{
    pgw_free(columns->values);
    pgw_free(columns->starts);
    pgw_free(columns->value_rows);
    *columns = (pgw_transposed){0};
}
