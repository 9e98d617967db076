/* The cutter's work on values, and where pages end. */
#include "dataset/cutter.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#define PAGE_BYTES (4 * MIB)
#define PAGE_ROWS 65536 /* so that a row's number takes two bytes */

/* Every column costs a page a few bytes, so wide tables have larger pages, up to a point. */
#define WIDE_PAGE_BYTES (12 * MIB)
#define WIDE_DENSE_ROWS 512
#define WIDE_CSR_ENTRIES 16 /* for each column */

static const char what[] = "filling a page";

/* The bytes of values that a page has by default, where its columns would like `wide_bytes`. */
static uint64_t default_bytes(const pgw_cutter *self, uint64_t wide_bytes)
{
    return self->stage ? PGW_DEVICE_PAGE_BYTES : MAX(PAGE_BYTES, MIN(wide_bytes, WIDE_PAGE_BYTES));
}

uint32_t pgw_cutter_full_rows(const pgw_cutter *self)
{
    uint32_t widest = self->csr ? 1 : self->features;

    if (self->paging)
        return pgw_page_rows(self->paging, self->pages);
    if (self->page_rows)
        return self->page_rows;
    for (uint32_t field = 0; field < PGW_FIELDS; field++)
        widest = MAX(widest, self->facts[field].width);

    uint64_t row_bytes = widest * sizeof(float);
    uint64_t bytes = default_bytes(self, WIDE_DENSE_ROWS * row_bytes);
    uint64_t rows = MAX(1, MIN(bytes / row_bytes, PAGE_ROWS));

    return (uint32_t)(rows < 64 ? rows : rows / 64 * 64);
}

static bool has_enough_entries(const pgw_cutter *self)
{
    const uint64_t entry_bytes = sizeof(uint32_t) + sizeof(float);
    uint64_t bytes = default_bytes(self, entry_bytes * WIDE_CSR_ENTRIES * self->width);

    return self->csr && !self->page_rows && self->present * entry_bytes >= bytes;
}

bool pgw_cutter_is_full(const pgw_cutter *self, uint32_t full)
{
    return self->rows >= full || has_enough_entries(self);
}

uint64_t pgw_cutter_page_bytes(const pgw_cutter *page)
{
    return pgw_sparse_is_dense(page->rows, page->width, page->present)
               ? pgw_sparse_dense_bytes(page->rows, page->width)
               : pgw_sparse_csr_bytes(page->rows, page->present);
}

pgw_status pgw_cutter_end_page(pgw_cutter *self, pgw_error *error)
{
    if (self->rows == 0)
        return PGW_OK;
    PGW_TRY(self->take_page(self->context, self, error));
    self->base_row += self->rows;
    self->pages++;
    self->rows = self->width = self->group_count = 0;
    self->present = self->hash = 0;
    return PGW_OK;
}

pgw_status pgw_cutter_find_room(const pgw_cutter *self, const pgw_plain_batch *batch,
                                uint64_t first, uint32_t full, uint64_t *count, pgw_error *error)
{
    uint64_t run = 0;

    if (!pgw_cutter_is_full(self, full)) {
        *count = MIN(*count, full - self->rows);
        return PGW_OK;
    }
    while (batch->qids && !self->paging && run < *count &&
           batch->qids[first + run] == self->last_qid)
        run++;
    if (self->rows + run > PGW_PAGE_ROWS_MAX)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "the query group of qid %" PRId64
                        " is too large: a page has at most %u rows",
                        (int64_t)self->last_qid, PGW_PAGE_ROWS_MAX);
    *count = run;
    return PGW_OK;
}

static pgw_status add_dense_values(pgw_cutter *self, const pgw_plain_batch *batch, uint64_t first,
                                   uint64_t count, pgw_error *error)
{
    size_t width = batch->features;
    const float *values = batch->values + first * width;

    PGW_TRY(pgw_grow(self->engine, &self->values, (self->rows + count) * width, sizeof(float), what,
                     error));
    memcpy(self->values + self->rows * width, values, count * width * sizeof(float));

    uint64_t missing =
        pgw_kernels_for(self->engine->options.isa).binning->count_missing(values, count * width);

    for (uint64_t i = 0; missing == UINT64_MAX; i++)
        if (isinf(values[i]))
            return PGW_BAD_ROW(batch, first + i / width, (uint32_t)(i % width),
                               "the value is infinite", error);
    self->width = batch->features;
    self->present += count * width - missing;
    return PGW_OK;
}

typedef struct entry {
    uint32_t feature;
    float value;
} entry;

static int compare_entries(const void *a, const void *b)
{
    uint32_t first = ((const entry *)a)->feature;
    uint32_t second = ((const entry *)b)->feature;

    return (first > second) - (first < second);
}

/* Sorts the entries of the row being staged, and refuses a repeated feature. */
static pgw_status sort_row(pgw_cutter *self, const pgw_plain_batch *batch, uint64_t row,
                           pgw_error *error)
{
    uint32_t *indices = self->indices + self->offsets[self->rows];
    float *values = self->values + self->offsets[self->rows];
    size_t count = self->present - self->offsets[self->rows];
    entry *entries;

    PGW_TRY(pgw_alloc(self->engine, &entries, count, sizeof *entries, what, error));
    for (size_t i = 0; i < count; i++)
        entries[i] = (entry){indices[i], values[i]};
    qsort(entries, count, sizeof *entries, compare_entries);
    for (size_t i = 0; i < count; i++) {
        indices[i] = entries[i].feature;
        values[i] = entries[i].value;
    }
    pgw_free(entries);
    for (size_t i = 1; i < count; i++)
        if (indices[i - 1] == indices[i])
            return PGW_BAD_ROW(batch, row, indices[i], PGW_REPEATED, error);
    return PGW_OK;
}

static pgw_status add_csr_values(pgw_cutter *self, const pgw_plain_batch *batch, uint64_t row,
                                 pgw_error *error)
{
    uint64_t begin = batch->offsets ? batch->offsets[row] : row * batch->features;
    uint64_t end = batch->offsets ? batch->offsets[row + 1] : begin + batch->features;
    uint64_t present = self->present;
    uint32_t next = 0;
    bool sorted = true;

    if (end < begin || end - begin > batch->features)
        return PGW_BAD_ROW(batch, row, PGW_NONE,
                           "its offsets fall, or give more values than there are features", error);
    if (present + (end - begin) > PGW_PAGE_BYTES_MAX / sizeof(float))
        return PGW_FAIL(error, PGW_ERR_INPUT, PGW_PAGE_TOO_LARGE);
    PGW_TRY(pgw_grow(self->engine, &self->offsets, self->rows + 2, sizeof(uint32_t), what, error));
    PGW_TRY(pgw_grow(self->engine, &self->indices, present + (end - begin), sizeof(uint32_t), what,
                     error));
    PGW_TRY(
        pgw_grow(self->engine, &self->values, present + (end - begin), sizeof(float), what, error));
    for (uint64_t i = begin; i < end; i++) {
        uint32_t feature = batch->offsets ? batch->indices[i] : (uint32_t)(i - begin);
        float value = batch->values[i];

        if (feature >= batch->features)
            return PGW_BAD_ROW(batch, row, feature, "there is no such feature", error);
        if (isinf(value))
            return PGW_BAD_ROW(batch, row, feature, "the value is infinite", error);
        if (isnan(value))
            continue;
        sorted &= feature >= next;
        next = MAX(next, feature + 1);
        self->indices[present] = feature;
        self->values[present++] = value;
    }
    self->width = MAX(self->width, next);
    self->present = present;
    self->offsets[self->rows + 1] = (uint32_t)present;
    return sorted ? PGW_OK : sort_row(self, batch, row, error);
}

/* Restages the page's dense rows as CSR, in place. */
static pgw_status turn_to_csr(pgw_cutter *self, bool has_groups, pgw_error *error)
{
    size_t width = self->width;
    uint32_t count = 0;

    /* A page that takes no more rows stays as it is, as it does on a device. */
    if (!has_groups && pgw_cutter_is_full(self, pgw_cutter_full_rows(self)))
        PGW_TRY(pgw_cutter_end_page(self, error));
    PGW_TRY(pgw_grow(self->engine, &self->offsets, self->rows + 1, sizeof(uint32_t), what, error));
    PGW_TRY(pgw_grow(self->engine, &self->indices, self->present, sizeof(uint32_t), what, error));
    for (size_t row = 0; row < self->rows; row++) {
        for (uint32_t feature = 0; feature < width; feature++) {
            if (!isnan(self->values[row * width + feature])) {
                self->indices[count] = feature;
                self->values[count++] = self->values[row * width + feature];
            }
        }
        self->offsets[row + 1] = count;
    }
    self->csr = true;
    return PGW_OK;
}

static pgw_status add_rows(pgw_cutter *self, const pgw_plain_batch *batch, pgw_error *error)
{
    if (batch->offsets && !self->csr)
        PGW_TRY(turn_to_csr(self, batch->qids != NULL, error));

    uint32_t full = pgw_cutter_full_rows(self);

    for (uint64_t first = 0, count; first < batch->rows; first += count) {
        count = self->csr ? 1 : batch->rows - first;
        PGW_TRY(pgw_cutter_find_room(self, batch, first, full, &count, error));
        if (count == 0) {
            PGW_TRY(pgw_cutter_end_page(self, error));
            full = pgw_cutter_full_rows(self);
            continue;
        }
        if (self->csr)
            PGW_TRY(add_csr_values(self, batch, first, error));
        else if (!self->paging)
            PGW_TRY(add_dense_values(self, batch, first, count, error));
        PGW_TRY(pgw_cutter_add_fields(self, batch, first, (uint32_t)count, error));
    }
    return PGW_OK;
}

static pgw_status check_shape(const pgw_cutter *self, const pgw_plain_batch *batch,
                              pgw_error *error)
{
    uint64_t rows_max = self->paging ? self->paging->base_rows[self->paging->pages] : PGW_ROWS_MAX;

    if (batch->rows > rows_max - self->base_row - self->rows)
        return self->paging
                   ? PGW_FAIL(error, PGW_ERR_INPUT,
                              "batch %" PRIu64 " runs past the dataset's %" PRIu64 " rows",
                              batch->number, rows_max)
                   : PGW_FAIL(error, PGW_ERR_INPUT, "there are more rows than the limit of 2^40");
    if (batch->features > PGW_FEATURES_MAX)
        return PGW_FAIL(error, PGW_ERR_INPUT, "%u features are more than the limit of %u",
                        batch->features, PGW_FEATURES_MAX);
    if (batch->features == 0 && !batch->offsets && !self->paging)
        return PGW_FAIL(error, PGW_ERR_INPUT, "the data has no features");
    if (self->has_rows && batch->on_device != (self->stage != NULL))
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "batch %" PRIu64 " has its values on the %s, and earlier ones did not",
                        batch->number, batch->on_device ? "device" : "host");
    if (self->rows > 0 && !self->csr && !batch->offsets && batch->features != self->features)
        return PGW_FAIL(error, PGW_ERR_INPUT, "batch %" PRIu64 " has %u features, not %u",
                        batch->number, batch->features, self->features);
    return PGW_OK;
}

pgw_status pgw_cutter_add(void *cutter, const pgw_plain_batch *batch, pgw_error *error)
{
    pgw_cutter *self = cutter;

    if (batch->rows == 0)
        return PGW_OK;
    PGW_TRY(check_shape(self, batch, error));
    PGW_TRY(pgw_cutter_check_fields(self, batch, error));
    self->features = MAX(self->features, batch->features);
    if (batch->on_device)
        return pgw_cutter_add_device(self, batch, error);
    return add_rows(self, batch, error);
}

void pgw_cutter_clear(pgw_cutter *self)
{
    pgw_free(self->values);
    pgw_free(self->offsets);
    pgw_free(self->indices);
    pgw_free(self->group_offsets);
    pgw_free(self->group_ids);
    pgw_stage_close(self->stage);
    self->stage = NULL;
    self->values = NULL;
    self->offsets = self->indices = self->group_offsets = NULL;
    self->group_ids = NULL;
    for (uint32_t field = 0; field < PGW_FLOAT_FIELDS; field++) {
        pgw_free(self->fields[field]);
        self->fields[field] = NULL;
    }
}

pgw_status pgw_cutter_end(pgw_cutter *self, pgw_error *error)
{
    PGW_TRY(pgw_cutter_end_page(self, error));
    pgw_cutter_clear(self);
    return PGW_OK;
}
