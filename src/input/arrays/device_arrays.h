/* Reading those arrays of a batch that are on a device. */
#ifndef PGW_INPUT_ARRAYS_DEVICE_ARRAYS_H
#define PGW_INPUT_ARRAYS_DEVICE_ARRAYS_H

#include "input/arrays/fields.h"
#include "input/columns/batch.h"

/* Zeroed before the first batch, but for the engine. */
typedef struct pgw_device_arrays {
    pgw_engine *engine;
    pgw_stream stream;   /* pgw_tier_stream, for values */
    pgw_stream fetching; /* for what the host waits for, so that it need not wait for the binning */

    /* Of the batch being read. */
    bool in_use;
    bool has_values; /* and so all arrays that go with them */
    uint32_t roles;  /* a bit for each field that is there */

    /* On the device. */
    float *values;
    uint64_t *offsets;
    uint32_t *indices;
    uint32_t *order;
    void *outbound; /* what is on its way to the host */
    void *findings;

    void *copies[PGW_FIELD_ROLES]; /* on the host: see pgw_fetch_groups */
} pgw_device_arrays;

/*
 * device_places.c. Finds which arrays are on a device, gives that device to an engine that has
 * none, and waits for the batch's streams.
 */
PGW_CHECKED pgw_status pgw_device_arrays_begin(pgw_device_arrays *arrays, const pgw_batch *batch,
                                               const pgw_fields *fields, pgw_error *error);

/* Waits until nothing reads the batch. Returns `status` unless that is PGW_OK. */
PGW_CHECKED pgw_status pgw_device_arrays_end(pgw_device_arrays *arrays, pgw_status status,
                                             pgw_error *error);

void pgw_device_arrays_clear(pgw_device_arrays *arrays);

/* The device memory that a chunk of converted values may take. */
uint64_t pgw_device_chunk_bytes(pgw_engine *engine);

/* Takes the place that each of the batch's features has in the schema. */
PGW_CHECKED pgw_status pgw_device_take_order(pgw_device_arrays *arrays, const uint32_t *order,
                                             uint32_t features, pgw_error *error);

/* As pgw_matrix_floats. What these three give is on the device, until the next call of each. */
PGW_CHECKED pgw_status pgw_device_floats(pgw_device_arrays *arrays, const pgw_matrix *matrix,
                                         uint64_t first, size_t rows, pgw_conversion how,
                                         const float **floats, pgw_error *error);

/* As pgw_array_to_indices, whose result goes to `*valid`; and reorders them if `reordering`. */
PGW_CHECKED pgw_status pgw_device_indices(pgw_device_arrays *arrays, pgw_array array, size_t count,
                                          uint32_t limit, bool reordering, const uint32_t **indices,
                                          size_t *valid, pgw_error *error);

/* Replaces a chunk's offsets, which are on the host, by a copy. */
PGW_CHECKED pgw_status pgw_device_offsets(pgw_device_arrays *arrays, pgw_plain_batch *chunk,
                                          pgw_error *error);

/* These bring numbers to `*buffer` on the host, which grows. A field is also surveyed. */
PGW_CHECKED pgw_status pgw_fetch_integers(pgw_device_arrays *arrays, pgw_array array, size_t count,
                                          uint64_t **buffer, pgw_error *error);
PGW_CHECKED pgw_status pgw_fetch_field(pgw_device_arrays *arrays, const pgw_matrix *matrix,
                                       uint64_t first, size_t rows, float **buffer,
                                       pgw_range *range, pgw_error *error);

/* Likewise the bits of numbers of any type, each in the low end of its integer. */
PGW_CHECKED pgw_status pgw_fetch_bits(pgw_device_arrays *arrays, pgw_array array, size_t count,
                                      uint64_t **buffer, pgw_error *error);

/* Tells the host, in `*flags`, which columns of compact floats have any from 2^24 on. */
PGW_CHECKED pgw_status pgw_device_find_large(pgw_device_arrays *arrays, const float *floats,
                                             size_t count, uint32_t columns, uint32_t **flags,
                                             pgw_error *error);

/* Writes the host's floats to the device, `step` apart, and waits for that. */
PGW_CHECKED pgw_status pgw_device_scatter(pgw_device_arrays *arrays, const float *floats,
                                          size_t count, float *into, uint32_t step,
                                          pgw_error *error);

/* Replaces the fields that go by group or by feature with copies on the host, and qids with runs.
 */
PGW_CHECKED pgw_status pgw_fetch_groups(pgw_device_arrays *arrays, pgw_fields *fields,
                                        pgw_error *error);

#endif
