/* Offsets and row numbers past 32 bits. `bench/run --only width` streams whole tables that large.
 */
#include "support/support.h"

#include "boost/rows/rows.h"
#include "pager/files.h"

enum {
    SMALL_BYTES = 8192,
    PAGES = 8
};

/* Every second page is a gap of a gigabyte and more, which is never read or written. */
START_TEST(pages_past_four_gigabytes_spill_and_come_back)
{
    pgw_engine *engine = test_engine(MIB);
    pgw_directory directory;
    pgw_store *store;
    uint8_t *bytes;
    void *all;

    ASSERT_OK(pgw_directory_open(engine, NULL, &directory, &test_error));
    ASSERT_OK(pgw_directory_store(&directory, NULL, PGW_KIND_STATE, PGW_ACCESS_CREATE, 1, &store,
                                  &test_error));
    ASSERT_OK(pgw_store_reserve(store, PAGES, &test_error));
    for (uint32_t page = 0; page < PAGES; page++)
        pgw_store_add_zeros(store, page % 2 ? (1U << 31) - SMALL_BYTES : SMALL_BYTES);
    ck_assert_uint_eq(store->blocks[4].offset, UINT64_C(1) << 32);

    for (int reading = 0; reading < 2; reading++) {
        for (uint32_t page = 0; page < PAGES; page += 2) {
            pgw_pin pin = {store, page, &bytes};

            ASSERT_OK(pgw_pin_acquire(&pin, NULL, &test_error));
            ASSERT_OK(pgw_pin_settle(&pin, &test_error));
            ck_assert_uint_eq(bytes[SMALL_BYTES - 1], reading ? page + 1 : 0);
            memset(bytes, (int)page + 1, SMALL_BYTES);
            pgw_pin_release(&pin, PGW_RELEASE_WRITTEN);
        }
        ASSERT_OK(
            pgw_alloc(engine, &all, pgw_available(engine) - SMALL_BYTES, 1, "all", &test_error));
        pgw_free(all);
    }

    pgw_stats stats;

    pgw_engine_stats(engine, &stats);
    ck_assert_uint_eq(stats.fetches[PGW_KIND_STATE], PAGES / 2);
    pgw_store_release(store);
    test_engine_close(engine);
}
END_TEST

static uint64_t drawn_from(uint64_t base_row, uint32_t first)
{
    pgw_page page = {.rows = 128, .base_row = base_row};
    float sample[128] = {0};
    uint64_t drawn = 0;

    pgw_rows_plain.draw(&page, (pgw_chances){1, .share = 0.5F}, sample);
    for (uint32_t i = 0; i < 64; i++)
        drawn |= (uint64_t)(sample[first + i] > 0) << i;
    return drawn;
}

START_TEST(sampling_sees_the_whole_row_number)
{
    uint64_t edge = UINT64_C(1) << _i;

    ck_assert_uint_eq(drawn_from(edge - 64, 64), drawn_from(edge, 0));
    ck_assert_uint_ne(drawn_from(edge, 0), drawn_from(0, 0));
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_test(tests, pages_past_four_gigabytes_spill_and_come_back);
    tcase_add_loop_test(tests, sampling_sees_the_whole_row_number, 31, 33);
}
