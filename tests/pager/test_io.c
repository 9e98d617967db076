/* One conformance suite for both back ends, transfers over a bad disk, and a denied io_uring. */
#include "faults/confine.h"
#include "faults/simulated_disk.h"
#include "pager/io/striped.h"

#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <stdio.h>
#include <unistd.h>

enum {
    UNIT = PGW_IO_ALIGN,
    UNITS = 600
}; /* more than a ring holds */

static _Alignas(UNIT) uint8_t original[UNITS * UNIT];
static _Alignas(UNIT) uint8_t copy[UNITS * UNIT];

static void fill_original(void)
{
    uint64_t seed = 1;

    for (size_t at = 0; at < sizeof original; at += sizeof seed)
        memcpy(original + at, &(uint64_t){test_random(&seed)}, sizeof seed);
    memset(copy, 0, sizeof copy);
}

static pgw_io_backend *backend;
static sem_t completions;

typedef struct job {
    pgw_request request;
    int64_t result;
    int calls;
} job;

/* Opens the back end, and a file that holds the first `size` bytes of the original. */
static int begin(pgw_io kind, size_t size)
{
    fill_original();
    test_write_file("data", original, size);
    sem_init(&completions, 0, 0);
    ASSERT_OK(kind == PGW_IO_URING ? pgw_io_backend_uring(&backend, &test_error)
                                   : pgw_io_backend_threads(&backend, &test_error));
    ck_assert_int_eq(backend->kind, kind);
    return open("data", O_RDWR);
}

static void end(int fd)
{
    backend->destroy(backend);
    ck_assert_msg(sem_trywait(&completions) != 0, "a request completed twice");
    close(fd);
}

static void await(int count)
{
    while (count > 0)
        count -= sem_wait(&completions) == 0;
}

static void record(pgw_request *request, int64_t result)
{
    ((job *)request)->result = result;
    ((job *)request)->calls++;
    sem_post(&completions);
}

static int64_t run_one(int fd, bool write, uint64_t offset)
{
    job one = {.request = {fd, write, copy, offset, UNIT, record, NULL}};

    backend->submit(backend, &one.request);
    await(1);
    return one.result;
}

START_TEST(many_writes_and_reads_are_in_flight)
{
    static job jobs[UNITS];
    int fd = begin(_i, 0);

    fcntl(fd, F_SETFL, O_DIRECT); /* where the file system has it */
    for (int write = 1; write >= 0; write--) {
#pragma omp parallel for num_threads(3)
        for (uint64_t i = 0; i < UNITS; i++) {
            uint64_t at = i * 7 % UNITS * UNIT;

            jobs[i] = (job){
                .request = {fd, write, (write ? original : copy) + at, at, UNIT, record, NULL}};
            backend->submit(backend, &jobs[i].request);
        }
        await(UNITS);
        for (int i = 0; i < UNITS; i++)
            ASSERT(jobs[i].result == UNIT && jobs[i].calls == 1, "request %d failed", i);
    }
    ck_assert(memcmp(copy, original, sizeof copy) == 0);
    end(fd);
}

START_TEST(reads_stop_at_the_end_of_the_file)
{
    int fd = begin(_i, UNIT + 100);

    ck_assert_int_eq(run_one(fd, false, UNIT), 100);
    ck_assert_mem_eq(copy, original + UNIT, 100);
    ck_assert_int_eq(run_one(fd, false, 2 * UNIT), 0);
    ck_assert_int_eq(run_one(fd, false, UINT64_C(1) << 32), 0);
    end(fd);
}

START_TEST(failures_come_back_as_errnos)
{
    int fd = begin(_i, UNIT);
    int read_only = open("data", O_RDONLY);

    ck_assert_int_eq(run_one(-1, false, 0), -EBADF);
    ck_assert_int_eq(run_one(read_only, true, 0), -EBADF);
    ck_assert_int_eq(run_one(read_only, false, 0), UNIT);
    close(read_only);
    end(fd);
}

static void read_on(pgw_request *request, int64_t result)
{
    request->buffer += UNIT;
    request->offset += UNIT;
    if (result == UNIT && request->offset < sizeof copy)
        backend->submit(backend, request);
    else
        sem_post(&completions);
}

START_TEST(a_callback_may_submit)
{
    int fd = begin(_i, sizeof original);
    pgw_request request = {fd, false, copy, 0, UNIT, read_on, NULL};

    backend->submit(backend, &request);
    await(1);
    ck_assert(memcmp(copy, original, sizeof copy) == 0);
    end(fd);
}

/* For the simulated disk, which demands alignment. */
static const struct script {
    int64_t answers[6]; /* the most bytes to move, or a negative errno */
    int length;
    int read_result;
    int write_result;
    bool buffered;
} scripts[] = {
    {{UNIT}, 1, 0, 0, false},
    {{UNIT + 1, 100, 3 * UNIT - 1, 512, 2 * UNIT + 512}, 5, 0, 0, false},
    {{-EINTR, UNIT, -EAGAIN, -EAGAIN, -EINTR, MIB}, 6, 0, 0, false},
    {{-EINVAL, MIB}, 2, 0, 0, true},
    {{UNIT, -EINVAL, MIB}, 3, 0, 0, true},
    {{-EINVAL}, 1, EINVAL, EINVAL, true},
    {{-EAGAIN}, 1, EAGAIN, EAGAIN, false},
    {{UNIT, -EIO, MIB}, 3, EIO, EIO, false},
    {{UNIT, 0}, 2, PGW_IO_TRUNCATED, ENOSPC, false},
    {{UNIT, 100}, 2, PGW_IO_TRUNCATED, ENOSPC, false},
};

static int transfer_result;
static int transfers_done;

static void note_transfer(pgw_transfer *transfer, int result)
{
    (void)transfer;
    transfer_result = result;
    transfers_done++;
}

START_TEST(a_transfer_moves_all_or_says_why)
{
    static simulated_disk disk;
    const struct script *script = &scripts[_i / 2];
    bool write = _i % 2;

    fill_original();
    test_write_file("data", original, write ? 0 : sizeof original);

    int fd = open("data", O_RDWR);
    pgw_transfer transfer = {
        .request = {.fd = fd, .write = write, .buffer = write ? original : copy},
        .remaining = sizeof copy,
        .done = note_transfer};

    disk_init(&disk, 0);
    disk.script = script->answers;
    disk.script_length = script->length;
    transfers_done = 0;
    fcntl(fd, F_SETFL, O_DIRECT);
    pgw_transfer_start(&disk.backend, &transfer);
    while (disk_complete_one(&disk))
        continue;
    ck_assert_int_eq(transfers_done, 1);
    ck_assert_int_eq(transfer_result, write ? script->write_result : script->read_result);
    ck_assert(disk.backend.buffered == script->buffered);
    ck_assert(!script->buffered || !(fcntl(fd, F_GETFL) & O_DIRECT));
    if (write && transfer_result == 0)
        ck_assert_int_eq(pread(fd, copy, sizeof copy, 0), sizeof copy);
    ck_assert(transfer_result != 0 || memcmp(copy, original, sizeof copy) == 0);
    close(fd);
}

START_TEST(short_reads_of_a_ragged_file_give_all_of_it)
{
    static simulated_disk disk;
    const size_t size = 20 * UNIT + 100;

    fill_original();
    test_write_file("data", original, size);

    pgw_transfer transfer = {.request = {.fd = open("data", O_RDONLY), .buffer = copy},
                             .remaining = round_up(size, UNIT),
                             .done = note_transfer};

    disk_init(&disk, 1);
    disk.chances[0][DISK_SHORT] = 0.9;
    pgw_transfer_start(&disk.backend, &transfer);
    while (disk_complete_one(&disk))
        continue;
    ck_assert_int_eq(transfer_result, PGW_IO_TRUNCATED);
    ck_assert(memcmp(copy, original, size) == 0);
    close(transfer.request.fd);
}

static void note_striped(pgw_striped_transfer *transfer, int result)
{
    (void)transfer;
    note_transfer(NULL, result);
}

static void move_striped(simulated_disk *disk, pgw_striped_transfer *transfer, int result)
{
    uint64_t stripe = transfer->file->striping.stripe_bytes;
    uint64_t stripes =
        divide_up(transfer->offset + transfer->size, stripe) - transfer->offset / stripe;

    transfers_done = 0;
    pgw_striped_start(&disk->backend, transfer);
    ck_assert_uint_eq(disk->pending_count, MIN(stripes, 64));
    while (disk_complete_one(disk))
        continue;
    ck_assert(transfers_done == 1 && transfer_result == result);
}

START_TEST(a_striped_transfer_keeps_every_disk_busy_and_ends_once)
{
    static simulated_disk disk;
    static _Alignas(UNIT) uint8_t bytes[2][200 * UNIT];
    pgw_striped_file file = {{2, (_i + 1) * UNIT}, .opened = 3};
    uint64_t seed = 1, present;
    bool excess;

    for (size_t i = 0; i < sizeof *bytes; i++)
        bytes[0][i] = (uint8_t)test_random(&seed);
    for (uint32_t piece = 0; piece < 3; piece++)
        file.fds[piece] = open((char[]){(char)('a' + piece), 0}, O_RDWR | O_CREAT, 0666);
    disk_init(&disk, _i);
    disk.chances[0][DISK_SHORT] = disk.chances[1][DISK_EINTR] = 0.3;
    move_striped(
        &disk,
        &(pgw_striped_transfer){&file, bytes[0], 0, sizeof *bytes, note_striped, .write = true}, 0);
    ck_assert(!pgw_striped_measure(&file, sizeof *bytes, &present, &excess));
    ck_assert(present == sizeof *bytes && !excess);
    for (int i = 0; i < 20; i++) {
        uint64_t offset = test_random(&seed) % 200 * UNIT;
        uint64_t size = (1 + test_random(&seed) % (200 - offset / UNIT)) * UNIT;

        move_striped(
            &disk, &(pgw_striped_transfer){&file, bytes[1], offset, size, .done = note_striped}, 0);
        ck_assert(memcmp(bytes[1], bytes[0] + offset, size) == 0);
    }

    ck_assert_int_eq(ftruncate(file.fds[1], file.striping.stripe_bytes + 100), 0);
    ck_assert(!pgw_striped_measure(&file, sizeof *bytes, &present, &excess));
    ck_assert_uint_eq(present, 4 * file.striping.stripe_bytes + 100);
    move_striped(&disk,
                 &(pgw_striped_transfer){&file, bytes[1], 0, sizeof *bytes, .done = note_striped},
                 PGW_IO_TRUNCATED);
    pgw_striped_close(&file);
}

START_TEST(threads_take_over_where_io_uring_is_denied)
{
    int code = _i ? ENOSYS : EPERM;
    pgw_engine *engine;
    pgw_stats stats;

    deny_io_uring(code);
    ASSERT_FAILS(pgw_engine_open(&(pgw_engine_options){.io = PGW_IO_URING}, &engine, &test_error),
                 PGW_ERR_IO, "io_uring is not available");
    ck_assert_ptr_nonnull(strstr(test_error.message, strerror(code)));
    ck_assert_ptr_null(engine);

    engine = test_engine(MIB);
    pgw_engine_stats(engine, &stats);
    ck_assert_int_eq(stats.io, PGW_IO_THREADS);
    test_engine_close(engine);
}

void test_suite(TCase *tests)
{
    bool has_uring = pgw_io_backend_uring(&backend, &test_error) == PGW_OK;

    if (has_uring)
        backend->destroy(backend);
    for (int io = PGW_IO_URING; io <= PGW_IO_THREADS; io++) {
        test_require(has_uring || io != PGW_IO_URING, "io_uring");
        tcase_add_loop_test(tests, many_writes_and_reads_are_in_flight, io, io + 1);
        tcase_add_loop_test(tests, reads_stop_at_the_end_of_the_file, io, io + 1);
        tcase_add_loop_test(tests, failures_come_back_as_errnos, io, io + 1);
        tcase_add_loop_test(tests, a_callback_may_submit, io, io + 1);
    }
    tcase_add_loop_test(tests, a_transfer_moves_all_or_says_why, 0, 2 * LENGTH_OF(scripts));
    tcase_add_test(tests, short_reads_of_a_ragged_file_give_all_of_it);
    tcase_add_loop_test(tests, a_striped_transfer_keeps_every_disk_busy_and_ends_once, 0, 3);
    tcase_add_loop_test(tests, threads_take_over_where_io_uring_is_denied, 0, 2);
}
