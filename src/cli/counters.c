/* The engine's counters, as the commands report them. */
#include "cli.h"

#include <pagewood/device.h>

pgw_stats counters_since(pgw_engine *engine, const pgw_stats *before)
{
    pgw_stats stats;

    pgw_engine_stats(engine, &stats);
    for (int kind = 0; kind < PGW_KIND_SLOTS; kind++) {
        stats.fetches[kind] -= before->fetches[kind];
        stats.hits[kind] -= before->hits[kind];
        stats.device_fetches[kind] -= before->device_fetches[kind];
        stats.device_hits[kind] -= before->device_hits[kind];
    }
    stats.bytes_exchanged -= before->bytes_exchanged;
    stats.bytes_read -= before->bytes_read;
    stats.bin_bytes_read -= before->bin_bytes_read;
    stats.samples -= before->samples;
    stats.sampled_rows -= before->sampled_rows;
    stats.bytes_written -= before->bytes_written;
    stats.stall_ns -= before->stall_ns;
    stats.bytes_to_device -= before->bytes_to_device;
    stats.bytes_from_device -= before->bytes_from_device;
    return stats;
}

uint64_t sum_kinds(const uint64_t *counts)
{
    uint64_t sum = 0;

    for (int kind = 0; kind < PGW_KIND_SLOTS; kind++)
        sum += counts[kind];
    return sum;
}

const char *kind_name(pgw_kind kind)
{
    static const char *const names[] = {"sparse",  "ghist",    "columns",
                                        "ellpack", "metadata", "state"};

    return names[kind];
}

void emit_kinds(pgw_emitter *json, const char *key, const uint64_t *counts)
{
    pgw_emit_open(json, key, '{');
    for (pgw_kind kind = 0; kind <= PGW_KIND_STATE; kind++)
        emit_integer(json, kind_name(kind), counts[kind]);
    pgw_emit_close(json, '}');
}

const char *io_name(pgw_io io)
{
    return io == PGW_IO_URING ? "uring" : "threads";
}

static const char *isa_name(pgw_isa isa)
{
    static const char *const names[] = {"auto", "plain", "avx2", "avx512"};

    return names[isa];
}

void emit_traffic(pgw_emitter *json, const pgw_stats *stats)
{
    emit_double(json, "stall_seconds", (double)stats->stall_ns / 1e9);
    emit_integer(json, "bytes_read", stats->bytes_read);
    emit_integer(json, "bin_bytes_read", stats->bin_bytes_read);
    emit_integer(json, "bytes_written", stats->bytes_written);
    emit_integer(json, "bytes_exchanged", stats->bytes_exchanged);
    emit_integer(json, "samples", stats->samples);
    emit_integer(json, "sampled_rows", stats->sampled_rows);
    emit_integer(json, "hits", sum_kinds(stats->hits));
    emit_kinds(json, "fetches", stats->fetches);
    emit_integer(json, "bytes_to_device", stats->bytes_to_device);
    emit_integer(json, "bytes_from_device", stats->bytes_from_device);
    emit_integer(json, "device_hits", sum_kinds(stats->device_hits));
    emit_kinds(json, "device_fetches", stats->device_fetches);
}

void emit_engine(pgw_emitter *json, const pgw_stats *stats)
{
    pgw_emit_text(json, "io", io_name(stats->io));
    emit_bool(json, "direct", stats->direct);
    pgw_emit_text(json, "isa", isa_name(stats->isa));
    emit_integer(json, "threads", stats->threads);
    emit_integer(json, "budget_bytes", stats->budget_bytes);
    emit_integer(json, "peak_bytes", stats->peak_bytes);
    pgw_emit_text(json, "device", stats->device == PGW_DEVICE_CUDA ? "cuda" : "cpu");
    emit_integer(json, "device_budget_bytes", stats->device_budget_bytes);
    emit_integer(json, "device_peak_bytes", stats->device_peak_bytes);
}

void print_device(pgw_engine *engine, const pgw_stats *stats)
{
    if (stats->device == PGW_DEVICE_CUDA)
        printf("device    %s: %s at the peak, of a %s budget; %s copied to it\n",
               pgw_engine_device(engine)->name, format_bytes(stats->device_peak_bytes).text,
               format_bytes(stats->device_budget_bytes).text,
               format_bytes(stats->bytes_to_device).text);
}
