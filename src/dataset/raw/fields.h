/* The metadata of the page being filled: labels, weights, margins, bounds and query groups. */
#ifndef PGW_DATASET_RAW_FIELDS_H
#define PGW_DATASET_RAW_FIELDS_H

#include "dataset/table/page_set.h"
#include "input/columns/batch.h"

/* What a build has seen of its qids. */
typedef struct pgw_qid_run {
    uint64_t first;
    uint64_t last;
    bool fall;
} pgw_qid_run;

typedef struct pgw_page_fields {
    pgw_engine *engine;

    /* Of all rows so far. */
    bool has_rows;
    pgw_set_facts facts[PGW_FIELDS]; /* a width of 0 for a field that the batches lack */
    pgw_qid_run qids;
    bool group_is_split; /* by a page that had to end where another table's does */

    /* Of this page. */
    float *floats[PGW_FLOAT_FIELDS];
    uint32_t group_count;
    uint32_t *group_offsets;
    uint64_t *group_ids;
} pgw_page_fields;

/* The first rows decide which fields all must have. */
PGW_CHECKED pgw_status pgw_page_fields_check(pgw_page_fields *fields, const pgw_plain_batch *batch,
                                             pgw_error *error);
/* Adds `count` rows from `first` on, behind the page's `rows`. */
PGW_CHECKED pgw_status pgw_page_fields_add(pgw_page_fields *fields, uint32_t rows,
                                           const pgw_plain_batch *batch, uint64_t first,
                                           uint32_t count, pgw_error *error);
/* Frees the page's arrays, and keeps what is known of all rows. */
void pgw_page_fields_clear(pgw_page_fields *fields);

#endif
