#include "common/config.h"

#include "common/parallel.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#define AUTO_ROWS_FACTOR 4000 /* a sample's rows, over the cube root of the table's */
#define AUTO_ONE_IN_MIN 3     /* a larger share saves too little */
#define AUTO_ROUNDS_MIN 5
#define AUTO_ROUNDS_MAX 25

/*
 * The sample grows with the cube root of the rows, and a draw reads about as many rows as the trees
 * that it serves sum on one level. A query's rows are alike, so ranking takes more of them.
 */
pgw_sampling pgw_auto_sampling(const pgw_config *self)
{
    const pgw_objective *objective = pgw_objective_find(self->options.objective);
    uint64_t factor = objective->task == PGW_RANKING ? 2 * AUTO_ROWS_FACTOR : AUTO_ROWS_FACTOR;
    uint64_t root = 1;

    /* In whole numbers, so that no library's rounding decides a model. */
    while ((root + 1) * (root + 1) * (root + 1) <= self->info->all_rows)
        root++;

    uint64_t one_in = root * root / factor;

    if (one_in < AUTO_ONE_IN_MIN)
        return (pgw_sampling){1, 1};
    return (pgw_sampling){1 / (double)one_in,
                          (uint32_t)MIN(MAX(one_in, AUTO_ROUNDS_MIN), AUTO_ROUNDS_MAX)};
}

/* Leaves `subsample_freq` 0 unless a sample is kept, so that a model records it only then. */
static void settle_sampling(pgw_config *self)
{
    pgw_train_options *options = &self->options;

    if (isnan(options->subsample)) {
        pgw_sampling chosen = pgw_auto_sampling(self);

        options->subsample = chosen.share;
        options->sampling_method = chosen.share < 1 ? "gradient_based" : options->sampling_method;
        options->subsample_freq = options->subsample_freq ? options->subsample_freq : chosen.rounds;
    }
    if (options->subsample == 1 || options->subsample_freq == 1)
        options->subsample_freq = 0;
}

/* Early stopping goes by the last set, and the training set's score would never stop it. */
static void put_deciding_set_last(pgw_config *self)
{
    for (uint32_t set = self->valid_count; set-- > 0;) {
        pgw_valid_set found = self->valid_sets[set];

        if (found.dataset == self->dataset)
            continue;
        for (; set + 1 < self->valid_count; set++)
            self->valid_sets[set] = self->valid_sets[set + 1];
        self->valid_sets[set] = found;
        return;
    }
}

static void list_valid_sets(pgw_config *self)
{
    const pgw_train_options *options = &self->options;
    pgw_valid_set *next = self->valid_sets;

    if (options->score_training)
        *next++ = (pgw_valid_set){"train", .dataset = self->dataset};
    for (uint32_t i = 0; i < options->valid_set_count; i++)
        *next++ = options->valid_sets[i];
    if (options->valid)
        *next++ = (pgw_valid_set){"valid", .dataset = options->valid};
    self->valid_count = (uint32_t)(next - self->valid_sets);
    if (options->early_stopping)
        put_deciding_set_last(self);
    self->valid = self->valid_count ? pgw_valid_info(self, self->valid_count - 1) : NULL;
}

pgw_status pgw_name_the_set(const pgw_config *self, uint32_t set, pgw_status status,
                            pgw_error *error)
{
    if (!error || self->valid_count == 1 || status != PGW_ERR_INPUT)
        return status;

    pgw_error cause = *error;

    snprintf(error->message, sizeof error->message, "set %.24s: %.*s", self->valid_sets[set].name,
             (int)sizeof cause.message - 32, cause.message);
    return status;
}

void pgw_config_init(pgw_config *self, pgw_dataset *dataset, const pgw_train_options *options)
{
    const pgw_info *info = pgw_dataset_info(dataset);
    pgw_stats stats;

    pgw_engine_stats(info->engine, &stats);
    *self = (pgw_config){
        .engine = info->engine,
        .dataset = dataset,
        .info = info,
        .options = *options,
        .kind = stats.device == PGW_DEVICE_CPU ? PGW_KIND_GHIST : PGW_KIND_ELLPACK,
        .isa = stats.isa,
        .threads = stats.threads,
    };
    if (!options->feature_weights)
        self->options.feature_weights = info->feature_weights;
    settle_sampling(self);
    list_valid_sets(self);
}

uint32_t pgw_code_bytes(const pgw_info *info, uint32_t feature)
{
    uint32_t bins = info->cuts->offsets[feature + 1] - info->cuts->offsets[feature];
    uint64_t entries = info->feature_entries[feature];
    /* The entries of a categorical feature count unknown categories, which are missing too. */
    bool full = entries == info->table_rows && !pgw_schema_is_categorical(info->schema, feature);

    if (!pgw_has_feature(info, feature) || bins > PGW_CODED_BINS_MAX ||
        entries <= info->table_rows / 4)
        return 0;
    return bins + !full <= 256 ? 1 : 2;
}

uint64_t pgw_most_leaves(const pgw_config *self, uint32_t depth)
{
    uint64_t leaves = 1;

    /* A level's splits share the limit with at least one split on each level above. */
    for (uint32_t level = 0; level < MIN(depth, self->depth_max); level++)
        leaves += MIN(UINT64_C(1) << MIN(level, PGW_DEPTH_MAX),
                      self->leaves_max ? self->leaves_max - 1 - level : UINT64_MAX);
    return leaves;
}

static void measure_trees(pgw_config *self)
{
    uint32_t depth = self->options.max_depth;
    uint32_t leaves = self->options.max_leaves;

    self->leaves_max =
        depth == 0 || depth > PGW_DEPTH_MAX || leaves < UINT64_C(1) << depth ? leaves : 0;
    self->depth_max = leaves ? MIN(depth ? depth : PGW_ANY_DEPTH, leaves - 1) : depth;

    uint64_t nodes = 2 * pgw_most_leaves(self, PGW_ANY_DEPTH) - 1;

    self->node_bytes = nodes <= UINT8_MAX ? 1 : nodes <= UINT16_MAX ? 2 : 4;
}

static void measure_features(pgw_config *self)
{
    const pgw_cuts *cuts = self->info->cuts;
    uint32_t most_listed = 0; /* categories of a feature that is not split one from the rest */

    for (uint32_t feature = 0; feature < cuts->features; feature++) {
        uint32_t bins = cuts->offsets[feature + 1] - cuts->offsets[feature];
        uint32_t code_bytes = pgw_code_bytes(self->info, feature);

        self->coded_features += code_bytes > 0;
        self->code_row_bytes += code_bytes;
        if (code_bytes == 0 && pgw_has_feature(self->info, feature))
            self->listed_entries += self->info->feature_entries[feature];
        self->widest_slots = MAX(self->widest_slots, bins + 1);
        if (!pgw_schema_is_categorical(self->info->schema, feature))
            continue;
        self->categories_max =
            MAX(self->categories_max, MIN(bins, self->options.max_cat_threshold));
        if (bins >= self->options.max_cat_to_onehot && pgw_has_feature(self->info, feature))
            most_listed = MAX(most_listed, bins);
    }
    self->slots = pgw_first_slot(cuts, cuts->features);
    /* Where these bear on nothing, no rows are counted for them, and no model records them. */
    if (most_listed <= PGW_FEW_CATEGORIES)
        self->options.cat_smooth = 0;
    if (most_listed == 0)
        self->options.cat_l2 = self->options.min_data_per_group = 0;
}

/* The rows of a rare class may all be held out, and the model must still have a place for it. */
static float highest_label(const pgw_config *self)
{
    float highest = fmaxf(self->info->label_max, 0);

    for (uint32_t set = 0; set < self->valid_count; set++)
        if (pgw_valid_info(self, set)->table == self->info->table)
            highest = fmaxf(highest, pgw_valid_info(self, set)->label_max);
    return highest;
}

static pgw_status count_outputs(pgw_config *self, pgw_error *error)
{
    const pgw_train_options *options = &self->options;
    const pgw_info *info = self->info;
    pgw_loss *loss = &self->loss;
    const pgw_objective *objective = loss->objective;
    uint32_t named = pgw_schema_categories(info->schema, PGW_LABEL);
    uint32_t given = options->num_class;

    if (objective->by_quantile)
        loss->outputs = loss->parameters.quantiles.count;
    if (options->gradients && objective->task != PGW_MULTICLASS) {
        if (objective->several_targets)
            loss->outputs = given ? given : MAX(info->targets, 1);
        return PGW_OK;
    }
    if (objective->task != PGW_BINARY && objective->task != PGW_MULTICLASS &&
        pgw_has_named_classes(info->schema))
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "the labels are class names, so the objective must be binary:logistic or "
                        "multi:softprob, or a variant of those");
    if (objective->task == PGW_BINARY && named > 2)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "the labels have %u classes, so the objective must be multi:softprob or "
                        "multi:softmax",
                        named);
    if (objective->task != PGW_MULTICLASS)
        return PGW_OK;
    if (named > PGW_CLASSES_MAX || highest_label(self) >= PGW_CLASSES_MAX)
        return PGW_FAIL(error, PGW_ERR_INPUT, "the labels have more classes than the limit of %d",
                        PGW_CLASSES_MAX);
    if (given && given < named)
        return PGW_FAIL(error, PGW_ERR_INPUT, "the labels have %u classes, not %u", named, given);
    loss->outputs = given ? given : MAX(MAX(named, 2), (uint32_t)fmaxf(highest_label(self), 0) + 1);
    return PGW_OK;
}

static pgw_status check_outputs(const pgw_config *self, pgw_error *error)
{
    uint32_t outputs = self->loss.outputs;
    uint32_t base_margins = self->info->base_margins;
    uint64_t trees = (uint64_t)self->options.rounds * self->round_trees;

    if (base_margins && base_margins != outputs)
        return PGW_FAIL(
            error, PGW_ERR_INPUT,
            "a row has %u base margins, but the model needs one for each of its %u outputs",
            base_margins, outputs);
    if (self->valid && outputs > 1 && !pgw_outputs_share_label(&self->loss))
        return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                        "no metric scores several outputs of reg:squarederror, so there can be no "
                        "validation set");
    if (self->round_trees > PGW_ROUND_TREES_MAX)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                        "`num_parallel_tree` gives a round %u trees, more than the limit of %d",
                        self->round_trees, PGW_ROUND_TREES_MAX);
    /* The model file counts trees in 32 bits. */
    if (trees > INT32_MAX)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "the model would have %" PRIu64 " trees, more than the limit of %d", trees,
                        INT32_MAX);
    return PGW_OK;
}

static pgw_status find_largest_group(pgw_config *self, pgw_iter *iter, pgw_error *error)
{
    uint32_t *largest = &self->group_rows_max;

    for (const pgw_page *page;;) {
        PGW_TRY(pgw_iter_next(iter, &page, error));
        if (!page)
            return PGW_OK;
        for (const uint32_t *at = page->groups.offsets;
             at < page->groups.offsets + page->groups.count; at++)
            if (pgw_is_selected(page->selected, at[0]))
                *largest = MAX(*largest, at[1] - at[0]);
        PGW_TRY(pgw_progress(self->engine, "reading groups", page->base_row + page->rows,
                             self->info->table_rows, error));
    }
}

static pgw_status measure_groups(pgw_config *self, pgw_error *error)
{
    pgw_iter_options options = {PGW_KIND_METADATA, .groups = true, .last_pass = true};
    pgw_iter *iter = NULL;
    pgw_status status = pgw_iter_open(self->dataset, &options, &iter, error);

    if (status == PGW_OK)
        status = find_largest_group(self, iter, error);
    pgw_iter_close(iter);
    if (status != PGW_ERR_BUDGET)
        return status;
    /* The plan will refuse this budget too, and name one that is sure to do. */
    self->group_rows_max = self->info->page_rows_max;
    return PGW_OK;
}

pgw_status pgw_config_complete(pgw_config *self, pgw_error *error)
{
    const pgw_train_options *options = &self->options;

    measure_trees(self);
    measure_features(self);
    self->loss = pgw_loss_of(pgw_objective_find(options->objective), pgw_parameters_of(options), 1,
                             options->gradients);
    PGW_TRY(count_outputs(self, error));
    self->round_trees = self->loss.outputs * options->num_parallel_tree;
    PGW_TRY(check_outputs(self, error));
    if (pgw_uses_lambdarank(self))
        PGW_TRY(measure_groups(self, error));
    if (!self->valid)
        return PGW_OK;
    PGW_TRY(pgw_metrics_parse(options->eval_metric, &self->loss, &self->metrics, error));
    for (uint32_t set = 0; set < self->valid_count; set++) {
        pgw_status status = pgw_metrics_check(
            &self->metrics, &self->loss, pgw_valid_info(self, set), "the validation set", error);

        PGW_TRY(pgw_name_the_set(self, set, status, error));
    }
    return PGW_OK;
}

pgw_status pgw_config_compare(const pgw_config *self, pgw_error *error)
{
    const pgw_train_options *options = &self->options;
    const pgw_metric_list *metrics = &self->metrics;
    const struct {
        const char *name;
        uint64_t value;
    } counts[] = {
        {"init_model", self->init_rounds},
        {"rounds", options->rounds},
        {"num_class", self->loss.outputs},
        {"having a validation set", self->valid_count},
        {"eval_metric", metrics->count + options->custom_metric_count},
        {"checkpoint_rounds", options->checkpoint_rounds},
        {"resume", options->resume},
        {"base_score", isnan(options->base_score)},
        {"gradients", options->gradients != NULL},
    };

    /* It and the last two decide the passes that come before the record is compared. */
    PGW_TRY(pgw_ranks_compare(self->engine, options->objective, strlen(options->objective),
                              "objective", error));
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++)
        PGW_TRY(pgw_compare_count(self->engine, counts[i].value, counts[i].name, error));
    for (uint32_t i = 0; i < metrics->count; i++)
        PGW_TRY(pgw_ranks_compare(self->engine, metrics->items[i].name,
                                  strlen(metrics->items[i].name), "eval_metric", error));
    return PGW_OK;
}
