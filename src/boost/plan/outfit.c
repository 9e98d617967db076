/* What a trainer takes under any budget: its walks, and arrays of fixed size. */
#include "plan/needs.h"

#include "objective/lambdarank.h"

static void describe_features(pgw_trainer *trainer, bool *categorical)
{
    const pgw_cuts *cuts = trainer->info->cuts;

    for (uint32_t feature = 0; feature < cuts->features; feature++) {
        uint32_t bins = cuts->offsets[feature + 1] - cuts->offsets[feature];

        trainer->widest_slots = MAX(trainer->widest_slots, bins + 1);
        if (!pgw_schema_is_categorical(trainer->info->schema, feature))
            continue;
        if (categorical)
            categorical[feature] = true;
        trainer->rules.categories_max =
            MAX(trainer->rules.categories_max, MIN(bins, trainer->options.max_cat_threshold));
    }
    trainer->slots = pgw_first_slot(cuts, cuts->features);
}

/* Adds up what it is asked for, and takes it only if `taking`. */
typedef struct purse {
    pgw_engine *engine;
    bool taking;
    uint64_t bytes;
    pgw_status status;
    pgw_error *error;
} purse;

static void spend(purse *self, void *pointer, uint64_t count, uint64_t size)
{
    self->bytes += count * size + (count * size < 8192 ? 128 : 8192);
    if (self->taking && self->status == PGW_OK)
        self->status = pgw_alloc(self->engine, pointer, count, size, "training", self->error);
}

/* The arrays whose size no budget changes. */
static void spend_on_fixed(pgw_trainer *trainer, purse *self)
{
    const pgw_train_options *options = &trainer->options;
    uint32_t features = trainer->info->features;
    uint64_t page_rows = trainer->info->page_rows_max;
    if (options->valid)
        page_rows = MAX(page_rows, pgw_dataset_info(options->valid)->page_rows_max);
    spend(self, &trainer->rules.categorical, features, sizeof(bool));
    spend(self, &trainer->wanted, features, sizeof(bool));
    if (pgw_has_peers(trainer))
        spend(self, &trainer->exchange, 1, pgw_exchange_bytes(trainer));
    if (pgw_table_suits_screening(trainer)) {
        spend(self, &trainer->screen.common, features, sizeof(bool));
        spend(self, &trainer->screen.flags, features, sizeof(bool));
    }

    uint64_t group_rows = trainer->stored.group_rows_max;

    if (group_rows)
        spend(self, &trainer->stored.scratch, trainer->threads * group_rows, PGW_RANKING_ROW_BYTES);
    if (group_rows && trainer->loss.objective == PGW_RANK_NDCG)
        spend(self, &trainer->stored.discounts, group_rows, sizeof(double));

    bool some_features = options->colsample_bytree < 1 || trainer->info->selected_features;

    for (uint32_t i = 0; i < trainer->loss.outputs && some_features; i++)
        spend(self, &trainer->growers[i].features, features, sizeof(bool));
    for (uint32_t i = 0; i < trainer->threads; i++) {
        pgw_workspace *workspace = &trainer->workspaces[i];

        workspace->search.rules = &trainer->rules;
        spend(self, &workspace->search.best.categories, trainer->rules.categories_max,
              sizeof(uint32_t));
        spend(self, &workspace->search.ranked, trainer->rules.categories_max + 1,
              sizeof(pgw_ranked));
        spend(self, &workspace->numbers, pgw_padded(page_rows), sizeof(uint32_t));
    }
}

static pgw_status open_walks(pgw_trainer *trainer, pgw_error *error)
{
    uint32_t outputs = trainer->loss.outputs;
    pgw_iter_options walk = {trainer->kind, .labels = true, .weights = true};

    PGW_TRY(pgw_state_create(trainer->dataset, outputs * sizeof(float), &trainer->margins, error));
    PGW_TRY(
        pgw_state_create(trainer->dataset, outputs * trainer->node_bytes, &trainer->nodes, error));
    if (pgw_stores_gradients(trainer))
        PGW_TRY(pgw_state_create(trainer->dataset, pgw_gradient_row_bytes(trainer),
                                 &trainer->stored.state, error));
    PGW_TRY(pgw_iter_open(trainer->dataset, &walk, &trainer->iter, error));
    if (!trainer->options.valid)
        return PGW_OK;
    PGW_TRY(pgw_state_create(trainer->options.valid, outputs * sizeof(float),
                             &trainer->valid_margins, error));
    if (pgw_is_on_device(trainer))
        PGW_TRY(pgw_state_create(trainer->options.valid, outputs * trainer->node_bytes,
                                 &trainer->valid_nodes, error));
    return pgw_iter_open(trainer->options.valid, &walk, &trainer->valid_iter, error);
}

pgw_status pgw_begin_outfit(pgw_trainer *trainer, uint64_t *bytes, pgw_error *error)
{
    purse fixed = {0};

    describe_features(trainer, NULL);
    spend_on_fixed(trainer, &fixed);
    *bytes = fixed.bytes;
    return open_walks(trainer, error);
}

pgw_status pgw_finish_outfit(pgw_trainer *trainer, pgw_error *error)
{
    purse fixed = {.engine = trainer->engine, .taking = true, .error = error};

    spend_on_fixed(trainer, &fixed);
    PGW_TRY(fixed.status);
    describe_features(trainer, (bool *)trainer->rules.categorical);
    return PGW_OK;
}
