/*
 * One pass over a source: batches and Arrow streams become plain batches, and those become pages.
 */
#ifndef PGW_DATASET_BUILD_INTAKE_H
#define PGW_DATASET_BUILD_INTAKE_H

#include "dataset/build/build.h"
#include "dataset/raw/page_builder.h"
#include "input/arrays/arrow.h"
#include "input/arrays/batches.h"

typedef struct pgw_intake {
    pgw_engine *engine;
    pgw_build *build;
    bool amends; /* the dataset is a copy of a finished one, and batches have only fields */
    pgw_precision precision;   /* outlasts the passes */
    pgw_schema *narrow_schema; /* of its batches, if those of other ranks are wider */
    bool has_read_source;      /* the first pass has ended, so that any pass is a replay */

    /* Of this pass, which has batches or streams but not both. */
    pgw_batches *batches;
    pgw_arrow *arrow;
    uint64_t pushes;
    pgw_page_builder builder;
} pgw_intake;

/* Readies it for the source of a build that has just begun. */
PGW_CHECKED pgw_status pgw_intake_begin(pgw_intake *intake, pgw_error *error);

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
