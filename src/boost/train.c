/* A run from its beginning to its end. */
#include "trainer.h"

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

    trainer->threads = stats.threads;
    trainer->kernels = kernels_for(stats.isa);
    trainer->node_bytes = options->max_depth < 8 ? 1 : options->max_depth < 16 ? 2 : 4;
    trainer->rules = (pgw_split_rules){.options = options, .cuts = trainer->info->cuts};
    PGW_TRY(pgw_admit_init_model(trainer, error));
    PGW_TRY(pgw_choose_loss(trainer, error));
    PGW_TRY(pgw_choose_metrics(trainer, error));
    PGW_TRY(pgw_alloc(trainer->engine, &trainer->growers, trainer->loss.outputs, sizeof(pgw_grower),
                      "training", error));
    PGW_TRY(pgw_alloc(trainer->engine, &trainer->workspaces, trainer->threads,
                      sizeof(pgw_workspace), "training", error));
    PGW_TRY(pgw_plan(trainer, error));
    PGW_TRY(pgw_study_labels(trainer, error));
    pgw_find_common_features(trainer);
    PGW_TRY(pgw_start_model(trainer, error));
    PGW_TRY(pgw_number_features(trainer, error));
    PGW_TRY(pgw_inherit_init_model(trainer, error));
    PGW_TRY(pgw_begin_record(trainer, error));
    return *checkpoint ? pgw_adopt_checkpoint(trainer, *checkpoint, error) : PGW_OK;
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
    PGW_TRY(pgw_take_train_options(&trainer.options, options, size, error));
    if (!trainer.options.feature_weights)
        trainer.options.feature_weights = trainer.info->feature_weights;
    PGW_TRY(pgw_check_data(trainer.info, &trainer.options, error));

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
