/* Views: which rows they have, what they read, and what they refuse. */
#include "dataset/fixture.h"

#include <math.h>
#include <stdlib.h>

enum {
    ROWS = 20011,
    PAGE_ROWS = 4096,
    GROUP_ROWS = 7
};

static table data;
static pgw_engine *engine;
static pgw_dataset *dataset;

static void begin(uint32_t features, uint64_t budget, bool in_memory)
{
    pgw_build_options options = {.max_bin = 200, .page_rows = PAGE_ROWS, .in_memory = in_memory};

    data = table_noise(ROWS, features, 0);
    table_weigh(&data);
    engine = test_engine(budget);
    if (!in_memory)
        build_cache(&data, (recipe){"cache", .options = options});
    dataset = in_memory ? build(engine, &data, (recipe){.options = options})
                        : open_cache(engine, "cache");
}

static void end(void)
{
    pgw_dataset_close(dataset);
    test_engine_close(engine);
    table_free(&data);
}

static pgw_dataset *view_of(pgw_dataset *parent, pgw_view_options options)
{
    pgw_dataset *view;

    ASSERT_OK(pgw_dataset_view(parent, &options, &view, &test_error));
    return view;
}

/* Flags the table's rows that a view has, checks its pages and its info, and closes it. */
static uint64_t take_rows(pgw_dataset *view, uint8_t flags[ROWS])
{
    const pgw_info *info = pgw_dataset_info(view);
    pgw_iter *iter = open_iter(view, (pgw_iter_options){.labels = true, .weights = true});
    pgw_info seen = {.label_min = INFINITY};

    memset(flags, 0, ROWS);
    for (const pgw_page *page; (page = next_page(iter)); seen.pages++) {
        uint64_t before = seen.rows;

        check_page(page, &data, NULL);
        for (uint32_t row = 0; row < page->rows; row++) {
            if (!(flags[page->base_row + row] = pgw_is_selected(page->selected, row)))
                continue;
            seen.rows++;
            seen.label_min = fminf(seen.label_min, page->labels[row]);
            seen.label_max = fmaxf(seen.label_max, page->labels[row]);
            seen.weight_max = fmaxf(seen.weight_max, page->weights[row]);
        }
        ck_assert(seen.rows > before && !page->selected == (seen.rows - before == page->rows));
    }
    ck_assert(seen.rows == info->rows && seen.pages == info->selected_pages);
    ck_assert(seen.label_min == info->label_min && seen.label_max == info->label_max);
    ck_assert(seen.weight_max == info->weight_max);
    ck_assert(info->table == pgw_dataset_info(dataset)->table && info->table_rows == data.rows);
    pgw_dataset_close(view);
    pgw_iter_close(iter);
    return seen.rows;
}

START_TEST(ranges_and_masks_count_the_rows_of_their_parent)
{
    static uint8_t mask[ROWS], flags[ROWS];

    begin(1, 32 * MIB, _i);
    for (uint32_t row = 0; row < ROWS; row++)
        mask[row] = row % 3 == 0 && row / PAGE_ROWS != 2 ? 255 : 0;

    pgw_dataset *thirds =
        view_of(dataset, (pgw_view_options){.row_begin = 100, .mask = mask, .mask_rows = ROWS});
    pgw_view_options inner = {1500, 4000, mask, .mask_rows = pgw_dataset_info(thirds)->rows};
    pgw_dataset *ninths = view_of(thirds, inner);

    take_rows(thirds, flags);
    for (uint32_t row = 0; row < ROWS; row++)
        ASSERT(flags[row] == (row >= 100 && mask[row]), "row %u", row);
    take_rows(ninths, flags);
    for (uint32_t row = 100, at = 0; row < ROWS; at += mask[row++] != 0)
        ASSERT(flags[row] == (mask[row] && at >= 1500 && at < 4000 && mask[at]), "row %u", row);
    ck_assert_uint_eq(
        take_rows(view_of(dataset, (pgw_view_options){4000, .row_end = 12288}), flags), 8288);
    ck_assert_uint_eq(take_rows(view_of(dataset, (pgw_view_options){0}), flags), ROWS);
    end();
}

START_TEST(folds_divide_the_rows_whatever_the_pages_and_later_rows)
{
    static uint8_t fold[ROWS], rest[ROWS], times[ROWS];
    pgw_view_options options = {.seed = 7, .folds = 3};

    begin(1, 32 * MIB, false);
    for (; options.fold < 3; options.fold++) {
        options.complement = true;
        take_rows(view_of(dataset, options), rest);
        options.complement = false;
        ck_assert_double_eq_tol(take_rows(view_of(dataset, options), fold), ROWS / 3.0, 250);
        for (uint32_t row = 0; row < ROWS; times[row] += fold[row], row++)
            ASSERT(fold[row] != rest[row], "row %u", row);
    }
    for (uint32_t row = 0; row < ROWS; row++)
        ASSERT(times[row] == 1, "row %u is in %u folds", row, times[row]);

    /* One seed serves a draw within a draw. */
    pgw_dataset *share = view_of(dataset, (pgw_view_options){.seed = 7, .share = 0.3});

    options.fold = 2;
    ck_assert_double_eq_tol(take_rows(view_of(share, options), rest), ROWS * 0.1, 170);
    ck_assert_double_eq_tol(take_rows(share, rest), ROWS * 0.3, 250);
    take_rows(view_of(dataset, (pgw_view_options){.seed = 8, .folds = 3, .fold = 2}), rest);
    ck_assert_mem_ne(fold, rest, ROWS);

    pgw_dataset_close(dataset);
    data.rows = 5000;
    dataset = build(engine, &data, (recipe){.options = {.page_rows = 999}});
    take_rows(view_of(dataset, options), rest);
    ck_assert_mem_eq(fold, rest, 5000);
    end();
}

START_TEST(groups_are_taken_whole)
{
    static uint64_t ids[ROWS];
    static uint8_t flags[ROWS];
    pgw_field qids = {.name = "qid", .values = ids, .count = ROWS};
    pgw_dataset *view;
    pgw_writer *writer;

    begin(1, 32 * MIB, true);
    for (uint32_t row = 0; row < ROWS; row++)
        ids[row] = 1000 + row / GROUP_ROWS;
    ASSERT_OK(pgw_writer_amend(dataset, NULL, &writer, &test_error));
    pgw_dataset_close(dataset);
    ASSERT_OK(pgw_writer_push(writer, &(pgw_batch){ROWS, .fields = &qids, .field_count = 1},
                              &test_error));
    ASSERT_OK(pgw_writer_finish(writer, &dataset, &test_error));
    pgw_writer_close(writer);

    view = view_of(dataset, (pgw_view_options){70, 14000, .share = 0.5});

    uint64_t groups = pgw_dataset_info(view)->groups;

    ck_assert_uint_eq(take_rows(view, flags), groups * GROUP_ROWS);
    ck_assert_double_eq_tol(groups, 995, 90);
    for (uint32_t row = 0; row < ROWS; row++)
        ASSERT(flags[row] == flags[row - row % GROUP_ROWS], "row %u left its group", row);
    ASSERT_FAILS(
        pgw_dataset_view(dataset, &(pgw_view_options){.row_begin = 71}, &view, &test_error),
        PGW_ERR_INPUT, "splits the query group with qid 1010, which has the table's rows 70:77");
    flags[15000] = 1;
    ASSERT_FAILS(pgw_dataset_view(dataset, &(pgw_view_options){.mask = flags, .mask_rows = ROWS},
                                  &view, &test_error),
                 PGW_ERR_INPUT, "the mask splits");
    end();
}

START_TEST(what_is_outside_a_view_is_not_read)
{
    pgw_kind kind = _i;
    bool features[64] = {[3] = true};
    pgw_iter_options options = {kind, .labels = true, .transient = true, .last_pass = true};
    pgw_view_options rows = {PAGE_ROWS + 5, .row_end = 3 * PAGE_ROWS};

    /* A kind that is made for a view is made for the cache. */
    begin(64, 64 * MIB, false);
    pgw_dataset *view = view_of(dataset, rows);

    pgw_iter_close(open_iter(view, options));
    pgw_dataset_close(view);
    pgw_dataset_close(dataset);
    dataset = open_cache(engine, "cache");
    ck_assert_uint_gt(pgw_dataset_info(dataset)->disk_bytes[kind], 0);

    /* Two pages of five, with prefetch running on into the next pass. */
    uint64_t before = stats_of(engine).bytes_read;
    uint64_t page_bytes = pgw_dataset_info(dataset)->disk_bytes[kind] * PAGE_ROWS / ROWS;

    view = view_of(dataset, rows);
    ck_assert_uint_eq(stats_of(engine).bytes_read - before, 2 * 2 * sizeof(float) * PAGE_ROWS);

    uint64_t used = stats_of(engine).used_bytes;
    pgw_iter *iter = open_iter(view, (pgw_iter_options){.kind = kind});

    ck_assert_uint_eq(measure_pass(engine, iter).fetches[kind], 2);
    ck_assert_uint_lt(stats_of(engine).used_bytes - used, page_bytes * 29 / 10);
    pgw_iter_close(iter);

    /* The dataset shares those two, and no other was fetched ahead. */
    iter = open_iter(dataset, options);
    ck_assert_uint_eq(measure_pass(engine, iter).hits[kind], 2);
    pgw_iter_close(iter);

    pgw_dataset *narrow = view_of(view, (pgw_view_options){.features = features});

    iter = open_iter(narrow, options);
    ck_assert_uint_eq(pgw_dataset_info(narrow)->selected_feature_count, 1);
    ck_assert_uint_lt(measure_pass(engine, iter).bytes_read,
                      page_bytes * (kind == PGW_KIND_SPARSE ? 22 : 13) / 10);

    const pgw_page *page = next_page(iter);
    const pgw_page *values;

    ASSERT_OK(pgw_pages_join(&page, 1, PGW_KIND_SPARSE, &values, &test_error));
    ck_assert(pgw_page_value(values, 9, 3) == pgw_page_value(page, 9, 3));
    ck_assert(!isnan(pgw_page_value(values, 9, 63)) == (kind == PGW_KIND_SPARSE));
    pgw_page_release(values);
    pgw_iter_close(iter);
    pgw_dataset_close(narrow);
    pgw_dataset_close(view);
    end();
}

START_TEST(folds_take_no_memory_by_the_row)
{
    pgw_dataset *views[80];
    static uint8_t first[ROWS], again[ROWS];

    /* At a byte for each row they would not fit. */
    begin(1, MIB, false);
    take_rows(view_of(dataset, (pgw_view_options){.folds = 2}), first);
    for (uint32_t i = 0; i < LENGTH_OF(views); i++)
        views[i] = view_of(dataset, (pgw_view_options){.folds = 2});
    for (uint32_t i = 1; i < LENGTH_OF(views); i++)
        pgw_dataset_close(views[i]);
    take_rows(views[0], again);
    ck_assert_mem_eq(first, again, ROWS);
    ck_assert_uint_le(stats_of(engine).peak_bytes, MIB);
    end();
}

START_TEST(other_calls_work_or_refuse)
{
    static uint8_t flags[ROWS];
    pgw_dataset *other;
    pgw_writer *writer;
    pgw_state *state;
    pgw_window window;
    const uint64_t *counts;
    const pgw_page *joined;

    begin(2, 32 * MIB, _i);

    pgw_dataset *view = view_of(dataset, (pgw_view_options){.row_begin = 5000});

    ASSERT_FAILS(pgw_writer_amend(view, NULL, &writer, &test_error), PGW_ERR_ARGUMENT, "a view");
    ASSERT_FAILS(pgw_dataset_drop(view, "weight", &other, &test_error), PGW_ERR_ARGUMENT, "a view");
    ASSERT_FAILS(pgw_dataset_hit_counts(view, &counts, &test_error), PGW_ERR_ARGUMENT, "a view");
    ASSERT_OK(pgw_dataset_verify(view, &test_error));
    ASSERT_OK(pgw_dataset_rebin(view, 16, &other, &test_error));
    ck_assert_uint_eq(pgw_dataset_info(other)->cuts->max_bin, 16);
    ck_assert_uint_eq(take_rows(other, flags), ROWS - 5000);
    other = build(engine, &data, (recipe){.options = {.reference = view}});
    ck_assert(pgw_dataset_info(other)->cuts->fingerprint ==
              pgw_dataset_info(view)->cuts->fingerprint);
    pgw_dataset_close(other);

    ASSERT_OK(pgw_state_create(view, 1, &state, &test_error));

    pgw_iter *iter =
        open_iter(view, (pgw_iter_options){PGW_KIND_GHIST, .states = {state}, .writes = {true}});

    ASSERT_OK(pgw_iter_next_window(iter, 2 * PAGE_ROWS, &window, &test_error));
    ck_assert_uint_eq(window.count, 2);
    ASSERT_OK(pgw_pages_join(window.pages, 2, PGW_KIND_GHIST, &joined, &test_error));
    for (uint32_t row = 0; row < 2 * PAGE_ROWS; row++)
        ASSERT(joined->selected[row] == (PAGE_ROWS + row >= 5000), "row %u", row);
    pgw_page_release(joined);

    const pgw_page *kept = window.pages[0];

    pgw_page_retain(kept);
    *(uint8_t *)window.pages[1]->states[0] = 9;
    ASSERT_OK(pgw_iter_restart(iter, &(pgw_iter_options){.states = {state}}, &test_error));
    next_page(iter);
    ck_assert_uint_eq(*(uint8_t *)next_page(iter)->states[0], 9);
    pgw_iter_close(iter);
    pgw_state_close(state);
    pgw_dataset_close(view);
    ck_assert(!kept->selected[4999 - PAGE_ROWS] && kept->selected[5000 - PAGE_ROWS]);
    pgw_page_release(kept);
    end();
}

START_TEST(wrong_views_are_refused)
{
    static const uint8_t none[ROWS];
    static const bool neither[2], first[2] = {true}, both[2] = {true, true};
    static const struct {
        pgw_view_options options;
        const char *text;
    } cases[] = {
        {{.row_begin = ROWS}, "begins at 20011, but there are only 20011 rows"},
        {{.row_end = ROWS + 1}, "ends at 20012"},
        {{5, .row_end = 5}, "from 5 to 5 is empty"},
        {{.mask = none, .mask_rows = 3}, "the mask has 3 rows"},
        {{.mask = none, .mask_rows = ROWS}, "no rows: its mask keeps none"},
        {{.share = 1e-12}, "none of the rows falls in the share"},
        {{.share = NAN}, "above 0 and below 1"},
        {{.share = 0.5, .folds = 2}, "not both"},
        {{.folds = 1}, "at least 2 folds"},
        {{.folds = 2, .fold = 2}, "there is no fold 2"},
        {{.complement = true}, "only a fold or a share"},
        {{.features = neither}, "no features"},
        {{.features = both}, "feature 1 is not in the view"},
    };

    begin(2, 32 * MIB, true);

    pgw_dataset *narrow = view_of(dataset, (pgw_view_options){.features = first});

    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        pgw_dataset *view;

        ck_assert(pgw_dataset_view(narrow, &cases[i].options, &view, &test_error) && !view);
        ck_assert_msg(strstr(test_error.message, cases[i].text), "%s", test_error.message);
    }
    pgw_dataset_close(narrow);
    end();
}

void test_suite(TCase *tests)
{
    tcase_add_loop_test(tests, ranges_and_masks_count_the_rows_of_their_parent, 0, 2);
    tcase_add_test(tests, folds_divide_the_rows_whatever_the_pages_and_later_rows);
    tcase_add_test(tests, groups_are_taken_whole);
    tcase_add_loop_test(tests, what_is_outside_a_view_is_not_read, 0, PGW_KIND_METADATA);
    tcase_add_test(tests, folds_take_no_memory_by_the_row);
    tcase_add_loop_test(tests, other_calls_work_or_refuse, 0, 2);
    tcase_add_test(tests, wrong_views_are_refused);
}
