/*
 * An engine that is opened with a `trace_path` writes what it does there, as a Chrome trace. It
 * records its own reads, writes, decodes, copies, passes and stalls, and a booster may add spans.
 * All of this is thread-safe, and does nothing without a trace or in a forked child.
 */
#ifndef PAGEWOOD_TRACE_H
#define PAGEWOOD_TRACE_H

#include <pagewood/engine.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The time at which a span starts, for pgw_trace_span; 0 if the engine has no trace. */
PGW_API uint64_t pgw_trace_now(pgw_engine *engine);

/*
 * Records a span from `start` until now, on the calling thread's track. A thread's spans must nest.
 * `name` is ASCII, and is cut to 64 bytes. `index` is shown with it, unless it is negative.
 */
PGW_API void pgw_trace_span(pgw_engine *engine, const char *name, int64_t index, uint64_t start);

/*
 * Writes out what has been recorded, after waiting for the device. A failed write ends the trace
 * but not the work, and is reported once: here, or else as a warning when the engine is closed.
 */
PGW_API PGW_CHECKED pgw_status pgw_trace_flush(pgw_engine *engine, pgw_error *error);

typedef struct pgw_trace_scope {
    pgw_engine *engine;
    const char *name;
    int64_t index;
    uint64_t start;
} pgw_trace_scope;

static inline void pgw_trace_scope_end(const pgw_trace_scope *scope)
{
    if (scope->start)
        pgw_trace_span(scope->engine, scope->name, scope->index, scope->start);
}

/* Records a span from here to the end of the enclosing block, however that is left. */
#define PGW_TRACE_SCOPE(engine, name, index)                                                       \
    __attribute__((cleanup(pgw_trace_scope_end), unused))                                          \
    const pgw_trace_scope pgw_traced_scope = {(engine), (name), (index), pgw_trace_now(engine)}

#ifdef __cplusplus
}
#endif

#endif
