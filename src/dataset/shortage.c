/*
 * What a build says when the budget runs out before its source does.
 *
 * The allocation that failed tells little, since names, pages and then cuts are still to come. So
 * the whole build is reckoned from the table's shape. What grows with the rows is scaled by the
 * share of the source that has been read; where that share is unknown or tiny, no figure is named.
 */
#include "dataset/device_encoder.h"
#include "dataset/writer.h"

#include "sketch/counter.h"

#include <inttypes.h>
#include <math.h>
#include <pagewood/device.h>
#include <stdio.h>

#define SHARE_MIN (1.0 / 64)   /* of a source, from which the rest is judged */
#define FIXED_BYTES (12 * MIB) /* for a reader's buffers and the sketch */
#define FEATURE_BYTES 64       /* of counts, offsets and directories */
#define COLUMN_NAME_BYTES 192  /* at most, as a rule, in all the sets that hold it */
#define NAME_COPIES 2.5        /* sorting names copies them, and each code then has a bin */
#define PAGE_COPIES 3.5        /* staged or read, by column, and binned */
#define CSR_PAGE_BYTES (12 * MIB)
#define ORDINARY_FEATURES 1000
#define LOOKING_BYTES (4 * MIB) /* with less, no reader gets as far as the table's shape */

typedef struct shape {
    double scale; /* from the rows so far to all; infinite if that is not known */
    double rows;
    double row_values;
    double page_bytes;
    double cuts_bytes;
    double names_bytes;
    bool in_long_group;
} shape;

static double scale_of(const pgw_writer *self)
{
    double rows = (double)(self->cutter.base_row + self->cutter.rows);
    double share = self->expected_rows ? rows / (double)self->expected_rows : self->share_read;

    return share < SHARE_MIN ? INFINITY : 1 / fmin(share, 1);
}

static shape shape_of(const pgw_writer *self)
{
    const pgw_cutter *page = &self->cutter;
    uint64_t names = self->engine->name_bytes - self->name_bytes_before;
    uint64_t column_names = MIN(names, (uint64_t)page->features * COLUMN_NAME_BYTES + 64 * KIB);
    shape all = {.scale = scale_of(self), .row_values = page->features};

    all.rows = self->expected_rows ? (double)self->expected_rows
               : page->base_row + page->rows > 0
                   ? (double)(page->base_row + page->rows) * all.scale * 2
                   : INFINITY;
    if (page->csr && page->rows > 0)
        all.row_values = (double)page->present / page->rows;

    double row_bytes = all.row_values * (page->csr ? 8 : 4) + 32;
    double full_rows = fmin(pgw_cutter_full_rows(page), all.rows);

    all.page_bytes = full_rows * row_bytes;
    if (page->csr && !page->page_rows)
        all.page_bytes = fmin(all.page_bytes, page->stage ? PGW_DEVICE_PAGE_BYTES : CSR_PAGE_BYTES);
    /* A page holds whole groups, and this one may last to the end. */
    all.in_long_group = page->group_count && page->rows > full_rows;
    if (all.in_long_group)
        all.page_bytes =
            ((double)(page->base_row + page->rows) * all.scale - (double)page->base_row) *
            row_bytes;

    double bins = fmin((double)page->features * self->options.max_bin, all.rows * all.row_values);

    /* Few columns of a sparse table fill their bins, and later rows may add columns. */
    if (page->csr && page->features > ORDINARY_FEATURES)
        bins = isinf(all.rows) ? INFINITY : bins + page->features;
    all.cuts_bytes = self->options.raw_only ? 0 : (bins + page->features) * 4.5;
    all.names_bytes = (double)column_names / 2;
    if (names > column_names)
        all.names_bytes += (double)(names - column_names) * all.scale * NAME_COPIES;
    return all;
}

static double host_bytes(const pgw_writer *self, const shape *all)
{
    double bytes = (double)(self->committed_before + FIXED_BYTES) + all->names_bytes +
                   all->cuts_bytes + all->page_bytes * PAGE_COPIES +
                   (double)self->cutter.features * FEATURE_BYTES;

    /* Raw and binned; a budget's worth of them has been reached. */
    if (self->change.directory.in_memory)
        bytes += (double)self->engine->options.memory_bytes * all->scale * 1.75;
    return bytes;
}

static void name_the_cause(const pgw_writer *self, const shape *all, char *text, size_t size)
{
    double width_bytes = all->cuts_bytes + all->page_bytes * PAGE_COPIES;

    if (self->change.directory.in_memory)
        snprintf(text, size, "this table, as every page is held in memory");
    else if (all->in_long_group)
        snprintf(text, size, "the group of qid %" PRId64 ", as a page holds whole groups",
                 (int64_t)self->cutter.last_qid);
    else if (all->names_bytes > width_bytes)
        snprintf(text, size, "the names of this table's columns and categories");
    else
        snprintf(text, size, "the pages and cuts of %u columns", self->cutter.features);
}

static void explain_on_device(const pgw_writer *self, const shape *all, pgw_error *error)
{
    const pgw_cutter *page = &self->cutter;

    if (isinf(all->page_bytes + all->cuts_bytes))
        return;

    uint64_t encoder =
        pgw_device_encoder_bytes(page->features, (uint64_t)all->cuts_bytes,
                                 (uint64_t)all->page_bytes, pgw_cutter_full_rows(page));
    uint64_t sketch = 4 * pgw_counter_bytes(UINT64_MAX, self->options.max_bin, true);
    uint64_t bytes =
        (uint64_t)(all->page_bytes * 4.5) + (self->options.raw_only ? 0 : MAX(encoder, sketch));
    pgw_status described = pgw_device_require(self->engine, bytes, "building this table", error);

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

pgw_status pgw_require_room_to_build(const pgw_writer *self, pgw_error *error)
{
    if (self->amended || self->engine->options.memory_bytes >= PGW_BUILD_BYTES_MIN)
        return PGW_OK;
    return refuse_ordinary(self->engine, error);
}

static bool is_ordinary(const pgw_writer *self, const shape *all)
{
    return self->cutter.features <= ORDINARY_FEATURES && all->names_bytes < MIB &&
           !self->cutter.page_rows && !all->in_long_group && !self->change.directory.in_memory;
}

void pgw_writer_explain_shortage(const pgw_writer *self, pgw_error *error)
{
    if (!error || !self->dataset || self->source_ended || self->cutter.features == 0)
        return;

    uint64_t budget = self->engine->options.memory_bytes;
    shape all = shape_of(self);
    double bytes = fmax(host_bytes(self, &all), PGW_BUILD_BYTES_MIN);
    char cause[96];

    if (pgw_is_shortage_of(error, "device memory"))
        explain_on_device(self, &all, error);
    if (!pgw_is_shortage_of(error, "memory"))
        return;
    if (is_ordinary(self, &all) && pgw_require_room_to_build(self, error) != PGW_OK)
        return;
    name_the_cause(self, &all, cause, sizeof cause);
    if (isinf(bytes))
        pgw_describe_lack("memory", budget, cause, error);
    else if (bytes > (double)budget)
        pgw_budget_describe(self->engine, (uint64_t)bytes, cause, error);
}
