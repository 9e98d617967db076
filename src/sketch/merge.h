/*
 * The sketch over several ranks. Its entries and largest weight are those of all rows, and the
 * ranks take the same columns in each pass, with leaves of the same shape. Adding those up leaves
 * every rank with what one process would have counted, from which each makes the same cuts.
 */
#ifndef PGW_SKETCH_MERGE_H
#define PGW_SKETCH_MERGE_H

#include "sketch/sketch.h"

/* Adds up the ranks' previews and shapes the counters by them. Does nothing if called again. */
PGW_CHECKED pgw_status pgw_shape_group(pgw_engine *engine, pgw_sketch_group group,
                                       pgw_error *error);

/* Ends a pass: adds up the ranks' counters, and joins their collected columns. */
PGW_CHECKED pgw_status pgw_merge_group(pgw_engine *engine, const pgw_sketch_input *input,
                                       pgw_sketch_group group, pgw_error *error);

#endif
