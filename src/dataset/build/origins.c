#include "dataset/build/origins.h"

#include "dataset/binning/cuts.h"
#include "input/columns/origins.h"

#include <math.h>

static const char what[] = "keeping large values exact";

typedef struct shifting {
    const pgw_table *table;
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
    const uint64_t *base_rows = self->table->base_rows + number;
    pgw_precision *precision = self->precision;
    pgw_sparse page = pgw_sparse_view(bytes);

    shift_values(precision, chosen, &page, (uint32_t)(base_rows[1] - base_rows[0]));
    for (;;) {
        const pgw_remainder *entry;

        PGW_TRY(
            pgw_next_remainder(precision->engine, &precision->log, base_rows[1], &entry, error));
        if (!entry)
            return PGW_OK;
        if (chosen[entry->feature])
            *(float *)pgw_sparse_find(&page, (uint32_t)(entry->row - base_rows[0]),
                                      entry->feature) =
                pgw_less_origin(entry->number, pgw_origin_of(precision, entry->feature));
    }
}

static pgw_status give_origins(pgw_intake *intake, pgw_page_writer *pages, const pgw_feed *feed,
                               bool *chosen, bool *any, pgw_error *error)
{
    pgw_precision *precision = &intake->precision;
    const pgw_info *info = pgw_dataset_info(pages->dataset);
    const pgw_dataset *old = intake->appended_to;
    pgw_origin_facts facts = {.schema = info->schema,
                              .entries = info->all_feature_entries,
                              .extends = pgw_intake_extends(intake)};

    if (old)
        facts.old_entries = pgw_dataset_table(old)->entries;
    if (old && 2 * pgw_dataset_table(old)->history.cut_rows >= pgw_dataset_info(old)->rows)
        facts.old_cuts = pgw_dataset_info(old)->cuts;
    PGW_TRY(pgw_make_cuts(pages->dataset, feed, precision->max_bin, error));
    facts.cuts = info->cuts;
    PGW_TRY(pgw_choose_origins(precision, &facts, chosen, error));
    *any = false;
    for (uint32_t feature = 0; feature < info->schema->features; feature++) {
        *any |= chosen[feature];
        if (chosen[feature])
            pgw_report(info->engine, PGW_LEVEL_INFO,
                       "column %s is kept less %.0f, so that float32 tells its values apart",
                       pgw_feature_title(info->schema, feature).text,
                       pgw_origin_of(precision, feature));
    }
    /* Without an origin, these are the cuts that a build wants. */
    if (*any || old)
        pgw_dataset_put_bins(pages->dataset, NULL);
    else
        pages->table->history.cut_rows = info->rows;
    if (!*any)
        return PGW_OK;

    /* The schema may be the caller's. */
    PGW_TRY(pgw_intake_own_schema(intake, error));
    pgw_dataset_put_schema(pages->dataset, intake->schema);
    return pgw_conventions_store(&precision->conventions, intake->schema, error);
}

pgw_status pgw_settle_origins(pgw_intake *intake, pgw_page_writer *pages, pgw_replay *replay,
                              pgw_error *error)
{
    bool any;

    PGW_TRY(pgw_survey_origins(&intake->precision, intake->schema, &any, error));
    if (any) {
        pgw_feed feed =
            replay ? pgw_replay_feed(replay) : pgw_stored_feed(pages->dataset, PGW_KIND_SPARSE);
        PGW_AUTO(pgw_free) bool *chosen = NULL;

        PGW_TRY(pgw_alloc(intake->engine, &chosen, intake->schema->features, sizeof *chosen, what,
                          error));
        PGW_TRY(give_origins(intake, pages, &feed, chosen, &any, error));
        if (any && !replay)
            PGW_TRY(pgw_page_writer_rewrite(pages, shift_page,
                                            &(shifting){pages->table, &intake->precision, chosen},
                                            what, error));
    }
    pgw_precision_end(&intake->precision);
    return any && replay ? pgw_replay_note_again(replay, error) : PGW_OK;
}
