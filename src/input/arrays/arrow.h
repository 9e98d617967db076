/* Turns Arrow C streams into dense plain batches of bounded size. */
#ifndef PGW_INPUT_ARRAYS_ARROW_H
#define PGW_INPUT_ARRAYS_ARROW_H

#include "input/columns/interpreter.h"

#include <pagewood/writer.h>

/* One pass over a source of one or more streams, whose record batches it numbers from 0. */
typedef struct pgw_arrow pgw_arrow;

/* What `intent` points to must outlive the result. The first stream says if labels are wanted. */
PGW_CHECKED pgw_status pgw_arrow_open(pgw_engine *engine, pgw_intent intent, pgw_batch_sink *sink,
                                      void *context, pgw_arrow **arrow, pgw_error *error);

/* Hands every row to the sink. Releases the stream, even on failure. `options` is not NULL. */
PGW_CHECKED pgw_status pgw_arrow_push(pgw_arrow *arrow, struct ArrowArrayStream *stream,
                                      const pgw_arrow_options *options, pgw_error *error);

/*
 * The schema found, as pgw_input_read gives it: categories and classes are numbered in the order in
 * which rows first used them, whatever the dictionaries and batches. NULL before the first stream.
 */
pgw_schema *pgw_arrow_schema(const pgw_arrow *arrow);

/*
 * Collective. Follows the last stream, and makes the types those of all ranks, which have so many
 * `features`. `arrow` is NULL on a rank that has no rows.
 */
PGW_CHECKED pgw_status pgw_arrow_end(pgw_engine *engine, pgw_arrow *arrow, uint32_t features,
                                     pgw_error *error);

/* As pgw_summarize, once the schema has the categories of all ranks. */
PGW_CHECKED pgw_status pgw_arrow_summarize(pgw_arrow *arrow, pgw_error *error);

/* Releases a stream that will not be read. */
void pgw_arrow_discard(struct ArrowArrayStream *stream);
void pgw_arrow_close(pgw_arrow *arrow);

#endif
