/*
 * An external sort: points that outgrow memory go to a scratch file in sorted runs, which are then
 * merged. So the rows are seen once, however their scores crowd together.
 *
 * The curve takes one step for each distinct score, whose weights are summed as integers. Neither
 * the length of the runs nor the order of the rows can change the area.
 */
#include "metric_auc.h"

#include "exact_sum.h"

#include <sys/param.h>
#include <unistd.h>

#define DIGIT_BITS 12
#define WAYS_MAX 256        /* runs that are merged at once */
#define PIECE_POINTS_MIN 64 /* that are read from a run at a time */
#define WEIGHT_BITS 84      /* keeps a float32 1e-16 times the largest whole, and sums 2^42 rows */
#define PROGRESS_POINTS (1 << 20)

static const char what[] = "the metric auc";

pgw_status pgw_auc_open(pgw_auc *self, pgw_engine *engine, uint32_t outputs, float weight_max,
                        uint32_t capacity, pgw_error *error)
{
    *self = (pgw_auc){engine, outputs, weight_max, capacity, .fd = -1};
    PGW_TRY(pgw_alloc(engine, &self->points, capacity, sizeof(pgw_auc_point), what, error));
    return pgw_alloc(engine, &self->spare, capacity, sizeof(pgw_auc_point), what, error);
}

void pgw_auc_close(pgw_auc *self)
{
    if (self->engine && self->fd >= 0)
        close(self->fd);
    pgw_free(self->points);
    pgw_free(self->spare);
}

static inline uint64_t rank_of(const pgw_auc_point *point)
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
            starts[(rank_of(&from[i]) >> shift) % (1 << DIGIT_BITS) + 1]++;
        for (uint32_t digit = 1; digit < 1 << DIGIT_BITS; digit++)
            starts[digit] += starts[digit - 1];
        for (uint32_t i = 0; i < self->count; i++)
            self->spare[starts[(rank_of(&from[i]) >> shift) % (1 << DIGIT_BITS)]++] = from[i];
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

pgw_status pgw_auc_add(pgw_auc *self, const pgw_auc_point *points, uint32_t count, pgw_error *error)
{
    for (uint32_t i = 0; i < count; i++) {
        if (self->count == self->capacity)
            PGW_TRY(spill_run(self, error));
        self->points[self->count++] = points[i];
    }
    return PGW_OK;
}

typedef struct weights {
    pgw_wide_sum positive;
    pgw_wide_sum negative;
} weights;

/* Takes points in rising order. */
typedef struct curve {
    double scale;
    pgw_auc_point last;
    weights tied;  /* at the last point's score */
    weights below; /* that score */
    double pairs;  /* twice the weight of those in the right order, and that of the ties */
    double areas;  /* of the outputs that are done, each times its class's weight */
    double classes;
} curve;

static void end_score(curve *self)
{
    self->pairs +=
        (double)self->tied.positive * (double)(2 * self->below.negative + self->tied.negative);
    self->below.positive += self->tied.positive;
    self->below.negative += self->tied.negative;
    self->tied = (weights){0};
}

static void end_output(curve *self)
{
    end_score(self);
    if (self->below.negative > 0) {
        self->areas += self->pairs / (2 * (double)self->below.negative);
        self->classes += (double)self->below.positive;
    }
    self->below = (weights){0};
    self->pairs = 0;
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
    return rank_of(&one->piece[one->at]) < rank_of(&other->piece[other->at]);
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
    return pgw_progress(self->auc->engine, "sorting scores", self->done % self->auc->spilled,
                        self->auc->spilled, error);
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
static pgw_status merge_runs(pgw_auc *auc, curve *result, pgw_error *error)
{
    merger self = {.auc = auc};
    uint64_t ways = MIN(WAYS_MAX, auc->capacity / PIECE_POINTS_MIN);
    uint64_t total = auc->spilled;
    uint64_t length = auc->capacity;
    uint64_t from = 0;

    for (; howmany(total, length) > ways; length *= ways, from = total - from) {
        uint64_t position = total - from;

        for (uint64_t done = 0; done < total; done += length * ways) {
            PGW_TRY(open_runs(&self, from + done, from + MIN(done + length * ways, total), length,
                              error));
            PGW_TRY(join_runs(&self, &position, error));
        }
    }
    PGW_TRY(open_runs(&self, from, from + total, length, error));
    while (self.count > 0) {
        pgw_auc_point point;

        PGW_TRY(take_lowest(&self, &point, error));
        extend_curve(result, &point);
    }
    return PGW_OK;
}

pgw_status pgw_auc_finish(pgw_auc *self, double *area, pgw_error *error)
{
    int exponent;

    frexpf(self->weight_max, &exponent);

    curve result = {.scale = ldexp(1, WEIGHT_BITS - exponent)};

    if (self->spilled > 0) {
        PGW_TRY(spill_run(self, error));
        PGW_TRY(merge_runs(self, &result, error));
    } else {
        sort_points(self);
        for (uint32_t i = 0; i < self->count; i++)
            extend_curve(&result, &self->points[i]);
    }
    self->spilled = self->count = 0;
    end_output(&result);
    if (result.classes == 0)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "the metric auc needs rows of two classes, with weights above 0");
    *area = result.areas / result.classes;
    return PGW_OK;
}
