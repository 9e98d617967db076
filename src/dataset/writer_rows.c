/*
 * Cuts batches into pages. Where a page ends depends only on the rows in it, never on how they were
 * batched or on the budget.
 */
#include "dataset/writer.h"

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

static uint32_t dense_page_rows(const pgw_writer *self)
{
    uint64_t row_bytes = self->dataset->info.features * sizeof(float);
    uint64_t bytes = MAX(PAGE_BYTES, MIN(WIDE_DENSE_ROWS * row_bytes, WIDE_PAGE_BYTES));
    uint64_t rows = MAX(1, MIN(bytes / row_bytes, PAGE_ROWS));

    if (self->options.page_rows)
        return self->options.page_rows;
    return (uint32_t)(rows < 64 ? rows : rows / 64 * 64);
}

static bool csr_page_is_full(const pgw_writer *self)
{
    const uint64_t entry_bytes = sizeof(uint32_t) + sizeof(float);
    uint64_t bytes =
        MAX(PAGE_BYTES, MIN(entry_bytes * WIDE_CSR_ENTRIES * self->width, WIDE_PAGE_BYTES));

    if (self->options.page_rows)
        return self->rows == self->options.page_rows;
    return self->rows == PAGE_ROWS || self->present * entry_bytes >= bytes;
}

static void count_entries(const pgw_writer *self)
{
    uint64_t *entries = self->dataset->entries;

    if (self->csr) {
        for (uint64_t i = 0; i < self->present; i++)
            entries[self->indices[i]]++;
    } else if (self->present == (uint64_t)self->rows * self->width) {
        for (uint32_t feature = 0; feature < self->width; feature++)
            entries[feature] += self->rows;
    } else {
        for (size_t row = 0; row < self->rows; row++)
            for (size_t feature = 0; feature < self->width; feature++)
                entries[feature] += !isnan(self->values[row * self->width + feature]);
    }
}

/* While raw pages stay resident, getting fresh memory from the system is most of a page's cost. */
static void fault_in(const pgw_engine *engine, uint8_t *bytes, uint64_t size)
{
    uint64_t first = round_up((uintptr_t)bytes, HUGE_PAGE_BYTES) - (uintptr_t)bytes;

#pragma omp parallel for num_threads(engine->options.threads) if (first + HUGE_PAGE_BYTES < size)
    for (uint64_t at = first; at < size; at += HUGE_PAGE_BYTES)
        bytes[at] = 0;
}

static pgw_status write_values(pgw_writer *self, pgw_error *error)
{
    pgw_sparse staged = {self->width, self->csr ? self->offsets : NULL, self->indices,
                         self->values};
    uint64_t size = pgw_sparse_is_dense(self->rows, self->width, self->present)
                        ? pgw_sparse_dense_bytes(self->rows, self->width)
                        : pgw_sparse_csr_bytes(self->rows, self->present);
    pgw_frame *draft;
    uint8_t *bytes;

    PGW_TRY(pgw_draft_create(self->dataset->stores[PGW_KIND_SPARSE], size, &draft, &bytes, error));
    fault_in(self->engine, bytes, size);
    pgw_sparse_encode(&staged, self->rows, (uint32_t)self->present, bytes);
    pgw_draft_seal(draft, &(uint32_t){(uint32_t)size});
    return pgw_draft_append(draft, error);
}

static pgw_status write_metadata(pgw_writer *self, pgw_error *error)
{
    pgw_store *store = self->dataset->stores[PGW_KIND_METADATA];
    uint32_t size = self->rows * (uint32_t)sizeof(float);
    uint64_t stride = round_up(size, PGW_BLOCK_ALIGN);
    pgw_frame *draft;
    uint8_t *bytes;

    if (!store)
        return PGW_OK;
    PGW_TRY(pgw_draft_create(store, stride * store->blocks_per_page, &draft, &bytes, error));
    if (self->labels)
        memcpy(bytes, self->labels, size);
    if (self->weights)
        memcpy(bytes + (self->labels ? stride : 0), self->weights, size);
    pgw_draft_seal(draft, (uint32_t[]){size, size});
    return pgw_draft_append(draft, error);
}

static pgw_status write_page(pgw_writer *self, pgw_error *error)
{
    pgw_dataset *dataset = self->dataset;
    pgw_info *info = &dataset->info;

    if (self->rows == 0)
        return PGW_OK;
    PGW_TRY(pgw_grow(self->engine, &dataset->base_rows, info->pages + 2, sizeof(uint64_t),
                     "the page index", error));
    PGW_TRY(write_values(self, error));
    PGW_TRY(write_metadata(self, error));
    count_entries(self);
    info->rows += self->rows;
    dataset->base_rows[++info->pages] = info->rows;
    self->rows = self->width = 0;
    self->present = 0;
    return PGW_OK;
}

static pgw_status bad_value(const pgw_writer *self, uint64_t row, uint64_t feature,
                            const char *cause, pgw_error *error)
{
    return PGW_FAIL(error, PGW_ERR_INPUT,
                    "batch %" PRIu64 ", row %" PRIu64 ", feature %" PRIu64 ": %s", self->batches,
                    row, feature, cause);
}

static pgw_status bad_row(const pgw_writer *self, uint64_t row, const char *cause, pgw_error *error)
{
    return PGW_FAIL(error, PGW_ERR_INPUT, "batch %" PRIu64 ", row %" PRIu64 ": %s", self->batches,
                    row, cause);
}

/* Stages the labels and weights of `count` rows from `first` on, and so completes those rows. */
static pgw_status add_metadata(pgw_writer *self, const pgw_plain_batch *batch, uint64_t first,
                               uint32_t count, pgw_error *error)
{
    pgw_info *info = &self->dataset->info;

    if (batch->labels)
        PGW_TRY(
            pgw_grow(self->engine, &self->labels, self->rows + count, sizeof(float), what, error));
    if (batch->weights)
        PGW_TRY(
            pgw_grow(self->engine, &self->weights, self->rows + count, sizeof(float), what, error));
    for (uint64_t row = first; row < first + count; row++, self->rows++) {
        float label = batch->labels ? batch->labels[row] + 0.0F : 0; /* -0 becomes 0 */
        float weight = batch->weights ? batch->weights[row] + 0.0F : 1;

        if (!isfinite(label))
            return bad_row(self, row, "the label is not a finite number", error);
        if (!isfinite(weight) || weight < 0)
            return bad_row(self, row, "the weight is negative or not a finite number", error);
        info->label_min = MIN(info->label_min, label);
        info->label_max = MAX(info->label_max, label);
        info->weight_max = MAX(info->weight_max, weight);
        if (batch->labels)
            self->labels[self->rows] = label;
        if (batch->weights)
            self->weights[self->rows] = weight;
    }
    return PGW_OK;
}

/* Codes come from the caller's batches only; readers of files give names, and no schema yet. */
static pgw_status check_codes(pgw_writer *self, uint32_t count, uint64_t first, pgw_error *error)
{
    pgw_schema *schema = self->dataset->schema;
    pgw_sparse staged = {self->width, self->csr ? self->offsets : NULL, self->indices,
                         self->values};

    for (uint32_t i = 0; schema && i < schema->dictionary_count; i++) {
        pgw_dictionary *dictionary = &schema->dictionaries[i];
        bool is_label = dictionary->feature == PGW_LABEL;
        uint32_t limit = dictionary->names.count ? dictionary->count : PGW_CATEGORIES_MAX;

        for (uint32_t done = 0; done < count && (!is_label || self->labels); done++) {
            uint32_t row = self->rows - count + done;
            const float *code =
                is_label ? &self->labels[row] : pgw_sparse_find(&staged, row, dictionary->feature);

            if (!code || isnan(*code))
                continue;
            if (*code < 0 || *code >= (float)limit || *code != truncf(*code))
                return is_label
                           ? bad_row(self, first + done, "the label is not a class's code", error)
                           : bad_value(self, first + done, dictionary->feature,
                                       "the value is not a category's code", error);
            if (!self->options.reference)
                dictionary->count = MAX(dictionary->count, (uint32_t)*code + 1);
        }
    }
    return PGW_OK;
}

static pgw_status add_dense(pgw_writer *self, const pgw_plain_batch *batch, pgw_error *error)
{
    uint32_t page_rows = dense_page_rows(self);
    size_t width = batch->features;

    for (uint64_t first = 0, count; first < batch->rows; first += count) {
        const float *values = batch->values + first * width;

        count = MIN(batch->rows - first, page_rows - self->rows);
        PGW_TRY(pgw_grow(self->engine, &self->values, (self->rows + count) * width, sizeof(float),
                         what, error));
        memcpy(self->values + self->rows * width, values, count * width * sizeof(float));

        uint64_t missing =
            self->dataset->binning.kernels.binning->count_missing(values, count * width);

        for (uint64_t i = 0; missing == UINT64_MAX; i++)
            if (isinf(values[i]))
                return bad_value(self, first + i / width, i % width, "the value is infinite",
                                 error);
        self->width = batch->features;
        self->present += count * width - missing;
        PGW_TRY(add_metadata(self, batch, first, (uint32_t)count, error));
        PGW_TRY(check_codes(self, (uint32_t)count, first, error));
        if (self->rows == page_rows)
            PGW_TRY(write_page(self, error));
    }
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
static pgw_status sort_row(pgw_writer *self, uint64_t row, pgw_error *error)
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
            return bad_value(self, row, indices[i], "the row has two values for it", error);
    return PGW_OK;
}

static pgw_status add_csr_values(pgw_writer *self, const pgw_plain_batch *batch, uint64_t row,
                                 pgw_error *error)
{
    uint64_t begin = batch->offsets ? batch->offsets[row] : row * batch->features;
    uint64_t end = batch->offsets ? batch->offsets[row + 1] : begin + batch->features;
    uint64_t present = self->present;
    uint32_t next = 0;
    bool sorted = true;

    if (end < begin || end - begin > batch->features)
        return bad_row(self, row, "its offsets fall, or give more values than there are features",
                       error);
    if (present + (end - begin) > PGW_PAGE_BYTES_MAX / sizeof(float))
        return PGW_FAIL(error, PGW_ERR_INPUT, "a page would be 2 GiB or more: use fewer page rows");
    PGW_TRY(pgw_grow(self->engine, &self->offsets, self->rows + 2, sizeof(uint32_t), what, error));
    PGW_TRY(pgw_grow(self->engine, &self->indices, present + (end - begin), sizeof(uint32_t), what,
                     error));
    PGW_TRY(
        pgw_grow(self->engine, &self->values, present + (end - begin), sizeof(float), what, error));
    for (uint64_t i = begin; i < end; i++) {
        uint32_t feature = batch->offsets ? batch->indices[i] : (uint32_t)(i - begin);
        float value = batch->values[i];

        if (feature >= batch->features)
            return bad_value(self, row, feature, "there is no such feature", error);
        if (isinf(value))
            return bad_value(self, row, feature, "the value is infinite", error);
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
    return sorted ? PGW_OK : sort_row(self, row, error);
}

static pgw_status add_rows(pgw_writer *self, const pgw_plain_batch *batch, pgw_error *error)
{
    if (!batch->offsets && !self->csr)
        return add_dense(self, batch, error);
    if (!self->csr)
        PGW_TRY(write_page(self, error));
    self->csr = true;
    for (uint64_t row = 0; row < batch->rows; row++) {
        PGW_TRY(add_csr_values(self, batch, row, error));
        PGW_TRY(add_metadata(self, batch, row, 1, error));
        PGW_TRY(check_codes(self, 1, row, error));
        if (csr_page_is_full(self))
            PGW_TRY(write_page(self, error));
    }
    return PGW_OK;
}

pgw_status pgw_writer_add_rows(pgw_writer *self, const pgw_plain_batch *batch, pgw_error *error)
{
    if (batch->rows > PGW_ROWS_MAX - self->dataset->info.rows - self->rows)
        return PGW_FAIL(error, PGW_ERR_INPUT, "there are more rows than the limit of 2^40");

    pgw_status status = add_rows(self, batch, error);

    if (status != PGW_ERR_BUDGET || batch->offsets)
        return status;

    /* A dense page's size is known, so ask for all of it: staged, as a draft, and some slack. */
    uint64_t row_bytes = batch->features * sizeof(float);
    uint64_t whole = dense_page_rows(self) * row_bytes * 9 / 4;

    return pgw_budget_refuse(self->engine, whole - MIN(whole, self->rows * row_bytes), what, error);
}

void pgw_writer_free_staging(pgw_writer *self)
{
    pgw_free(self->values);
    pgw_free(self->offsets);
    pgw_free(self->indices);
    pgw_free(self->labels);
    pgw_free(self->weights);
    self->values = self->labels = self->weights = NULL;
    self->offsets = self->indices = NULL;
}

pgw_status pgw_writer_end_rows(pgw_writer *self, pgw_error *error)
{
    PGW_TRY(write_page(self, error));
    pgw_writer_free_staging(self);
    return PGW_OK;
}
