#include "device/device.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

pgw_engine *test_device_engine(uint64_t memory_bytes, uint64_t device_bytes)
{
    pgw_engine_options options = {.memory_bytes = memory_bytes,
                                  .threads = 2,
                                  .scratch_dir = ".",
                                  .device = PGW_DEVICE_CUDA,
                                  .device_memory_bytes = device_bytes};
    pgw_engine *engine;

    ASSERT_OK(pgw_engine_open(&options, &engine, &test_error));
    return engine;
}

void test_device_engine_close(pgw_engine *engine)
{
    pgw_stats stats;

    pgw_engine_stats(engine, &stats);
    ck_assert_uint_eq(stats.device_used_bytes, 0);
    test_engine_close(engine);
}

void *test_to_device(pgw_engine *engine, const void *bytes, uint64_t size)
{
    void *copy = NULL;

    ASSERT_OK(pgw_device_reserve(engine, &copy, size, 1, "a test", &test_error));
    ASSERT_OK(pgw_device_write(engine, NULL, copy, bytes, size, &test_error));
    ASSERT_OK(pgw_stream_wait(engine, NULL, &test_error));
    return copy;
}

void *test_from_device(pgw_engine *engine, pgw_stream stream, const void *bytes, uint64_t size)
{
    void *copy = malloc(size + 1);

    ASSERT_OK(pgw_device_read(engine, stream, copy, bytes, size, &test_error));
    return copy;
}

/* A child asks, since CUDA would not work in the tests' own processes once this one had used it. */
bool test_has_device(void)
{
    int status = 1;

    if (fork() == 0) {
        pgw_engine *engine;

        if (pgw_engine_open(&(pgw_engine_options){.device = PGW_DEVICE_CUDA}, &engine,
                            &test_error) != PGW_OK)
            fprintf(stderr, "%s\n", test_error.message);
        _exit(engine == NULL);
    }
    wait(&status);
    return status == 0;
}
