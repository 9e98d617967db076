/*
 * Errors and the engine: one memory budget, one I/O scheduler and one set of counters,
 * shared by every dataset opened on it.
 *
 * A function that can fail returns a pgw_status, writes its results through pointers (NULL
 * on failure) and describes the failure in `error`, which may be NULL. Closing NULL does
 * nothing. In every options struct zero means the default, and NULL means all defaults.
 * The library never prints and never exits.
 *
 * Any number of threads may use an engine at once. In a forked child, whatever was made from one
 * of the parent's engines fails with PGW_ERR_FORKED, and closing it leaves the parent's files
 * alone; new engines work. docs/c-api.md has the exceptions.
 */
#ifndef PAGEWOOD_ENGINE_H
#define PAGEWOOD_ENGINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Of these headers; pgw_version gives the library's. The soname follows the major number. */
#define PGW_VERSION_MAJOR 0
#define PGW_VERSION_MINOR 1
#define PGW_VERSION_PATCH 0

#define PGW_API __attribute__((visibility("default")))
#define PGW_CHECKED __attribute__((warn_unused_result))
#define PGW_PRINTF(text, first) __attribute__((format(printf, text, first)))

/* For an inline function that CUDA kernels may call too. */
#ifdef __CUDACC__
#define PGW_ANYWHERE static inline __host__ __device__
#else
#define PGW_ANYWHERE static inline
#endif

/*
 * Structs that callers fill grow at the end from release to release. So a function that takes one
 * is an inline wrapper, which passes the size that the caller was compiled with to NAME_sized.
 * Members that the caller lacks get their defaults, and those that the library lacks must be zero.
 * Such a struct never ends in padding, where a later member would find what the caller never set.
 * Members named `reserved` must be zero. docs/c-api.md says how all other structs may change.
 */
#define PGW_WRAPPER static inline PGW_CHECKED

typedef enum pgw_status {
    PGW_OK,
    PGW_ERR_ARGUMENT,  /* the call itself is wrong */
    PGW_ERR_INPUT,     /* the data is wrong, or past a stated limit */
    PGW_ERR_BUDGET,    /* the budget is too small; the message names one that would do, if known */
    PGW_ERR_MEMORY,    /* the system refused memory that the budget allowed */
    PGW_ERR_IO,        /* a system call failed */
    PGW_ERR_FOREIGN,   /* the path is not a Pagewood cache */
    PGW_ERR_VERSION,   /* the cache was written by a newer Pagewood */
    PGW_ERR_DAMAGED,   /* the cache fails its checks */
    PGW_ERR_LOCKED,    /* another writer holds the cache */
    PGW_ERR_CANCELLED, /* a callback asked to stop */
    PGW_ERR_DEVICE,    /* there is no GPU to use, or it failed */
    PGW_ERR_FORKED,    /* the handle was made by the parent of this process */
} pgw_status;

typedef struct pgw_error {
    pgw_status status;
    char message[2044];
} pgw_error;

/* Fills `error` unless it is NULL. For callbacks and boosters. */
PGW_API void pgw_error_set(pgw_error *error, pgw_status status, const char *format, ...)
    PGW_PRINTF(3, 4);

/* Describes a failure and evaluates to its status: `return PGW_FAIL(error, status, "...");` */
#define PGW_FAIL(error, status, ...) (pgw_error_set(error, status, __VA_ARGS__), (status))

/* Returns from the calling function if `call` fails. */
#define PGW_TRY(call)                                                                              \
    do {                                                                                           \
        pgw_status pgw_tried = (call);                                                             \
        if (pgw_tried != PGW_OK)                                                                   \
            return pgw_tried;                                                                      \
    } while (0)

/* "major.minor.patch" */
PGW_API const char *pgw_version(void);

typedef struct pgw_engine pgw_engine;

typedef enum pgw_io {
    PGW_IO_AUTO,    /* io_uring, or threads where the host refuses it */
    PGW_IO_URING,   /* io_uring, or an error */
    PGW_IO_THREADS, /* pread and pwrite on worker threads */
} pgw_io;

typedef enum pgw_isa {
    PGW_ISA_AUTO, /* the best that the processor has */
    PGW_ISA_PLAIN,
    PGW_ISA_AVX2,
    PGW_ISA_AVX512,
} pgw_isa;

typedef enum pgw_device {
    PGW_DEVICE_CPU,
    PGW_DEVICE_CUDA, /* or an error; the work never falls back to the CPU */
} pgw_device;

/* As a device's number: the ranks of a machine take its GPUs in turn. */
#define PGW_DEVICE_BY_RANK UINT32_MAX

typedef struct CUstream_st *pgw_stream; /* a cudaStream_t */

typedef enum pgw_level {
    PGW_LEVEL_WARNING, /* the result may not be what the user meant */
    PGW_LEVEL_INFO,    /* what was decided or made, for a user who wants to know */
} pgw_level;

typedef struct pgw_engine_options {
    uint64_t memory_bytes; /* the budget; default: half of what the machine or cgroup has free */
    uint32_t threads;      /* default: the processors that affinity and cgroup allow */
    pgw_io io;
    pgw_isa isa;             /* one that the processor lacks is an error */
    const char *scratch_dir; /* default: $TMPDIR, else /var/tmp; row state prefers the cache */

    /* Both run on the thread that called the library, and may call only pgw_engine_stats. */
    void (*log)(void *context, pgw_level level, const char *message);
    /* `total` is 0 when unknown. Returning false ends the work with PGW_ERR_CANCELLED. */
    bool (*progress)(void *context, const char *stage, uint64_t done, uint64_t total);
    void *context;

    pgw_device device;      /* where caches are built, and where the booster trains and predicts */
    uint32_t device_number; /* or PGW_DEVICE_BY_RANK */
    uint64_t device_memory_bytes; /* the device's budget; default: half of what it has free */

    /* NULL, or a file that is new, empty or an earlier trace; see trace.h. */
    const char *trace_path;

    /* Makes this one of several ranks; see ranks.h. Those of one machine share its defaults. */
    const struct pgw_collective *collective;
} pgw_engine_options;

PGW_API PGW_CHECKED pgw_status pgw_engine_open_sized(const pgw_engine_options *options, size_t size,
                                                     pgw_engine **engine, pgw_error *error);
PGW_WRAPPER pgw_status pgw_engine_open(const pgw_engine_options *options, pgw_engine **engine,
                                       pgw_error *error)
{
    return pgw_engine_open_sized(options, sizeof *options, engine, error);
}

/*
 * Whatever was made from the engine stays valid, and on its budget. The engine's threads and
 * descriptors end with the last dataset, writer or page.
 */
PGW_API void pgw_engine_close(pgw_engine *engine);

/* What a page holds. The first four are the kinds of feature page. */
typedef enum pgw_kind {
    PGW_KIND_SPARSE,   /* raw values */
    PGW_KIND_GHIST,    /* bins, as the CPU trains on them */
    PGW_KIND_COLUMNS,  /* bins, as a column matrix */
    PGW_KIND_ELLPACK,  /* bins, in bit-packed rows */
    PGW_KIND_METADATA, /* labels, weights and the other fields */
    PGW_KIND_STATE,    /* a booster's row state */
} pgw_kind;

#define PGW_KIND_SLOTS 8 /* the length of arrays that a pgw_kind indexes */

/* A read is counted when its page is handed out, so prefetch never blurs one pass into the next. */
typedef struct pgw_stats {
    uint64_t fetches[PGW_KIND_SLOTS]; /* pages that came from disk */
    uint64_t hits[PGW_KIND_SLOTS];    /* pages that were already in memory */
    uint64_t bytes_read;
    uint64_t bytes_written;
    uint64_t stall_ns; /* time that callers waited for the disk */
    uint64_t budget_bytes;
    uint64_t used_bytes;
    uint64_t peak_bytes; /* the most that used_bytes has been */
    uint32_t threads;
    pgw_io io;   /* the back end in use, never PGW_IO_AUTO */
    pgw_isa isa; /* likewise */
    bool direct; /* false once any file has had to go through the kernel's cache */
    bool reserved[3];

    uint64_t device_fetches[PGW_KIND_SLOTS]; /* pages that were copied to the device */
    uint64_t device_hits[PGW_KIND_SLOTS];    /* pages that were already there */
    uint64_t bytes_to_device;                /* of pages, as are the next */
    uint64_t bytes_from_device;
    uint64_t bytes_excerpted; /* of stripes that stayed on the host, but for the rows in use */
    uint64_t device_budget_bytes;
    uint64_t device_used_bytes;
    uint64_t device_peak_bytes;
    pgw_device device;
    uint32_t device_number;

    uint64_t bytes_exchanged; /* that this rank has put into reductions, gathers and broadcasts */

    uint64_t bin_bytes_read; /* the part of bytes_read that was binned pages */

    uint64_t samples; /* that were copied; see sample.h */
    uint64_t sampled_rows;
} pgw_stats;

PGW_API void pgw_engine_stats_sized(pgw_engine *engine, pgw_stats *stats, size_t size);
static inline void pgw_engine_stats(pgw_engine *engine, pgw_stats *stats)
{
    pgw_engine_stats_sized(engine, stats, sizeof *stats);
}

/*
 * Stores in `*pointer` (the address of any object pointer) `count * size` zeroed bytes, aligned
 * to 64 and charged to the budget. Resident pages give way to them. `what` names the memory in
 * a refusal: "histograms". Thread-safe.
 */
PGW_API PGW_CHECKED pgw_status pgw_alloc(pgw_engine *engine, void *pointer, uint64_t count,
                                         uint64_t size, const char *what, pgw_error *error);

/*
 * Makes `*pointer`, which is NULL or from pgw_alloc, hold at least `count * size` bytes. Contents
 * are kept, new bytes are zero, and growth is geometric. On failure the old memory is untouched.
 */
PGW_API PGW_CHECKED pgw_status pgw_grow(pgw_engine *engine, void *pointer, uint64_t count,
                                        uint64_t size, const char *what, pgw_error *error);

PGW_API void pgw_free(void *memory);

/* The bytes that pgw_alloc could have now, by evicting every page that is not in use. */
PGW_API uint64_t pgw_available(pgw_engine *engine);

/* Refuses, with the least budget that would do, unless `bytes` are available for `what`. */
PGW_API PGW_CHECKED pgw_status pgw_require(pgw_engine *engine, uint64_t bytes, const char *what,
                                           pgw_error *error);

/* These call the engine's callbacks. */
PGW_API void pgw_report(pgw_engine *engine, pgw_level level, const char *format, ...)
    PGW_PRINTF(3, 4);
PGW_API PGW_CHECKED pgw_status pgw_progress(pgw_engine *engine, const char *stage, uint64_t done,
                                            uint64_t total, pgw_error *error);

#ifdef __cplusplus
}
#endif

#endif
