#include "dataset/build/shortage.h"

#include "dataset/binning/device_encoder.h"
#include "sketch/counter.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#define SHARE_MIN (1.0 / 64)   /* of a source, from which the rest is judged */
#define FIXED_BYTES (12 * MIB) /* for a reader's buffers and the sketch */
#define FEATURE_BYTES 64       /* of counts, offsets and directories */
#define COLUMN_NAME_BYTES 192  /* at most, as a rule, in all the sets that hold it */
#define NAME_COPIES 2.5        /* sorting names copies them, and each code then has a bin */
#define PAGE_COPIES 3.5        /* staged or read, by column, and binned */
#define CSR_PAGE_BYTES (12 * MIB)
#define ORDINARY_FEATURES 1000
#define LOOKING_BYTES (4 * MIB) /* with less, no reader gets as far as the table's estimate */

typedef struct estimate {
    double scale; /* from the rows so far to all; infinite if that is not known */
    double rows;
    double row_values;
    double page_bytes;
    double cuts_bytes;
    double names_bytes;
    bool in_long_group;
} estimate;

void pgw_forecast_begin(pgw_forecast *self, uint32_t max_bin, bool in_memory)
{
    pgw_engine *engine = self->page->engine;

    self->max_bin = max_bin;
    self->in_memory = in_memory;
    self->name_bytes_before = engine->name_bytes;
    self->committed_before = engine->options.memory_bytes - pgw_available(engine);
}

static double scale_of(const pgw_forecast *self)
{
    double rows = (double)pgw_shape_end_row(&self->page->shape);
    double share = self->expected_rows ? rows / (double)self->expected_rows : self->share_read;

    return share < SHARE_MIN ? INFINITY : 1 / fmin(share, 1);
}

static estimate estimate_of(const pgw_forecast *self)
{
    const pgw_raw_page *page = self->page;
    uint64_t names = self->page->engine->name_bytes - self->name_bytes_before;
    uint64_t column_names =
        MIN(names, (uint64_t)page->shape.features * COLUMN_NAME_BYTES + 64 * KIB);
    estimate all = {.scale = scale_of(self), .row_values = page->shape.features};

    all.rows = self->expected_rows ? (double)self->expected_rows
               : pgw_shape_end_row(&page->shape) > 0
                   ? (double)pgw_shape_end_row(&page->shape) * all.scale * 2
                   : INFINITY;
    if (page->shape.csr && page->shape.rows > 0)
        all.row_values = (double)page->shape.present / page->shape.rows;

    double row_bytes = all.row_values * (page->shape.csr ? 8 : 4) + 32;
    double full_rows = fmin(pgw_shape_full_rows(&page->shape), all.rows);

    all.page_bytes = full_rows * row_bytes;
    if (page->shape.csr && !page->shape.page_rows)
        all.page_bytes =
            fmin(all.page_bytes, page->shape.on_device ? PGW_DEVICE_PAGE_BYTES : CSR_PAGE_BYTES);
    /* A page holds whole groups, and this one may last to the end. */
    all.in_long_group = page->fields.group_count && page->shape.rows > full_rows;
    if (all.in_long_group)
        all.page_bytes =
            ((double)pgw_shape_end_row(&page->shape) * all.scale - (double)page->shape.base_row) *
            row_bytes;

    double bins = fmin((double)page->shape.features * self->max_bin, all.rows * all.row_values);

    /* Few columns of a sparse table fill their bins, and later rows may add columns. */
    if (page->shape.csr && page->shape.features > ORDINARY_FEATURES)
        bins = isinf(all.rows) ? INFINITY : bins + page->shape.features;
    all.cuts_bytes = self->max_bin == 0 ? 0 : (bins + page->shape.features) * 4.5;
    all.names_bytes = (double)column_names / 2;
    if (names > column_names)
        all.names_bytes += (double)(names - column_names) * all.scale * NAME_COPIES;
    return all;
}

static double host_bytes(const pgw_forecast *self, const estimate *all)
{
    double bytes = (double)(self->committed_before + FIXED_BYTES) + all->names_bytes +
                   all->cuts_bytes + all->page_bytes * PAGE_COPIES +
                   (double)self->page->shape.features * FEATURE_BYTES;

    /* Raw and binned; a budget's worth of them has been reached. */
    if (self->in_memory)
        bytes += (double)self->page->engine->options.memory_bytes * all->scale * 1.75;
    return bytes;
}

static void name_the_cause(const pgw_forecast *self, const estimate *all, char *text, size_t size)
{
    double width_bytes = all->cuts_bytes + all->page_bytes * PAGE_COPIES;

    if (self->in_memory)
        snprintf(text, size, "this table, as every page is held in memory");
    else if (all->in_long_group)
        snprintf(text, size, "the group of qid %" PRId64 ", as a page holds whole groups",
                 (int64_t)self->page->fields.qids.last);
    else if (all->names_bytes > width_bytes)
        snprintf(text, size, "the names of this table's columns and categories");
    else
        snprintf(text, size, "the pages and cuts of %u columns", self->page->shape.features);
}

static void explain_on_device(const pgw_forecast *self, const estimate *all, pgw_error *error)
{
    const pgw_raw_page *page = self->page;

    if (isinf(all->page_bytes + all->cuts_bytes))
        return;

    uint64_t encoder =
        pgw_device_encoder_bytes(page->shape.features, (uint64_t)all->cuts_bytes,
                                 (uint64_t)all->page_bytes, pgw_shape_full_rows(&page->shape));
    uint64_t sketch = 4 * pgw_counter_bytes(UINT64_MAX, self->max_bin, true);
    uint64_t bytes =
        (uint64_t)(all->page_bytes * 4.5) + (self->max_bin == 0 ? 0 : MAX(encoder, sketch));
    pgw_status described =
        pgw_device_require(self->page->engine, bytes, "building this table", error);

    (void)described;
}

static pgw_status refuse_ordinary(pgw_engine *engine, pgw_error *error)
{
    return pgw_budget_refuse_total(engine, PGW_BUILD_BYTES_MIN,
                                   "building a table of ordinary width and few categories", error);
}

pgw_status pgw_require_room_to_look(pgw_engine *engine, pgw_error *error)
{
    return engine->options.memory_bytes < LOOKING_BYTES ? refuse_ordinary(engine, error) : PGW_OK;
}

pgw_status pgw_require_room_to_build(pgw_engine *engine, pgw_error *error)
{
    return engine->options.memory_bytes < PGW_BUILD_BYTES_MIN ? refuse_ordinary(engine, error)
                                                              : PGW_OK;
}

static bool is_ordinary(const pgw_forecast *self, const estimate *all)
{
    return self->page->shape.features <= ORDINARY_FEATURES && all->names_bytes < MIB &&
           !self->page->shape.page_rows && !all->in_long_group && !self->in_memory;
}

void pgw_explain_shortage(const pgw_forecast *self, pgw_error *error)
{
    if (!error || self->page->shape.features == 0)
        return;

    uint64_t budget = self->page->engine->options.memory_bytes;
    estimate all = estimate_of(self);
    double bytes = fmax(host_bytes(self, &all), PGW_BUILD_BYTES_MIN);
    char cause[96];

    if (pgw_is_shortage_of(error, "device memory"))
        explain_on_device(self, &all, error);
    if (!pgw_is_shortage_of(error, "memory"))
        return;
    if (is_ordinary(self, &all) && pgw_require_room_to_build(self->page->engine, error) != PGW_OK)
        return;
    name_the_cause(self, &all, cause, sizeof cause);
    if (isinf(bytes))
        pgw_describe_lack("memory", budget, cause, error);
    else if (bytes > (double)budget)
        pgw_budget_describe(self->page->engine, (uint64_t)bytes, cause, error);
}
