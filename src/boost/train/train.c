/* A trainer from its beginning to its end. */
#include "train/crew.h"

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

pgw_status pgw_training_progress(const pgw_trainer *trainer, pgw_error *error)
{
    const pgw_crew *crew = trainer->crew;
    uint64_t done = crew->run->rounds_done;

    for (uint32_t i = 0; i < crew->count; i++)
        if (!crew->members[i]->retired && crew->members[i]->model)
            done += crew->members[i]->model->record.rounds;
    return pgw_progress(trainer->engine, "training", done, crew->run->rounds, error);
}

pgw_status pgw_take_job(pgw_trainer *trainer, const pgw_run *run, uint32_t job, pgw_error *error)
{
    *trainer = (pgw_trainer){.job = job,
                             .dataset = run->datasets[job],
                             .info = pgw_dataset_info(run->datasets[job]),
                             .lock = PTHREAD_MUTEX_INITIALIZER,
                             .printed.fd = -1};
    trainer->engine = trainer->info->engine;
    PGW_TRY(pgw_take_train_options(&trainer->options, pgw_options_of_job(run, job),
                                   run->options_size, error));
    if (!trainer->options.feature_weights)
        trainer->options.feature_weights = trainer->info->feature_weights;
    return pgw_check_data(trainer->info, &trainer->options, error);
}

pgw_status pgw_set_up(pgw_trainer *trainer, pgw_error *error)
{
    const pgw_train_options *options = &trainer->options;
    pgw_stats stats;

    PGW_TRY(pgw_open_checkpoints(trainer, error));
    PGW_TRY(pgw_load_checkpoint(trainer, &trainer->checkpoint, error));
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
    return pgw_alloc(trainer->engine, &trainer->workspaces, trainer->threads, sizeof(pgw_workspace),
                     "training", error);
}

pgw_status pgw_start(pgw_trainer *trainer, pgw_error *error)
{
    PGW_TRY(pgw_compare_options(trainer, error));
    PGW_TRY(pgw_study_labels(trainer, error));
    PGW_TRY(pgw_find_common_features(trainer, error));
    PGW_TRY(pgw_start_model(trainer, error));
    PGW_TRY(pgw_number_features(trainer, error));
    PGW_TRY(pgw_inherit_init_model(trainer, error));
    PGW_TRY(pgw_begin_record(trainer, error));
    PGW_TRY(pgw_compare_records(trainer, error));
    PGW_TRY(pgw_adopt_checkpoint(trainer, error));
    pgw_model_close(trainer->checkpoint);
    trainer->checkpoint = NULL;
    trainer->crew->run->rounds += trainer->init_rounds;
    if (trainer->model->record.rounds > 0)
        PGW_TRY(pgw_resume(trainer, error));
    trainer->step = pgw_next_round;
    return PGW_OK;
}

static void free_memory(pgw_trainer *trainer)
{
    for (uint32_t i = 0; trainer->workspaces && i < trainer->threads; i++) {
        pgw_free(trainer->workspaces[i].search.best.categories);
        pgw_free(trainer->workspaces[i].search.ranked);
        pgw_free(trainer->workspaces[i].numbers);
    }
    for (uint32_t i = 0; trainer->growers && i < trainer->loss.outputs; i++) {
        pgw_sapling_clear(&trainer->growers[i].sapling);
        pgw_routes_clear(&trainer->growers[i].routes);
        pgw_free(trainer->growers[i].features);
        pgw_free(trainer->growers[i].targets);
    }
    pgw_iter_close(trainer->iter);
    pgw_iter_close(trainer->valid_iter);
    pgw_close_scoring(trainer);
    pgw_forget_init_model(trainer);
    pgw_device_unplan(trainer);
    pgw_state_close(trainer->margins);
    pgw_state_close(trainer->stored.state);
    pgw_free(trainer->stored.discounts);
    pgw_free(trainer->stored.scratch);
    pgw_state_close(trainer->nodes);
    pgw_state_close(trainer->valid_margins);
    pgw_state_close(trainer->valid_nodes);
    pgw_close_gatherer(trainer);
    pgw_subset_close(trainer->subset);
    pgw_free((void *)trainer->rules.categorical);
    pgw_free(trainer->rules.listed);
    pgw_free(trainer->wanted);
    pgw_free(trainer->screen.common);
    pgw_free(trainer->screen.flags);
    pgw_free(trainer->exchange);
    pgw_free(trainer->census);
    pgw_free(trainer->growth.next);
    pgw_free(trainer->node_scratch);
    pgw_free(trainer->copies);
    pgw_free(trainer->arena);
    pgw_free(trainer->buds);
    pgw_free(trainer->workspaces);
    pgw_free(trainer->growers);
}

void pgw_retire(pgw_trainer *trainer)
{
    if (trainer->retired)
        return;
    trainer->retired = true;
    pgw_model_close(trainer->checkpoint);
    free_memory(trainer);
}

pgw_status pgw_dismiss(pgw_trainer *trainer, pgw_status status, pgw_error *error)
{
    status = pgw_end_training(trainer, status, error);
    if (status == PGW_OK) {
        pgw_report_shortfalls(trainer);
        return PGW_OK;
    }
    /* Trees that outgrew the budget say only what their next node needs. */
    if (status == PGW_ERR_BUDGET && trainer->model && trainer->crew->count == 1 &&
        trainer->sure_bytes > pgw_available(trainer->engine))
        status = pgw_require(trainer->engine, trainer->sure_bytes, "trees this deep", error);
    pgw_model_close(trainer->model);
    trainer->model = NULL;
    return status;
}
