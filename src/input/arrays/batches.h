/* Turns the caller's batches, of any type and arrangement, into plain ones of bounded size. */
#ifndef PGW_INPUT_ARRAYS_BATCHES_H
#define PGW_INPUT_ARRAYS_BATCHES_H

#include "input/columns/precision.h"

#include <pagewood/writer.h>

/* One pass over a source: it numbers the batches from 0, and follows groups from one to the next.
 */
typedef struct pgw_batches pgw_batches;

/* `precision` must outlive the result. */
PGW_CHECKED pgw_status pgw_batches_open(pgw_engine *engine, pgw_precision *precision,
                                        pgw_batch_sink *sink, void *context, pgw_batches **batches,
                                        pgw_error *error);

/* Groups that are given by size are numbered from here, and not from 0. */
void pgw_batches_number_groups(pgw_batches *batches, uint64_t first_id);

/*
 * Checks a batch's shape and fields, and hands its rows to the sink. Group sizes become qids from 0
 * and group weights become row weights. `schema` has the features that the batch must have, and is
 * matched by name if both have names; it may be NULL for a batch of no rows. With `fields_only`,
 * the batch must have no values, and plain batches have no features.
 */
PGW_CHECKED pgw_status pgw_batches_push(pgw_batches *batches, const pgw_batch *batch,
                                        const pgw_schema *schema, bool fields_only,
                                        pgw_error *error);

/*
 * Checks that the last group is whole. Gives the feature weights, in the schema's order, for the
 * caller to pgw_free; or NULL if none came.
 */
PGW_CHECKED pgw_status pgw_batches_end(pgw_batches *batches, float **feature_weights,
                                       pgw_error *error);

/* Whether the qids so far were numbered from 0, for groups that were given by size. */
bool pgw_batches_have_group_sizes(const pgw_batches *batches);
void pgw_batches_close(pgw_batches *batches);

#endif
