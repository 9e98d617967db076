/*
 * Writing a cache. A writer is a chain of stages. Each owns its state, and none knows the writer.
 *
 *     pull --> intake --> page builder --> page writer --> raw pages, or binned ones at once
 *       ^                                       |
 *       +--------------- replay <---------------+          if raw pages are not kept
 *
 * When the source has ended, the ranks agree on its rows and names (joint.h), names get their
 * codes (categories.h), qids are checked (groups.h), and large values get origins (origins.h). Then
 * come the cuts and the binned pages, and the manifest.
 *
 * 1. Nothing is published until all is written, on every rank. A failure leaves the old cache.
 * 2. The first failure ends the writer, and frees all that it was making. Inside a source's
 *    callback that waits until the callback has returned.
 * 3. The pages do not depend on how the rows were batched, nor on the budget.
 */
#ifndef PGW_DATASET_BUILD_WRITER_H
#define PGW_DATASET_BUILD_WRITER_H

#include "dataset/build/joint.h"
#include "dataset/build/replay.h"
#include "dataset/build/shortage.h"

#include <pagewood/files.h>

/* Something other than a build that a writer's rows are for; see edit/edit.h. */
typedef struct pgw_edit {
    pgw_status (*finish)(void *context, pgw_writer *writer, pgw_error *error); /* and publish */
    void (*close)(void *context);
    void *context;
} pgw_edit;

struct pgw_writer {
    pgw_engine *engine;
    pgw_build_options options; /* with defaults filled in; its schema and reference are retained */
    pgw_change change;
    pgw_dataset *dataset; /* NULL once the writer has failed or finished */
    pgw_table *table;     /* the dataset's, while it is a new one */

    pgw_pull pull;
    pgw_intake intake;
    pgw_page_writer pages;
    pgw_replay replay;
    pgw_joint joint;
    pgw_forecast forecast;
    pgw_edit edit; /* zeroed for a build */
};

PGW_DEFINE_AUTO(pgw_writer_close)

/* Makes a writer that has neither a change nor a dataset. */
PGW_CHECKED pgw_status pgw_writer_create(pgw_engine *engine, pgw_writer **writer, pgw_error *error);
/* Gives it an empty dataset in the directory of its change, to be built with these options. */
PGW_CHECKED pgw_status pgw_writer_begin(pgw_writer *writer, pgw_build_options options,
                                        pgw_error *error);
/* The same, for the rows of `source`: the change starts over, with its history and its weights. */
PGW_CHECKED pgw_status pgw_writer_begin_anew(pgw_writer *writer, const pgw_dataset *source,
                                             pgw_build_options options, pgw_error *error);

/* Ends the first pass. Its names are those of `found`, or of the Arrow streams if that is NULL. */
PGW_CHECKED pgw_status pgw_writer_end_source(pgw_writer *writer, pgw_schema *found,
                                             pgw_error *error);

/* The part of that which an amendment needs: checks the labels, and ends the page writer. */
PGW_CHECKED pgw_status pgw_writer_end_pages(pgw_writer *writer, pgw_error *error);
/* Lists all the parts that the dataset has. */
PGW_CHECKED pgw_status pgw_writer_put_all(pgw_writer *writer, pgw_error *error);
/* Ends the source, makes cuts and binned pages, and publishes the dataset. */
PGW_CHECKED pgw_status pgw_writer_finish_build(pgw_writer *writer, pgw_error *error);

/* If `status` is a refusal of the budget while the source is read, names enough for the build. */
void pgw_writer_explain(const pgw_writer *writer, pgw_status status, pgw_error *error);
/* After a failure, lets go of all that the writer was making. Returns the outcome. */
PGW_CHECKED pgw_status pgw_writer_settle(pgw_writer *writer, pgw_status status, pgw_error *error);
/* Refuses a writer that has failed or finished, or is inside a callback of its own. */
PGW_CHECKED pgw_status pgw_writer_check_idle(const pgw_writer *writer, pgw_error *error);

/* As pgw_writer_pull, for a caller that checks and settles the writer itself. */
PGW_CHECKED pgw_status pgw_writer_pull_unsettled(pgw_writer *writer, pgw_source_next *next,
                                                 pgw_source_reset *reset, void *context,
                                                 pgw_error *error);

/* Reads files as the whole source, and notes them in the table's history. */
PGW_CHECKED pgw_status pgw_writer_read_files(pgw_writer *writer, const char *const *inputs,
                                             const pgw_file_options *reading, pgw_error *error);

#endif
