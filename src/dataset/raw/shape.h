/* The size of the page being filled, and the rule for where it ends. */
#ifndef PGW_DATASET_RAW_SHAPE_H
#define PGW_DATASET_RAW_SHAPE_H

#include "dataset/table/table.h"
#include "input/columns/batch.h"

/* The default where values are on a device: a page costs launches and waits, whatever its size. */
#define PGW_DEVICE_PAGE_BYTES (32 * MIB)

typedef struct pgw_page_shape {
    /* Of all pages so far. */
    uint32_t page_rows;      /* 0 for the default */
    const pgw_table *paging; /* unless NULL, batches have no features, and pages end as its do */
    uint32_t features;
    uint32_t field_width; /* of the widest field */
    bool csr;             /* rows are staged dense until the first CSR batch, and then as CSR */
    bool on_device;

    /* Of this one. */
    uint64_t index;
    uint64_t base_row;
    uint32_t rows;
    uint32_t width;
    uint64_t present; /* values */
} pgw_page_shape;

/* The rows of all pages so far. */
static inline uint64_t pgw_shape_end_row(const pgw_page_shape *shape)
{
    return shape->base_row + shape->rows;
}

/* The size of the page as a SparsePage. */
uint64_t pgw_shape_bytes(const pgw_page_shape *shape);

/* The rows after which a page ends with its group. Long CSR rows end it sooner. */
uint32_t pgw_shape_full_rows(const pgw_page_shape *shape);
bool pgw_shape_is_full(const pgw_page_shape *shape, uint32_t full);
/* Cuts `*count` rows from `first` on down to those that the page takes. If none, it must end. */
PGW_CHECKED pgw_status pgw_shape_find_room(const pgw_page_shape *shape,
                                           const pgw_plain_batch *batch, uint64_t first,
                                           uint32_t full, uint64_t last_qid, uint64_t *count,
                                           pgw_error *error);

#endif
