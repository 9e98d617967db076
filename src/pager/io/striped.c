#include "pager/io/striped.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define LANES_MAX 64

/* A plain file is one stripe. */
static uint64_t stripe_bytes(pgw_striping striping)
{
    return striping.last_piece ? striping.stripe_bytes : UINT64_C(1) << 62;
}

uint64_t pgw_piece_bytes(pgw_striping striping, uint32_t piece, uint64_t size)
{
    uint64_t stripe = stripe_bytes(striping);
    uint64_t round = stripe * (striping.last_piece + 1);
    uint64_t rest = size % round;

    return size / round * stripe + MIN(stripe, rest - MIN(rest, piece * stripe));
}

int pgw_striped_measure(const pgw_striped_file *file, uint64_t size, uint64_t *present,
                        bool *excess)
{
    uint64_t stripe = stripe_bytes(file->striping);

    *present = size;
    *excess = false;
    for (uint32_t piece = 0; piece < file->opened; piece++) {
        uint64_t due = pgw_piece_bytes(file->striping, piece, size);
        struct stat found;

        if (fstat(file->fds[piece], &found) != 0)
            return errno;

        uint64_t has = (uint64_t)found.st_size;

        *excess |= has > due;
        if (has < due)
            *present = MIN(*present, (has / stripe * file->opened + piece) * stripe + has % stripe);
    }
    return 0;
}

int pgw_striped_sync(const pgw_striped_file *file)
{
    for (uint32_t piece = 0; piece < file->opened; piece++)
        if (fsync(file->fds[piece]) != 0)
            return errno;
    return 0;
}

void pgw_striped_close(const pgw_striped_file *file)
{
    for (uint32_t piece = 0; piece < file->opened; piece++)
        close(file->fds[piece]);
}

static void on_stripe_moved(pgw_transfer *transfer, int result);

static void move_stripe(pgw_io_backend *backend, pgw_io_lane *lane)
{
    const pgw_striped_transfer *whole = lane->whole;
    const pgw_striped_file *file = whole->file;
    uint64_t stripe = stripe_bytes(file->striping);
    uint64_t start = MAX(whole->offset, lane->stripe * stripe);
    uint64_t end = MIN(whole->offset + whole->size, (lane->stripe + 1) * stripe);

    lane->transfer = (pgw_transfer){
        .request = {.fd = file->fds[lane->stripe % file->opened],
                    .write = whole->write,
                    .buffer = whole->buffer + (start - whole->offset),
                    .offset = lane->stripe / file->opened * stripe + start % stripe},
        .remaining = end - start,
        .done = on_stripe_moved,
    };
    pgw_transfer_start(backend, &lane->transfer);
}

static void on_stripe_moved(pgw_transfer *transfer, int result)
{
    pgw_io_lane *lane = (pgw_io_lane *)transfer;
    pgw_striped_transfer *whole = lane->whole;

    atomic_compare_exchange_strong(&whole->result, &(int){0}, result);
    lane->stripe += whole->lane_count;
    if (!whole->result &&
        lane->stripe * stripe_bytes(whole->file->striping) < whole->offset + whole->size) {
        move_stripe(transfer->backend, lane);
    } else if (atomic_fetch_sub(&whole->running, 1) == 1) {
        free(whole->lanes);
        whole->done(whole, whole->result);
    }
}

void pgw_striped_start(pgw_io_backend *backend, pgw_striped_transfer *transfer)
{
    uint64_t stripe = stripe_bytes(transfer->file->striping);
    uint64_t first = transfer->offset / stripe;
    uint64_t wanted = MIN(divide_up(transfer->offset + transfer->size, stripe) - first, LANES_MAX);

    /* Without memory for more, one lane does it all. */
    transfer->lanes = wanted > 1 ? calloc(wanted, sizeof(pgw_io_lane)) : NULL;

    pgw_io_lane *lanes = transfer->lanes ? transfer->lanes : &transfer->lane;
    uint32_t count = transfer->lanes ? (uint32_t)wanted : 1;

    transfer->result = 0;
    transfer->running = transfer->lane_count = count;
    for (uint32_t i = 0; i < count; i++) {
        lanes[i] = (pgw_io_lane){.whole = transfer, .stripe = first + i};
        move_stripe(backend, &lanes[i]); /* after the last, the transfer may be gone */
    }
}
