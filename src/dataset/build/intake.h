/*
 * One pass over a source: batches and Arrow streams become plain batches, and those become pages.
 * It also keeps what it learns of the columns, and knows nothing of the dataset that is being made.
 */
#ifndef PGW_DATASET_BUILD_INTAKE_H
#define PGW_DATASET_BUILD_INTAKE_H

#include "dataset/raw/page_builder.h"
#include "dataset/table/dataset.h"
#include "input/arrays/arrow.h"
#include "input/arrays/batches.h"

typedef struct pgw_intake {
    pgw_engine *engine;
    const pgw_build_options *options;
    const pgw_dataset
        *appended_to;     /* unless NULL, the rows are held in scratch, to go behind its */
    bool amends;          /* batches have only fields, for the rows of a finished dataset */
    bool has_read_source; /* the first pass has ended, so that any pass is a replay */

    /* These outlast the passes. */
    pgw_precision precision;
    pgw_schema *schema;        /* from the first batch on, or else once the names are settled */
    pgw_schema *narrow_schema; /* of its batches, if those of other ranks are wider */
    pgw_cuts given_cuts;       /* a copy of the caller's, until `bins` take it */
    pgw_bins *bins;            /* NULL unless the cuts are the caller's or a reference's */
    float *feature_weights;

    /* Of this pass, which has batches or streams but not both. */
    pgw_batches *batches;
    pgw_arrow *arrow;
    uint64_t pushes;
    pgw_page_builder builder;
} pgw_intake;

PGW_CHECKED pgw_status pgw_check_schema(const pgw_schema *schema, pgw_error *error);

/* Readies it for the source of a build that has just begun in `directory`. */
PGW_CHECKED pgw_status pgw_intake_begin(pgw_intake *intake, const pgw_directory *directory,
                                        pgw_error *error);
/* Ends any pass, and frees what outlasts them. */
void pgw_intake_clear(pgw_intake *intake);

/* Makes `bins` of the reference's or the caller's cuts, if there are any, once it has a schema. */
PGW_CHECKED pgw_status pgw_intake_take_cuts(pgw_intake *intake, pgw_error *error);
/* Replaces the schema with a copy that no dataset or caller has. */
PGW_CHECKED pgw_status pgw_intake_own_schema(pgw_intake *intake, pgw_error *error);

/* Readies the builder and the readers for a pass, or frees them. */
void pgw_intake_begin_pass(pgw_intake *intake, pgw_page_sink sink);
void pgw_intake_end_pass(pgw_intake *intake);

PGW_CHECKED pgw_status pgw_intake_push(pgw_intake *intake, const pgw_batch *batch, size_t size,
                                       pgw_error *error);
/* Takes the stream, even if it fails. */
PGW_CHECKED pgw_status pgw_intake_push_arrow(pgw_intake *intake, struct ArrowArrayStream *stream,
                                             const pgw_arrow_options *options, size_t size,
                                             pgw_error *error);

/* For a reader of files: what it is asked for, and the pgw_batch_sink of its rows. */
pgw_intent pgw_intake_intent(pgw_intake *intake, bool labeled);
PGW_CHECKED pgw_status pgw_intake_add_rows(void *intake, const pgw_plain_batch *batch,
                                           pgw_error *error);

/* Reports the rows so far, in the first pass. */
PGW_CHECKED pgw_status pgw_intake_progress(const pgw_intake *intake, pgw_error *error);

/* Whether the names of the rows are added to those of a schema. */
static inline bool pgw_intake_extends(const pgw_intake *intake)
{
    return intake->appended_to || intake->options->extends;
}

static inline uint64_t pgw_intake_rows(const pgw_intake *intake)
{
    return pgw_shape_end_row(&intake->builder.page.shape);
}

/* The names that the streams have shown so far; NULL if there are no streams. */
static inline pgw_schema *pgw_intake_names(const pgw_intake *intake)
{
    return intake->arrow ? pgw_arrow_schema(intake->arrow) : NULL;
}

#endif
