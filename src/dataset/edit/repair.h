/* What verify.c learns of a cache, and repair.c acts on. */
#ifndef PGW_DATASET_EDIT_REPAIR_H
#define PGW_DATASET_EDIT_REPAIR_H

#include "dataset/format/manifest.h"

#include <pagewood/dataset.h>

typedef struct pgw_inspection {
    const pgw_verify_options *options;
    pgw_manifest manifest;
    bool damaged[PGW_LISTINGS_MAX]; /* by listing */

    /* The sound parts that follow no cuts. Unless `blind`, the table and the schema are two. */
    pgw_dataset *base;
    pgw_directory *directory; /* that of its table */
    bool blind;

    pgw_error first; /* of the faults that were found */
    bool outdated;   /* a writer has removed a part that the manifest lists */
} pgw_inspection;

static inline bool pgw_is_damaged(const pgw_inspection *inspection, const pgw_listing *listing)
{
    return inspection->damaged[listing - inspection->manifest.listings];
}

/* Reports on each damaged part, and succeeds if all could be made again. */
PGW_CHECKED pgw_status pgw_repair_parts(pgw_inspection *inspection, pgw_error *error);

#endif
