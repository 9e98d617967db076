/* Opening and closing an engine: settling its defaults, and giving it a pager and a trace. */
#include "base/host.h"
#include "device/runtime.h"
#include "pager/tier.h"

#include <limits.h>
#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

static void destroy(pgw_engine *engine)
{
    pgw_pager_destroy(engine->pager);
    pgw_tier_destroy(engine->tier);
    pgw_trace_close(engine->trace);
    pgw_turns_clear(&engine->turns);
    free(engine);
}

static pgw_status check_options(const pgw_engine_options *options, pgw_error *error)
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
    return PGW_OK;
}

/* What a rank tells the others, so that those of one machine can share it. */
typedef struct claim {
    uint64_t machine;
    uint64_t visible_devices; /* which decide what a device's number means */
    uint64_t device_number;
    cpu_set_t processors;
} claim;

static claim make_claim(const pgw_engine_options *options)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    char name[HOST_NAME_MAX + 1] = "";
    claim own = {.visible_devices = visible ? pgw_hash(visible, strlen(visible), 0) : 0,
                 .device_number = options->device_number};

    gethostname(name, sizeof name - 1);
    own.machine = pgw_hash(name, strlen(name), 0);
    pgw_host_affinity(&own.processors);
    return own;
}

static uint32_t device_of(uint64_t number, uint32_t local_rank, uint32_t devices)
{
    return number == PGW_DEVICE_BY_RANK ? local_rank % MAX(devices, 1) : (uint32_t)number;
}

/*
 * Under a limit on mappings, the budget may have half of what is left and the stacks an eighth.
 * Ranks are processes, so each has such a limit to itself.
 */
static void fit_host(pgw_engine_options *options, uint32_t on_processors, uint32_t neighbours)
{
    uint64_t mappable = pgw_host_mappable_bytes("");

    if (options->threads == 0) {
        uint64_t processors = pgw_host_processors("") / on_processors;
        uint64_t stacks = 1 + mappable / 8 / pgw_thread_stack_bytes();

        options->threads = (uint32_t)MAX(1, MIN(processors, stacks));
    }
    if (options->memory_bytes == 0) {
        uint64_t free_bytes = pgw_host_free_bytes("") / neighbours;

        options->memory_bytes = MIN(free_bytes, mappable) / 2 / MIB * MIB;
    }
    /* glibc reserves 64 MiB of addresses for each thread that allocates, for as long as it can. */
    if (mappable / 4 < (options->threads + PGW_IO_WORKERS) * (64 * MIB))
        mallopt(M_ARENA_MAX, 1);
}

/* Every count includes this rank. */
static void settle_options(pgw_engine *engine, const claim *claims)
{
    pgw_engine_options *options = &engine->options;
    const claim *own = &claims[pgw_rank(engine)];
    uint32_t devices = options->device == PGW_DEVICE_CUDA ? pgw_cuda_runtime.count() : 0;
    uint32_t local_rank = 0;
    uint32_t neighbours = 0;
    uint32_t on_processors = 0;
    uint32_t on_device = 0;

    for (const claim *other = claims; other < own; other++)
        local_rank += other->machine == own->machine;
    options->device_number = device_of(own->device_number, local_rank, devices);
    for (const claim *other = claims; other < claims + pgw_rank_count(engine); other++) {
        cpu_set_t common;

        if (other->machine != own->machine)
            continue;
        CPU_AND(&common, &other->processors, &own->processors);
        on_processors += CPU_COUNT(&common) > 0;
        on_device += other->visible_devices == own->visible_devices &&
                     device_of(other->device_number, neighbours, devices) == options->device_number;
        neighbours++;
    }
    engine->ranks.device_sharers = on_device;
    if (options->isa == PGW_ISA_AUTO)
        options->isa = pgw_host_isa();
    fit_host(options, MAX(on_processors, 1), MAX(neighbours, 1));
    /* Sums of sizes must not wrap, even when the caller means "no limit". */
    options->memory_bytes = MIN(options->memory_bytes, UINT64_C(1) << 56);
}

static pgw_status no_memory(pgw_error *error)
{
    return PGW_FAIL(error, PGW_ERR_MEMORY, "the system has no memory for an engine");
}

/* There is no budget yet to charge the claims to. */
static pgw_status share_machine(pgw_engine *engine, pgw_error *error)
{
    claim own = make_claim(&engine->options);
    claim *claims = calloc(pgw_rank_count(engine), sizeof *claims);

    if (!claims)
        return no_memory(error);

    pgw_status status = pgw_allgather(engine, &own, sizeof own, claims, "their machines", error);

    if (status == PGW_OK)
        settle_options(engine, claims);
    free(claims);
    return status;
}

static pgw_status start(pgw_engine *engine, pgw_error *error)
{
    pgw_io_backend *backend;

    PGW_TRY(check_options(&engine->options, error));
    PGW_TRY(share_machine(engine, error));
    if (engine->options.trace_path)
        PGW_TRY(pgw_trace_open(engine, engine->options.trace_path, error));
    PGW_TRY(pgw_io_backend_open(engine->options.io, &backend, error));
    PGW_TRY(pgw_pager_create(engine, backend, error));
    if (engine->options.device != PGW_DEVICE_CUDA)
        return PGW_OK;
    return pgw_tier_attach(engine, &pgw_cuda_runtime, engine->options.device_number, error);
}

pgw_status pgw_engine_open_sized(const pgw_engine_options *options, size_t size,
                                 pgw_engine **engine, pgw_error *error)
{
    /* This serves to tell the other ranks, if there is no memory for the real one. */
    pgw_engine draft = {.references = 1,
                        .fork_depth = pgw_fork_depth(),
                        .turns.lock = PTHREAD_MUTEX_INITIALIZER,
                        .destroy = destroy};
    pgw_engine_options *given = &draft.options;

    *engine = NULL;
    PGW_TRY(pgw_take_options(given, sizeof *given, options, size, error));
    PGW_TRY(pgw_peers_init(&draft.ranks, given->collective, error));
    given->collective = NULL;

    size_t scratch_size = given->scratch_dir ? strlen(given->scratch_dir) + 1 : 0;
    pgw_engine *made = calloc(1, sizeof *made + scratch_size);
    pgw_engine *speaker = made ? memcpy(made, &draft, sizeof draft) : &draft;

    if (made && given->scratch_dir)
        made->options.scratch_dir = memcpy(made + 1, given->scratch_dir, scratch_size);
    pgw_ranks_begin(speaker);

    pgw_status status = made ? start(made, error) : no_memory(error);

    status = pgw_ranks_end(speaker, status, "opening an engine", error);
    if (status == PGW_OK)
        *engine = made;
    else if (made)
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
    if (!pgw_is_inherited(engine))
        pgw_pager_allow_rest(engine->pager);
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
    own.samples = engine->samples;
    own.sampled_rows = engine->sampled_rows;
    own.bytes_exchanged = engine->ranks.bytes_exchanged;
    if (engine->tier && !pgw_is_inherited(engine))
        pgw_tier_stats(engine->tier, &own);
    memset(stats, 0, size);
    memcpy(stats, &own, MIN(size, sizeof own));
}
