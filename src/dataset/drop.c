/* Removing a part from a cache. */
#include "dataset/change.h"

static bool has_features(const pgw_dataset *dataset)
{
    return dataset->sets[PGW_PART_SPARSE] || dataset->sets[PGW_PART_GHIST] ||
           dataset->sets[PGW_PART_ELLPACK];
}

/* Whether pages for every set of cuts in the cache are there, or can be made. */
static bool lists_features(const pgw_manifest *manifest)
{
    if (pgw_manifest_find(manifest, PGW_PART_SPARSE, 0))
        return true;
    for (const pgw_listing *at = manifest->listings; at < manifest->listings + manifest->count;
         at++)
        if (at->part == PGW_PART_CUTS &&
            !pgw_manifest_find(manifest, PGW_PART_GHIST, at->max_bin) &&
            !pgw_manifest_find(manifest, PGW_PART_ELLPACK, at->max_bin))
            return false;
    return pgw_manifest_find(manifest, PGW_PART_CUTS, 0) != NULL;
}

static pgw_status drop(pgw_change *change, pgw_dataset *rest, pgw_part part, pgw_error *error)
{
    if (part < PGW_PAGED_PARTS) {
        pgw_dataset_put(rest, part, NULL, NULL);
    } else {
        pgw_free(rest->feature_weights);
        rest->feature_weights = NULL;
        rest->listings[part] = (pgw_listing){0};
    }
    if (!pgw_part_is_binned(part))
        pgw_manifest_remove(&change->manifest, part, 0);
    else if (pgw_manifest_has(&change->manifest, &rest->listings[PGW_PART_CUTS]))
        pgw_manifest_remove(&change->manifest, part, rest->cuts.max_bin);
    if (!has_features(rest) || (change->lasting && !lists_features(&change->manifest)))
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "the %s pages cannot be dropped: no others in the cache hold its features",
                        pgw_part_names[part]);
    return pgw_change_publish(change, error);
}

pgw_status pgw_dataset_drop(pgw_dataset *dataset, const char *name, pgw_dataset **rest,
                            pgw_error *error)
{
    pgw_part part = 0;
    pgw_change change;

    *rest = NULL;
    while (part <= PGW_PART_FEATURE_WEIGHTS && (!name || strcmp(name, pgw_part_names[part]) != 0))
        part++;
    if (part > PGW_PART_FEATURE_WEIGHTS)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "\"%.200s\" is neither a kind of page nor a field",
                        name ? name : "");
    PGW_TRY(pgw_change_amend(&change, dataset, error));

    pgw_status status = pgw_dataset_copy(dataset, rest, error);

    if (status == PGW_OK)
        status = pgw_dataset_settle(rest, drop(&change, *rest, part, error));
    pgw_change_end(&change);
    return status;
}
