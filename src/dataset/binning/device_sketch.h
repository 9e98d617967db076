/*
 * The sketch's passes over pages that are on the device. The device has a copy of the tables of the
 * sketch's group and fills them. The host plans each pass and makes the cuts, as it always does.
 */
#ifndef PGW_DATASET_BINNING_DEVICE_SKETCH_H
#define PGW_DATASET_BINNING_DEVICE_SKETCH_H

#include "sketch/sketch.h"

#define PGW_DEVICE_SKETCH_HOST_BYTES (256 * KIB)

typedef struct pgw_device_sketch pgw_device_sketch;

/* Makes `input` approve only groups that leave `reading_bytes` of the device to the passes. */
PGW_CHECKED pgw_status pgw_device_sketch_open(pgw_engine *engine, pgw_sketch_input *input,
                                              uint64_t reading_bytes, pgw_device_sketch **sketch,
                                              pgw_error *error);

/* Together, these do to the group what pgw_sketch_add would. The second is a pgw_window_sink. */
PGW_CHECKED pgw_status pgw_device_sketch_begin_pass(pgw_device_sketch *sketch,
                                                    pgw_sketch_group group, pgw_error *error);
PGW_CHECKED pgw_status pgw_device_sketch_add(void *sketch, const pgw_window *window,
                                             pgw_error *error);
PGW_CHECKED pgw_status pgw_device_sketch_end_pass(pgw_device_sketch *sketch, pgw_error *error);

void pgw_device_sketch_close(pgw_device_sketch *sketch);

#endif
