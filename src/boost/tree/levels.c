/*
 * Growing a round's trees a level at a time. One pass sums the smaller child of every split, and
 * the larger is its parent less that. If a level's histograms do not fit the arena, every node is
 * summed, a group of features or nodes to a pass; such a pass reads only its own features' blocks.
 * A level that is screened is worked in that way twice, each time for a shortlist of features.
 */
#include "train/trainer.h"

#include <omp.h>

#define TASK_SLOTS 4096 /* of a histogram, searched by one thread at a time */
#define CLEAR_SLOTS 16384

static const char what[] = "the nodes of a level";

/* The histogram kernel's context: one tree's part of a group. */
typedef struct summing {
    pgw_trainer *trainer;
    uint32_t output;
    bool first; /* for this window */
    pgw_pair *total;
} summing;

uint32_t pgw_feature_of_slot(const pgw_cuts *cuts, uint64_t slot)
{
    uint32_t low = 0;
    uint32_t high = cuts->features + 1;

    while (low + 1 < high) {
        uint32_t middle = low + (high - low) / 2;

        if (pgw_first_slot(cuts, middle) <= slot)
            low = middle;
        else
            high = middle;
    }
    return low;
}

static void add_atomically(pgw_pair *sum, pgw_pair more)
{
    __atomic_fetch_add(&sum->grad, more.grad, __ATOMIC_RELAXED);
    __atomic_fetch_add(&sum->hess, more.hess, __ATOMIC_RELAXED);
}

static void select_rows(void *context, uint32_t page, uint32_t *targets)
{
    const summing *self = context;
    pgw_trainer *trainer = self->trainer;

    if (self->first)
        pgw_prepare_page(trainer, page);
    pgw_target_rows(trainer, page, self->output, targets);
    if (self->total && trainer->scales.voting)
        add_atomically(&trainer->scales.votes,
                       trainer->kernels->vote(&trainer->loss, &trainer->rows[page], self->output));
}

static void make_gradients(void *context, uint32_t page, const uint32_t *rows, uint32_t count,
                           pgw_pair *pairs)
{
    const summing *self = context;
    const pgw_trainer *trainer = self->trainer;
    pgw_pair total = {0};

    trainer->kernels->pairs(&trainer->loss, &trainer->rows[page], self->output, rows, count, pairs);
    if (!self->total)
        return;
    for (uint32_t i = 0; i < count; i++)
        total = pgw_pair_add(total, pairs[i]);
    add_atomically(self->total, total);
}

uint32_t pgw_end_of_tree(const pgw_group *self, uint32_t begin, uint32_t *summed)
{
    uint32_t end = begin;

    for (*summed = 0; end < self->bud_count && self->buds[end].output == self->buds[begin].output;
         end++)
        *summed += !self->buds[end].derived;
    return end;
}

static pgw_status sum_window(pgw_trainer *trainer, pgw_error *error)
{
    const pgw_group *self = &trainer->growth.group;
    pgw_pair *const *sums = self->sums;

    for (uint32_t begin = 0, end; begin < self->bud_count; begin = end) {
        pgw_bud *first = &self->buds[begin];
        summing context = {trainer, first->output, begin == 0,
                           self->totalling ? &first->total : NULL};
        pgw_histogram_job job = {
            .feature_begin = self->feature_begin,
            .feature_end = self->feature_end,
            .features =
                trainer->shortlist ? trainer->shortlist : trainer->growers[first->output].features,
            .sums = sums,
            .select = select_rows,
            .gradients = make_gradients,
            .context = &context,
        };

        end = pgw_end_of_tree(self, begin, &job.targets);
        PGW_TRY(pgw_histogram_add(trainer->histogrammer, &trainer->window, &job, error));
        sums += job.targets;
    }
    return PGW_OK;
}

static pgw_status aim_at_buds(pgw_group *self, pgw_error *error)
{
    uint32_t target = 0;

    PGW_TRY(pgw_clear_targets(self->trainer, error));
    self->sum_count = 0;
    for (const pgw_bud *bud = self->buds; bud < self->buds + self->bud_count; bud++) {
        if (bud > self->buds && bud->output != bud[-1].output)
            target = 0;
        if (!bud->derived) {
            self->trainer->growers[bud->output].targets[bud->node] = target++;
            self->sums[self->sum_count++] = pgw_sums_of(self, bud);
        }
    }
    return PGW_OK;
}

static void clear_all(const pgw_group *self)
{
    uint64_t pieces = howmany(self->slots, CLEAR_SLOTS);

#pragma omp parallel for schedule(static) num_threads(pgw_whole_team(self->trainer))
    for (uint64_t i = 0; i < self->sum_count * pieces; i++) {
        uint64_t start = i % pieces * CLEAR_SLOTS;

        memset(self->sums[i / pieces] + start, 0,
               MIN(CLEAR_SLOTS, self->slots - start) * sizeof(pgw_pair));
    }
}

static void clear_shortlisted(const pgw_group *self)
{
    const pgw_cuts *cuts = self->trainer->info->cuts;

#pragma omp parallel for schedule(dynamic, 64) num_threads(pgw_whole_team(self->trainer))
    for (uint32_t feature = self->feature_begin; feature < self->feature_end; feature++) {
        uint64_t start = pgw_first_slot(cuts, feature);

        for (uint32_t i = 0; self->trainer->shortlist[feature] && i < self->sum_count; i++)
            memset(self->sums[i] + (start - self->first_slot), 0,
                   (pgw_first_slot(cuts, feature + 1) - start) * sizeof(pgw_pair));
    }
}

/* Searches the features that begin in one piece of a bud's histogram. */
static void search_piece(const pgw_group *self, pgw_bud *bud, uint64_t piece, pgw_search *search)
{
    const pgw_trainer *trainer = self->trainer;
    const pgw_cuts *cuts = trainer->info->cuts;
    uint64_t start = self->first_slot + piece * TASK_SLOTS;
    uint32_t feature = piece ? pgw_feature_of_slot(cuts, start - 1) + 1 : self->feature_begin;

    pgw_search_begin(search, bud->total);
    for (; feature < self->feature_end && pgw_first_slot(cuts, feature) < start + TASK_SLOTS;
         feature++) {
        uint64_t slot = pgw_first_slot(cuts, feature) - self->first_slot;
        uint32_t bins = cuts->offsets[feature + 1] - cuts->offsets[feature];
        pgw_pair *sums = pgw_sums_of(self, bud) + slot;

        if (bud->derived) {
            const pgw_pair *sibling = pgw_sums_of(self, bud - 1) + slot;

            for (uint32_t bin = 0; bin < bins; bin++)
                sums[bin] = pgw_pair_subtract(sums[bin], sibling[bin]);
        }
        if (pgw_is_shortlisted(trainer, feature) && pgw_bud_may_use(trainer, bud, feature))
            pgw_search_feature(search, feature, sums, NULL, bins);
    }
    if (search->best.gain > 0) {
        pthread_mutex_lock(&self->trainer->lock);
        pgw_candidate_merge(&bud->best, &search->best);
        pthread_mutex_unlock(&self->trainer->lock);
    }
}

pgw_status pgw_search_group(const pgw_group *self, pgw_error *error)
{
    pgw_trainer *trainer = self->trainer;
    uint64_t pieces = howmany(self->slots, TASK_SLOTS);

    if (trainer->device)
        return pgw_device_search_group(self, error);
#pragma omp parallel for schedule(dynamic) num_threads(pgw_whole_team(trainer))
    for (uint64_t i = 0; i < self->bud_count * pieces; i++)
        if (self->buds[i % self->bud_count].splittable)
            search_piece(self, &self->buds[i % self->bud_count], i / self->bud_count,
                         &trainer->workspaces[omp_get_thread_num()].search);
    return PGW_OK;
}

/* The most features from `begin` on whose slots come to at most `slots`, in whole stripes if it
 * can. */
static uint32_t end_of_range(const pgw_cuts *cuts, uint32_t begin, uint64_t slots)
{
    uint32_t end = pgw_feature_of_slot(cuts, pgw_first_slot(cuts, begin) + slots);

    return end < cuts->features && end - begin >= 32 ? end / 8 * 8 : end;
}

static uint32_t next_shortlisted(const pgw_trainer *trainer, uint32_t feature)
{
    while (feature < trainer->info->features && !pgw_is_shortlisted(trainer, feature))
        feature++;
    return feature;
}

static bool level_fits(const pgw_trainer *trainer)
{
    return trainer->bud_count <= trainer->arena_slots / trainer->slots;
}

void pgw_forget_histograms(pgw_trainer *trainer)
{
    uint32_t kept = 0;

    for (uint32_t i = 0; i < trainer->bud_count; i++) {
        pgw_bud bud = trainer->buds[i];

        bud.histogram = PGW_NONE;
        bud.derived = false;
        if (bud.splittable)
            trainer->buds[kept++] = bud;
    }
    trainer->bud_count = kept;
}

/* Gives the other buds the places in the arena that derived ones do not hold. */
static pgw_status place_histograms(pgw_trainer *trainer, pgw_bud *buds, uint32_t count,
                                   pgw_error *error)
{
    uint32_t next = 0;
    bool *held;

    PGW_TRY(pgw_alloc(trainer->engine, &held, count, sizeof *held, what, error));
    for (uint32_t i = 0; i < count; i++)
        if (buds[i].derived && buds[i].histogram < count)
            held[buds[i].histogram] = true;
    for (uint32_t i = 0; i < count; i++) {
        while (!buds[i].derived && held[next])
            next++;
        if (!buds[i].derived)
            buds[i].histogram = next++;
    }
    pgw_free(held);
    return PGW_OK;
}

static pgw_training_step begin_level, sum_next_features, end_level;

static pgw_status search_sums(pgw_trainer *trainer, pgw_error *error)
{
    pgw_group *group = &trainer->growth.group;
    double start = pgw_seconds();

    if (trainer->device)
        PGW_TRY(pgw_device_end_sums(trainer, error));
    trainer->round.histogram_seconds += pgw_seconds() - start;
    start = pgw_seconds();
    PGW_TRY(pgw_exchange_sums(group, error));
    trainer->round.exchange_seconds += trainer->exchange ? pgw_seconds() - start : 0;
    group->totalling = false;

    PGW_TRACE_SCOPE(trainer->engine, "split search", -1);

    start = pgw_seconds();
    PGW_TRY(pgw_search_group(group, error));
    if (group->buds->depth == 0)
        PGW_TRY(pgw_study_roots(group, error));
    trainer->round.split_seconds += pgw_seconds() - start;
    trainer->step = sum_next_features;
    return PGW_OK;
}

static pgw_status sum_group(pgw_group *self, pgw_error *error)
{
    pgw_trainer *trainer = self->trainer;
    double start = pgw_seconds();

    PGW_TRY(aim_at_buds(self, error));
    PGW_TRY(pgw_begin_pass(trainer, self->feature_begin, self->feature_end,
                           self->slots == trainer->slots, error));
    if (trainer->device)
        PGW_TRY(pgw_device_begin_sums(trainer, error));
    else if (trainer->shortlist)
        clear_shortlisted(self);
    else
        clear_all(self);
    trainer->round.histogram_seconds += pgw_seconds() - start;
    return pgw_await_pass(trainer, trainer->device ? pgw_device_sum_window : sum_window,
                          search_sums, error);
}

/* Moves the group on to the buds after its own, and back to the first features. */
static pgw_status take_next_buds(pgw_trainer *trainer, pgw_error *error)
{
    pgw_growth *growth = &trainer->growth;
    pgw_bud *buds = growth->group.buds + growth->group.bud_count;
    uint64_t left = (uint64_t)(trainer->buds + trainer->bud_count - buds);
    /* A pass over fewer than 8 features would read them with their stripe anyway. */
    uint64_t least_slots = MAX(trainer->widest_slots, MIN(trainer->slots, 8 * 257));
    uint64_t buds_max = MAX(1, trainer->arena_slots / least_slots);

    if (left == 0) {
        trainer->step = trainer->shortlist && !growth->screened ? pgw_shortlist_rare : end_level;
        return PGW_OK;
    }
    growth->group =
        (pgw_group){trainer, buds, (uint32_t)MIN(buds_max, left), .sums = growth->group.sums,
                    .totalling = buds->depth == 0 && !growth->screened};
    trainer->step = sum_next_features;
    return place_histograms(trainer, buds, growth->group.bud_count, error);
}

static pgw_status sum_next_features(pgw_trainer *trainer, pgw_error *error)
{
    const pgw_cuts *cuts = trainer->info->cuts;
    pgw_group *self = &trainer->growth.group;

    self->feature_begin = next_shortlisted(trainer, self->feature_end);
    if (self->feature_begin == cuts->features)
        return take_next_buds(trainer, error);
    self->feature_end =
        end_of_range(cuts, self->feature_begin, trainer->arena_slots / self->bud_count);
    while (!pgw_is_shortlisted(trainer, self->feature_end - 1))
        self->feature_end--;
    self->first_slot = pgw_first_slot(cuts, self->feature_begin);
    self->slots = pgw_first_slot(cuts, self->feature_end) - self->first_slot;
    return sum_group(self, error);
}

pgw_status pgw_search_features(pgw_trainer *trainer, pgw_error *error)
{
    trainer->growth.group.buds = trainer->buds;
    trainer->growth.group.bud_count = 0;
    return take_next_buds(trainer, error);
}

pgw_status pgw_split_bud(pgw_trainer *trainer, const pgw_bud *bud, pgw_bud children[2],
                         pgw_error *error)
{
    pgw_status status;
    uint32_t left;

    pthread_mutex_lock(&trainer->lock);
    status = pgw_sapling_split(trainer->engine, &trainer->growers[bud->output].sapling,
                               &trainer->rules, bud->node, bud->total, &bud->best, &left, error);
    pthread_mutex_unlock(&trainer->lock);

    for (uint32_t side = 0; side < 2; side++) {
        pgw_pair total = side ? pgw_pair_subtract(bud->total, bud->best.left) : bud->best.left;

        children[side] = (pgw_bud){
            .total = total,
            .output = bud->output,
            .node = left + side,
            .depth = bud->depth + 1,
            .path = 2 * bud->path + side,
            .histogram = PGW_NONE,
            .splittable = bud->depth + 1 < trainer->options.max_depth &&
                          pgw_can_split(&trainer->rules, total),
        };
    }
    return status;
}

/* Splits the level's buds, and puts the next level's in `next`. */
static pgw_status split_level(pgw_trainer *trainer, pgw_bud *next, uint32_t *count,
                              pgw_error *error)
{
    for (const pgw_bud *bud = trainer->buds; bud < trainer->buds + trainer->bud_count; bud++) {
        pgw_bud children[2];

        if (bud->depth == 0)
            PGW_TRY(pgw_sapling_plant(trainer->engine, &trainer->growers[bud->output].sapling,
                                      &trainer->rules, bud->total, error));
        if (!pgw_candidate_is_worthwhile(&trainer->rules, bud->total, &bud->best))
            continue;
        PGW_TRY(pgw_split_bud(trainer, bud, children, error));
        trainer->stumps.any_split = true;

        /* If the larger child cannot be split, neither can the smaller. */
        bool larger = children[1].total.hess > children[0].total.hess;

        if (children[larger].splittable) {
            children[larger].derived = true;
            children[larger].histogram = bud->histogram;
            next[(*count)++] = children[!larger];
            next[(*count)++] = children[larger];
        }
    }
    return PGW_OK;
}

static pgw_status end_level(pgw_trainer *trainer, pgw_error *error)
{
    pgw_growth *growth = &trainer->growth;
    uint32_t next_count = 0;
    bool coarse;

    trainer->shortlist = NULL;
    PGW_TRY(pgw_count_votes(trainer, &coarse, error));
    if (coarse) {
        pgw_free(growth->next);
        growth->next = NULL;
        trainer->stumps.remedies = 0;
        return pgw_count_exponents(trainer, error);
    }
    PGW_TRY(split_level(trainer, growth->next, &next_count, error));
    pgw_free(trainer->buds);
    trainer->buds = growth->next;
    trainer->bud_count = next_count;
    growth->next = NULL;
    if (!growth->parents_kept || !level_fits(trainer))
        pgw_forget_histograms(trainer);
    trainer->step = begin_level;
    return PGW_OK;
}

static void ready_buds(pgw_trainer *trainer, uint32_t *categories)
{
#pragma omp parallel for schedule(dynamic)                                                         \
    num_threads(pgw_whole_team(trainer)) if (trainer->options.colsample_bynode < 1)
    for (uint32_t i = 0; i < trainer->bud_count; i++) {
        pgw_bud *bud = &trainer->buds[i];

        bud->choice = pgw_choose_node_features(trainer, bud);
        bud->best =
            (pgw_candidate){.categories = categories + (size_t)i * trainer->rules.categories_max};
    }
}

pgw_status pgw_search_level(pgw_trainer *trainer, pgw_error *error)
{
    pgw_growth *growth = &trainer->growth;

    if (trainer->bud_count == 0) {
        trainer->step = begin_level;
        return PGW_OK;
    }

    bool screening = pgw_shortlist_common(trainer);

    /* Shortlists differ from level to level, so nothing can be derived from a parent's sums. */
    if (screening)
        pgw_forget_histograms(trainer);

    uint64_t buds = trainer->bud_count;

    *growth = (pgw_growth){.parents_kept = !screening && level_fits(trainer)};
    /* The level's two other arrays are only needed as long, so they go behind the next buds. */
    PGW_TRY(pgw_alloc(trainer->engine, &growth->next, buds,
                      2 * sizeof(pgw_bud) + sizeof(pgw_pair *) +
                          trainer->rules.categories_max * sizeof(uint32_t),
                      what, error));
    growth->group.sums = (pgw_pair **)(growth->next + 2 * buds);
    ready_buds(trainer, (uint32_t *)(growth->group.sums + buds));
    return pgw_search_features(trainer, error);
}

/* Of any level but the first. */
static pgw_status begin_level(pgw_trainer *trainer, pgw_error *error)
{
    trainer->step = trainer->bud_count > 0 ? pgw_search_level : pgw_end_round;
    PGW_TRY(pgw_update_routes(trainer, error));
    if (trainer->bud_count > 0 && !trainer->device &&
        pgw_buds_are_small(trainer, trainer->bud_count,
                           trainer->options.max_depth - trainer->buds->depth) &&
        !pgw_screening_beats_gathering(trainer))
        trainer->step = pgw_finish_small_buds;
    return PGW_OK;
}

pgw_status pgw_grow_trees(pgw_trainer *trainer, pgw_error *error)
{
    trainer->bud_count = trainer->loss.outputs;
    PGW_TRY(pgw_grow(trainer->engine, &trainer->buds, trainer->bud_count, sizeof(pgw_bud), what,
                     error));
    for (uint32_t output = 0; output < trainer->loss.outputs; output++) {
        trainer->buds[output] = (pgw_bud){.output = output, .path = 1, .splittable = true};
        PGW_TRY(pgw_sapling_plant(trainer->engine, &trainer->growers[output].sapling,
                                  &trainer->rules, (pgw_pair){0}, error));
    }
    PGW_TRY(pgw_search_level(trainer, error));
    /* Its pass is begun now, so that it is in the sweep that scores the last round. */
    return trainer->step(trainer, error);
}
