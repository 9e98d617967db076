/*
 * A file that may lie on several disks. Its bytes are dealt to its pieces in turn, a stripe at a
 * time, so any long run of it keeps all the disks busy. A plain file is one piece.
 */
#ifndef PGW_PAGER_IO_STRIPED_H
#define PGW_PAGER_IO_STRIPED_H

#include "pager/io/io.h"

#define PGW_DISKS_MAX 16

/* As the manifest stores it. All zero for plain files. */
typedef struct pgw_striping {
    uint32_t last_piece;
    uint32_t stripe_bytes; /* a multiple of PGW_IO_ALIGN */
} pgw_striping;

typedef struct pgw_striped_file {
    pgw_striping striping;
    uint32_t opened; /* how many of `fds` are set; 0 for no file */
    int fds[PGW_DISKS_MAX];
} pgw_striped_file;

/* How many of a file's first `size` bytes lie in a piece. */
uint64_t pgw_piece_bytes(pgw_striping striping, uint32_t piece, uint64_t size);

/*
 * For a file that should have `size` bytes: how many it has before the first that is lacking, and
 * whether any piece has more than its part. This and the next return an errno.
 */
int pgw_striped_measure(const pgw_striped_file *file, uint64_t size, uint64_t *present,
                        bool *excess);
int pgw_striped_sync(const pgw_striped_file *file);
void pgw_striped_close(const pgw_striped_file *file);

/* Moves every so many stripes of an extent, one after another. */
typedef struct pgw_io_lane {
    pgw_transfer transfer;
    struct pgw_striped_transfer *whole;
    uint64_t stripe;
} pgw_io_lane;

/* An aligned extent of a file, moved by lanes that run at once. The caller sets the first six. */
typedef struct pgw_striped_transfer {
    const pgw_striped_file *file;
    uint8_t *buffer;
    uint64_t offset;
    uint64_t size;
    void (*done)(struct pgw_striped_transfer *transfer, int result); /* as in pgw_transfer */
    bool write;

    uint32_t lane_count;
    atomic_uint running;
    atomic_int result;  /* the first failure */
    pgw_io_lane *lanes; /* NULL if there is only */
    pgw_io_lane lane;
} pgw_striped_transfer;

/* Never fails, and never calls `done` itself. */
void pgw_striped_start(pgw_io_backend *backend, pgw_striped_transfer *transfer);

#endif
