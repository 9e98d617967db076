/* Files and Arrow streams give names, whose codes are known only when all have been read. */
#include "dataset/build/build.h"

#include "dataset/build/categories.h"
#include "dataset/table/pieces.h"
#include "input/columns/conventions.h"

#include <math.h>

static void describe_classes(pgw_page_set *labels)
{
    const pgw_recoding *classes = labels->recodings.list;

    labels->facts.least = INFINITY;
    labels->facts.most = -INFINITY;
    for (uint32_t i = 0; i < classes->count; i++) {
        labels->facts.least = fminf(labels->facts.least, classes->codes[i]);
        labels->facts.most = fmaxf(labels->facts.most, classes->codes[i]);
    }
}

pgw_status pgw_settle_names(pgw_dataset *dataset, const pgw_build_options *options,
                            const pgw_dataset *appended_to, pgw_schema *found, bool is_text,
                            pgw_recodings *recodings, pgw_error *error)
{
    const pgw_schema *expected = options->schema;
    pgw_page_set *labels = dataset->sets[PGW_PART_LABEL];
    pgw_page_set *raw = dataset->sets[PGW_PART_SPARSE];
    bool extends = appended_to || options->extends;
    /* Cuts from elsewhere gain no categories, so that a validation set matches its reference. */
    bool adds_names = appended_to ? appended_to->table->history.cut_rows > 0 : options->extends;
    pgw_settling how = {.fills = expected && !options->reference && !extends &&
                                 pgw_leaves_categories_open(expected),
                        .strict_classes = !options->raw_only || appended_to,
                        .is_text = is_text,
                        .keeps_zeros = extends && is_text};
    PGW_CLEANUP(pgw_recodings_clear) pgw_recodings classes = {0};

    if (how.fills || extends)
        PGW_TRY(pgw_schema_copy(dataset->info.engine, expected, &dataset->schema, error));
    else if (!dataset->schema)
        dataset->schema = pgw_schema_retain(expected ? expected : found);
    if (options->extends) {
        PGW_TRY(pgw_schema_set_roles(dataset->schema, found->label, found->weight, error));
        PGW_TRY(pgw_schema_set_conventions(dataset->schema, found->conventions, error));
    }
    if (appended_to)
        PGW_TRY(
            pgw_conventions_fill_types(found, appended_to->table->entries, dataset->schema, error));
    /* The readers take names for a numeric feature only if it has been empty. */
    for (uint32_t i = 0; appended_to && adds_names && i < found->dictionary_count; i++) {
        uint32_t feature = found->dictionaries[i].feature;

        if (feature != PGW_LABEL && !pgw_schema_is_categorical(dataset->schema, feature))
            PGW_TRY(pgw_schema_set_categorical(dataset->schema, feature, 0, error));
    }
    if (adds_names)
        PGW_TRY(pgw_extend_categories(dataset->schema, found, how, error));
    how.expected = expected ? dataset->schema : NULL;
    PGW_TRY(pgw_settle_categories(found, how, raw ? &raw->recodings : recodings,
                                  labels ? &labels->recodings : &classes, error));
    if (labels && labels->recodings.count)
        describe_classes(labels);
    return PGW_OK;
}
