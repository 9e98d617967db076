/*
 * The histogram kernel's second phase, for coded columns; see histogram.h.
 *
 * Adding to a slot costs the same however few bins its feature has. So features of few bins share
 * a lane: their bins are the digits of one number, which picks a slot of a joint histogram. Each
 * feature's sums are then taken from that. They are integers, so they come out the same.
 */
#include "pages/histogram.h"

#define CHUNK_ROWS 1024 /* of a tile, interleaved at a time; they stay in L1 */
/* Eight short streams are more than the processor's own prefetch keeps up with. In a short page
 * the same columns of the next are prefetched instead. */
#define PREFETCH_BYTES 1024
#define SHORT_PAGE_ROWS 4096
#define LAYERS_MAX 5 /* of features with two bins and a null slot, more would not fit */

/* A feature for each of the first `count` lanes. */
typedef struct layer {
    uint32_t count;
    uint32_t features[PGW_TILE_LANES];
    pgw_tile_row radices; /* each feature's slots, and 1 in the other lanes */
    uint64_t first_slot;  /* of the first feature, in the job's sums */
    uint32_t slots;       /* from there to the end of the last feature */
} layer;

/* The features that are summed through one tile. With several layers, it is joint. */
typedef struct group {
    pgw_histogrammer *self;
    const pgw_share *share;
    uint32_t stripe;
    uint32_t depth;
    layer layers[LAYERS_MAX];
    uint32_t lane_starts[PGW_TILE_LANES + 1]; /* in the joint histogram */
} group;

/* The job's first feature from `feature` on that some page of the share codes, or PGW_NONE. */
static uint32_t next_coded(const group *lanes, uint32_t feature)
{
    const pgw_histogram_job *job = lanes->self->job;

    for (;; feature++) {
        uint32_t next = PGW_NONE;

        for (uint32_t i = lanes->share->first_page; i < lanes->share->end_page && next != feature;
             i++) {
            const pgw_stripe *stripe = pgw_staged_stripe(&lanes->self->pages[i], lanes->stripe);
            uint32_t at = stripe ? pgw_stripe_seek_coded(stripe, feature) : 0;

            if (stripe && at < stripe->coded_count)
                next = MIN(next, pgw_stripe_coded(stripe)[at].feature);
        }
        if (next >= job->feature_end)
            return PGW_NONE;
        if (!job->features || job->features[next])
            return next;
        feature = next;
    }
}

/* Takes features from `*feature` on, and moves that past them. At the stripe's end there are none.
 */
static layer take_layer(const group *lanes, uint32_t *feature)
{
    layer taken = {.radices = {{1, 1, 1, 1, 1, 1, 1, 1}}};

    for (; *feature != PGW_NONE && taken.count < PGW_TILE_LANES;
         *feature = next_coded(lanes, *feature + 1)) {
        uint64_t begin = pgw_slot_in_job(lanes->self, *feature);
        uint64_t end = pgw_slot_in_job(lanes->self, *feature + 1);

        if (end - begin > PGW_TILE_SLOTS_MAX)
            continue; /* summed with the lists */
        if (taken.count == 0)
            taken.first_slot = begin;
        if (end - taken.first_slot > PGW_TILE_SLOTS_MAX)
            break;
        taken.radices.lanes[taken.count] = (uint16_t)(end - begin);
        taken.features[taken.count++] = *feature;
        taken.slots = (uint32_t)(end - taken.first_slot);
    }
    return taken;
}

/* Adds a layer, if the joint histogram then fits and a target's rows repay taking it apart. */
static bool join_layer(group *lanes, const layer *more)
{
    uint32_t targets = lanes->self->job->targets;
    uint64_t slots_max = MIN(PGW_PRIVATE_SLOTS, 2 * lanes->share->starts[targets] / targets);
    uint32_t starts[PGW_TILE_LANES + 1] = {0};

    if (lanes->depth == LAYERS_MAX || more->count == 0 || more->count > lanes->layers[0].count)
        return false;
    for (uint32_t i = 0; i < PGW_TILE_LANES; i++) {
        uint64_t slots = more->radices.lanes[i];

        for (uint32_t k = 0; k < lanes->depth; k++)
            slots *= lanes->layers[k].radices.lanes[i];
        if (starts[i] + slots > slots_max)
            return false;
        starts[i + 1] = starts[i] + (uint32_t)slots;
    }
    memcpy(lanes->lane_starts, starts, sizeof starts);
    lanes->layers[lanes->depth++] = *more;
    return true;
}

/* One layer's columns in one page. */
typedef struct layer_source {
    pgw_column columns[PGW_TILE_LANES];
    pgw_lane lanes[PGW_TILE_LANES];
} layer_source;

static uint64_t first_slot_in_tile(const group *lanes, uint32_t k, uint32_t lane)
{
    const layer *at = &lanes->layers[k];

    if (lanes->depth > 1)
        return k == lanes->depth - 1 ? lanes->lane_starts[lane] : 0;
    return lane < at->count ? pgw_slot_in_job(lanes->self, at->features[lane]) - at->first_slot : 0;
}

static void find_source(const group *lanes, uint32_t k, const pgw_staged_page *page,
                        layer_source *source)
{
    const layer *at = &lanes->layers[k];
    const pgw_stripe *stripe = pgw_staged_stripe(page, lanes->stripe);

    memset(source->columns, 0, sizeof source->columns);
    if (stripe)
        pgw_stripe_describe(stripe, at->features, at->count, source->columns);
    for (uint32_t i = 0; i < PGW_TILE_LANES; i++) {
        const pgw_column *column = &source->columns[i];

        source->lanes[i] = (pgw_lane){
            .wide = column->bits == 16,
            .null_code = column->codes ? (uint16_t)column->null_code : 0,
            .null_bin = (uint16_t)(at->radices.lanes[i] - 1),
            .first_slot = (uint16_t)first_slot_in_tile(lanes, k, i),
        };
    }
}

static void interleave_rows(const pgw_training_kernels *kernels, const layer_source *source,
                            const layer_source *next, uint32_t base, uint32_t count,
                            pgw_tile_row *rows)
{
    static const uint8_t all_null[CHUNK_ROWS];
    _Alignas(64) uint8_t unpacked[PGW_TILE_LANES][CHUNK_ROWS];
    pgw_lane lanes[PGW_TILE_LANES];

    for (uint32_t i = 0; i < PGW_TILE_LANES; i++) {
        const pgw_column *column = &source->columns[i];

        lanes[i] = source->lanes[i];
        lanes[i].codes = column->codes ? column->codes + (size_t)base / 8 * column->bits : all_null;
        lanes[i].ahead = next && next->columns[i].codes
                             ? next->columns[i].codes + (size_t)base / 8 * column->bits
                             : lanes[i].codes + PREFETCH_BYTES;
        if (column->codes && column->bits < 8) {
            kernels->unpack(lanes[i].codes, count, column->bits, unpacked[i]);
            lanes[i].codes = unpacked[i];
        }
    }
    kernels->interleave(lanes, count, rows);
}

/* Moves the selected rows of a chunk, from `row` on, into the tile. Returns the next one. */
static const uint32_t *place_rows(const pgw_staged_page *staged, const uint32_t *row, size_t base,
                                  size_t count, const pgw_tile_row *chunk, pgw_tile_row *tile)
{
    const uint32_t *places = staged->places;

    for (; row[PGW_END_MARKS - 1] < base + count; row += PGW_END_MARKS)
#pragma GCC unroll 8
        for (size_t i = 0; i < PGW_END_MARKS; i++)
            tile[places[row[i]]] = chunk[row[i] - base];
    for (; *row < base + count; row++)
        tile[places[*row]] = chunk[*row - base];
    return row;
}

/* Puts a page's selected rows in their places in the tile. */
static void fill_tile(const group *lanes, const pgw_staged_page *staged,
                      const layer_source *sources, const layer_source *next, pgw_tile_row *tile)
{
    const pgw_training_kernels *kernels = lanes->self->binning->kernels.training;
    const pgw_page *page = &staged->view->page;
    const uint32_t *places = staged->places;
    bool in_order = lanes->self->job->targets == 1 && staged->selected == page->rows;
    _Alignas(64) pgw_tile_row chunk[CHUNK_ROWS];
    _Alignas(64) pgw_tile_row digits[CHUNK_ROWS];

    for (const uint32_t *row = staged->rows; *row != PGW_NONE;) {
        uint32_t base = *row / 64 * 64;
        uint32_t count = MIN(CHUNK_ROWS, (uint32_t)round_up(page->rows, 64) - base);
        pgw_tile_row *rows = in_order ? tile + places[base] : chunk;

        for (uint32_t k = 0; k < lanes->depth; k++) {
            interleave_rows(kernels, &sources[k],
                            next && page->rows <= SHORT_PAGE_ROWS ? &next[k] : NULL, base, count,
                            k ? digits : rows);
            if (k)
                kernels->append_digits(digits, lanes->layers[k].radices, count, rows);
        }
        row = in_order ? row + MIN(count, page->rows - base)
                       : place_rows(staged, row, base, count, chunk, tile);
    }
}

static void move_sum(pgw_pair *to, pgw_pair *from)
{
    to->grad += from->grad;
    to->hess += from->hess;
    *from = (pgw_pair){0};
}

/* Adds up a lane's joint slots by their last digit, drops that, and so on. Leaves them zero. */
static void move_joint_sums(const group *lanes, uint32_t lane, pgw_pair *joint, pgw_pair *sums)
{
    uint32_t slots = lanes->lane_starts[lane + 1] - lanes->lane_starts[lane];

    for (uint32_t k = lanes->depth; k-- > 0;) {
        const layer *at = &lanes->layers[k];
        uint32_t radix = at->radices.lanes[lane];

        if (lane >= at->count)
            continue;

        pgw_pair *bins = sums + pgw_slot_in_job(lanes->self, at->features[lane]);

        slots /= radix;
        for (uint32_t rest = 0; rest < slots; rest++) {
            pgw_pair *run = joint + rest * radix;
            pgw_pair total = {0};

            for (uint32_t bin = 0; bin < radix; bin++) {
                total.grad += run[bin].grad;
                total.hess += run[bin].hess;
                move_sum(&bins[bin], &run[bin]);
            }
            joint[rest] = total;
        }
    }
    joint[0] = (pgw_pair){0};
}

static void move_private_sums(const group *lanes, pgw_pair *private_sums, pgw_pair *sums)
{
    const layer *first = &lanes->layers[0];

    if (lanes->depth > 1)
        for (uint32_t i = 0; i < first->count; i++)
            move_joint_sums(lanes, i, private_sums + lanes->lane_starts[i], sums);
    else
        for (uint32_t i = 0; i < first->slots; i++)
            move_sum(&sums[first->first_slot + i], &private_sums[i]);
}

/* The codes of the thread's next tile, as far as they have been prefetched. */
typedef struct read_ahead {
    pgw_sum_task task;
    uint32_t feature; /* the tile's first */
    uint32_t page;    /* after the one that these two point into */
    const uint8_t *at;
    const uint8_t *end;
    uint32_t step; /* in bytes, for each row that is summed */
} read_ahead;

/* Spreads the codes over the rows that are free to prefetch them, at a line a row at most. */
static void pace(const group *lanes, read_ahead *ahead)
{
    const pgw_share *next = ahead->task.share;
    int64_t targets = lanes->self->job->targets;
    int64_t rows = lanes->share->starts[targets] - targets * lanes->layers[0].slots / 4;
    uint64_t bytes = 0;

    if (!next)
        return;
    for (uint32_t i = next->first_page; i < next->end_page; i++)
        bytes += (uint64_t)PGW_TILE_LANES * lanes->self->pages[i].view->page.rows;
    ahead->page = next->first_page;
    ahead->step = (uint32_t)MIN(64, divide_up(bytes, MAX(rows, 1)));
}

static void next_page(const pgw_histogrammer *self, read_ahead *ahead)
{
    const pgw_staged_page *page = &self->pages[ahead->page++];
    const pgw_stripe *stripe = pgw_staged_stripe(page, ahead->task.stripe);
    uint32_t at = stripe ? pgw_stripe_seek_coded(stripe, ahead->feature) : 0;

    if (!stripe || at == stripe->coded_count || page->selected == 0)
        return;

    uint32_t start = pgw_stripe_coded(stripe)[at].offset;

    ahead->at = (const uint8_t *)stripe + start;
    ahead->end = ahead->at + MIN(stripe->directory_offset - start, PGW_TILE_LANES * stripe->rows);
}

/* The first rows prefetch the next target's sums, which at deep levels are in no cache. */
static void sum_rows(const group *lanes, uint32_t target, const pgw_tile_row *tile, pgw_pair *sums,
                     read_ahead *ahead)
{
    const pgw_histogrammer *self = lanes->self;
    const pgw_training_kernels *kernels = self->binning->kernels.training;
    const layer *first = &lanes->layers[0];
    const pgw_pair *pairs = lanes->share->pairs;
    uint32_t row = lanes->share->starts[target];
    uint32_t end = lanes->share->starts[target + 1];
    uint32_t count = MIN(end - row, MIN(first->slots, PGW_PRIVATE_SLOTS) / 4);

    kernels->accumulate(tile + row, pairs + row, count, first->count, sums,
                        self->job->sums[(target + 1) % self->job->targets] + first->first_slot, 64);
    while ((row += count) < end) {
        while (ahead->at >= ahead->end && ahead->task.share &&
               ahead->page < ahead->task.share->end_page)
            next_page(self, ahead);

        uint32_t step = ahead->at < ahead->end ? ahead->step : 0;

        count = step ? MIN(end - row, divide_up(ahead->end - ahead->at, step)) : end - row;
        kernels->accumulate(tile + row, pairs + row, count, first->count, sums,
                            step ? ahead->at : (const void *)sums, step);
        if (step)
            ahead->at += (size_t)count * step;
    }
}

static void sum_target(const group *lanes, uint32_t target, const pgw_tile_row *tile,
                       pgw_pair *private_sums, read_ahead *ahead)
{
    pgw_histogrammer *self = lanes->self;
    const pgw_histogram_job *job = self->job;
    const layer *first = &lanes->layers[0];
    pthread_mutex_t *lock = &self->locks[(lanes->stripe * 61 + target) % PGW_SUM_LOCKS];
    uint32_t start = lanes->share->starts[target];
    uint32_t count = lanes->share->starts[target + 1] - start;
    bool shared = self->share_count > 1;
    /* A long run is summed aside too, so that other shares do not wait all that time. */
    bool aside = lanes->depth > 1 ||
                 (shared && first->slots <= PGW_PRIVATE_SLOTS && count >= 2 * first->slots);

    if (count == 0)
        return;
    if (shared && !aside)
        pthread_mutex_lock(lock);
    sum_rows(lanes, target, tile, aside ? private_sums : job->sums[target] + first->first_slot,
             ahead);
    if (shared && aside)
        pthread_mutex_lock(lock);
    if (aside)
        move_private_sums(lanes, private_sums, job->sums[target]);
    if (shared)
        pthread_mutex_unlock(lock);
}

static void prefetch_directory(const group *lanes, uint32_t page)
{
    const pgw_stripe *stripe = pgw_staged_stripe(&lanes->self->pages[page], lanes->stripe);

    for (uint32_t i = 0; stripe && i < MIN(stripe->coded_count, 64); i += 4)
        __builtin_prefetch(pgw_stripe_coded(stripe) + i);
}

static void sum_group(const group *lanes, read_ahead ahead, uint32_t thread)
{
    const pgw_histogrammer *self = lanes->self;
    pgw_tile_row *tile = self->tiles + thread * pgw_tile_rows(self->share_rows);
    layer_source sources[2][LAYERS_MAX]; /* a page's, and the next one's */

    for (uint32_t i = lanes->share->first_page, end = lanes->share->end_page; i <= end; i++) {
        if (i + 1 < end)
            prefetch_directory(lanes, i + 1);
        for (uint32_t k = 0; i < end && k < lanes->depth; k++)
            find_source(lanes, k, &self->pages[i], &sources[i % 2][k]);
        if (i > lanes->share->first_page)
            fill_tile(lanes, &self->pages[i - 1], sources[(i - 1) % 2],
                      i < end ? sources[i % 2] : NULL, tile);
    }
    pace(lanes, &ahead);
    for (uint32_t target = 0; target < self->job->targets; target++)
        sum_target(lanes, target, tile, self->private_sums + (size_t)thread * PGW_PRIVATE_SLOTS,
                   &ahead);
}

void pgw_sum_codes(pgw_histogrammer *self, pgw_sum_task task, pgw_sum_task next, uint32_t thread)
{
    group lanes = {.self = self, .share = task.share, .stripe = task.stripe};
    uint32_t feature = next_coded(
        &lanes, MAX(self->job->feature_begin, self->binning->stripe_starts[task.stripe]));
    layer taken = take_layer(&lanes, &feature);

    while (taken.count > 0) {
        lanes.layers[0] = taken;
        lanes.depth = 1;
        do
            taken = take_layer(&lanes, &feature);
        while (join_layer(&lanes, &taken));
        sum_group(&lanes, (read_ahead){taken.count ? task : next, .feature = taken.features[0]},
                  thread);
    }
}
