/* What the splits of a model's trees say of each feature, as XGBoost's get_score counts it. */
#include "model/model.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* The caller's entries are `size` apart, and have at least the members of the first release. */
static pgw_importance *entry_of(pgw_importance *features, size_t size, uint32_t feature)
{
    return (pgw_importance *)((char *)features + feature * size);
}

pgw_status pgw_model_importance_sized(const pgw_model *model, pgw_importance *features, size_t size,
                                      pgw_error *error)
{
    uint32_t count = pgw_schema_features(model->schema);
    PGW_CLEANUP(pgw_tree_clear) pgw_tree tree = {0};

    if (size < offsetof(pgw_importance, total_cover) + sizeof features->total_cover)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "%zu bytes cannot hold a pgw_importance", size);
    memset(features, 0, count * size);
    for (uint64_t position = 0, done = 0; done < model->tree_count; done++) {
        PGW_TRY(pgw_progress(model->engine, "counting splits", done, model->tree_count, error));
        PGW_TRY(pgw_model_read(model, &position, &tree, error));
        for (const pgw_node *node = tree.nodes; node < tree.nodes + tree.node_count; node++) {
            if (!node->left)
                continue;

            pgw_importance *one = entry_of(features, size, node->feature);

            one->weight++;
            /* As in the model file, which has no infinity. */
            one->total_gain += fminf(node->gain, FLT_MAX);
            one->total_cover += node->hessian;
        }
    }
    for (uint32_t feature = 0; feature < count; feature++) {
        pgw_importance *one = entry_of(features, size, feature);

        if (one->weight == 0)
            continue;
        one->gain = one->total_gain / (double)one->weight;
        one->cover = one->total_cover / (double)one->weight;
    }
    return PGW_OK;
}
