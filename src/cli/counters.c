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
    static const char *const names[] = {"sparse", "ghist", "columns", "ellpack", "metadata"};

    return names[kind];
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

void put_traffic(json_writer *json, const pgw_stats *stats)
{
    put_double(json, "stall_seconds", (double)stats->stall_ns / 1e9);
    put_integer(json, "bytes_read", stats->bytes_read);
    put_integer(json, "bin_bytes_read", stats->bin_bytes_read);
    put_integer(json, "bytes_written", stats->bytes_written);
    put_integer(json, "bytes_exchanged", stats->bytes_exchanged);
    put_integer(json, "hits", sum_kinds(stats->hits));
    put_kinds(json, "fetches", stats->fetches);
    put_integer(json, "bytes_to_device", stats->bytes_to_device);
    put_integer(json, "bytes_from_device", stats->bytes_from_device);
    put_integer(json, "device_hits", sum_kinds(stats->device_hits));
    put_kinds(json, "device_fetches", stats->device_fetches);
}

void put_engine(json_writer *json, const pgw_stats *stats)
{
    put_text(json, "io", io_name(stats->io));
    put_bool(json, "direct", stats->direct);
    put_text(json, "isa", isa_name(stats->isa));
    put_integer(json, "threads", stats->threads);
    put_integer(json, "budget_bytes", stats->budget_bytes);
    put_integer(json, "peak_bytes", stats->peak_bytes);
    put_text(json, "device", stats->device == PGW_DEVICE_CUDA ? "cuda" : "cpu");
    put_integer(json, "device_budget_bytes", stats->device_budget_bytes);
    put_integer(json, "device_peak_bytes", stats->device_peak_bytes);
}

void print_device(pgw_engine *engine, const pgw_stats *stats)
{
    if (stats->device == PGW_DEVICE_CUDA)
        printf("device    %s: %s at the peak, of a %s budget; %s copied to it\n",
               pgw_engine_device(engine)->name, format_bytes(stats->device_peak_bytes).text,
               format_bytes(stats->device_budget_bytes).text,
               format_bytes(stats->bytes_to_device).text);
}
