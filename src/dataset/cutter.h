/*
 * Checks plain batches and cuts them into pages. Where a page ends depends only on the rows in it,
 * never on how they were batched or on the budget, and never inside a query group.
 */
#ifndef PGW_DATASET_CUTTER_H
#define PGW_DATASET_CUTTER_H

#include "dataset/dataset.h"
#include "dataset/stage.h"
#include "input/batch.h"

/* The default where values are on a device: a page costs launches and waits, whatever its size. */
#define PGW_DEVICE_PAGE_BYTES (32 * MIB)

typedef struct pgw_cutter pgw_cutter;

/* The caller sets the first group of members and zeroes the rest. */
struct pgw_cutter {
    pgw_engine *engine;
    uint32_t page_rows;      /* 0 for the default */
    const pgw_table *paging; /* unless NULL, batches have no features, and pages end as its do */
    pgw_schema *schema;      /* unless NULL, values and labels are checked against its codes */
    bool counts_categories;  /* and those without names are counted in it */
    bool counts_entries;     /* in its stage, if it comes to have one */
    pgw_status (*take_page)(void *context, const pgw_cutter *page, pgw_error *error);

    /* Unless NULL, called before the values of `borrowed` pages go back to their batch. */
    pgw_status (*end_loan)(void *context, pgw_error *error);
    void *context;

    /* All rows so far. */
    uint32_t features;
    bool has_rows;
    pgw_set_facts facts[PGW_FIELDS]; /* a width of 0 for a field that the batches lack */
    uint64_t base_row;
    uint64_t pages;
    uint64_t first_qid;
    uint64_t last_qid;
    bool qids_fall;
    bool group_is_split; /* by a page of `paging` */

    /* The page being filled. Rows are staged dense until the first CSR batch, and then as CSR. */
    uint32_t rows;
    bool csr;
    uint32_t width;
    uint64_t present; /* values */
    float *values;
    uint32_t *offsets;
    uint32_t *indices;
    float *fields[PGW_FLOAT_FIELDS];
    uint32_t group_count;
    uint32_t *group_offsets;
    uint64_t *group_ids;

    /* If the batches have their values on the device, these stand for values, offsets and indices.
     */
    pgw_stage *stage;
    pgw_sparse on_device;
    bool borrowed; /* they lie in the batch, and outlive take_page */
    uint64_t hash; /* of them */
};

static inline uint32_t pgw_field_of(pgw_part part)
{
    return part - PGW_PART_LABEL;
}

static inline pgw_sparse pgw_cutter_values(const pgw_cutter *page)
{
    return (pgw_sparse){page->width, page->csr ? page->offsets : NULL, page->indices, page->values};
}

static inline pgw_qid_run pgw_cutter_qids(const pgw_cutter *cutter)
{
    return (pgw_qid_run){cutter->first_qid, cutter->last_qid, cutter->qids_fall};
}

/* The size of the page as a SparsePage. */
uint64_t pgw_cutter_page_bytes(const pgw_cutter *page);

/* A pgw_batch_sink. */
PGW_CHECKED pgw_status pgw_cutter_add(void *cutter, const pgw_plain_batch *batch, pgw_error *error);

/* Hands on the last page, and frees what pages were staged in. */
PGW_CHECKED pgw_status pgw_cutter_end(pgw_cutter *cutter, pgw_error *error);
void pgw_cutter_clear(pgw_cutter *cutter);

/* The rows after which a page ends with its group. Long CSR rows end it sooner. */
uint32_t pgw_cutter_full_rows(const pgw_cutter *cutter);
bool pgw_cutter_is_full(const pgw_cutter *cutter, uint32_t full);

/* Cuts `*count` rows from `first` on down to those that the page takes. If none, it must end. */
PGW_CHECKED pgw_status pgw_cutter_find_room(const pgw_cutter *cutter, const pgw_plain_batch *batch,
                                            uint64_t first, uint32_t full, uint64_t *count,
                                            pgw_error *error);
PGW_CHECKED pgw_status pgw_cutter_end_page(pgw_cutter *cutter, pgw_error *error);

/* cutter_device.c. Adds the rows of a batch whose shape and fields have been checked. */
PGW_CHECKED pgw_status pgw_cutter_add_device(pgw_cutter *cutter, const pgw_plain_batch *batch,
                                             pgw_error *error);

/* Makes the page a SparsePage in `*block`, which is from pgw_device_reserve and grows. */
PGW_CHECKED pgw_status pgw_cutter_encode_on_device(const pgw_cutter *page, uint8_t **block,
                                                   void *head, pgw_error *error);

/* cutter_fields.c. The first rows decide which fields all must have. */
PGW_CHECKED pgw_status pgw_cutter_check_fields(pgw_cutter *cutter, const pgw_plain_batch *batch,
                                               pgw_error *error);

/* Completes `count` rows from `first` on, whose values are staged. */
PGW_CHECKED pgw_status pgw_cutter_add_fields(pgw_cutter *cutter, const pgw_plain_batch *batch,
                                             uint64_t first, uint32_t count, pgw_error *error);

static inline uint32_t pgw_code_limit(const pgw_dictionary *dictionary)
{
    return dictionary->names.count ? dictionary->count : PGW_CATEGORIES_MAX;
}

#define PGW_NOT_A_CATEGORY "the value is not a category's code"
#define PGW_PAGE_TOO_LARGE "a page would be 2 GiB or more: use fewer page rows"
#define PGW_REPEATED "the row has two values for it"

/* Refuses a row of a batch, or its value of `feature` unless that is PGW_NONE. */
void pgw_describe_bad_row(const pgw_plain_batch *batch, uint64_t row, uint32_t feature,
                          const char *cause, pgw_error *error);
#define PGW_BAD_ROW(...) (pgw_describe_bad_row(__VA_ARGS__), PGW_ERR_INPUT)

#endif
