/*
 * What a library or command that is built on the engine needs in order to keep the engine's
 * promises itself. Programs that only use caches and models need none of it, so it is not in
 * pagewood.h.
 */
#ifndef PAGEWOOD_PLUMBING_H
#define PAGEWOOD_PLUMBING_H

#include <pagewood/engine.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifndef __cplusplus
/*
 * For a local variable that owns something, so that PGW_TRY may return past it. As it leaves scope,
 * PGW_CLEANUP calls `clear` with its address, and PGW_AUTO calls `close` with its value, which
 * starts as NULL. Such a `close` is named once in a PGW_DEFINE_AUTO.
 *
 *     PGW_AUTO(pgw_free) float *values = NULL;
 */
#define PGW_CLEANUP(clear) __attribute__((cleanup(clear)))
#define PGW_AUTO(close) PGW_CLEANUP(close##_at)
#define PGW_DEFINE_AUTO(close)                                                                     \
    static inline void close##_at(void *variable)                                                  \
    {                                                                                              \
        close(pgw_steal(variable));                                                                \
    }

/* Takes the pointer at that address from its owner, who is left with NULL. */
static inline void *pgw_steal(void *variable)
{
    void *pointer;

    __builtin_memcpy(&pointer, variable, sizeof pointer);
    __builtin_memset(variable, 0, sizeof pointer);
    return pointer;
}

PGW_DEFINE_AUTO(pgw_free)
#else
#define PGW_DEFINE_AUTO(close)
#endif

/*
 * For a table of kernels whose file is compiled once for each instruction set, with PGW_ISA defined
 * as plain, avx2 or avx512: the name of the version that is being compiled, and the address of the
 * version for a pgw_isa.
 */
#define PGW_PASTE(prefix, isa) prefix##isa
#define PGW_PASTE_EXPANDED(prefix, isa) PGW_PASTE(prefix, isa)
#define PGW_FOR_ISA(prefix) PGW_PASTE_EXPANDED(prefix, PGW_ISA)
#ifdef __x86_64__
#define PGW_OF_ISA(prefix, isa)                                                                    \
    ((isa) == PGW_ISA_AVX512 ? &prefix##avx512                                                     \
     : (isa) == PGW_ISA_AVX2 ? &prefix##avx2                                                       \
                             : &prefix##plain)
#else
#define PGW_OF_ISA(prefix, isa) ((void)(isa), &prefix##plain)
#endif

/*
 * Fills `own` from a caller's struct of `given_size`, which may be NULL, by the rules of
 * PGW_WRAPPER. What the caller lacks becomes zero.
 */
PGW_API PGW_CHECKED pgw_status pgw_take_options(void *own, size_t own_size, const void *given,
                                                size_t given_size, pgw_error *error);

/* Opens a nameless file for buffered I/O in the scratch directory. The caller closes it. */
PGW_API PGW_CHECKED pgw_status pgw_scratch_open(pgw_engine *engine, int *fd, pgw_error *error);

/*
 * These move all `size` bytes of such a file, or name its directory. Neither raises a signal. They
 * keep checksums among the bytes, so the one reads only what the other wrote, and anything else is
 * PGW_ERR_DAMAGED. Any number of threads may read, or one may write.
 */
PGW_API PGW_CHECKED pgw_status pgw_scratch_write(pgw_engine *engine, int fd, const void *bytes,
                                                 uint64_t size, uint64_t offset, pgw_error *error);
PGW_API PGW_CHECKED pgw_status pgw_scratch_read(pgw_engine *engine, int fd, void *bytes,
                                                uint64_t size, uint64_t offset, pgw_error *error);

/*
 * Maps the first `size` bytes that were written to such a file, which may then be closed. Returns
 * NULL if the host will not. Reading in order keeps about 1 MiB resident, and none at the end.
 */
PGW_API const void *pgw_scratch_map(int fd, uint64_t size);
PGW_API PGW_CHECKED pgw_status pgw_scratch_read_mapped(pgw_engine *engine, const void *mapping,
                                                       uint64_t mapped_size, void *bytes,
                                                       uint64_t size, uint64_t offset,
                                                       pgw_error *error);
PGW_API void pgw_scratch_unmap(const void *mapping, uint64_t size);

/*
 * Writes JSON as it comes, so that a million names take no memory. `key` is a plain word inside an
 * object, and NULL elsewhere. A failed write shows in the file's error flag.
 */
typedef struct pgw_emitter {
    FILE *file;
    uint32_t depth; /* of the open brackets */
    bool comma;     /* whether one must come before the next value */
} pgw_emitter;

/* `bracket` is one of {[ and then of ]}. The outermost value ends its line. */
PGW_API void pgw_emit_open(pgw_emitter *json, const char *key, char bracket);
PGW_API void pgw_emit_close(pgw_emitter *json, char bracket);
PGW_API void pgw_emit_line(pgw_emitter *json); /* has the next value begin a line */

/* A value as printf gives it; or the start of one, which the caller writes to the returned file. */
PGW_API void pgw_emit(pgw_emitter *json, const char *key, const char *format, ...) PGW_PRINTF(3, 4);
PGW_API FILE *pgw_emit_start(pgw_emitter *json, const char *key);

/*
 * A string, without the escapes \b and \f, which XGBoost's parser lacks. Writes null and returns
 * false if it is NULL or not UTF-8.
 */
PGW_API bool pgw_emit_text(pgw_emitter *json, const char *key, const char *text);

/* Of `count` names, at least one, that which is most like a misspelt one. */
PGW_API const char *pgw_nearest_name(const char *name, const char *const *names, size_t count);

/*
 * The threads for the calling thread's next OpenMP region: `num_threads(pgw_team(engine, wanted))`.
 * They are at most the engine's, and already started, since OpenMP ends the process if the system
 * refuses it one. A shortage is a warning. Inside a parallel region this is 1.
 *
 * A smaller team ends the other threads, and the next larger one starts them again. So regions that
 * come often should want either 1 or all, as UINT32_MAX does.
 */
PGW_API uint32_t pgw_team(pgw_engine *engine, uint32_t wanted);

typedef pgw_status pgw_work(void *context, uint64_t item, uint32_t thread, pgw_error *error);

/*
 * Runs `work` on 0 to count - 1, in any order, on up to `threads` of the engine's. Those number
 * from 0. It reports the first failure, after which no item is begun.
 */
PGW_API PGW_CHECKED pgw_status pgw_parallel(pgw_engine *engine, uint32_t threads, uint64_t count,
                                            pgw_work *work, void *context, pgw_error *error);

typedef struct pgw_turn pgw_turn;

/*
 * Begins work that plans by pgw_available, as a training does. Where the budget is tight, this
 * first waits for such work on other threads to end, or to settle and leave room. The progress
 * callback can cancel the wait. Turns nest, and any thread may end one. `*turn` may be NULL.
 */
PGW_API PGW_CHECKED pgw_status pgw_turn_take(pgw_engine *engine, pgw_turn **turn, pgw_error *error);
PGW_API void pgw_turn_end(pgw_engine *engine, pgw_turn *turn);

/* Writes to `file`, and leaves it open. `name` is the full path, for messages. */
typedef pgw_status pgw_output_fill(void *context, FILE *file, const char *name, pgw_error *error);

/*
 * Replaces the file at `path` by what `fill` writes, durably, or leaves it as it was. A symbolic
 * link stays, and the file that it names is replaced. Pipes, devices, /dev/stdout and /dev/fd/N are
 * written in place. A file-size limit is an error, not a signal.
 *
 * Until it is whole, NAME is ".NAME.pagewood-new". If the process is killed, the next call removes
 * that; if it is still being written, the next call fails with PGW_ERR_LOCKED. What another program
 * puts at `path` meanwhile is left alone, with PGW_ERR_FOREIGN.
 */
PGW_API PGW_CHECKED pgw_status pgw_output_write(const char *path, pgw_output_fill *fill,
                                                void *context, pgw_error *error);

/*
 * Adds what `fill` writes to the end of the regular file at `path`, durably. A new file is private
 * to its owner. A failure or a crash may leave a part of what was added.
 */
PGW_API PGW_CHECKED pgw_status pgw_output_add(const char *path, pgw_output_fill *fill,
                                              void *context, pgw_error *error);

typedef enum pgw_output_effect {
    PGW_OUTPUT_CREATES,  /* there is no file, or an empty one */
    PGW_OUTPUT_REPLACES, /* a file that has contents */
    PGW_OUTPUT_STREAMS,  /* it writes in place, so a second write would follow the first */
} pgw_output_effect;

/*
 * Finds what would stop pgw_output_write, so that a mistake need not wait for long work, and what
 * it would do otherwise.
 */
PGW_API PGW_CHECKED pgw_status pgw_output_check(const char *path, pgw_output_effect *effect,
                                                pgw_error *error);

#ifdef __cplusplus
}
#endif

#endif
