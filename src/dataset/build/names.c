/* Files and Arrow streams give names, whose codes are known only when all have been read. */
#include "dataset/build/build.h"

#include "dataset/build/categories.h"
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

/* Cuts from elsewhere gain no categories, so that a validation set still matches its reference. */
static bool adds_names(const pgw_build *build)
{
    return build->appended_to ? build->appended_to->table->history.cut_rows > 0
                              : build->options.extends;
}

pgw_status pgw_settle_names(pgw_build *build, pgw_schema *found, bool is_text,
                            pgw_recodings *recodings, pgw_error *error)
{
    pgw_dataset *dataset = build->dataset;
    const pgw_schema *expected = build->options.schema;
    pgw_page_set *labels = dataset->sets[PGW_PART_LABEL];
    pgw_page_set *raw = dataset->sets[PGW_PART_SPARSE];
    bool extends = pgw_build_extends(build);
    pgw_settling how = {.fills = expected && !build->options.reference && !extends &&
                                 pgw_leaves_categories_open(expected),
                        .strict_classes = !build->options.raw_only || build->appended_to,
                        .is_text = is_text,
                        .keeps_zeros = extends && is_text};
    PGW_CLEANUP(pgw_recodings_clear) pgw_recodings classes = {0};

    if (how.fills || extends)
        PGW_TRY(pgw_schema_copy(build->engine, expected, &dataset->schema, error));
    else if (!dataset->schema)
        dataset->schema = pgw_schema_retain(expected ? expected : found);
    if (build->options.extends) {
        PGW_TRY(pgw_schema_set_roles(dataset->schema, found->label, found->weight, error));
        PGW_TRY(pgw_schema_set_conventions(dataset->schema, found->conventions, error));
    }
    if (build->appended_to)
        PGW_TRY(pgw_conventions_fill_types(found, build->appended_to->table->entries,
                                           dataset->schema, error));
    /* The readers take names for a numeric feature only if it has been empty. */
    for (uint32_t i = 0; build->appended_to && adds_names(build) && i < found->dictionary_count;
         i++) {
        uint32_t feature = found->dictionaries[i].feature;

        if (feature != PGW_LABEL && !pgw_schema_is_categorical(dataset->schema, feature))
            PGW_TRY(pgw_schema_set_categorical(dataset->schema, feature, 0, error));
    }
    if (adds_names(build))
        PGW_TRY(pgw_extend_categories(dataset->schema, found, how, error));
    how.expected = expected ? dataset->schema : NULL;
    PGW_TRY(pgw_settle_categories(found, how, raw ? &raw->recodings : recodings,
                                  labels ? &labels->recodings : &classes, error));
    if (labels && labels->recodings.count)
        describe_classes(labels);
    return dataset->bins ? PGW_OK : pgw_build_take_cuts(build, error);
}
