/* Training's options, and its rounds. */
#include "trainer.h"

#include <float.h>
#include <math.h>
#include <omp.h>

double pgw_seconds(void)
{
    return omp_get_wtime();
}

pgw_status pgw_parallel(pgw_engine *engine, uint32_t threads, uint64_t count, pgw_work *work,
                        void *context, pgw_error *error)
{
    pgw_status first = PGW_OK;
    uint64_t next = 0;

    /* The whole team comes, and its surplus idles; see pgw_team. */
#pragma omp parallel num_threads(pgw_team(engine, MIN(threads, count) > 1 ? UINT32_MAX : 1))
    for (uint32_t thread = (uint32_t)omp_get_thread_num(); thread < threads;) {
        uint64_t item = __atomic_fetch_add(&next, 1, __ATOMIC_RELAXED);
        pgw_status none = PGW_OK;
        pgw_error own;

        if (item >= count || __atomic_load_n(&first, __ATOMIC_RELAXED) != PGW_OK)
            break;

        pgw_status status = work(context, item, thread, &own);

        if (status != PGW_OK && __atomic_compare_exchange_n(&first, &none, status, false,
                                                            __ATOMIC_RELAXED, __ATOMIC_RELAXED))
            pgw_error_set(error, status, "%s", own.message);
    }
    return first;
}

static const pgw_train_options defaults = {
    .objective = "reg:squarederror",
    .rounds = 100,
    .max_depth = 6,
    .eta = 0.3,
    .reg_lambda = 1,
    .min_child_weight = 1,
    .base_score = NAN,
    .max_cat_to_onehot = 4,
    .max_cat_threshold = 64,
    .subsample = 1,
    .sampling_method = "uniform",
    .colsample_bytree = 1,
    .colsample_bylevel = 1,
    .colsample_bynode = 1,
};

void pgw_train_defaults_sized(pgw_train_options *options, size_t size)
{
    memset(options, 0, size);
    memcpy(options, &defaults, MIN(size, sizeof defaults));
}

static pgw_status check_numbers(const pgw_train_options *options, pgw_error *error)
{
    const struct {
        const char *name;
        double value;
        bool is_share;
    } numbers[] = {
        {"eta", options->eta, false},
        {"lambda", options->reg_lambda, false},
        {"alpha", options->reg_alpha, false},
        {"gamma", options->gamma, false},
        {"min_child_weight", options->min_child_weight, false},
        {"max_delta_step", options->max_delta_step, false},
        {"subsample", options->subsample, true},
        {"colsample_bytree", options->colsample_bytree, true},
        {"colsample_bylevel", options->colsample_bylevel, true},
        {"colsample_bynode", options->colsample_bynode, true},
    };

    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        double value = numbers[i].value;

        if (numbers[i].is_share ? !(value > 0 && value <= 1) : !(value >= 0 && value <= FLT_MAX))
            return PGW_FAIL(error, PGW_ERR_ARGUMENT, "%s must be %s", numbers[i].name,
                            numbers[i].is_share ? "above 0 and at most 1"
                                                : "finite and not negative");
    }
    return PGW_OK;
}

static pgw_status wrong(const char *message, pgw_error *error)
{
    return PGW_FAIL(error, PGW_ERR_ARGUMENT, "%s", message);
}

static pgw_status check_options(const pgw_train_options *options, pgw_error *error)
{
    pgw_objective objective;

    if (!options->objective || !pgw_objective_find(options->objective, &objective))
        return wrong("the objective must be reg:squarederror, binary:logistic or multi:softprob",
                     error);
    if (!options->sampling_method || (strcmp(options->sampling_method, "uniform") != 0 &&
                                      strcmp(options->sampling_method, "gradient_based") != 0))
        return wrong("sampling_method must be uniform or gradient_based", error);
    if (options->max_depth < 1 || options->max_depth > PGW_DEPTH_MAX)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "max_depth must be from 1 to %d", PGW_DEPTH_MAX);
    if (options->num_class && objective != PGW_SOFTPROB)
        return wrong("num_class is only for multi:softprob", error);
    if (options->num_class == 1 || options->num_class > PGW_CLASSES_MAX)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "num_class must be from 2 to %d", PGW_CLASSES_MAX);
    if (options->rounds == 0)
        return wrong("rounds must be at least 1", error);
    if (options->max_cat_threshold == 0)
        return wrong("max_cat_threshold must be at least 1", error);
    if (fabs(options->base_score) > FLT_MAX)
        return wrong("base_score must be finite", error);
    if (objective == PGW_LOGISTIC && (options->base_score <= 0 || options->base_score >= 1))
        return wrong("base_score must be between 0 and 1 for binary:logistic", error);
    if ((options->checkpoint_rounds || options->resume) && !options->path)
        return wrong("checkpoint_rounds and resume need a path", error);
    return check_numbers(options, error);
}

/* Zero is a value here, so the members that the caller lacks are left at their defaults. */
static pgw_status take_options(pgw_train_options *options, const pgw_train_options *given,
                               size_t size, pgw_error *error)
{
    *options = defaults;
    if (given)
        PGW_TRY(pgw_take_options(options, MIN(size, sizeof *options), given, size, error));
    return check_options(options, error);
}

pgw_status pgw_train_check_sized(const pgw_train_options *options, size_t size, pgw_error *error)
{
    pgw_train_options whole;

    return take_options(&whole, options, size, error);
}

/* `role` is "training" or "validation". */
static pgw_status check_metadata(const pgw_info *info, const char *role, pgw_error *error)
{
    if (!info->has_labels)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "the %s set has no labels: name their column when it is read", role);
    if (info->targets > 1)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "the %s set has %u targets, and this booster learns one: remove \"label\" "
                        "with pgw_dataset_drop, and give one with pgw_writer_amend",
                        role, info->targets);
    if (info->base_margins)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "the %s set has base margins, which this booster cannot use: remove "
                        "\"base_margin\" with pgw_dataset_drop",
                        role);
    return PGW_OK;
}

static pgw_status check_data(const pgw_info *info, const pgw_train_options *options,
                             pgw_error *error)
{
    const pgw_info *valid = options->valid ? pgw_dataset_info(options->valid) : NULL;
    bool any_weight = !options->feature_weights;

    PGW_TRY(check_metadata(info, "training", error));
    if (valid)
        PGW_TRY(check_metadata(valid, "validation", error));
    if (!valid && options->early_stopping)
        return wrong("early_stopping needs a validation set", error);
    if (!info->cuts)
        return wrong("the training set has no binned pages", error);
    if (valid && (!valid->cuts || valid->cuts->fingerprint != info->cuts->fingerprint))
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "the validation set has other cuts than the training set: "
                        "build it with that as its reference");
    for (uint32_t feature = 0; options->feature_weights && feature < info->features; feature++) {
        if (!(options->feature_weights[feature] >= 0 &&
              options->feature_weights[feature] <= FLT_MAX))
            return wrong("feature weights must be finite and not negative", error);
        any_weight |= options->feature_weights[feature] > 0;
    }
    return any_weight ? PGW_OK : wrong("every feature weight is 0", error);
}

static const pgw_row_kernels *kernels_for(pgw_isa isa)
{
#ifdef __x86_64__
    if (isa != PGW_ISA_PLAIN)
        return isa == PGW_ISA_AVX512 ? &pgw_rows_avx512 : &pgw_rows_avx2;
#endif
    (void)isa;
    return &pgw_rows_plain;
}

static pgw_status set_up(pgw_trainer *trainer, pgw_model **checkpoint, pgw_error *error)
{
    const pgw_train_options *options = &trainer->options;
    pgw_stats stats;

    PGW_TRY(pgw_open_checkpoints(trainer, error));
    PGW_TRY(pgw_load_checkpoint(trainer, checkpoint, error));
    pgw_engine_stats(trainer->engine, &stats);
    trainer->kind = stats.device == PGW_DEVICE_CPU ? PGW_KIND_GHIST : PGW_KIND_ELLPACK;
    /* The plan needs the sizes of these pages. */
    PGW_TRY(pgw_dataset_prepare(trainer->dataset, trainer->kind, NULL, error));
    if (options->valid)
        PGW_TRY(pgw_dataset_prepare(options->valid, trainer->kind, NULL, error));

    pgw_objective_find(options->objective, &trainer->loss.objective);
    trainer->threads = stats.threads;
    trainer->kernels = kernels_for(stats.isa);
    trainer->node_bytes = options->max_depth < 8 ? 1 : options->max_depth < 16 ? 2 : 4;
    trainer->rules = (pgw_split_rules){.options = options, .cuts = trainer->info->cuts};
    PGW_TRY(pgw_count_outputs(trainer, error));
    PGW_TRY(pgw_alloc(trainer->engine, &trainer->growers, trainer->loss.outputs, sizeof(pgw_grower),
                      "training", error));
    PGW_TRY(pgw_alloc(trainer->engine, &trainer->workspaces, trainer->threads,
                      sizeof(pgw_workspace), "training", error));
    PGW_TRY(pgw_plan(trainer, error));
    PGW_TRY(pgw_study_labels(trainer, error));
    pgw_find_common_features(trainer);
    PGW_TRY(pgw_model_create(trainer->engine, trainer->info->schema, trainer->loss.objective,
                             trainer->loss.outputs, trainer->base_score, &trainer->model, error));
    if (trainer->loss.objective == PGW_LOGISTIC && trainer->info->label_min < 0)
        trainer->model->negative_label = -1;
    PGW_TRY(pgw_begin_record(trainer, error));
    return *checkpoint ? pgw_adopt_checkpoint(trainer, *checkpoint, error) : PGW_OK;
}

pgw_status pgw_extend_reach(pgw_grower *grower, pgw_error *error)
{
    float largest = 0;

    for (uint32_t node = 0; node < grower->routes.count; node++)
        largest = fmaxf(largest, fabsf(grower->routes.values[node]));
    /* Adding in float32 may round a margin outward. */
    grower->reach += largest + (fabsf(grower->base_margin) + grower->reach + largest) * FLT_EPSILON;
    if (fabsf(grower->base_margin) + grower->reach > FLT_MAX)
        return PGW_FAIL(
            error, PGW_ERR_INPUT,
            "the predictions grow too large for float32: scale the labels down or lower eta");
    return PGW_OK;
}

static pgw_status keep_tree(pgw_trainer *trainer, uint32_t output, pgw_error *error)
{
    pgw_grower *grower = &trainer->growers[output];
    bool takes_intercept = trainer->round.index == 0 && trainer->loss.objective == PGW_SOFTPROB;

    PGW_TRY(pgw_extend_reach(grower, error));
    return pgw_sapling_harvest(&grower->sapling, output, takes_intercept ? grower->base_margin : 0,
                               trainer->model, error);
}

pgw_status pgw_run_round(pgw_trainer *trainer, uint32_t index, pgw_error *error)
{
    pgw_round *round = &trainer->round;
    double start = pgw_seconds();
    pgw_stats before;
    pgw_stats after;

    *round = (pgw_round){.index = index};
    pgw_engine_stats(trainer->engine, &before);
    PGW_TRY(pgw_begin_round(trainer, error));
    round->histogram_seconds = pgw_seconds() - start;
    PGW_TRY(pgw_grow_trees(trainer, error));
    for (uint32_t output = 0; output < trainer->loss.outputs; output++)
        PGW_TRY(keep_tree(trainer, output, error));
    pgw_engine_stats(trainer->engine, &after);
    round->seconds = pgw_seconds() - start;
    round->stall_seconds = (double)(after.stall_ns - before.stall_ns) * 1e-9;
    round->bytes_read = after.bytes_read - before.bytes_read;
    round->bytes_to_device = after.bytes_to_device - before.bytes_to_device;

    return trainer->options.valid ? pgw_score_valid(trainer, error) : PGW_OK;
}

static pgw_status run_rounds(pgw_trainer *trainer, pgw_error *error)
{
    const pgw_train_options *options = &trainer->options;
    const pgw_record *record = &trainer->model->record;

    if (record->rounds > 0)
        PGW_TRY(pgw_resume(trainer, error));
    while (!pgw_training_is_over(trainer)) {
        PGW_TRY(pgw_run_round(trainer, record->rounds, error));
        PGW_TRY(pgw_record_round(trainer, error));
        PGW_TRY(pgw_checkpoint_if_due(trainer, error));
        if (options->on_round)
            options->on_round(options->context, &trainer->round);
        PGW_TRY(pgw_progress(trainer->engine, "training", record->rounds, options->rounds, error));
    }
    return PGW_OK;
}

pgw_status pgw_train_sized(pgw_dataset *dataset, const pgw_train_options *options, size_t size,
                           pgw_model **model, pgw_error *error)
{
    /* On the stack, so that a budget of any size gets as far as being told what is needed. */
    pgw_trainer trainer = {.dataset = dataset,
                           .info = pgw_dataset_info(dataset),
                           .lock = PTHREAD_MUTEX_INITIALIZER,
                           .printed.fd = -1};
    pgw_model *checkpoint = NULL;
    pgw_status status;

    *model = NULL;
    trainer.engine = trainer.info->engine;
    PGW_TRY(take_options(&trainer.options, options, size, error));
    if (!trainer.options.feature_weights)
        trainer.options.feature_weights = trainer.info->feature_weights;
    PGW_TRY(check_data(trainer.info, &trainer.options, error));

    status = set_up(&trainer, &checkpoint, error);
    pgw_model_close(checkpoint);
    if (status == PGW_OK)
        status = run_rounds(&trainer, error);
    pgw_unplan(&trainer);
    status = pgw_end_training(&trainer, status, error);
    if (status == PGW_OK) {
        *model = trainer.model;
        return PGW_OK;
    }
    /* Trees that outgrew the budget say only what their next node needs. */
    if (status == PGW_ERR_BUDGET && trainer.model &&
        trainer.sure_bytes > pgw_available(trainer.engine))
        status = pgw_require(trainer.engine, trainer.sure_bytes, "trees this deep", error);
    pgw_model_close(trainer.model);
    return status;
}
