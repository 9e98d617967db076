/*
 * Random folds are the views' own draws. For the others, one pass gives each row a key of 32 bits,
 * which waits in a scratch file. Passes over the keys find the fold of each, and then stream the
 * views' masks. So memory does not grow with the rows, and as all counts are those of all ranks,
 * neither pages nor ranks move a row.
 */
#include "train/folds.h"

#include "math/float_order.h"
#include "math/sort_descending.h"
#include "tree/constraints.h"

#include <inttypes.h>
#include <pagewood/plumbing.h>
#include <pagewood/ranks.h>
#include <pagewood/view.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#define BUCKET_BITS 14 /* groups are hashed to buckets, and those are dealt */
#define BUCKETS (1U << BUCKET_BITS)
#define DIGITS 256 /* of a key, in the search for the times at which folds begin */
#define NO_FOLD (-1)

static const char what[] = "the folds";

typedef struct dealer {
    pgw_dataset *dataset;
    const pgw_info *info;
    const pgw_cv_options *options;
    uint32_t feature; /* PGW_NONE if the rows' order is their time */
    int fd;
    uint32_t *keys; /* room for a page's */

    uint8_t *bucket_folds;
    uint32_t starts[PGW_CV_FOLDS_MAX]; /* the first key of each fold in time */

    uint32_t fold; /* whose view is being made, */
    bool training; /* and which of the two */
} dealer;

static pgw_status find_feature(dealer *self, pgw_error *error)
{
    const char *name = self->options->split_by;
    char *end;

    self->feature = name ? pgw_schema_find(self->info->schema, name) : PGW_NONE;
    if (!name)
        return PGW_OK;

    uint64_t number = strtoull(name, &end, 10);

    if (self->feature == PGW_NONE && end > name && !*end && number < self->info->features)
        self->feature = (uint32_t)number;
    if (self->feature == PGW_NONE)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "`split_by`: \"%s\" is not the name or the number of a feature", name);
    if (self->options->split == PGW_SPLIT_TIME &&
        pgw_schema_is_categorical(self->info->schema, self->feature))
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "`split_by`: \"%s\" has categories, and a time is a number or a date",
                        name);
    return PGW_OK;
}

static float value_at(const pgw_sparse *page, uint32_t row, uint32_t feature)
{
    if (!page->offsets)
        return feature < page->width ? page->values[(size_t)row * page->width + feature] : NAN;
    for (uint32_t at = page->offsets[row]; at < page->offsets[row + 1]; at++)
        if (page->indices[at] == feature)
            return page->values[at];
    return NAN;
}

/* `place` counts the dataset's rows on all ranks. */
static pgw_status find_key(const dealer *self, const pgw_page *page, uint32_t row, uint64_t place,
                           uint32_t *key, pgw_error *error)
{
    const pgw_cv_options *options = self->options;

    if (self->feature == PGW_NONE) {
        *key = (uint32_t)(place / (self->info->all_rows / UINT32_MAX + 1));
        return PGW_OK;
    }

    float value = value_at(&page->sparse, row, self->feature);
    uint64_t number = self->info->rank_base_row + page->base_row + row;

    *key = pgw_order_key(value);
    if (options->split == PGW_SPLIT_GROUP) {
        *key = (uint32_t)(pgw_derive(pgw_scramble(options->seed), *key) % BUCKETS);
    } else if (isnan(value)) {
        return PGW_FAIL(error, PGW_ERR_INPUT, "`split_by`: row %" PRIu64 " has no value for \"%s\"",
                        number, options->split_by);
    } else if (options->split == PGW_SPLIT_GIVEN) {
        if (value < NO_FOLD || value >= (float)options->folds || value != truncf(value))
            return PGW_FAIL(error, PGW_ERR_INPUT,
                            "`split_by`: row %" PRIu64 " is in fold %g, but with `folds` %u they "
                            "count from 0 to %u, and -1 is none",
                            number, value, options->folds, options->folds - 1);
        *key = (uint32_t)(value - NO_FOLD);
    }
    return PGW_OK;
}

/* A query has the time of its first row. */
static pgw_status write_page_keys(dealer *self, const pgw_page *page, uint64_t *done,
                                  pgw_error *error)
{
    bool by_query = page->groups.count > 0 && self->options->split == PGW_SPLIT_TIME;
    const uint32_t *next_query = page->groups.offsets;
    uint32_t count = 0;

    for (uint32_t row = 0; row < page->rows; row++) {
        bool leads = !by_query || row == *next_query;

        if (by_query && leads)
            next_query++;
        if (!pgw_is_selected(page->selected, row))
            continue;
        if (leads)
            PGW_TRY(find_key(self, page, row, self->info->rows_before + *done + count,
                             &self->keys[count], error));
        else
            self->keys[count] = self->keys[count - 1];
        count++;
    }
    PGW_TRY(pgw_scratch_write(self->info->engine, self->fd, self->keys, count * sizeof(uint32_t),
                              *done * sizeof(uint32_t), error));
    *done += count;
    return pgw_progress(self->info->engine, "dealing folds", *done, self->info->rows, error);
}

PGW_DEFINE_AUTO(pgw_iter_close)

static pgw_status write_keys(dealer *self, pgw_error *error)
{
    pgw_iter_options walk = {self->feature == PGW_NONE ? PGW_KIND_METADATA : PGW_KIND_SPARSE,
                             .groups = true, .last_pass = true, .transient = true};
    PGW_AUTO(pgw_iter_close) pgw_iter *iter = NULL;
    const pgw_page *page;

    PGW_TRY(pgw_iter_open(self->dataset, &walk, &iter, error));
    for (uint64_t done = 0;;) {
        PGW_TRY(pgw_iter_next(iter, &page, error));
        if (!page)
            return PGW_OK;
        PGW_TRY(write_page_keys(self, page, &done, error));
    }
}

static pgw_status read_keys(dealer *self, uint64_t first, uint32_t count, pgw_error *error)
{
    return pgw_scratch_read(self->info->engine, self->fd, self->keys, count * sizeof(uint32_t),
                            first * sizeof(uint32_t), error);
}

/* Of the keys that agree with starts[fold] above the digit at `shift`, each fold's by that digit.
 */
static void count_digit(const dealer *self, uint32_t key, int shift, int64_t *counts)
{
    for (uint32_t fold = 0; fold < self->options->folds; fold++)
        if ((key ^ self->starts[fold]) >> shift < DIGITS)
            counts[fold * DIGITS + (key >> shift) % DIGITS]++;
}

/* Collective. In time by their digit at `shift`, and otherwise by bucket. */
static pgw_status count_keys(dealer *self, int shift, int64_t *counts, size_t size,
                             pgw_error *error)
{
    const pgw_info *info = self->info;

    memset(counts, 0, size * sizeof *counts);
    for (uint64_t done = 0; done < info->rows; done += info->page_rows_max) {
        uint32_t count = (uint32_t)MIN(info->page_rows_max, info->rows - done);

        PGW_TRY(read_keys(self, done, count, error));
        for (uint32_t i = 0; i < count; i++) {
            if (self->options->split == PGW_SPLIT_TIME)
                count_digit(self, self->keys[i], shift, counts);
            else
                counts[self->keys[i]]++;
        }
        PGW_TRY(pgw_progress(info->engine, "dealing folds", done + count, info->rows, error));
    }
    return pgw_allreduce(info->engine, counts, size, PGW_REDUCE_SUM, what, error);
}

/* The largest bucket first, each to the fold that has the fewest rows. */
static pgw_status deal_groups(dealer *self, pgw_error *error)
{
    uint32_t folds = self->options->folds;
    uint64_t rows[PGW_CV_FOLDS_MAX] = {0};
    PGW_AUTO(pgw_free) uint64_t *buckets = NULL;

    PGW_TRY(pgw_alloc(self->info->engine, &self->bucket_folds, BUCKETS, 1, what, error));
    PGW_TRY(pgw_alloc(self->info->engine, &buckets, BUCKETS, sizeof *buckets, what, error));
    PGW_TRY(count_keys(self, 0, (int64_t *)buckets, BUCKETS, error));
    for (uint32_t i = 0; i < BUCKETS; i++)
        buckets[i] = buckets[i] << BUCKET_BITS | i;
    pgw_sort_keys(buckets, BUCKETS);
    for (uint32_t i = BUCKETS; i-- > 0;) {
        uint32_t lightest = 0;

        for (uint32_t fold = 1; fold < folds; fold++)
            lightest = rows[fold] < rows[lightest] ? fold : lightest;
        self->bucket_folds[buckets[i] % BUCKETS] = (uint8_t)lightest;
        rows[lightest] += buckets[i] >> BUCKET_BITS;
    }
    if (rows[folds - 1] == 0)
        return PGW_FAIL(error, PGW_ERR_INPUT, "`split_by`: \"%s\" has too few groups for %u folds",
                        self->options->split_by, folds);
    return PGW_OK;
}

/* Finds the keys that cut the rows into one part more than the folds, a digit at a time. */
static pgw_status find_starts(dealer *self, pgw_error *error)
{
    uint32_t folds = self->options->folds;
    uint64_t rows = self->info->all_rows;
    uint64_t places[PGW_CV_FOLDS_MAX];        /* in the order of time, of a row with each start */
    uint64_t earlier[PGW_CV_FOLDS_MAX] = {0}; /* rows that are known to come before each */
    PGW_AUTO(pgw_free) int64_t *counts = NULL;

    PGW_TRY(pgw_alloc(self->info->engine, &counts, folds, DIGITS * sizeof *counts, what, error));
    for (uint32_t fold = 0; fold < folds; fold++)
        places[fold] = MIN(rows - 1, rows - (folds - fold) * (rows / (folds + 1)));
    for (int shift = 24; shift >= 0; shift -= 8) {
        PGW_TRY(count_keys(self, shift, counts, (size_t)folds * DIGITS, error));
        for (uint32_t fold = 0; fold < folds; fold++) {
            for (const int64_t *count = &counts[(size_t)fold * DIGITS];
                 earlier[fold] + (uint64_t)*count <= places[fold]; count++) {
                earlier[fold] += (uint64_t)*count;
                self->starts[fold] += 1U << shift;
            }
        }
    }
    for (uint32_t fold = 0; fold < folds; fold++)
        if (earlier[fold] == (fold ? earlier[fold - 1] : 0))
            return PGW_FAIL(error, PGW_ERR_INPUT,
                            "too many rows have one time, or one query, for %u folds in time",
                            folds);
    return PGW_OK;
}

/* The fold that is scored on a row, or NO_FOLD. */
static int fold_of(const dealer *self, uint32_t key)
{
    int fold = NO_FOLD;

    if (self->options->split == PGW_SPLIT_GROUP)
        return self->bucket_folds[key];
    if (self->options->split == PGW_SPLIT_GIVEN)
        return (int)key + NO_FOLD;
    for (uint32_t i = 0; i < self->options->folds; i++)
        fold += self->starts[i] <= key;
    return fold;
}

static pgw_status read_mask(void *context, uint64_t first_row, uint32_t rows, uint8_t *mask,
                            pgw_error *error)
{
    dealer *self = context;
    bool later_rows_train = self->options->split != PGW_SPLIT_TIME;

    PGW_TRY(read_keys(self, first_row, rows, error));
    for (uint32_t row = 0; row < rows; row++) {
        int ahead = fold_of(self, self->keys[row]) - (int)self->fold;

        mask[row] = self->training ? ahead < 0 || (ahead > 0 && later_rows_train) : ahead == 0;
    }
    return PGW_OK;
}

static pgw_status make_view(dealer *self, const bool *features, pgw_dataset **view,
                            pgw_error *error)
{
    const pgw_cv_options *options = self->options;
    pgw_view_options draw = {.seed = options->seed,
                             .folds = options->folds,
                             .fold = self->fold,
                             .complement = self->training};
    pgw_view_options masked = {.features = features, .read_mask = read_mask, .context = self};
    pgw_error cause;
    pgw_status status = pgw_dataset_view(
        self->dataset, options->split == PGW_SPLIT_RANDOM ? &draw : &masked, view, &cause);

    if (status == PGW_ERR_CANCELLED)
        return PGW_FAIL(error, status, "%s", cause.message);
    return status == PGW_OK ? PGW_OK
                            : PGW_FAIL(error, status, "fold %u: %s", self->fold, cause.message);
}

static pgw_status find_folds(dealer *self, pgw_error *error)
{
    pgw_engine *engine = self->info->engine;

    PGW_TRY(find_feature(self, error));
    PGW_TRY(pgw_ranks_compare(engine, &self->feature, sizeof self->feature, "split_by", error));
    PGW_TRY(pgw_scratch_open(engine, &self->fd, error));
    PGW_TRY(
        pgw_alloc(engine, &self->keys, self->info->page_rows_max, sizeof *self->keys, what, error));
    PGW_TRY(write_keys(self, error));
    if (self->options->split == PGW_SPLIT_GROUP)
        return deal_groups(self, error);
    return self->options->split == PGW_SPLIT_TIME ? find_starts(self, error) : PGW_OK;
}

static pgw_status deal(dealer *self, pgw_dataset **training_sets, pgw_dataset **valid_sets,
                       pgw_error *error)
{
    const pgw_info *info = self->info;
    const pgw_cv_options *options = self->options;
    uint64_t shared[] = {options->split, options->folds, options->seed};
    PGW_AUTO(pgw_free) bool *features = NULL;

    PGW_TRY(pgw_ranks_compare(info->engine, shared, sizeof shared, "their folds", error));
    if (options->split != PGW_SPLIT_RANDOM)
        PGW_TRY(find_folds(self, error));
    /* A fold's number says nothing of later rows. */
    if (options->split == PGW_SPLIT_GIVEN) {
        PGW_TRY(pgw_alloc(info->engine, &features, info->features, sizeof *features, what, error));
        for (uint32_t feature = 0; feature < info->features; feature++)
            features[feature] = pgw_has_feature(info, feature) && feature != self->feature;
    }
    for (self->fold = 0; self->fold < options->folds; self->fold++) {
        self->training = false;
        PGW_TRY(make_view(self, features, &valid_sets[self->fold], error));
        self->training = true;
        PGW_TRY(make_view(self, features, &training_sets[self->fold], error));
    }
    return PGW_OK;
}

pgw_status pgw_deal_folds(pgw_dataset *dataset, const pgw_cv_options *options,
                          pgw_dataset **training_sets, pgw_dataset **valid_sets, pgw_error *error)
{
    dealer self = {dataset, pgw_dataset_info(dataset), options, .fd = -1};
    pgw_status status = deal(&self, training_sets, valid_sets, error);

    if (self.fd >= 0)
        close(self.fd);
    pgw_free(self.keys);
    pgw_free(self.bucket_folds);
    return status;
}

pgw_status pgw_check_fold_constraints(const pgw_train_options *options, const pgw_info *whole,
                                      const pgw_info *fold, pgw_error *error)
{
    size_t count = whole->features;
    PGW_AUTO(pgw_free) int8_t *directions = NULL;
    PGW_AUTO(pgw_free) pgw_list_set *lists = NULL;

    if (!options->monotone_constraints && !options->interaction_constraints)
        return PGW_OK;
    PGW_TRY(pgw_alloc(whole->engine, &directions, 2 * count, sizeof *directions, what, error));
    PGW_TRY(pgw_alloc(whole->engine, &lists, 2 * count, sizeof *lists, what, error));
    memset(directions, 0, 2 * count * sizeof *directions);
    memset(lists, 0, 2 * count * sizeof *lists);
    PGW_TRY(pgw_read_constraints(options, whole, directions, lists, error));

    pgw_status status =
        pgw_read_constraints(options, fold, directions + count, lists + count, error);

    if (status != PGW_OK && status != PGW_ERR_INPUT)
        return status;
    if (status == PGW_OK &&
        memcmp(directions, directions + count, count * sizeof *directions) == 0 &&
        memcmp(lists, lists + count, count * sizeof *lists) == 0)
        return PGW_OK;
    return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                    "the models lack the feature of `split_by`, so a position in a constraint "
                    "could mean two features: give their names");
}
