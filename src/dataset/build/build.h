/* What a writer is making, and with which options. */
#ifndef PGW_DATASET_BUILD_BUILD_H
#define PGW_DATASET_BUILD_BUILD_H

#include "dataset/format/change.h"
#include "dataset/table/dataset.h"

typedef struct pgw_build {
    pgw_engine *engine;
    pgw_build_options options; /* with defaults filled in; its schema and reference are retained */
    pgw_cuts given_cuts;       /* a copy of the caller's, until the dataset takes it */
    pgw_change change;
    pgw_dataset *dataset; /* NULL once the writer has failed or finished */

    /* Unless NULL, the rows are held in scratch, to go behind its. */
    const pgw_dataset *appended_to;
} pgw_build;

/* Fills in the defaults too. */
PGW_CHECKED pgw_status pgw_check_build_options(const char *path, pgw_build_options *options,
                                               pgw_error *error);
PGW_CHECKED pgw_status pgw_check_schema(const pgw_schema *schema, pgw_error *error);

/* Gives it an empty dataset in the directory of its change, to be built with these options. */
PGW_CHECKED pgw_status pgw_build_begin(pgw_build *build, pgw_build_options options,
                                       pgw_error *error);
/* Frees the options. The dataset and the change are the caller's to end. */
void pgw_build_clear(pgw_build *build);

/* Gives the dataset the cuts of the reference or of the caller, if there are any. */
PGW_CHECKED pgw_status pgw_build_take_cuts(pgw_build *build, pgw_error *error);
/* Makes the empty pages of a part, which the dataset does not have until they are put. */
PGW_CHECKED pgw_status pgw_build_open_set(const pgw_build *build, pgw_part part, pgw_page_set **set,
                                          pgw_error *error);
/* Lists all the parts that the dataset has. */
PGW_CHECKED pgw_status pgw_build_put_all(pgw_build *build, pgw_error *error);

/* A bit for each part that the dataset has. */
uint32_t pgw_build_parts(const pgw_build *build);

/* Whether the names of the rows are added to those of a schema. */
static inline bool pgw_build_extends(const pgw_build *build)
{
    return build->appended_to || build->options.extends;
}

static inline bool pgw_bins_on_device(const pgw_engine *engine, bool values_on_device)
{
    return values_on_device || engine->options.device == PGW_DEVICE_CUDA;
}

/*
 * Gives the dataset its schema, and its pages the recodings of the names as `found`. Those of
 * features go to `recodings` if there are no raw pages.
 */
PGW_CHECKED pgw_status pgw_settle_names(pgw_dataset *dataset, const pgw_build_options *options,
                                        const pgw_dataset *appended_to, pgw_schema *found,
                                        bool is_text, pgw_recodings *recodings, pgw_error *error);

#endif
