/* Scratch files give back what was written to them, or an error. */
#include "support/support.h"

#include <pagewood/plumbing.h>
#include <stdlib.h>
#include <unistd.h>

#define BYTES 100000

static pgw_engine *engine;
static uint8_t written[BYTES];
static uint8_t found[BYTES];

static int open_filled(uint64_t size)
{
    uint64_t seed = 1;
    int fd;

    engine = test_engine(16 * MIB);
    for (size_t i = 0; i < BYTES; i++)
        written[i] = (uint8_t)test_random(&seed);
    ASSERT_OK(pgw_scratch_open(engine, &fd, &test_error));
    ASSERT_OK(pgw_scratch_write(engine, fd, written, size, 0, &test_error));
    return fd;
}

START_TEST(any_range_may_be_written_again_and_read)
{
    int fd = open_filled(BYTES);
    const void *mapping = pgw_scratch_map(fd, BYTES);
    uint64_t seed = 2;

    for (int step = 0; step < 2000; step++) {
        uint64_t size = test_random(&seed) % (step % 7 ? 1200 : BYTES);
        uint64_t offset = test_random(&seed) % (BYTES - size + 1);

        if (step % 3 == 0) {
            memset(written + offset, step, size);
            ASSERT_OK(pgw_scratch_write(engine, fd, written + offset, size, offset, &test_error));
        } else if (step % 3 == 1 && mapping) {
            ASSERT_OK(
                pgw_scratch_read_mapped(engine, mapping, BYTES, found, size, offset, &test_error));
        } else {
            ASSERT_OK(pgw_scratch_read(engine, fd, found, size, offset, &test_error));
        }
        ASSERT(step % 3 == 0 || memcmp(found, written + offset, size) == 0, "step %d", step);
    }
    pgw_scratch_unmap(mapping, BYTES);
    close(fd);
    test_engine_close(engine);
}
END_TEST

START_TEST(pieces_may_come_in_any_order)
{
    int fd = open_filled(0);

    for (uint64_t i = 0; i < 100; i++) {
        uint64_t offset = (i * 37 + 50) % 100 * 170;

        ASSERT_OK(pgw_scratch_write(engine, fd, written + offset, 170, offset, &test_error));
    }
    ASSERT_OK(pgw_scratch_read(engine, fd, found, 17000, 0, &test_error));
    ck_assert_mem_eq(found, written, 17000);
    ASSERT_FAILS(pgw_scratch_read(engine, fd, found, 1, 17000, &test_error), PGW_ERR_DAMAGED,
                 "scratch file in /");
    close(fd);
    test_engine_close(engine);
}
END_TEST

START_TEST(a_flip_of_any_byte_is_noticed)
{
    int fd = open_filled(1200);
    const void *mapping = pgw_scratch_map(fd, 1200);
    uint8_t byte;
    off_t at = 0;

    for (; pread(fd, &byte, 1, at) == 1; at++) {
        ASSERT(pwrite(fd, &(uint8_t){byte ^ 1}, 1, at) == 1, "flipping");
        ASSERT(pgw_scratch_read(engine, fd, found, 1200, 0, NULL) == PGW_ERR_DAMAGED, "%jd",
               (intmax_t)at);
        ASSERT(!mapping || pgw_scratch_read_mapped(engine, mapping, 1200, found, 1200, 0, NULL) ==
                               PGW_ERR_DAMAGED,
               "%jd", (intmax_t)at);
        ASSERT(pwrite(fd, &byte, 1, at) == 1, "mending");
    }
    ck_assert_int_gt(at, 1200);
    pgw_scratch_unmap(mapping, 1200);
    close(fd);
    test_engine_close(engine);
}
END_TEST

/* The last block is garbled, zeroed, replaced by the first, or cut off. */
START_TEST(a_later_write_does_not_hide_damage)
{
    int fd = open_filled(600);
    uint8_t block[512] = {_i == 0};

    if (_i == 2)
        ck_assert_int_eq(pread(fd, block, sizeof block, 0), sizeof block);
    ck_assert(_i == 3 ? ftruncate(fd, 700) == 0 : pwrite(fd, block, sizeof block, 512) == 512);

    pgw_status status = pgw_scratch_write(engine, fd, written, 100, 600, &test_error);

    if (status == PGW_OK)
        status = pgw_scratch_read(engine, fd, found, 700, 0, &test_error);
    ASSERT_FAILS(status, PGW_ERR_DAMAGED, "is damaged: block 1");
    close(fd);
    test_engine_close(engine);
}
END_TEST

START_TEST(a_mapping_that_cannot_be_read_raises_no_signal)
{
    int fd = open_filled(BYTES);
    const void *mapping = pgw_scratch_map(fd, BYTES);

    ck_assert_int_eq(ftruncate(fd, 0), 0);
    ASSERT_FAILS(mapping ? pgw_scratch_read_mapped(engine, mapping, BYTES, found, 9, 0, &test_error)
                         : pgw_scratch_read(engine, fd, found, 9, 0, &test_error),
                 PGW_ERR_IO, "cannot read a scratch file");
    pgw_scratch_unmap(mapping, BYTES);
    close(fd);
    test_engine_close(engine);
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_test(tests, any_range_may_be_written_again_and_read);
    tcase_add_test(tests, pieces_may_come_in_any_order);
    tcase_add_test(tests, a_flip_of_any_byte_is_noticed);
    tcase_add_loop_test(tests, a_later_write_does_not_hide_damage, 0, 4);
    tcase_add_test(tests, a_mapping_that_cannot_be_read_raises_no_signal);
}
