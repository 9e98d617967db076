/*
 * Spending the budget. Training takes its large memory once, before the first round, so a budget
 * that is too small is refused then. Whatever is left holds resident pages.
 *
 * A trainer joins a crew by taking what no budget changes. The rest is shared out among them all.
 */
#include "plan/needs.h"

#include <pagewood/device.h>

#define KERNEL_SHARE 5 /* the kernel gets one part in this many of the spare */

static const char what[] = "training";

pgw_status pgw_agree_on_arena(pgw_trainer *trainer, pgw_error *error)
{
    return pgw_agree_on(trainer->engine, PGW_REDUCE_MIN, &trainer->arena_slots, "the plan", error);
}

static uint64_t beyond(uint64_t bytes, uint64_t taken)
{
    return bytes - MIN(bytes, taken);
}

/* What is left of `available` once the crew has its least, and room for deep trees. */
static uint64_t spare_of(uint64_t available, uint64_t least, uint64_t deep)
{
    uint64_t spare = beyond(available, least);

    return spare - (deep <= spare ? deep : spare / 2);
}

static uint64_t host_spare(const pgw_crew *crew)
{
    pgw_needs needs = pgw_needs_of(crew);

    return spare_of(pgw_available(crew->members[0]->engine), needs.least, needs.deep);
}

static uint64_t device_spare(const pgw_crew *crew)
{
    pgw_device_needs needs = pgw_device_needs_of(crew);

    return spare_of(pgw_device_available(crew->members[0]->engine), needs.least, needs.deep);
}

/* Gathering a sample pays if it saves reading, or leaves the kernels far fewer rows to pass over.
 */
static pgw_status plan_sample(pgw_trainer *trainer, uint32_t sharers, uint64_t data_bytes,
                              uint64_t headroom, pgw_error *error)
{
    /* Copies are walked outside the sweeps, which keep a crew's exchanges in one order. */
    if (trainer->info->rows == 0 || (pgw_has_peers(trainer) && trainer->crew->count > 1))
        return PGW_OK;

    const pgw_train_options *options = &trainer->options;
    uint64_t available = pgw_available(trainer->engine);
    uint64_t bytes = pgw_sample_bytes(trainer);
    uint64_t copier_bytes =
        2 * (bytes / trainer->info->pages) + 16 * (uint64_t)trainer->info->page_rows_max;
    uint64_t needed = headroom + available / 8 +
                      trainer->crew->count * trainer->threads * copier_bytes + sharers * bytes;

    if ((options->subsample >= 1 && options->colsample_bytree >= 1) || needed > available ||
        (data_bytes + headroom <= available &&
         (options->subsample > 0.25 || data_bytes + needed > available)))
        return PGW_OK;
    PGW_TRY(pgw_alloc(trainer->engine, &trainer->copies, trainer->info->pages, sizeof(pgw_page *),
                      what, error));
    return pgw_subset_create(trainer->dataset, bytes, &trainer->subset, error);
}

/*
 * Gives up the nodes' row state if it would spill with the margins. That suits only a tree whose
 * splits are few, and whose passes read every feature anyway.
 */
static pgw_status plan_nodes(pgw_trainer *trainer, bool levels_fit, pgw_error *error)
{
    const pgw_info *info = trainer->info;
    uint64_t available = pgw_available(trainer->engine) / trainer->crew->count;
    uint64_t window_pages = MIN(trainer->window_rows, PGW_WINDOW_PAGES_MAX);
    uint64_t bytes = (trainer->window_rows + 63 * window_pages) * trainer->loss.outputs;

    if (trainer->node_bytes > 1 || !levels_fit || bytes > available / 16 ||
        pgw_bytes_now(info->disk_bytes, PGW_KIND_GHIST) == 0 ||
        pgw_state_rows(info) * pgw_state_row_bytes(trainer) <= available * 3 / 4)
        return PGW_OK;
    pgw_state_close(trainer->nodes);
    trainer->nodes = NULL;
    return pgw_alloc(trainer->engine, &trainer->node_scratch, bytes, 1, what, error);
}

/* Gives the trainer its least arena, and `share` of the rest that it wants. */
static pgw_status plan_arena(pgw_trainer *trainer, double share, pgw_error *error)
{
    uint64_t least = pgw_arena_bytes_min(trainer);
    bool gathers;
    uint64_t wanted = MAX(least, pgw_arena_bytes_wanted(trainer, &gathers));

    trainer->arena_slots =
        (least + (uint64_t)((double)(wanted - least) * share)) / sizeof(pgw_pair);
    PGW_TRY(pgw_agree_on_arena(trainer, error));
    PGW_TRY(pgw_alloc(trainer->engine, &trainer->arena, trainer->arena_slots, sizeof(pgw_pair),
                      "histograms", error));
    return plan_nodes(trainer, !gathers && trainer->arena_slots * sizeof(pgw_pair) >= wanted,
                      error);
}

/* The windows of a sweep may take half of what is left. */
static void limit_windows(pgw_crew *crew, uint64_t left)
{
    crew->window_pages = MAX(1, left / 2 / MAX(1, pgw_needs_of(crew).sweep));
}

static pgw_status plan_on_cpu(pgw_crew *crew, pgw_error *error)
{
    const pgw_trainer *first = crew->members[0];
    pgw_needs needs = pgw_needs_of(crew);
    uint64_t spare = host_spare(crew);
    uint64_t kernel_bytes = spare / KERNEL_SHARE;

    PGW_TRY(pgw_histogrammer_create(
        first->dataset, pgw_histogrammer_bytes_min(first->dataset) + kernel_bytes * 2 / 3,
        &crew->histogrammer, error));

    uint64_t window_rows = pgw_histogrammer_rows(crew->histogrammer);

    PGW_TRY(
        pgw_alloc(first->engine, &crew->row_scratch, window_rows, needs.scratch_row, what, error));

    /* A level that does not fit costs passes, so histograms come before resident pages. */
    spare -= kernel_bytes;

    uint64_t limit = MAX(spare * 2 / 3, beyond(spare, needs.data));
    double share =
        needs.arenas <= MAX(limit, spare * 7 / 8) ? 1 : (double)limit / (double)needs.arenas;

    for (uint32_t i = 0; i < crew->count; i++) {
        pgw_trainer *trainer = crew->members[i];

        trainer->histogrammer = crew->histogrammer;
        trainer->row_scratch = crew->row_scratch;
        trainer->window_rows = window_rows;
        PGW_TRY(plan_arena(trainer, share, error));
    }
    for (uint32_t i = 0; i < crew->count; i++)
        PGW_TRY(plan_sample(crew->members[i], crew->count - i, needs.data,
                            needs.headroom + needs.sweep, error));
    limit_windows(crew, beyond(pgw_available(first->engine), needs.headroom + needs.deep));
    return PGW_OK;
}

static pgw_status plan_on_device(pgw_crew *crew, pgw_error *error)
{
    pgw_engine *engine = crew->members[0]->engine;
    uint64_t spare = device_spare(crew);
    bool host_walks = false; /* in a sweep, and then holds windows too */

    /* One stream, so that a page is done with once its last user is. */
    PGW_TRY(pgw_stream_open(engine, &crew->stream, error));
    for (uint32_t i = 0; i < crew->count; i++) {
        host_walks |= pgw_gradients_need_host(crew->members[i]);
        crew->members[i]->stream = crew->stream;
        PGW_TRY(pgw_device_plan(crew->members[i], spare / crew->count, error));
    }
    limit_windows(crew, host_walks ? MIN(spare / 8, host_spare(crew)) : spare / 8);
    return PGW_OK;
}

/* Names a budget that is sure to do, and what would make a large one smaller. */
static pgw_status refuse(const pgw_trainer *trainer, uint64_t least, uint64_t deep,
                         pgw_error *error)
{
    uint64_t state = (uint64_t)trainer->info->page_rows_max * pgw_state_row_bytes(trainer);
    const char *cause =
        deep > least ? "the largest trees that this depth allows (most need far less)"
        : state > least / 2
            ? "this many classes in pages of this many rows (fewer page rows need less)"
            : what;

    return pgw_require(trainer->engine, least + deep, cause, error);
}

static uint64_t sure_device_bytes(const pgw_crew *crew)
{
    pgw_device_needs needs = pgw_device_needs_of(crew);

    return needs.least + needs.deep;
}

/*
 * Whether a crew of several can be sure of its deepest trees, and has the arenas that keep its
 * passes few. Where not even a crew of eight would have whole ones, parts will do.
 */
static bool has_room_for_all(const pgw_crew *crew)
{
    pgw_engine *engine = crew->members[0]->engine;
    bool on_device = pgw_is_on_device(crew->members[0]);
    pgw_needs needs = pgw_needs_of(crew);
    uint64_t host = needs.least + needs.deep;
    uint64_t available = (on_device ? pgw_device_available : pgw_available)(engine);
    uint64_t needed = on_device ? sure_device_bytes(crew) : host;

    for (uint32_t i = 0; i < crew->count; i++) {
        const pgw_trainer *trainer = crew->members[i];

        needed += MIN(available / 8,
                      on_device ? pgw_level_bytes(trainer)
                                : pgw_arena_bytes_max(trainer) - pgw_arena_bytes_min(trainer));
    }
    return host <= pgw_available(engine) && needed <= available;
}

/* Opens the last member's walks, and finds what must be available after that. */
static pgw_status find_least(pgw_crew *crew, uint64_t *least, pgw_error *error)
{
    uint64_t fixed;

    crew->shares_pages = crew->count > 1;
    PGW_TRY(pgw_begin_outfit(crew->members[crew->count - 1], &fixed, error));
    *least = fixed + pgw_needs_of(crew).least;
    return PGW_OK;
}

/* The spare with which plan_on_cpu grants all that is wanted, and leaves room for every page. */
static uint64_t resident_spare_on_cpu(const pgw_crew *crew)
{
    const pgw_dataset *dataset = crew->members[0]->dataset;
    pgw_needs needs = pgw_needs_of(crew);
    uint64_t bytes = needs.data + needs.arenas;
    uint64_t kernel_bytes =
        (pgw_histogrammer_bytes_max(dataset) - pgw_histogrammer_bytes_min(dataset)) * 3 / 2;

    return bytes + MIN(kernel_bytes, bytes / (KERNEL_SHARE - 1));
}

pgw_status pgw_plan_budgets(pgw_crew *crew, pgw_budgets *budgets, pgw_error *error)
{
    pgw_trainer *trainer = crew->members[0];
    pgw_engine *engine = trainer->engine;
    pgw_stats stats;
    uint64_t least;

    PGW_TRY(find_least(crew, &least, error));
    pgw_engine_stats(engine, &stats);

    pgw_needs needs = pgw_needs_of(crew);

    budgets->least_bytes = stats.budget_bytes - pgw_available(engine) + least;
    budgets->resident_bytes =
        budgets->least_bytes + needs.deep +
        (pgw_is_on_device(trainer) ? needs.data : resident_spare_on_cpu(crew));
    if (!pgw_is_on_device(trainer))
        return PGW_OK;
    PGW_TRY(pgw_device_open(trainer, error));

    pgw_device_needs device = pgw_device_needs_of(crew);

    budgets->device_least_bytes =
        stats.device_budget_bytes - pgw_device_available(engine) + device.least;
    budgets->device_resident_bytes =
        budgets->device_least_bytes + device.deep + pgw_device_spare_wanted(trainer) + needs.data;
    return PGW_OK;
}

pgw_status pgw_plan_member(pgw_crew *crew, pgw_error *error)
{
    pgw_trainer *trainer = crew->members[crew->count - 1];
    pgw_engine *engine = trainer->engine;
    uint64_t before_walks = pgw_available(engine);
    uint64_t least;

    PGW_TRY(find_least(crew, &least, error));

    uint64_t available = pgw_available(engine);
    uint64_t deep = pgw_deep_tree_bytes(trainer);

    trainer->sure_bytes = before_walks - available + least + deep;
    if (available < least)
        return refuse(trainer, least, deep, error);
    PGW_TRY(pgw_finish_outfit(trainer, error));
    if (pgw_is_on_device(trainer))
        PGW_TRY(pgw_device_open(trainer, error));
    if (crew->count > 1)
        return has_room_for_all(crew) ? PGW_OK
                                      : PGW_FAIL(error, PGW_ERR_BUDGET, "the crew is full");
    /* A refusal names a budget that is sure to do. */
    if (trainer->device && pgw_device_available(engine) < pgw_device_needs_of(crew).least)
        return pgw_device_require(engine, sure_device_bytes(crew), what, error);
    return PGW_OK;
}

/* A caller's own objective is not asked about a round before the last has been reported. */
static bool could_score_late(const pgw_trainer *trainer)
{
    pgw_dataset *valid = trainer->options.valid;

    return valid && pgw_dataset_info(valid)->table == trainer->info->table &&
           !trainer->options.gradients;
}

/* A lone trainer makes two passes at once only if that leaves it most of its spare. */
static bool should_share_alone(pgw_crew *crew)
{
    bool on_device = pgw_is_on_device(crew->members[0]);

    crew->shares_pages = true; /* for the measuring; the caller settles it */

    uint64_t extra = 4 * pgw_needs_of(crew).sweep;

    return could_score_late(crew->members[0]) && host_spare(crew) >= extra &&
           (!on_device || device_spare(crew) >= extra);
}

pgw_status pgw_plan_crew(pgw_crew *crew, pgw_error *error)
{
    crew->shares_pages = crew->count > 1 || should_share_alone(crew);
    for (uint32_t i = 0; i < crew->count; i++)
        crew->members[i]->scores_late = crew->shares_pages && could_score_late(crew->members[i]);
    return (pgw_is_on_device(crew->members[0]) ? plan_on_device : plan_on_cpu)(crew, error);
}

void pgw_unplan_crew(pgw_crew *crew)
{
    pgw_histogrammer_close(crew->histogrammer);
    pgw_free(crew->row_scratch);
    if (crew->stream)
        pgw_stream_close(crew->members[0]->engine, crew->stream);
}
