/* Opening and closing an engine: settling its defaults, and giving it a pager and a trace. */
#include "base/host.h"
#include "base/threads.h"
#include "device/runtime.h"
#include "pager/tier.h"

#include <stdlib.h>

static void destroy(pgw_engine *engine)
{
    pgw_pager_destroy(engine->pager);
    pgw_tier_destroy(engine->tier);
    pgw_trace_close(engine->trace);
    free(engine);
}

static pgw_status settle_options(pgw_engine_options *options, pgw_error *error)
{
    if (options->io > PGW_IO_THREADS)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "there is no I/O back end %u", options->io);
    if (options->device > PGW_DEVICE_CUDA)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "there is no kind of device %u", options->device);
    if (options->isa > pgw_host_isa())
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "this processor lacks that instruction set");
    if (options->threads > PGW_THREADS_MAX)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "%u threads are more than the limit of %u",
                        options->threads, PGW_THREADS_MAX);
    if (options->isa == PGW_ISA_AUTO)
        options->isa = pgw_host_isa();
    if (options->threads == 0)
        options->threads = pgw_host_processors("");
    if (options->memory_bytes == 0)
        options->memory_bytes = pgw_host_free_bytes("") / 2 / MIB * MIB;
    /* Sums of sizes must not wrap, even when the caller means "no limit". */
    options->memory_bytes = MIN(options->memory_bytes, UINT64_C(1) << 56);
    return PGW_OK;
}

static pgw_status start_pager(pgw_engine *engine, pgw_error *error)
{
    pgw_io io = engine->options.io;
    pgw_backend *backend = NULL;

    if (io == PGW_IO_URING)
        PGW_TRY(pgw_backend_uring(&backend, error));
    else if (io == PGW_IO_THREADS || pgw_backend_uring(&backend, NULL) != PGW_OK)
        PGW_TRY(pgw_backend_threads(&backend, error));
    return pgw_pager_create(engine, backend, error);
}

pgw_status pgw_engine_open_sized(const pgw_engine_options *options, size_t size,
                                 pgw_engine **engine, pgw_error *error)
{
    pgw_engine_options settled;
    pgw_status status;

    *engine = NULL;
    PGW_TRY(pgw_take_options(&settled, sizeof settled, options, size, error));
    PGW_TRY(settle_options(&settled, error));

    size_t scratch_size = settled.scratch_dir ? strlen(settled.scratch_dir) + 1 : 0;
    pgw_engine *made = calloc(1, sizeof *made + scratch_size);

    if (!made)
        return PGW_FAIL(error, PGW_ERR_MEMORY, "the system has no memory for an engine");
    if (settled.scratch_dir)
        settled.scratch_dir = memcpy(made + 1, settled.scratch_dir, scratch_size);
    made->options = settled;
    made->references = 1;
    made->fork_depth = pgw_fork_depth();
    made->destroy = destroy;
    status = settled.trace_path ? pgw_trace_open(made, settled.trace_path, error) : PGW_OK;
    if (status == PGW_OK)
        status = start_pager(made, error);
    if (status == PGW_OK && settled.device == PGW_DEVICE_CUDA)
        status = pgw_tier_attach(made, &pgw_cuda_runtime, settled.device_number, error);
    if (status == PGW_OK)
        *engine = made;
    else
        destroy(made);
    return status;
}

pgw_status pgw_trace_flush(pgw_engine *engine, pgw_error *error)
{
    if (!engine->trace || pgw_is_inherited(engine))
        return PGW_OK;
    if (engine->tier)
        pgw_tier_read_timers(engine->tier);
    return pgw_trace_write_out(engine->trace, error);
}

void pgw_engine_close(pgw_engine *engine)
{
    pgw_error error;

    if (!engine)
        return;
    if (pgw_trace_flush(engine, &error) != PGW_OK)
        pgw_warn(engine, "%s", error.message);
    pgw_engine_unreference(engine);
}

void pgw_engine_stats_sized(pgw_engine *engine, pgw_stats *stats, size_t size)
{
    pgw_stats own = {0};

    if (!pgw_is_inherited(engine))
        pgw_pager_stats(engine->pager, &own);
    own.budget_bytes = engine->options.memory_bytes;
    own.used_bytes = engine->used_bytes;
    own.peak_bytes = engine->peak_bytes;
    own.threads = engine->options.threads;
    own.isa = engine->options.isa;
    own.device = engine->options.device;
    if (engine->tier && !pgw_is_inherited(engine))
        pgw_tier_stats(engine->tier, &own);
    memset(stats, 0, size);
    memcpy(stats, &own, MIN(size, sizeof own));
}
