/* Choosing a view's rows, in one pass over the metadata of the pages in its range. */
#include "dataset/scan/view.h"

#include "dataset/scan/iter.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static const char what[] = "a view";

typedef struct chooser {
    pgw_dataset *dataset;
    const pgw_view_options *options;
    pgw_row_choice *choice;
    uint64_t key; /* of the draw, which keeps the hashes from `low` to `low + span` */
    uint64_t low;
    uint64_t span;
    uint64_t row;   /* the dataset's next, as the range and the mask count */
    uint8_t *marks; /* of the page at hand */
    uint8_t *run;   /* of the mask, from read_mask */
} chooser;

/* SplitMix64's output function. Users' folds depend on it, so it must never change. */
static uint64_t scramble(uint64_t x)
{
    x = (x ^ x >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ x >> 27) * UINT64_C(0x94d049bb133111eb);
    return x ^ x >> 31;
}

static uint64_t hash_of(uint64_t key, uint64_t number)
{
    return scramble(key + (number + 1) * UINT64_C(0x9e3779b97f4a7c15));
}

/* Each draw within another has its own key, so that one seed serves both. */
static void plan_draw(chooser *self)
{
    const pgw_view_options *options = self->options;
    const pgw_row_choice *within = pgw_dataset_choice(self->dataset);
    uint32_t earlier = within ? within->draws : 0;

    self->choice->draws = earlier + (options->folds || options->share != 0);
    self->key = hash_of(scramble(options->seed), earlier);
    self->span = options->share != 0 ? (uint64_t)ldexp(options->share, 64) : UINT64_MAX;
    if (options->folds) {
        uint64_t width = UINT64_MAX / options->folds;

        self->low = options->fold * width;
        self->span = options->fold + 1 < options->folds ? width - 1 : UINT64_MAX - self->low;
    }
}

static bool is_drawn(const chooser *self, uint64_t number)
{
    return (hash_of(self->key, number) - self->low <= self->span) != self->options->complement;
}

static pgw_status mark_range_and_mask(chooser *self, const pgw_page *page, pgw_error *error)
{
    const pgw_view_options options = *self->options;
    uint8_t *marks = self->marks;
    uint64_t at = self->row;
    const uint8_t *mask = options.mask ? options.mask + at : self->run;

    if (options.read_mask)
        PGW_TRY(options.read_mask(options.context, at,
                                  pgw_selected_rows(self->dataset, page->index), self->run, error));
    for (uint32_t row = 0; row < page->rows; row++) {
        bool present = pgw_is_selected(page->selected, row);

        marks[row] = present && at >= options.row_begin && at < options.row_end &&
                     (!mask || mask[at - self->row]);
        at += present;
    }
    self->row = at;
    return PGW_OK;
}

static pgw_status draw_groups(chooser *self, const pgw_page *page, pgw_error *error)
{
    const pgw_groups *groups = &page->groups;
    uint64_t first = pgw_dataset_info(self->dataset)->rank_base_row + page->base_row;

    for (uint32_t group = 0; group < groups->count; group++) {
        uint8_t *marks = self->marks + groups->offsets[group];
        uint32_t rows = groups->offsets[group + 1] - groups->offsets[group];

        if (memchr(marks, !*marks, rows))
            return PGW_FAIL(error, PGW_ERR_INPUT,
                            "the %s splits the query group with qid %" PRId64
                            ", which has the table's rows %" PRIu64 ":%" PRIu64
                            "; a view takes groups whole",
                            self->options->mask || self->run ? "mask" : "range of rows",
                            (int64_t)groups->ids[group], first + groups->offsets[group],
                            first + groups->offsets[group + 1]);
        if (!is_drawn(self, groups->ids[group]))
            memset(marks, 0, rows);
        self->choice->groups += *marks;
    }
    return PGW_OK;
}

static void draw_rows(chooser *self, const pgw_page *page)
{
    uint64_t first = pgw_dataset_info(self->dataset)->rank_base_row + page->base_row;

    for (uint32_t row = 0; self->span < UINT64_MAX && row < page->rows; row++)
        self->marks[row] &= is_drawn(self, first + row);
}

/* Takes the marked rows into the choice's ranges, and returns how many they are. */
static uint32_t measure(const chooser *self, const pgw_page *page)
{
    pgw_row_choice *choice = self->choice;
    size_t targets = pgw_dataset_info(self->dataset)->targets;
    float label_min = choice->label_min;
    float label_max = choice->label_max;
    float weight_max = choice->weight_max;
    uint32_t count = 0;

    for (uint32_t row = 0; row < page->rows; row++) {
        if (!self->marks[row])
            continue;
        count++;
        for (size_t at = row * targets; at < (row + 1) * targets; at++) {
            label_min = MIN(page->labels[at], label_min);
            label_max = MAX(page->labels[at], label_max);
        }
        if (page->weights)
            weight_max = MAX(page->weights[row], weight_max);
    }
    choice->label_min = label_min;
    choice->label_max = label_max;
    choice->weight_max = weight_max;
    return count;
}

/*
 * A block of marks is written as bits and then zeros, which the pager compresses away. So it has
 * room to become a byte for each row as it comes into memory.
 */
static bool expand_marks(void *context, uint64_t page, uint32_t block, uint8_t *bytes,
                         uint32_t size)
{
    (void)context, (void)page, (void)block;
    for (size_t at = size / 8; at-- > 0;) {
        uint64_t bits = bytes[at] * UINT64_C(0x0101010101010101) & UINT64_C(0x8040201008040201);
        uint64_t flags = (bits + UINT64_C(0x7f7f7f7f7f7f7f7f)) >> 7 & UINT64_C(0x0101010101010101);

        memcpy(bytes + 8 * at, &flags, sizeof flags);
    }
    return true;
}

static pgw_status open_marks(const pgw_table *table, pgw_store **store, pgw_error *error)
{
    PGW_TRY(pgw_directory_store(&table->directory, NULL, PGW_KIND_METADATA, PGW_ACCESS_CREATE, 1,
                                store, error));
    (*store)->admit = expand_marks;
    return pgw_store_reserve(*store, table->pages, error);
}

static pgw_status store_marks(const chooser *self, const pgw_page *page, pgw_error *error)
{
    pgw_store **store = &self->choice->marks;
    uint32_t size = (uint32_t)round_up(page->rows, 64);
    pgw_frame *draft;
    uint8_t *bits;

    if (!*store)
        PGW_TRY(open_marks(pgw_dataset_table(self->dataset), store, error));
    while ((*store)->pages < page->index)
        pgw_store_add_zeros(*store, 0);
    PGW_TRY(pgw_draft_create(*store, size, &draft, &bits, error));
    memset(bits, 0, size);
    for (uint32_t row = 0; row < page->rows; row++)
        bits[row / 8] |= (uint8_t)(self->marks[row] << row % 8);
    pgw_draft_seal(draft, &size);
    return pgw_draft_append(draft, error);
}

static pgw_status choose_in_page(chooser *self, const pgw_page *page, pgw_error *error)
{
    pgw_row_choice *choice = self->choice;

    PGW_TRY(mark_range_and_mask(self, page, error));
    if (page->groups.count > 0)
        PGW_TRY(draw_groups(self, page, error));
    else
        draw_rows(self, page);

    uint32_t count = choice->counts[page->index] = measure(self, page);

    choice->rows += count;
    if (count > 0)
        choice->indices[choice->pages++] = page->index;
    return count > 0 && count < page->rows ? store_marks(self, page, error) : PGW_OK;
}

/* Confines the pass to the pages that the range touches. */
static void seek_range(chooser *self, pgw_iter *iter)
{
    const pgw_dataset *dataset = self->dataset;
    uint64_t begin = 0;
    uint64_t end = 0;

    for (uint64_t row = 0; row < self->options->row_end;) {
        row += pgw_selected_rows(dataset, pgw_selected_page(dataset, end++));
        if (row <= self->options->row_begin) {
            begin = end;
            self->row = row;
        }
    }
    pgw_iter_confine(iter, begin, end);
}

static pgw_status walk_range(chooser *self, pgw_error *error)
{
    const pgw_view_options *options = self->options;
    pgw_iter_options walk = {PGW_KIND_METADATA, .labels = true, .weights = true, .groups = true,
                             .last_pass = true};
    PGW_AUTO(pgw_iter_close) pgw_iter *iter = NULL;

    PGW_TRY(pgw_iter_create(self->dataset, &iter, error));
    PGW_TRY(pgw_iter_start(iter, &walk, error));
    seek_range(self, iter);
    for (const pgw_page *page;;) {
        PGW_TRY(pgw_iter_next(iter, &page, error));
        if (!page)
            return PGW_OK;
        PGW_TRY(choose_in_page(self, page, error));
        PGW_TRY(pgw_progress(pgw_dataset_engine(self->dataset), "choosing rows",
                             MIN(self->row, options->row_end) - options->row_begin,
                             options->row_end - options->row_begin, error));
    }
}

static pgw_status refuse_empty(const chooser *self, pgw_error *error)
{
    const pgw_view_options *options = self->options;
    char side[64] = "the share";

    if (options->folds)
        snprintf(side, sizeof side, "fold %u of %u", options->fold, options->folds);
    else if (options->share == 0)
        return PGW_FAIL(error, PGW_ERR_INPUT, "the view would have no rows: its mask keeps none");
    return PGW_FAIL(error, PGW_ERR_INPUT, "the view would have no rows: %s of the %s falls in %s",
                    options->complement ? "every one" : "none",
                    pgw_dataset_info(self->dataset)->all_groups ? "query groups" : "rows", side);
}

static pgw_status add_up(pgw_engine *engine, pgw_row_choice *choice, pgw_error *error)
{
    PGW_TRY(pgw_ranks_add_up(engine, choice->rows, &choice->all_rows, what, error));
    PGW_TRY(pgw_ranks_add_up(engine, choice->groups, &choice->all_groups, what, error));
    PGW_TRY(pgw_ranks_widen(engine, &choice->label_min, &choice->label_max, what, error));
    return pgw_ranks_widen(engine, &(float){0}, &choice->weight_max, what, error);
}

pgw_status pgw_choose_rows(pgw_dataset *dataset, const pgw_view_options *options,
                           pgw_row_choice **chosen, pgw_error *error)
{
    const pgw_info *info = pgw_dataset_info(dataset);
    PGW_AUTO(pgw_row_choice_release) pgw_row_choice *choice = NULL;
    PGW_AUTO(pgw_free) uint8_t *marks = NULL;
    PGW_AUTO(pgw_free) uint8_t *run = NULL;

    PGW_TRY(pgw_alloc(info->engine, &choice, 1, sizeof *choice, what, error));
    *choice = (pgw_row_choice){.references = 1, .label_min = INFINITY, .label_max = -INFINITY};
    PGW_TRY(pgw_alloc(info->engine, &choice->counts, info->pages, sizeof(uint32_t), what, error));
    PGW_TRY(pgw_alloc(info->engine, &choice->indices, info->selected_pages, sizeof(uint64_t), what,
                      error));
    PGW_TRY(pgw_alloc(info->engine, &marks, info->page_rows_max, 1, what, error));
    if (options->read_mask)
        PGW_TRY(pgw_alloc(info->engine, &run, info->page_rows_max, 1, what, error));

    chooser self = {dataset, options, choice, .marks = marks, .run = run};

    plan_draw(&self);
    PGW_TRY(walk_range(&self, error));
    PGW_TRY(add_up(info->engine, choice, error));
    if (choice->all_rows.all == 0)
        return refuse_empty(&self, error);
    if (choice->marks)
        PGW_TRY(pgw_store_flush(choice->marks, false, error));
    *chosen = pgw_steal(&choice);
    return PGW_OK;
}
