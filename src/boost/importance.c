/* What the splits of a model's trees say of each feature, as XGBoost's get_score counts it. */
#include "model.h"

#include <float.h>
#include <math.h>

static pgw_status count_splits(const pgw_model *model, pgw_tree *tree, pgw_importance *features,
                               pgw_error *error)
{
    for (uint64_t position = 0, done = 0; done < model->tree_count; done++) {
        PGW_TRY(pgw_progress(model->engine, "counting splits", done, model->tree_count, error));
        PGW_TRY(pgw_model_read(model, &position, tree, error));
        for (const pgw_node *node = tree->nodes; node < tree->nodes + tree->node_count; node++) {
            if (!node->left)
                continue;
            features[node->feature].weight++;
            /* As in the model file, which has no infinity. */
            features[node->feature].total_gain += fminf(node->gain, FLT_MAX);
            features[node->feature].total_cover += node->hessian;
        }
    }
    return PGW_OK;
}

pgw_status pgw_model_importance(const pgw_model *model, pgw_importance *features, pgw_error *error)
{
    pgw_importance *end = features + pgw_schema_features(model->schema);
    pgw_tree tree = {0};

    for (pgw_importance *one = features; one < end; one++)
        *one = (pgw_importance){0};

    pgw_status status = count_splits(model, &tree, features, error);

    pgw_tree_clear(&tree);
    for (pgw_importance *one = features; one < end; one++) {
        if (one->weight == 0)
            continue;
        one->gain = one->total_gain / (double)one->weight;
        one->cover = one->total_cover / (double)one->weight;
    }
    return status;
}
