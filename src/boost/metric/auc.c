/*
 * An external sort: points that outgrow memory go to a scratch file in sorted runs, which are then
 * merged. So the rows are seen once, however their scores crowd together.
 *
 * The curve takes one step for each distinct score, whose weights are summed as integers. Neither
 * the length of the runs nor the order of the rows can change the area. With several ranks, each
 * sorts its own points, and all then follow the one curve of everyone's.
 */
#include "metric/auc.h"

#include "math/arithmetic.h"
#include "math/exact_sum.h"

#include <float.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#define DIGIT_BITS 12
#define WAYS_MAX 256        /* runs that are merged at once */
#define PIECE_POINTS_MIN 64 /* that are read from a run at a time */
#define WEIGHT_BITS 84      /* keeps a float32 1e-16 times the largest whole, and sums 2^42 rows */
#define PROGRESS_POINTS (1 << 20)

static const char *name_of(const pgw_auc *self)
{
    return self->kind == PGW_ROC_CURVE ? "the metric auc" : "the metric aucpr";
}

pgw_status pgw_auc_open(pgw_auc *self, pgw_engine *engine, pgw_curve kind, uint32_t outputs,
                        float weight_max, uint32_t capacity, pgw_error *error)
{
    *self =
        (pgw_auc){engine, kind, PTHREAD_MUTEX_INITIALIZER, outputs, weight_max, capacity, .fd = -1};
    PGW_TRY(
        pgw_alloc(engine, &self->points, capacity, sizeof(pgw_auc_point), name_of(self), error));
    return pgw_alloc(engine, &self->spare, capacity, sizeof(pgw_auc_point), name_of(self), error);
}

void pgw_auc_close(pgw_auc *self)
{
    if (self->engine && self->fd >= 0)
        close(self->fd);
    pgw_free(self->points);
    pgw_free(self->spare);
}

static inline uint64_t place_of(const pgw_auc_point *point)
{
    return (uint64_t)point->output << 32 | point->key;
}

static void sort_points(pgw_auc *self)
{
    uint64_t highest = ((uint64_t)self->outputs << 32) - 1;

    for (int shift = 0; highest >> shift; shift += DIGIT_BITS) {
        uint32_t starts[(1 << DIGIT_BITS) + 1] = {0};
        pgw_auc_point *from = self->points;

        for (uint32_t i = 0; i < self->count; i++)
            starts[(place_of(&from[i]) >> shift) % (1 << DIGIT_BITS) + 1]++;
        for (uint32_t digit = 1; digit < 1 << DIGIT_BITS; digit++)
            starts[digit] += starts[digit - 1];
        for (uint32_t i = 0; i < self->count; i++)
            self->spare[starts[(place_of(&from[i]) >> shift) % (1 << DIGIT_BITS)]++] = from[i];
        self->points = self->spare;
        self->spare = from;
    }
}

/* Moves the points in memory to the file, at the point numbered `*position`, and advances that. */
static pgw_status write_points(pgw_auc *self, uint64_t *position, pgw_error *error)
{
    PGW_TRY(pgw_scratch_write(self->engine, self->fd, self->points,
                              self->count * sizeof(pgw_auc_point),
                              *position * sizeof(pgw_auc_point), error));
    *position += self->count;
    self->count = 0;
    return PGW_OK;
}

/* Every run but the last has self->capacity points. */
static pgw_status spill_run(pgw_auc *self, pgw_error *error)
{
    if (self->fd < 0) {
        int fd;

        PGW_TRY(pgw_scratch_open(self->engine, &fd, error));
        self->fd = fd;
    }
    sort_points(self);
    return write_points(self, &self->spilled, error);
}

static pgw_status add_locked(pgw_auc *self, const pgw_auc_point *points, uint32_t count,
                             pgw_error *error)
{
    for (uint32_t i = 0; i < count; i++) {
        if (self->count == self->capacity)
            PGW_TRY(spill_run(self, error));
        self->points[self->count++] = points[i];
    }
    return PGW_OK;
}

pgw_status pgw_auc_add(pgw_auc *self, const pgw_auc_point *points, uint32_t count, pgw_error *error)
{
    pthread_mutex_lock(&self->lock);

    pgw_status status = add_locked(self, points, count, error);

    pthread_mutex_unlock(&self->lock);
    return status;
}

typedef struct weights {
    pgw_wide_sum positive;
    pgw_wide_sum negative;
} weights;

/* Takes points in rising order. */
typedef struct curve {
    pgw_curve kind;
    double scale;
    pgw_auc_point last;
    weights tied;   /* at the last point's score */
    weights below;  /* its key */
    double area;    /* so far, before it is scaled to the unit square */
    double areas;   /* of the outputs that are done, each times its weight in the mean */
    double classes; /* the sum of those weights */
} curve;

/* Twice the weight of the pairs that a score puts in the right order, and that of its ties. */
static double roc_step(weights below, weights tied)
{
    return (double)tied.positive * (double)(2 * below.negative + tied.negative);
}

/* The integral of precision over the hits of one score, with its misses spread evenly among them.
 */
static double precision_step(weights above, weights tied)
{
    if (tied.positive == 0)
        return 0;

    double hits = (double)tied.positive;
    double own = hits / (double)(tied.positive + tied.negative);
    double before = (double)(above.positive + above.negative);

    if (before == 0)
        return hits * own;

    /* The earlier rows' share of all, on average over the step: log(1 + x) / x. */
    double growth = 1 + hits / own / before;
    double share = growth > 1 ? pgw_log(growth) / (growth - 1) : 1;

    return hits * (share * (double)above.positive / before + (1 - share) * own);
}

static void end_score(curve *self)
{
    self->area += self->kind == PGW_ROC_CURVE ? roc_step(self->below, self->tied)
                                              : precision_step(self->below, self->tied);
    self->below.positive += self->tied.positive;
    self->below.negative += self->tied.negative;
    self->tied = (weights){0};
}

static void end_output(curve *self)
{
    end_score(self);
    if (self->below.negative > 0 && self->kind == PGW_ROC_CURVE) {
        self->areas += self->area / (2 * (double)self->below.negative);
        self->classes += (double)self->below.positive;
    } else if (self->below.negative > 0 && self->below.positive > 0) {
        self->areas += self->area / (double)self->below.positive;
        self->classes++;
    }
    self->below = (weights){0};
    self->area = 0;
}

static void extend_curve(curve *self, const pgw_auc_point *point)
{
    if (point->output != self->last.output)
        end_output(self);
    else if (point->key != self->last.key)
        end_score(self);
    self->last = *point;
    *(point->weight > 0 ? &self->tied.positive : &self->tied.negative) +=
        (pgw_wide_sum)(fabsf(point->weight) * self->scale);
}

/* A run in the file, and the piece of it that is in memory. */
typedef struct run {
    pgw_auc_point *piece;
    uint32_t at;
    uint32_t count;
    uint64_t next;
    uint64_t end;
} run;

typedef struct merger {
    pgw_auc *auc;
    uint32_t piece_points;
    uint32_t count;
    run heap[WAYS_MAX]; /* the run with the lowest point is first */
    uint64_t done;
    uint64_t total;
} merger;

static pgw_status read_piece(const merger *self, run *from, pgw_error *error)
{
    from->at = 0;
    from->count = (uint32_t)MIN(self->piece_points, from->end - from->next);
    PGW_TRY(pgw_scratch_read(self->auc->engine, self->auc->fd, from->piece,
                             from->count * sizeof(pgw_auc_point),
                             from->next * sizeof(pgw_auc_point), error));
    from->next += from->count;
    return PGW_OK;
}

static inline bool precedes(const run *one, const run *other)
{
    return place_of(&one->piece[one->at]) < place_of(&other->piece[other->at]);
}

static void sift_down(merger *self, uint32_t place)
{
    run sinking = self->heap[place];

    for (uint32_t child; (child = 2 * place + 1) < self->count; place = child) {
        child += child + 1 < self->count && precedes(&self->heap[child + 1], &self->heap[child]);
        if (!precedes(&self->heap[child], &sinking))
            break;
        self->heap[place] = self->heap[child];
    }
    self->heap[place] = sinking;
}

static pgw_status open_runs(merger *self, uint64_t begin, uint64_t end, uint64_t length,
                            pgw_error *error)
{
    self->piece_points = (uint32_t)(self->auc->capacity / howmany(end - begin, length));
    for (self->count = 0; begin < end; begin += length, self->count++) {
        self->heap[self->count] = (run){self->auc->spare + (size_t)self->count * self->piece_points,
                                        .next = begin, .end = MIN(begin + length, end)};
        PGW_TRY(read_piece(self, &self->heap[self->count], error));
    }
    for (uint32_t place = self->count / 2; place-- > 0;)
        sift_down(self, place);
    return PGW_OK;
}

static pgw_status take_lowest(merger *self, pgw_auc_point *point, pgw_error *error)
{
    run *first = self->heap;

    *point = first->piece[first->at++];
    if (first->at == first->count && first->next < first->end)
        PGW_TRY(read_piece(self, first, error));
    else if (first->at == first->count)
        *first = self->heap[--self->count];
    sift_down(self, 0);
    if (++self->done % PROGRESS_POINTS != 0)
        return PGW_OK;
    return pgw_progress(self->auc->engine, "sorting scores", self->done % self->total, self->total,
                        error);
}

/* Makes one run at `*position` of those that are open. */
static pgw_status join_runs(merger *self, uint64_t *position, pgw_error *error)
{
    pgw_auc *auc = self->auc;

    while (self->count > 0) {
        PGW_TRY(take_lowest(self, &auc->points[auc->count++], error));
        if (auc->count == auc->capacity || self->count == 0)
            PGW_TRY(write_points(auc, position, error));
    }
    return PGW_OK;
}

/* While the runs are too many to merge at once, they go back and forth between two halves. */
static pgw_status open_last_runs(merger *self, pgw_error *error)
{
    uint64_t ways = MIN(WAYS_MAX, self->auc->capacity / PIECE_POINTS_MIN);
    uint64_t total = self->total;
    uint64_t length = self->auc->capacity;
    uint64_t from = 0;

    for (; howmany(total, length) > ways; length *= ways, from = total - from) {
        uint64_t position = total - from;

        for (uint64_t done = 0; done < total; done += length * ways) {
            PGW_TRY(open_runs(self, from + done, from + MIN(done + length * ways, total), length,
                              error));
            PGW_TRY(join_runs(self, &position, error));
        }
    }
    return open_runs(self, from, from + total, length, error);
}

/* Makes the merger give all the points in order. They come from `spare`, so `points` is free. */
static pgw_status open_points(merger *self, pgw_error *error)
{
    pgw_auc *auc = self->auc;
    pgw_auc_point *sorted;

    self->total = auc->spilled + auc->count;
    if (auc->spilled > 0) {
        PGW_TRY(spill_run(auc, error));
        return open_last_runs(self, error);
    }
    sort_points(auc);
    sorted = auc->points;
    auc->points = auc->spare;
    auc->spare = sorted;
    self->heap[0] = (run){sorted, .count = auc->count};
    self->count = auc->count > 0;
    return PGW_OK;
}

static pgw_status follow_own_points(merger *self, curve *result, pgw_error *error)
{
    while (self->count > 0) {
        pgw_auc_point point;

        PGW_TRY(take_lowest(self, &point, error));
        extend_curve(result, &point);
    }
    return PGW_OK;
}

static int compare_points(const void *a, const void *b)
{
    return (place_of(a) > place_of(b)) - (place_of(a) < place_of(b));
}

/*
 * The ranks exchange batches of their lowest points, filled up with `none`. No point that is still
 * to come is below the lowest of the batches' ends, so the curve can go that far.
 */
static pgw_status follow_all_points(merger *self, curve *result, pgw_error *error)
{
    const pgw_auc_point none = {UINT32_MAX, UINT32_MAX, 0};
    const char *what = name_of(self->auc);
    uint32_t ranks = pgw_rank_count(self->auc->engine);
    size_t length = PGW_AUC_POINTS_MIN / (ranks + UINT64_C(1));
    pgw_auc_point *own = self->auc->points;
    pgw_auc_point *all = own + length;
    size_t kept = 0;

    if (length == 0)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "%s needs fewer than %d ranks", what,
                        PGW_AUC_POINTS_MIN);
    for (uint64_t horizon = 0; horizon < place_of(&none);) {
        for (; kept < length && self->count > 0; kept++)
            PGW_TRY(take_lowest(self, &own[kept], error));
        while (kept < length)
            own[kept++] = none;
        PGW_TRY(pgw_allgather(self->auc->engine, own, length * sizeof *own, all, what, error));
        horizon = place_of(&none);
        for (size_t rank = 1; rank <= ranks; rank++)
            horizon = MIN(horizon, place_of(&all[rank * length - 1]));

        uint64_t limit = MIN(horizon, place_of(&none) - 1);

        qsort(all, ranks * length, sizeof *all, compare_points);
        for (size_t i = 0; i < ranks * length && place_of(&all[i]) <= limit; i++)
            extend_curve(result, &all[i]);
        kept = 0;
        for (size_t i = 0; i < length; i++)
            if (place_of(&own[i]) > limit)
                own[kept++] = own[i];
    }
    return PGW_OK;
}

pgw_status pgw_auc_finish(pgw_auc *self, double *area, pgw_error *error)
{
    merger points = {.auc = self};
    int64_t exponent = ilogbf(fmaxf(self->weight_max, FLT_TRUE_MIN));

    PGW_TRY(open_points(&points, error));
    PGW_TRY(pgw_allreduce(self->engine, &exponent, 1, PGW_REDUCE_MAX, name_of(self), error));

    curve result = {self->kind, .scale = ldexp(1, WEIGHT_BITS - 1 - (int)exponent)};

    PGW_TRY(pgw_rank_count(self->engine) > 1 ? follow_all_points(&points, &result, error)
                                             : follow_own_points(&points, &result, error));
    self->spilled = self->count = 0;
    end_output(&result);
    if (result.classes == 0)
        return PGW_FAIL(error, PGW_ERR_INPUT, "%s needs rows of two classes, with weights above 0",
                        name_of(self));
    *area = result.areas / result.classes;
    return PGW_OK;
}
