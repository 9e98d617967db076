#include "dataset/raw/shape.h"

#include "pages/sparse.h"

#include <inttypes.h>
#include <pagewood/writer.h>

#define PAGE_BYTES (4 * MIB)
#define PAGE_ROWS 65536 /* so that a row's number takes two bytes */

/* Every column costs a page a few bytes, so wide tables have larger pages, up to a point. */
#define WIDE_PAGE_BYTES (12 * MIB)
#define WIDE_DENSE_ROWS 512
#define WIDE_CSR_ENTRIES 16 /* for each column */

/* The bytes of values that a page has by default, where its columns would like `wide_bytes`. */
static uint64_t default_bytes(const pgw_page_shape *self, uint64_t wide_bytes)
{
    return self->on_device ? PGW_DEVICE_PAGE_BYTES
                           : MAX(PAGE_BYTES, MIN(wide_bytes, WIDE_PAGE_BYTES));
}

uint32_t pgw_shape_full_rows(const pgw_page_shape *self)
{
    uint32_t widest = MAX(self->csr ? 1 : self->features, self->field_width);

    if (self->paging)
        return pgw_page_rows(self->paging, self->index);
    if (self->page_rows)
        return self->page_rows;

    uint64_t row_bytes = widest * sizeof(float);
    uint64_t bytes = default_bytes(self, WIDE_DENSE_ROWS * row_bytes);
    uint64_t rows = MAX(1, MIN(bytes / row_bytes, PAGE_ROWS));

    return (uint32_t)(rows < 64 ? rows : rows / 64 * 64);
}

static bool has_enough_entries(const pgw_page_shape *self)
{
    const uint64_t entry_bytes = sizeof(uint32_t) + sizeof(float);
    uint64_t bytes = default_bytes(self, entry_bytes * WIDE_CSR_ENTRIES * self->width);

    return self->csr && !self->page_rows && self->present * entry_bytes >= bytes;
}

bool pgw_shape_is_full(const pgw_page_shape *self, uint32_t full)
{
    return self->rows >= full || has_enough_entries(self);
}

uint64_t pgw_shape_bytes(const pgw_page_shape *self)
{
    return pgw_sparse_is_dense(self->rows, self->width, self->present)
               ? pgw_sparse_dense_bytes(self->rows, self->width)
               : pgw_sparse_csr_bytes(self->rows, self->present);
}

pgw_status pgw_shape_find_room(const pgw_page_shape *self, const pgw_plain_batch *batch,
                               uint64_t first, uint32_t full, uint64_t last_qid, uint64_t *count,
                               pgw_error *error)
{
    uint64_t run = 0;

    if (!pgw_shape_is_full(self, full)) {
        *count = MIN(*count, full - self->rows);
        return PGW_OK;
    }
    while (batch->qids && !self->paging && run < *count && batch->qids[first + run] == last_qid)
        run++;
    if (self->rows + run > PGW_PAGE_ROWS_MAX)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "the query group of qid %" PRId64
                        " is too large: a page has at most %u rows",
                        (int64_t)last_qid, PGW_PAGE_ROWS_MAX);
    *count = run;
    return PGW_OK;
}
