/* The inside of a writer. writer.c opens and finishes one; writer_rows.c fills its pages. */
#ifndef PGW_DATASET_WRITER_H
#define PGW_DATASET_WRITER_H

#include "dataset/dataset.h"
#include "input/batch.h"

struct pgw_writer {
    pgw_dataset *dataset; /* NULL once the writer has failed or finished */
    pgw_engine *engine;
    pgw_build_options options; /* defaults filled in; its schema and reference are retained */
    uint64_t batches;          /* pushed so far */

    /* The page being filled. Rows are staged dense until the first CSR batch, and then as CSR. */
    bool csr;
    uint32_t rows;
    uint32_t width;
    uint64_t present; /* values */
    float *values;
    uint32_t *offsets;
    uint32_t *indices;
    float *labels;
    float *weights;
};

/* Adds a batch whose shape agrees with the dataset's. */
PGW_CHECKED pgw_status pgw_writer_add_rows(pgw_writer *writer, const pgw_plain_batch *batch,
                                           pgw_error *error);

/* Writes the last page, and frees what pages were staged in. */
PGW_CHECKED pgw_status pgw_writer_end_rows(pgw_writer *writer, pgw_error *error);
void pgw_writer_free_staging(pgw_writer *writer);

#endif
