/* A model's lifetime, and the scratch file of its trees: for each a header, nodes, categories. */
#include "model/model.h"
#include "math/hash.h"

#include <pagewood/ranks.h>

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <sys/param.h>
#include <unistd.h>

typedef struct tree_header {
    uint32_t output;
    uint32_t node_count;
    uint32_t category_count;
} tree_header;

pgw_status pgw_model_create(pgw_engine *engine, const pgw_schema *schema,
                            const pgw_objective *objective, uint32_t outputs, float base_score,
                            pgw_model **model, pgw_error *error)
{
    PGW_AUTO(pgw_free) pgw_model *self = NULL;
    int fd;

    *model = NULL;
    PGW_TRY(pgw_alloc(engine, &self, 1, sizeof *self, "a model", error));
    PGW_TRY(pgw_scratch_open(engine, &fd, error));
    *model = pgw_steal(&self);
    **model = (pgw_model){
        .engine = engine,
        .schema = pgw_schema_retain(schema),
        .objective = objective,
        .parameters = pgw_default_parameters(objective),
        .outputs = outputs,
        .parallel_trees = 1,
        .base_score = base_score,
        .tree_fd = fd,
    };
    return PGW_OK;
}

void pgw_model_close(pgw_model *model)
{
    if (!model)
        return;
    if (model->tree_mapping)
        pgw_scratch_unmap(model->tree_mapping, model->tree_bytes);
    else
        close(model->tree_fd);
    pgw_schema_release(model->schema);
    pgw_free(model);
}

void pgw_model_seal(pgw_model *model)
{
    model->tree_mapping = pgw_scratch_map(model->tree_fd, model->tree_bytes);
    if (!model->tree_mapping)
        return;
    close(model->tree_fd);
    model->tree_fd = -1;
}

pgw_engine *pgw_model_engine(const pgw_model *model)
{
    return model->engine;
}

const pgw_schema *pgw_model_schema(const pgw_model *model)
{
    return model->schema;
}

const char *pgw_model_objective(const pgw_model *model)
{
    return model->objective->name;
}

int32_t pgw_model_negative_label(const pgw_model *model)
{
    return model->negative_label;
}

uint32_t pgw_model_outputs(const pgw_model *model)
{
    return model->outputs;
}

uint32_t pgw_prediction_width(const pgw_model *model, bool margins)
{
    return model->objective->link == PGW_ARGMAX_LINK && !margins ? 1 : model->outputs;
}

uint32_t pgw_model_rounds(const pgw_model *model)
{
    return (uint32_t)(model->tree_count / pgw_round_trees(model));
}

pgw_status pgw_ranks_compare_models(pgw_engine *engine, const pgw_model *model, pgw_error *error)
{
    uint64_t facts[] = {model->digest,
                        pgw_place_of_choice(pgw_objective_name_at, model->objective->name),
                        model->outputs, pgw_float_key(model->base_score)};

    return pgw_ranks_compare(engine, facts, sizeof facts, "their models", error);
}

bool pgw_model_best(const pgw_model *model, uint32_t *round, double *score)
{
    *round = model->record.best_round;
    *score = model->record.best_score;
    return pgw_record_stops_early(&model->record);
}

typedef enum direction {
    TO_FILE,
    FROM_FILE,
} direction;

/* Moves `length` bytes at `*position`, and advances it. */
static pgw_status transfer(const pgw_model *model, direction way, void *bytes, size_t length,
                           uint64_t *position, pgw_error *error)
{
    pgw_engine *engine = model->engine;

    if (way == TO_FILE)
        PGW_TRY(pgw_scratch_write(engine, model->tree_fd, bytes, length, *position, error));
    else if (model->tree_mapping)
        PGW_TRY(pgw_scratch_read_mapped(engine, model->tree_mapping, model->tree_bytes, bytes,
                                        length, *position, error));
    else
        PGW_TRY(pgw_scratch_read(engine, model->tree_fd, bytes, length, *position, error));
    *position += length;
    return PGW_OK;
}

static pgw_status transfer_arrays(const pgw_model *model, direction way, const pgw_tree *tree,
                                  uint64_t *position, pgw_error *error)
{
    PGW_TRY(
        transfer(model, way, tree->nodes, tree->node_count * sizeof(pgw_node), position, error));
    return transfer(model, way, tree->categories, tree->category_count * sizeof(uint32_t), position,
                    error);
}

static uint64_t join(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

static uint64_t digest_tree(uint64_t digest, const pgw_tree *tree)
{
    for (const pgw_node *node = tree->nodes; node < tree->nodes + tree->node_count; node++) {
        float gain = fminf(node->gain, FLT_MAX); /* the file has no infinity */

        digest = pgw_derive(digest, join(node->left, node->feature << 1 | node->missing_left));
        digest = pgw_derive(digest, join(pgw_float_key(node->value), pgw_float_key(node->weight)));
        digest = pgw_derive(digest, join(pgw_float_key(gain), pgw_float_key(node->hessian)));
        for (uint32_t i = 0; i < node->category_count; i++)
            digest = pgw_derive(digest, tree->categories[node->category_start + i]);
    }
    return digest;
}

pgw_status pgw_model_append(pgw_model *model, const pgw_tree *tree, pgw_error *error)
{
    tree_header header = {tree->output, tree->node_count, tree->category_count};
    uint64_t position = model->tree_bytes;

    for (uint32_t i = 0; i < tree->node_count; i++) {
        if (!isfinite(tree->nodes[i].value))
            return PGW_FAIL(error, PGW_ERR_INPUT,
                            "node %u of tree %" PRIu64 " has a value that float32 cannot hold", i,
                            model->tree_count);
    }
    PGW_TRY(transfer(model, TO_FILE, &header, sizeof header, &position, error));
    PGW_TRY(transfer_arrays(model, TO_FILE, tree, &position, error));
    model->tree_bytes = position;
    model->tree_count++;
    model->digest = digest_tree(model->digest, tree);
    return PGW_OK;
}

pgw_status pgw_model_read(const pgw_model *model, uint64_t *position, pgw_tree *tree,
                          pgw_error *error)
{
    tree_header header;

    PGW_TRY(transfer(model, FROM_FILE, &header, sizeof header, position, error));
    PGW_TRY(pgw_grow(model->engine, &tree->nodes, header.node_count, sizeof(pgw_node), "a tree",
                     error));
    PGW_TRY(pgw_grow(model->engine, &tree->categories, header.category_count, sizeof(uint32_t),
                     "a tree", error));
    tree->output = header.output;
    tree->node_count = header.node_count;
    tree->category_count = header.category_count;
    return transfer_arrays(model, FROM_FILE, tree, position, error);
}

void pgw_tree_clear(pgw_tree *tree)
{
    pgw_free(tree->nodes);
    pgw_free(tree->categories);
    *tree = (pgw_tree){0};
}

pgw_status pgw_model_truncate(pgw_model *model, uint32_t rounds, pgw_error *error)
{
    uint64_t count = (uint64_t)rounds * pgw_round_trees(model);
    uint64_t position = 0;
    uint64_t digest = 0;
    PGW_CLEANUP(pgw_tree_clear) pgw_tree tree = {0};

    if (count == model->tree_count)
        return PGW_OK;
    for (uint64_t i = 0; i < count; i++) {
        PGW_TRY(pgw_model_read(model, &position, &tree, error));
        digest = digest_tree(digest, &tree);
    }
    model->tree_count = count;
    model->tree_bytes = position;
    model->digest = digest;
    return PGW_OK;
}

static void take_trees(pgw_model *model, const pgw_model *from)
{
    model->tree_fd = from->tree_fd;
    model->tree_count = from->tree_count;
    model->tree_bytes = from->tree_bytes;
    model->digest = from->digest;
}

void pgw_model_swap_trees(pgw_model *one, pgw_model *other)
{
    pgw_model old = *one;

    take_trees(one, other);
    take_trees(other, &old);
}

pgw_status pgw_model_broadcast(pgw_model *model, pgw_error *error)
{
    static const char what[] = "a model";
    pgw_engine *engine = model->engine;
    bool sending = pgw_rank(engine) == 0;
    uint64_t counts[] = {model->tree_count, model->tree_bytes, model->digest};
    char bytes[32768];

    PGW_TRY(pgw_broadcast(engine, 0, &model->record, sizeof model->record, what, error));
    PGW_TRY(pgw_broadcast(engine, 0, counts, sizeof counts, what, error));
    model->tree_count = counts[0];
    model->tree_bytes = counts[1];
    model->digest = counts[2];
    for (uint64_t position = 0; position < model->tree_bytes;) {
        size_t length = MIN(sizeof bytes, model->tree_bytes - position);

        if (sending)
            PGW_TRY(transfer(model, FROM_FILE, bytes, length, &position, error));
        PGW_TRY(pgw_broadcast(engine, 0, bytes, length, what, error));
        if (!sending)
            PGW_TRY(transfer(model, TO_FILE, bytes, length, &position, error));
    }
    return PGW_OK;
}
