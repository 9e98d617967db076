#include "train/round.h"

#include "backend/cpu/cpu.h"
#include "backend/cuda/cuda.h"
#include "tree/policy.h"

#include <assert.h>

pgw_status pgw_round_open(pgw_round_driver *self, const pgw_config *config,
                          const pgw_sharing *sharing, pgw_error *error)
{
    pgw_backend base = {pgw_is_on_device(config) ? &pgw_cuda_backend : &pgw_cpu_backend, config,
                        &self->grower, &self->store, .scan = &self->scan};

    self->scan = (pgw_row_scan){&self->store, .report = &self->report};
    self->draw.scan = &self->scan;
    PGW_TRY(pgw_grower_open(&self->grower, config, error));
    PGW_TRY(base.table->open(&base, &self->backend, error));
    self->scheduler.backend = self->backend;
    return pgw_row_store_open(&self->store, &self->grower, sharing, error);
}

void pgw_round_reserve(pgw_round_driver *self, pgw_fixed_memory *memory)
{
    pgw_grower_reserve(&self->grower, memory);
    pgw_row_store_reserve(&self->store, memory);
    pgw_row_scan_reserve(&self->scan, memory);
    pgw_scheduler_reserve(&self->scheduler, memory);
    self->backend->table->reserve(self->backend, memory);
}

void pgw_round_close(pgw_round_driver *self)
{
    pgw_draw_close(&self->draw);
    pgw_row_store_close(&self->store);
    pgw_scheduler_close(&self->scheduler);
    if (self->backend)
        self->backend->table->close(self->backend);
    pgw_row_scan_close(&self->scan);
    pgw_grower_close(&self->grower);
    pgw_free(self->counts);
}

/* The one place where the phase changes. */
static void enter(pgw_round_driver *self, pgw_phase next)
{
    assert(next == self->phase + 1 ||
           (self->phase == PGW_PHASE_SCALES && next == PGW_PHASE_ROOTS) ||
           (self->phase == PGW_PHASE_SPLIT &&
            (next == PGW_PHASE_SEARCH || next == PGW_PHASE_EXPONENTS)) ||
           (self->phase == PGW_PHASE_GROWN && next == PGW_PHASE_IDLE));
    self->phase = next;
    if (next == PGW_PHASE_SEARCH)
        pgw_scheduler_begin(&self->scheduler);
}

void pgw_round_begin(pgw_round_driver *self, uint32_t index)
{
    self->report = (pgw_round){.index = index};
    self->start = pgw_seconds();
    pgw_engine_stats(self->grower.config->engine, &self->stats_at_start);
    pgw_row_store_begin_round(&self->store, index);
    pgw_grower_sample_columns(&self->grower, index);
    enter(self, PGW_PHASE_MARGINS);
}

static bool needs_importances(const pgw_row_store *store)
{
    return store->sampler.state == PGW_SAMPLE_ALL && pgw_samples_by_gradient(store->config);
}

/* As a rule, the round's first pass updates the margins and makes the gradients on its way. */
static bool update_needs_a_pass(const pgw_row_store *store)
{
    if (pgw_is_drawing(store))
        return pgw_is_on_device(store->config);
    return pgw_hands_margins_over(store->config) ||
           (pgw_stored_is_measured(&store->stored) && !needs_importances(store));
}

static pgw_status count_rows(pgw_round_driver *self, pgw_row_measure measure, pgw_error *error)
{
    const pgw_config *config = self->grower.config;

    self->measure = measure;
    PGW_TRY(pgw_alloc(config->engine, &self->counts, pgw_counts_of(config, measure),
                      sizeof(uint64_t), "training", error));
    if (!pgw_is_drawing(&self->store))
        return self->backend->table->count(self->backend, measure, self->counts, error);
    return measure == PGW_BY_RESIDUAL ? pgw_draw_sum_residuals(&self->draw, self->counts, error)
                                      : pgw_draw_count(&self->draw, self->counts, error);
}

/* Adds up the ranks' counts, if the last phase had any made, and puts them to their use. */
static pgw_status use_counts(pgw_round_driver *self, pgw_error *error)
{
    const pgw_config *config = self->grower.config;
    bool for_sample = self->measure == PGW_BY_IMPORTANCE;

    if (!self->counts)
        return PGW_OK;
    PGW_TRY(pgw_allreduce(config->engine, (int64_t *)self->counts,
                          pgw_counts_of(config, self->measure), PGW_REDUCE_SUM,
                          for_sample ? "sampling" : "gradients", error));
    if (for_sample)
        pgw_sampler_set_threshold(&self->store.sampler, self->counts);
    else if (self->measure == PGW_BY_RESIDUAL)
        pgw_smoother_set(&self->store.smoother, self->counts);
    else
        pgw_scale_by_counts(&self->store.scales, self->counts);
    pgw_free(self->counts);
    self->counts = NULL;
    return PGW_OK;
}

static pgw_status split(pgw_round_driver *self, pgw_error *error)
{
    bool coarse;

    PGW_TRY(pgw_count_votes(&self->store.scales, &coarse, error));
    if (coarse) {
        self->scheduler.roots.remedy = 0;
        enter(self, PGW_PHASE_EXPONENTS);
        return PGW_OK;
    }
    PGW_TRY(pgw_expand(&self->grower, error));
    PGW_TRY(pgw_row_store_route(&self->store, error));
    enter(self, self->grower.node_count > 0 ? PGW_PHASE_SEARCH : PGW_PHASE_GROWN);
    return self->backend->table->route(self->backend, error);
}

/* The order of a round. */
static pgw_status step(pgw_round_driver *self, pgw_error *error)
{
    pgw_backend *backend = self->backend;
    const pgw_config *config = backend->config;
    pgw_row_store *store = &self->store;
    pgw_scales *scales = &store->scales;

    PGW_TRY(use_counts(self, error));
    switch (self->phase) {
    case PGW_PHASE_MARGINS:
        enter(self, PGW_PHASE_GRADIENTS);
        return update_needs_a_pass(store) ? backend->table->update(backend, error) : PGW_OK;
    case PGW_PHASE_GRADIENTS:
        enter(self, PGW_PHASE_IMPORTANCE);
        if (config->loss.smoothed && !pgw_keeps_sample(config))
            return count_rows(self, PGW_BY_RESIDUAL, error);
        return pgw_hands_margins_over(config) ? pgw_row_scan_host_gradients(&self->scan, error)
                                              : PGW_OK;
    case PGW_PHASE_IMPORTANCE:
        enter(self, PGW_PHASE_SAMPLE);
        return needs_importances(store) ? count_rows(self, PGW_BY_IMPORTANCE, error) : PGW_OK;
    case PGW_PHASE_SAMPLE:
        pgw_sampler_draw(&store->sampler);
        enter(self, PGW_PHASE_RESIDUALS);
        return pgw_is_drawing(store) ? pgw_draw_copy(&self->draw, error) : PGW_OK;
    case PGW_PHASE_RESIDUALS:
        enter(self, PGW_PHASE_SCALES);
        if (config->loss.smoothed && pgw_keeps_sample(config))
            return count_rows(self, PGW_BY_RESIDUAL, error);
        return PGW_OK;
    case PGW_PHASE_SCALES:
        PGW_TRY(pgw_stored_agree(&store->stored, error));
        pgw_scale_by_bounds(scales, &store->stored, store->ranges,
                            store->sampler.chances.threshold);
        enter(self, scales->were_coarse ? PGW_PHASE_EXPONENTS : PGW_PHASE_ROOTS);
        return PGW_OK;
    case PGW_PHASE_EXPONENTS:
        enter(self, PGW_PHASE_ROOTS);
        return count_rows(self, PGW_BY_EXPONENT, error);
    case PGW_PHASE_ROOTS:
        PGW_TRY(pgw_grower_reset(&self->grower, &scales->loss, error));
        enter(self, PGW_PHASE_SEARCH);
        return PGW_OK;
    case PGW_PHASE_SEARCH:
        if (self->scheduler.stage != PGW_SCHEDULE_DONE)
            return pgw_scheduler_step(&self->scheduler, error);
        enter(self, PGW_PHASE_SPLIT);
        return PGW_OK;
    default:
        assert(self->phase == PGW_PHASE_SPLIT);
        return split(self, error);
    }
}

pgw_status pgw_round_advance(pgw_round_driver *self, pgw_error *error)
{
    for (;;) {
        PGW_TRY(pgw_row_scan_continue(&self->scan, error));
        if (self->scan.pass.advance || self->phase == PGW_PHASE_GROWN ||
            self->phase == PGW_PHASE_IDLE)
            return PGW_OK;
        PGW_TRY(step(self, error));
    }
}

pgw_status pgw_round_end(pgw_round_driver *self, const pgw_numbering *numbering, pgw_model *model,
                         pgw_error *error)
{
    const pgw_config *config = self->grower.config;
    const pgw_stats *before = &self->stats_at_start;
    pgw_round *report = &self->report;
    bool takes_intercepts = report->index == 0 && pgw_outputs_share_label(&config->loss);
    pgw_stats after;

    enter(self, PGW_PHASE_IDLE);
    PGW_TRY(pgw_row_store_end_round(&self->store, error));
    for (uint32_t i = 0; i < config->round_trees; i++) {
        uint32_t output = pgw_output_of(config, i);
        bool takes_intercept = takes_intercepts && i % config->options.num_parallel_tree == 0;

        PGW_TRY(pgw_builder_finish(&self->grower.trees[i].builder, numbering, output,
                                   takes_intercept ? self->store.ranges[output].base : 0, model,
                                   error));
    }
    pgw_engine_stats(config->engine, &after);
    report->sample_rows = self->store.set.copy ? self->store.set.info->rows : 0;
    report->seconds = pgw_seconds() - self->start;
    report->stall_seconds = (double)(after.stall_ns - before->stall_ns) * 1e-9;
    report->bytes_read = after.bytes_read - before->bytes_read;
    report->bytes_to_device = after.bytes_to_device - before->bytes_to_device;
    report->bytes_exchanged = after.bytes_exchanged - before->bytes_exchanged;
    return PGW_OK;
}
