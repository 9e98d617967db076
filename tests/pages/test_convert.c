/* Conversions and joins between all kinds of page, against the table that the pages came from. */
#include "pages/book.h"

#include <math.h>
#include <stdlib.h>

#define BUDGET (512 * MIB)

static void assert_hits_of(const book *pages, pgw_kind kind, const matrix *table)
{
    const pgw_cuts *cuts = &pages->binning->cuts;
    uint64_t *counts = zeroed(cuts->offsets[cuts->features], sizeof *counts);

    for (uint32_t i = 0; i < pages->count; i++) {
        pgw_count_hits(pages->pages[kind][i], 0, table->features / 3, counts);
        pgw_count_hits(pages->pages[kind][i], table->features / 3, table->features, counts);
    }
    assert_hits(counts, table, cuts);
    free(counts);
}

START_TEST(every_kind_reads_as_the_table)
{
    matrix table = shape_create(_i / PAGINGS, 100 + _i);
    pgw_engine *engine = engine_with(
        (pgw_engine_options){BUDGET, .threads = 1, .isa = PGW_ISA_PLAIN + (_i + _i / 3) % 3});
    book *pages = book_of(&table, engine, shape_options(_i / PAGINGS, &table, _i % PAGINGS));
    const pgw_cuts *cuts = &pages->binning->cuts;

    if (_i / PAGINGS == SHAPE_MANY_BINS)
        ck_assert_uint_gt(pgw_bins_of(cuts, 0), 65536);
    for (uint32_t i = 0; i < pages->count; i++)
        assert_page_has_values(pages->pages[PGW_KIND_SPARSE][i], &table, NULL);
    for (pgw_kind kind = PGW_KIND_GHIST; kind <= PGW_KIND_ELLPACK; kind++) {
        for (uint32_t i = 0; i < pages->count; i++)
            assert_page_has_bins(pages->pages[kind][i], &table, cuts);
        assert_hits_of(pages, kind, &table);
    }
    book_close(pages);
    test_engine_close(engine);
    matrix_free(&table);
}
END_TEST

/* Through one converter, so that what an earlier page left in its memory would show. */
static void assert_converts(const book *pages, pgw_converter **converter, const pgw_page *from,
                            const pgw_joined *expected)
{
    pgw_encoded result;

    ASSERT_OK(pgw_convert(pages->engine, converter, pgw_view_of(from), expected->view.page.kind,
                          PGW_SPARSE_THRESHOLD, &result, &test_error));
    ASSERT(result.size == joined_bytes(expected) &&
               memcmp(result.bytes, expected->bytes, result.size) == 0,
           "kind %d gives other bytes of kind %d", from->kind, expected->view.page.kind);
}

START_TEST(every_way_to_a_kind_gives_the_same_bytes)
{
    matrix table = shape_create(_i / PAGINGS, 200 + _i);
    pgw_engine *engine = test_engine(BUDGET);
    book *pages = book_of(&table, engine, shape_options(_i / PAGINGS, &table, _i % PAGINGS));
    pgw_converter *converter = NULL;

    for (uint32_t i = 0; i < pages->count; i++) {
        pgw_joined owner;
        const pgw_page *values =
            book_join(pages, &pages->pages[PGW_KIND_GHIST][i], 1, PGW_KIND_SPARSE, &owner);

        assert_page_has_values(values, &table, &pages->binning->cuts);
        for (pgw_kind to = PGW_KIND_GHIST; to <= PGW_KIND_ELLPACK; to++) {
            assert_converts(pages, &converter, pages->pages[to][i], &owner);
            assert_converts(pages, &converter, values, &pages->owners[to][i]);
            for (pgw_kind from = PGW_KIND_SPARSE; from <= PGW_KIND_ELLPACK; from++)
                assert_converts(pages, &converter, pages->pages[from][i], &pages->owners[to][i]);
        }
        pgw_joined_clear(&owner);
    }
    pgw_converter_close(converter);
    book_close(pages);
    test_engine_close(engine);
    matrix_free(&table);
}
END_TEST

START_TEST(joined_pages_equal_the_single_page)
{
    shape which = _i / 2;
    matrix table = shape_create(which, 300 + _i);
    pgw_engine *engine = test_engine(BUDGET);
    book *whole = book_of(&table, engine, shape_options(which, &table, 0));
    book *paged = book_of(&table, engine, shape_options(which, &table, 1 + _i % 2));

    for (pgw_kind from = PGW_KIND_SPARSE; from <= PGW_KIND_ELLPACK; from++) {
        pgw_joined values, joined;
        const pgw_page *raw =
            book_join(paged, paged->pages[from], paged->count, PGW_KIND_SPARSE, &values);

        ck_assert_uint_eq(raw->rows, table.rows);
        assert_page_has_values(raw, &table, from == PGW_KIND_SPARSE ? NULL : &paged->binning->cuts);
        for (pgw_kind to = PGW_KIND_GHIST; to <= PGW_KIND_ELLPACK; to++) {
            assert_same_bytes(book_join(paged, paged->pages[from], paged->count, to, &joined),
                              whole->pages[to][0]);
            pgw_joined_clear(&joined);
            assert_same_bytes(book_join(paged, &raw, 1, to, &joined), whole->pages[to][0]);
            pgw_joined_clear(&joined);
        }
        pgw_joined_clear(&values);
    }
    book_close(whole);
    book_close(paged);
    test_engine_close(engine);
    matrix_free(&table);
}
END_TEST

START_TEST(a_join_outlives_its_pages)
{
    matrix table = shape_create(SHAPE_DENSE, 1);
    pgw_engine *engine = test_engine(BUDGET);
    book *pages = book_of(&table, engine, shape_options(SHAPE_DENSE, &table, 1));
    const pgw_page *const *ghist = pages->pages[PGW_KIND_GHIST];
    pgw_joined first, copy;
    const pgw_page *page = book_join(pages, ghist + 1, 3, PGW_KIND_GHIST, &first);

    ck_assert_uint_gt(first.binning.stripes, pages->binning->stripes);
    page = book_join(pages, &page, 1, PGW_KIND_GHIST, &copy);
    pgw_joined_clear(&first);
    ck_assert_uint_eq(page->index, 1);
    ck_assert_uint_eq(page->base_row, ghist[1]->base_row);
    assert_page_has_bins(page, &table, &pages->binning->cuts);
    pgw_joined_clear(&copy);

    /* The kernels know a dataset's pages by their binning. */
    book_join(pages, pages->pages[PGW_KIND_ELLPACK], 1, PGW_KIND_GHIST, &copy);
    ck_assert_ptr_eq(copy.view.binning, pages->binning);
    pgw_joined_clear(&copy);
    book_close(pages);
    test_engine_close(engine);
    matrix_free(&table);
}
END_TEST

static void assert_refused(pgw_engine *engine, const pgw_page *first, const pgw_page *second,
                           pgw_kind kind, pgw_status status, const char *text)
{
    const pgw_page *pages[] = {first, second};
    pgw_joined joined = {0};

    ASSERT_FAILS(pgw_join(engine, pages, first ? 2 : 0, kind, &joined, &test_error), status, text);
    pgw_joined_clear(&joined);
}

START_TEST(a_join_checks_its_arguments)
{
    matrix table = shape_create(SHAPE_HOLES, 2);
    pgw_engine *engine = test_engine(BUDGET);
    book *pages = book_of(&table, engine, (pgw_build_options){0});
    book *other = book_of(&table, engine, (pgw_build_options){.max_bin = 16});
    const pgw_page *page = pages->pages[PGW_KIND_ELLPACK][0];
    pgw_page_view odd = *pgw_view_of(page);
    pgw_status wrong = PGW_ERR_ARGUMENT;

    assert_refused(engine, NULL, NULL, PGW_KIND_GHIST, wrong, "no pages");
    assert_refused(engine, page, NULL, PGW_KIND_GHIST, wrong, "page 1 of those to join is NULL");
    assert_refused(engine, page, page, PGW_KIND_METADATA, wrong, "can only be made into");
    assert_refused(engine, page, page, (pgw_kind)77, wrong, "can only be made into");
    assert_refused(engine, page, pages->pages[PGW_KIND_GHIST][0], PGW_KIND_GHIST, wrong,
                   "another kind");
    assert_refused(engine, page, other->pages[PGW_KIND_ELLPACK][0], PGW_KIND_GHIST, wrong,
                   "another dataset");
    odd.page.rows = PGW_PAGE_ROWS_MAX;
    assert_refused(engine, page, &odd.page, PGW_KIND_GHIST, PGW_ERR_INPUT, "at most 16777216 rows");
    odd.stripes = (uint8_t *[]){odd.stripes[0], NULL, odd.stripes[2]};
    assert_refused(engine, page, &odd.page, PGW_KIND_GHIST, wrong, "without some of its features");
    odd.page.kind = PGW_KIND_METADATA;
    assert_refused(engine, &odd.page, page, PGW_KIND_GHIST, wrong, "no features");
    book_close(pages);
    book_close(other);
    test_engine_close(engine);
    matrix_free(&table);
}
END_TEST

START_TEST(a_page_past_the_byte_limit_is_refused)
{
    pgw_engine *engine = test_engine(BUDGET);
    pgw_output output = {0};
    pgw_sparse_draft draft;

    ASSERT_FAILS(pgw_sparse_begin(&output, engine, 1 << 20, 512, 1 << 29, &draft, &test_error),
                 PGW_ERR_INPUT, "over 2047 MiB");
    pgw_output_clear(&output);
    test_engine_close(engine);
}
END_TEST

START_TEST(pages_without_cuts_join_as_values_only)
{
    matrix table = shape_create(_i ? SHAPE_LONG_ROW : SHAPE_HOLES, 3);
    pgw_engine *engine = test_engine(BUDGET);
    book *pages = book_of(&table, engine, (pgw_build_options){.page_rows = 75, .raw_only = true});
    const pgw_page *const *raw = pages->pages[PGW_KIND_SPARSE];
    pgw_joined joined;

    assert_page_has_values(book_join(pages, raw, pages->count, PGW_KIND_SPARSE, &joined), &table,
                           NULL);
    assert_refused(engine, &joined.view.page, raw[1], PGW_KIND_ELLPACK, PGW_ERR_ARGUMENT,
                   "no cuts");
    ck_assert_uint_gt(pgw_converter_bytes(pages->binning, PGW_KIND_SPARSE, PGW_KIND_SPARSE,
                                          joined_bytes(&joined), table.rows),
                      2 * joined_bytes(&joined));
    pgw_joined_clear(&joined);
    book_close(pages);
    test_engine_close(engine);
    matrix_free(&table);
}
END_TEST

/* Every allocation of a join is made to fail in turn, and none may leave memory behind. */
START_TEST(a_join_keeps_to_the_budget)
{
    matrix table = shape_create(SHAPE_LONG_ROW, 4);
    pgw_engine *engine = test_engine(BUDGET);
    book *pages = book_of(&table, engine, shape_options(SHAPE_LONG_ROW, &table, 1));
    pgw_engine *small = test_engine(BUDGET);
    pgw_status status = PGW_ERR_BUDGET;
    uint32_t refusals = 0;

    for (; status == PGW_ERR_BUDGET; refusals += status != PGW_OK) {
        pgw_joined joined = {0};

        small->options.memory_bytes = small->used_bytes + UINT64_C(256) * refusals;
        status = pgw_join(small, pages->pages[_i / 4], pages->count, _i % 4, &joined, &test_error);
        pgw_joined_clear(&joined);
    }
    ASSERT_OK(status);
    ck_assert_uint_gt(refusals, 10);
    test_engine_close(small);
    book_close(pages);
    test_engine_close(engine);
    matrix_free(&table);
}
END_TEST

START_TEST(a_converter_takes_about_the_memory_that_it_says)
{
    matrix table = shape_create(_i, 400 + _i);
    pgw_engine *engine = test_engine(BUDGET);
    book *pages = book_of(&table, engine, shape_options(_i, &table, 0));

    for (uint32_t pair = 0; pair < 16; pair++) {
        const pgw_joined *from = &pages->owners[pair / 4][0];
        uint64_t said =
            pgw_converter_bytes(pages->binning, pair / 4, pair % 4, joined_bytes(from), table.rows);
        uint64_t before = engine->used_bytes;
        pgw_converter *converter = NULL;
        pgw_encoded result;

        ASSERT_OK(pgw_convert(engine, &converter, &from->view, pair % 4, PGW_SPARSE_THRESHOLD,
                              &result, &test_error));

        uint64_t taken = engine->used_bytes - before + result.size;

        ASSERT(taken <= said && said <= 4 * taken + 256 * KIB, "kind %u to %u: said %lu, took %lu",
               pair / 4, pair % 4, (unsigned long)said, (unsigned long)taken);
        pgw_converter_close(converter);
    }
    book_close(pages);
    test_engine_close(engine);
    matrix_free(&table);
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_loop_test(tests, every_kind_reads_as_the_table, 0, SHAPES * PAGINGS);
    tcase_add_loop_test(tests, every_way_to_a_kind_gives_the_same_bytes, 0, SHAPES * PAGINGS);
    tcase_add_loop_test(tests, joined_pages_equal_the_single_page, 0, SHAPES * 2);
    tcase_add_test(tests, a_join_outlives_its_pages);
    tcase_add_test(tests, a_join_checks_its_arguments);
    tcase_add_test(tests, a_page_past_the_byte_limit_is_refused);
    tcase_add_loop_test(tests, pages_without_cuts_join_as_values_only, 0, 2);
    tcase_add_loop_test(tests, a_join_keeps_to_the_budget, 0, 16);
    tcase_add_loop_test(tests, a_converter_takes_about_the_memory_that_it_says, 0, SHAPES);
}
