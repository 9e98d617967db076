/* The inside of pgw_batches: the plain chunks that a batch is handed on in. */
#ifndef PGW_INPUT_ARRAYS_BATCH_CHUNKS_H
#define PGW_INPUT_ARRAYS_BATCH_CHUNKS_H

#include "input/arrays/batch_features.h"
#include "input/arrays/batches.h"
#include "input/arrays/device_arrays.h"
#include "input/arrays/groups.h"

struct pgw_batches {
    pgw_engine *engine;
    pgw_precision *precision;
    pgw_batch_sink *sink;
    void *context;
    uint64_t pushed;
    uint32_t roles_seen; /* in batches with rows */
    pgw_grouping groups;
    pgw_features features;

    /* The batch being converted. */
    const pgw_batch *batch;
    pgw_fields fields;
    pgw_device_arrays device;
    uint64_t *fetched_offsets;

    /* The parts of one chunk that could not be borrowed from the caller. */
    float *values;
    uint64_t *offsets;
    uint32_t *indices;
    uint64_t *qids;
    float *metadata[PGW_FLOAT_ROLES];

    /* For batch_precision.c. */
    pgw_remainders noted;
    uint32_t *has_large;  /* for each column on the device */
    uint64_t *fetched[3]; /* the bits of its numbers, floats and indices */
};

/* What a row takes in a chunk besides its values: a CSR offset or a qid, and the other fields. */
uint64_t pgw_row_overhead(const pgw_fields *fields);

/* The size of a chunk, on the side that has the batch's values. */
uint64_t pgw_chunk_bytes(const pgw_batches *batches);

/* For values on the device: a power of two, so that a chunk has whole pages as a rule. */
uint64_t pgw_device_chunk_rows(const pgw_batches *batches, uint64_t value_bytes);

/* Gives a chunk `rows` rows of the matrix as its values, on the side where they are. */
PGW_CHECKED pgw_status pgw_chunk_take_values(pgw_batches *batches, const pgw_matrix *matrix,
                                             uint64_t first, size_t rows, pgw_conversion how,
                                             pgw_plain_batch *chunk, pgw_error *error);

/* Completes a chunk that has its rows and values, and offsets on the host, and gives it to the
 * sink. */
PGW_CHECKED pgw_status pgw_chunk_hand_on(pgw_batches *batches, pgw_plain_batch *chunk,
                                         pgw_error *error);

/* Whether some feature may have an origin, which is taken off a copy of its floats. */
static inline bool pgw_chunk_may_shift(const pgw_batches *batches)
{
    return batches->precision->conventions.feature_count > 0;
}

/* batch_precision.c. For a chunk that has its values, which came from `first` on in the matrix. */
PGW_CHECKED pgw_status pgw_chunk_refine_values(pgw_batches *batches, const pgw_matrix *matrix,
                                               uint64_t first, const pgw_plain_batch *chunk,
                                               pgw_error *error);
PGW_CHECKED pgw_status pgw_chunk_note_labels(pgw_batches *batches, const pgw_plain_batch *chunk,
                                             pgw_error *error);

/* batch_sparse.c. Hands on all of a batch that has offsets. */
PGW_CHECKED pgw_status pgw_push_sparse(pgw_batches *batches, pgw_error *error);

#endif
