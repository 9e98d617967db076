/* What batches say about their features: their number, their names and their weights. */
#ifndef PGW_INPUT_ARRAYS_BATCH_FEATURES_H
#define PGW_INPUT_ARRAYS_BATCH_FEATURES_H

#include "input/arrays/fields.h"
#include "pages/schema.h"

/* Zeroed before the first batch. */
typedef struct pgw_features {
    const uint32_t *order; /* the schema's number for each feature of this batch; NULL: the same */
    float *weights;        /* in the schema's order, or NULL */

    /* Weights may come in an empty batch, before there is a schema. They then follow this one. */
    pgw_schema *provisional;
    uint64_t provisional_batch;

    uint32_t *places; /* behind `order` */
} pgw_features;

/*
 * Sets the order for a batch, and takes its feature weights. Where `has_values`, the batch must
 * have the schema's features; otherwise `schema` may be NULL.
 */
PGW_CHECKED pgw_status pgw_features_match(pgw_engine *engine, pgw_features *features,
                                          const pgw_batch *batch, const pgw_fields *fields,
                                          const pgw_schema *schema, bool has_values,
                                          pgw_error *error);
void pgw_features_clear(pgw_features *features);

#endif
