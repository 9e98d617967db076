/* Removing a part from a cache. */
#include "dataset/format/change.h"
#include "dataset/format/open.h"
#include "input/columns/conventions.h"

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

/* What is left opens with the cache's next cuts, if it has any. */
static pgw_status drop_cuts(pgw_manifest *manifest, pgw_dataset *rest, pgw_error *error)
{
    bool listed = pgw_manifest_has_part(manifest, rest, PGW_PART_CUTS);

    for (pgw_part part = 0; listed && part < PGW_PARTS; part++)
        if (pgw_part_follows_cuts(part))
            pgw_manifest_remove(manifest, part, pgw_max_bin_of(rest));
    pgw_dataset_put_bins(rest, NULL);

    const pgw_listing *next = pgw_manifest_find(manifest, PGW_PART_CUTS, 0);

    return next ? pgw_dataset_load_bins(rest, manifest, next->max_bin, error) : PGW_OK;
}

/* The names of the classes go with the labels, and the base margins' column with those. */
static pgw_status drop_names(pgw_change *change, pgw_dataset *rest, pgw_part part, pgw_error *error)
{
    const pgw_info *info = pgw_dataset_info(rest);
    PGW_AUTO(pgw_schema_release) pgw_schema *schema = NULL;

    PGW_TRY(pgw_schema_copy(info->engine, info->schema, &schema, error));
    if (part == PGW_PART_BASE_MARGIN) {
        PGW_TRY(pgw_conventions_forget(schema, PGW_BASE_MARGIN, error));
    } else {
        pgw_names_clear(&pgw_schema_dictionary(schema, PGW_LABEL)->names);
        schema->dictionary_count--;
    }
    pgw_dataset_put_schema(rest, schema);
    return pgw_change_put(change, rest, PGW_PART_SCHEMA, error);
}

static pgw_status remove_part(pgw_change *change, pgw_dataset *rest, pgw_part part,
                              pgw_error *error)
{
    if (part == PGW_PART_CUTS)
        return drop_cuts(&change->manifest, rest, error);
    if (part < PGW_PAGED_PARTS)
        pgw_dataset_put(rest, part, NULL, NULL);
    else
        pgw_dataset_put_weights(rest, NULL);
    if (!pgw_part_is_binned(part))
        pgw_manifest_remove(&change->manifest, part, 0);
    else if (pgw_manifest_has_part(&change->manifest, rest, PGW_PART_CUTS))
        pgw_manifest_remove(&change->manifest, part, pgw_max_bin_of(rest));
    if (part == PGW_PART_BASE_MARGIN ||
        (part == PGW_PART_LABEL &&
         pgw_schema_is_categorical(pgw_dataset_info(rest)->schema, PGW_LABEL)))
        return drop_names(change, rest, part, error);
    return PGW_OK;
}

pgw_status pgw_dataset_drop(pgw_dataset *dataset, const char *name, pgw_dataset **rest,
                            pgw_error *error)
{
    pgw_part part = 0;
    PGW_CLEANUP(pgw_change_end) pgw_change change = {0};
    PGW_AUTO(pgw_dataset_close) pgw_dataset *copy = NULL;

    *rest = NULL;
    PGW_TRY(pgw_refuse_view(dataset, "drop a part", error));
    PGW_TRY(pgw_refuse_inherited(pgw_dataset_engine(dataset), error));
    while (part < PGW_PARTS && (!name || strcmp(name, pgw_part_names[part]) != 0))
        part++;
    if (part > PGW_PART_FEATURE_WEIGHTS && part != PGW_PART_CUTS)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                        "\"%.200s\" is not a kind of page, a field or \"cuts\"", name ? name : "");
    PGW_TRY(pgw_change_amend(&change, dataset, error));
    PGW_TRY(pgw_dataset_copy(dataset, &copy, error));
    PGW_TRY(remove_part(&change, copy, part, error));
    if (!pgw_has_features(copy) || (change.lasting && !lists_features(&change.manifest)))
        return PGW_FAIL(
            error, PGW_ERR_INPUT,
            "\"%s\" cannot be dropped: no others would be left to make binned pages from",
            pgw_part_names[part]);
    PGW_TRY(pgw_change_publish(&change, error));
    pgw_dataset_describe(copy);
    *rest = pgw_steal(&copy);
    return PGW_OK;
}
