#include "dataset/build/origins.h"

#include "dataset/binning/cuts.h"
#include "dataset/table/page_set.h"
#include "input/columns/origins.h"

#include "dataset/table/pieces.h"

#include <errno.h>
#include <math.h>
#include <unistd.h>

static const char what[] = "keeping large values exact";

typedef struct shifting {
    const pgw_build *build;
    pgw_precision *precision;
    bool *chosen; /* the features that get origins */
} shifting;

static void shift_values(const pgw_precision *precision, const bool *chosen, const pgw_sparse *page,
                         uint32_t rows)
{
    uint64_t count = page->offsets ? page->offsets[rows] : (uint64_t)rows * page->width;
    float *values = (float *)page->values;

    for (uint64_t at = 0; at < count; at++) {
        uint32_t feature = page->offsets ? page->indices[at] : (uint32_t)(at % page->width);

        if (chosen[feature] && !isnan(values[at]))
            values[at] = pgw_less_origin((pgw_number){.value = values[at]},
                                         pgw_origin_of(precision, feature));
    }
}

static pgw_status shift_page(void *context, uint64_t number, uint8_t *bytes, pgw_error *error)
{
    const shifting *self = context;
    const bool *chosen = self->chosen;
    const uint64_t *base_rows = self->build->dataset->table->base_rows + number;
    pgw_precision *precision = self->precision;
    pgw_sparse page = pgw_sparse_view(bytes);

    shift_values(precision, chosen, &page, (uint32_t)(base_rows[1] - base_rows[0]));
    for (;;) {
        const pgw_remainder *entry;

        PGW_TRY(
            pgw_next_remainder(self->build->engine, &precision->log, base_rows[1], &entry, error));
        if (!entry)
            return PGW_OK;
        if (chosen[entry->feature])
            *(float *)pgw_sparse_find(&page, (uint32_t)(entry->row - base_rows[0]),
                                      entry->feature) =
                pgw_less_origin(entry->number, pgw_origin_of(precision, entry->feature));
    }
}

/* The new file takes the name of the old one, which is not published and stays open to be read. */
static pgw_status rewrite_raw_pages(shifting *self, pgw_error *error)
{
    const pgw_page_set *old = self->build->dataset->sets[PGW_PART_SPARSE];
    PGW_AUTO(pgw_set_release) pgw_page_set *set = NULL;

    if (self->build->change.lasting && !self->build->options.no_raw &&
        unlink(old->store->path) != 0)
        return PGW_FAIL_ERRNO(error, errno, "cannot remove %s", old->store->path);
    PGW_TRY(pgw_build_open_set(self->build, PGW_PART_SPARSE, &set, error));
    PGW_TRY(pgw_copy_pages(old, set, shift_page, self, what, error));
    PGW_TRY(pgw_store_flush(set->store, false, error));
    pgw_dataset_put(self->build->dataset, PGW_PART_SPARSE, pgw_steal(&set), NULL);
    return PGW_OK;
}

static pgw_status give_origins(shifting *self, const pgw_feed *feed, bool *any, pgw_error *error)
{
    bool *chosen = self->chosen;
    pgw_dataset *dataset = self->build->dataset;
    const pgw_dataset *old = self->build->appended_to;
    pgw_origin_facts facts = {.schema = dataset->schema,
                              .cuts = &dataset->cuts,
                              .entries = dataset->info.all_feature_entries,
                              .extends = pgw_build_extends(self->build)};

    if (old) {
        facts.old_entries = old->table->entries;
        facts.old_cuts = 2 * old->table->history.cut_rows >= old->info.rows ? &old->cuts : NULL;
    }
    PGW_TRY(pgw_make_cuts(dataset, feed, self->precision->max_bin, error));
    PGW_TRY(pgw_choose_origins(self->precision, &facts, chosen, error));
    *any = false;
    for (uint32_t feature = 0; feature < dataset->schema->features; feature++) {
        *any |= chosen[feature];
        if (chosen[feature])
            pgw_report(self->build->engine, PGW_LEVEL_INFO,
                       "column %s is kept less %.0f, so that float32 tells its values apart",
                       pgw_feature_title(dataset->schema, feature).text,
                       pgw_origin_of(self->precision, feature));
    }
    /* Without an origin, these are the cuts that a build wants. */
    if (*any || old)
        pgw_dataset_end_bins(dataset);
    else
        dataset->table->history.cut_rows = dataset->info.rows;
    if (!*any)
        return PGW_OK;

    /* The schema may be the caller's. */
    PGW_TRY(pgw_dataset_own_schema(dataset, error));
    pgw_dataset_describe(dataset);
    return pgw_conventions_store(&self->precision->conventions, dataset->schema, error);
}

pgw_status pgw_settle_origins(const pgw_build *build, pgw_precision *precision, pgw_replay *replay,
                              pgw_error *error)
{
    shifting self = {build, precision, NULL};
    bool any;

    PGW_TRY(pgw_survey_origins(precision, build->dataset->schema, &any, error));
    if (any) {
        pgw_feed feed =
            replay ? pgw_replay_feed(replay) : pgw_stored_feed(build->dataset, PGW_KIND_SPARSE);
        PGW_AUTO(pgw_free) bool *chosen = NULL;

        PGW_TRY(pgw_alloc(build->engine, &chosen, build->dataset->schema->features, sizeof *chosen,
                          what, error));
        self.chosen = chosen;
        PGW_TRY(give_origins(&self, &feed, &any, error));
        if (any && !replay)
            PGW_TRY(rewrite_raw_pages(&self, error));
    }
    pgw_precision_end(precision);
    return any && replay ? pgw_replay_note_again(replay, error) : PGW_OK;
}
