/*
 * Screening rare features. In a wide sparse table they have nearly all the bins, yet few of them
 * have enough rows to beat the best split on a common feature. So a level searches the common
 * features first, and then gives histograms only to the rare ones that a bound cannot rule out.
 *
 * One side of any split has only rows in which the feature is present. Let a node's sums be G and
 * H, and over those rows let P be the sum of h, and C that of (g - h G / H)^2 / h. By the
 * Cauchy-Schwarz inequality, the two sides' scores come to at most G^2 / H + C H / (H - P); lambda,
 * alpha and clipping only lower them. To exceed G^2 / H by a lead of T therefore takes
 *
 *     C / T + P / H >= 1.
 *
 * That is a sum over rows. Each row's term is its stake, and a feature whose rows' stakes come to
 * less than 1 cannot win. The bound is exact, so screening never changes a tree.
 */
#include "train/trainer.h"

#define COMMON_FACTOR 16    /* a common feature has this many times the mean number of values */
#define SLOTS_MIN (1 << 18) /* a smaller histogram stays in cache */
#define SLOT_VALUES_MAX 16  /* a fuller one costs little beside its values, and saves passes */
#define RESTING_ROUNDS 8    /* after screening has ruled out too little to pay */
#define TASK_FEATURES 2048
#define COLUMN_BATCH 64

/* A row's ticket is its stake in fixed point, and below that its bud's place among its tree's. */
#define BUD_BITS 8
#define BUD_MASK ((1U << BUD_BITS) - 1)
#define WHOLE_STAKE (1U << (31 - BUD_BITS))

/* What a bud's stakes are made from, in the units of the fixed-point sums. */
typedef struct odds {
    double mean;     /* G / H */
    double per_lead; /* 1 / T */
    double per_hess; /* 1 / H */
} odds;

/* One tree's part of a screening pass. Its arrays lie in the arena. */
typedef struct screening {
    pgw_trainer *trainer;
    uint32_t first_bud;
    uint64_t *stakes;  /* for each feature and bud */
    odds *odds;        /* for each bud */
    uint32_t *tickets; /* for each row of the window */
    uint32_t *page_tickets[PGW_WINDOW_PAGES_MAX];
} screening;

static uint64_t slots_of(const pgw_cuts *cuts, uint32_t feature)
{
    return pgw_first_slot(cuts, feature + 1) - pgw_first_slot(cuts, feature);
}

bool pgw_table_suits_screening(const pgw_trainer *trainer)
{
    const pgw_info *info = trainer->info;

    return trainer->kind == PGW_KIND_GHIST && trainer->slots >= SLOTS_MIN &&
           info->all_entries / pgw_rank_count(trainer->engine) / SLOT_VALUES_MAX <=
               trainer->slots &&
           info->all_entries / info->features * COMMON_FACTOR <=
               MAX(info->table_rows, info->all_rows);
}

static bool fits_arena(const pgw_trainer *trainer, uint64_t buds)
{
    return buds * (trainer->info->features * sizeof(uint64_t) + sizeof(odds)) +
               trainer->screen.window_rows * sizeof(uint32_t) <=
           trainer->arena_slots * sizeof(pgw_pair);
}

pgw_status pgw_find_common_features(pgw_trainer *trainer, pgw_error *error)
{
    const pgw_info *info = trainer->info;
    pgw_screen *screen = &trainer->screen;
    uint64_t common_slots = 0;

    /* No rank screens unless all can. */
    screen->window_rows = screen->common ? trainer->window_rows : INT64_MAX;
    PGW_TRY(
        pgw_agree_on(trainer->engine, PGW_REDUCE_MAX, &screen->window_rows, "screening", error));
    if (!screen->common || screen->window_rows == INT64_MAX)
        return PGW_OK;
    for (uint32_t feature = 0; feature < info->features; feature++) {
        screen->common[feature] =
            info->all_feature_entries[feature] > COMMON_FACTOR * info->all_entries / info->features;
        common_slots += screen->common[feature] ? slots_of(info->cuts, feature) : 0;
    }
    screen->usable = common_slots > 0 && common_slots <= trainer->slots / 4;
    return PGW_OK;
}

static bool may_screen_level(const pgw_trainer *trainer)
{
    uint32_t depth = trainer->buds->depth;

    return trainer->screen.usable && depth <= BUD_BITS &&
           trainer->round.index >= trainer->screen.next_rounds[depth] &&
           fits_arena(trainer, trainer->bud_count);
}

bool pgw_screening_beats_gathering(const pgw_trainer *trainer)
{
    double buds = trainer->bud_count;
    double entries = pgw_round_entries(trainer);
    double arena = (double)trainer->arena_slots;
    /* Gains shrink with depth, so the shortlists are taken to be twice the last level's. */
    bool quicker = 2 * buds * (double)trainer->screen.listed_slots <= entries;
    /* Features keep their places in a histogram, so a scattered shortlist saves no passes. */
    bool few_passes = buds * (double)trainer->slots <= 8 * (entries + 2 * arena);

    return may_screen_level(trainer) && quicker && few_passes;
}

bool pgw_shortlist_common(pgw_trainer *trainer)
{
    pgw_screen *screen = &trainer->screen;
    bool any = false;

    screen->listed_slots = trainer->slots;
    if (!may_screen_level(trainer))
        return false;
    for (uint32_t feature = 0; feature < trainer->info->features; feature++) {
        bool listed = false;

        for (uint32_t i = 0; screen->common[feature] && !listed && i < trainer->loss.outputs; i++)
            listed = !trainer->growers[i].features || trainer->growers[i].features[feature];
        screen->flags[feature] = listed;
        any |= listed;
    }
    trainer->shortlist = any ? screen->flags : NULL;
    return any;
}

static odds odds_of(const pgw_split_rules *rules, const pgw_bud *bud)
{
    double grad = (double)bud->total.grad;
    double hess = (double)bud->total.hess;
    double score_unit = rules->grad_unit * rules->grad_unit / rules->hess_unit;

    if (hess <= 0)
        return (odds){0}; /* it has no split at all */

    double lead =
        pgw_score_to_beat(rules, bud->total, &bud->best) / score_unit - grad * grad / hess;

    return lead > 0 ? (odds){grad / hess, 1 / lead, 1 / hess} : (odds){.per_hess = 1};
}

/* Rounded up. No stake need be more than whole, as that alone keeps the row's features in. */
static uint32_t stake_of(const odds *bud, pgw_pair pair)
{
    if (pair.hess <= 0)
        return pair.grad ? WHOLE_STAKE : 0;

    double hess = (double)pair.hess;
    double excess = (double)pair.grad - hess * bud->mean;
    double stake = excess * excess / hess * bud->per_lead + hess * bud->per_hess;

    return stake < 1 ? (uint32_t)(stake * WHOLE_STAKE) + 1 : WHOLE_STAKE;
}

static void write_tickets(const screening *self, uint32_t page)
{
    const pgw_trainer *trainer = self->trainer;
    const pgw_rows *rows = &trainer->rows[page];
    uint32_t output = trainer->buds[self->first_bud].output;
    uint32_t *tickets = self->page_tickets[page];
    uint32_t numbers[PGW_GRADIENT_ROWS];
    pgw_pair pairs[PGW_GRADIENT_ROWS];

    pgw_target_rows(trainer, page, output, tickets);
    for (uint32_t row = 0; row < rows->page->rows;) {
        uint32_t count = 0;

        for (; row < rows->page->rows && count < PGW_GRADIENT_ROWS; row++) {
            if (tickets[row] == PGW_NONE)
                tickets[row] = 0;
            else
                numbers[count++] = row;
        }
        if (count > 0)
            trainer->kernels->pairs(&trainer->loss, rows, output, numbers, count, pairs);
        for (uint32_t i = 0; i < count; i++) {
            uint32_t *ticket = &tickets[numbers[i]];

            *ticket |= stake_of(&self->odds[self->first_bud + *ticket], pairs[i]) << BUD_BITS;
        }
    }
}

static inline void add_column(const pgw_column column, uint32_t rows, const uint32_t *tickets,
                              uint64_t *stakes)
{
    for (uint32_t row = 0; column.codes && row < rows; row++)
        if (pgw_column_code(&column, row) != column.null_code)
            stakes[tickets[row] & BUD_MASK] += tickets[row] >> BUD_BITS;
    for (uint32_t i = 0; i < column.entry_count; i++) {
        uint32_t ticket = tickets[pgw_column_entry(&column, i).row];

        stakes[ticket & BUD_MASK] += ticket >> BUD_BITS;
    }
}

static void add_stakes(const screening *self, uint32_t page_number, uint32_t begin, uint32_t end)
{
    const pgw_trainer *trainer = self->trainer;
    const pgw_page *page = trainer->window.pages[page_number];
    uint32_t features[COLUMN_BATCH];
    pgw_column columns[COLUMN_BATCH];

    for (uint32_t found;
         (found = pgw_page_columns(page, begin, end, COLUMN_BATCH, features, columns)) > 0;
         begin = features[found - 1] + 1)
        for (uint32_t i = 0; i < found; i++)
            if (!trainer->screen.common[features[i]])
                add_column(columns[i], page->rows, self->page_tickets[page_number],
                           self->stakes + (size_t)features[i] * trainer->bud_count +
                               self->first_bud);
}

static screening lay_out(pgw_trainer *trainer)
{
    screening self = {trainer, .stakes = (uint64_t *)trainer->arena};

    self.odds = (odds *)(self.stakes + (size_t)trainer->info->features * trainer->bud_count);
    self.tickets = (uint32_t *)(self.odds + trainer->bud_count);
    return self;
}

static pgw_status screen_window(pgw_trainer *trainer, pgw_error *error)
{
    screening layout = lay_out(trainer);
    screening *self = &layout;
    uint32_t pages = trainer->window.count;
    uint32_t *tickets = self->tickets;

    (void)error;
    for (uint32_t page = 0; page < pages; tickets += trainer->window.pages[page++]->rows)
        self->page_tickets[page] = tickets;
    for (self->first_bud = 0; self->first_bud < trainer->bud_count; self->first_bud++) {
        const pgw_bud *bud = &trainer->buds[self->first_bud];

        if (self->first_bud > 0 && bud->output == bud[-1].output)
            continue;
#pragma omp parallel num_threads(pgw_whole_team(trainer))
        {
#pragma omp for schedule(dynamic)
            for (uint32_t page = 0; page < pages; page++) {
                if (self->first_bud == 0)
                    pgw_prepare_page(trainer, page);
                write_tickets(self, page);
            }
#pragma omp for schedule(dynamic) nowait
            for (uint32_t begin = 0; begin < trainer->info->features; begin += TASK_FEATURES)
                for (uint32_t page = 0; page < pages; page++)
                    add_stakes(self, page, begin, begin + TASK_FEATURES);
        }
    }
    return PGW_OK;
}

/* Whether some bud that may use the feature has at least that stake in it. */
static bool has_stake(const screening *self, uint32_t feature, uint64_t least)
{
    const pgw_trainer *trainer = self->trainer;
    const uint64_t *stakes = self->stakes + (size_t)feature * trainer->bud_count;

    for (uint32_t i = 0; i < trainer->bud_count; i++)
        if (stakes[i] >= least && pgw_bud_may_use(trainer, &trainer->buds[i], feature))
            return true;
    return false;
}

/*
 * The ranks' stakes come to a whole only if some rank has its share of one. Those of the other
 * features stay as they are, short of a whole on every rank.
 */
static pgw_status add_up_ranks(const screening *self, pgw_error *error)
{
    const pgw_trainer *trainer = self->trainer;
    uint64_t share = howmany(WHOLE_STAKE, pgw_rank_count(trainer->engine));

    for (uint32_t feature = 0; feature < trainer->info->features; feature++)
        trainer->screen.flags[feature] = has_stake(self, feature, share);
    return pgw_exchange_stakes(trainer, trainer->screen.flags, self->stakes, error);
}

static pgw_status list_contenders(pgw_trainer *trainer, pgw_error *error)
{
    const pgw_info *info = trainer->info;
    screening self = lay_out(trainer);
    double start = pgw_seconds();
    pgw_screen *screen = &trainer->screen;

    if (trainer->exchange)
        PGW_TRY(add_up_ranks(&self, error));
    screen->listed_slots = 0;
    for (uint32_t feature = 0; feature < info->features; feature++) {
        bool listed = has_stake(&self, feature, WHOLE_STAKE);

        screen->flags[feature] = listed;
        if (listed || screen->common[feature])
            screen->listed_slots += slots_of(info->cuts, feature);
    }
    if (screen->listed_slots > trainer->slots / 2)
        screen->next_rounds[trainer->buds->depth] = trainer->round.index + 1 + RESTING_ROUNDS;
    trainer->round.histogram_seconds += pgw_seconds() - start;
    trainer->growth.screened = true;
    return pgw_search_features(trainer, error);
}

pgw_status pgw_shortlist_rare(pgw_trainer *trainer, pgw_error *error)
{
    screening self = lay_out(trainer);
    uint32_t features = trainer->info->features;

    memset(self.stakes, 0, (size_t)features * trainer->bud_count * sizeof *self.stakes);
    for (uint32_t feature = 0; feature < features; feature++)
        trainer->screen.flags[feature] = !trainer->screen.common[feature];
    PGW_TRY(pgw_clear_targets(trainer, error));
    for (uint32_t i = 0, target = 0; i < trainer->bud_count; i++) {
        const pgw_bud *bud = &trainer->buds[i];

        if (i > 0 && bud->output != bud[-1].output)
            target = 0;
        trainer->growers[bud->output].targets[bud->node] = target++;
        self.odds[i] = odds_of(&trainer->rules, bud);
    }
    PGW_TRY(pgw_begin_pass(trainer, 0, features, false, error));
    return pgw_await_pass(trainer, screen_window, list_contenders, error);
}
