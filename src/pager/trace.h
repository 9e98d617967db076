/*
 * The trace, as the engine writes to it. Callers test `engine->trace` first, which is all that
 * tracing costs when it is off. The trace's lock is taken after every other.
 */
#ifndef PGW_PAGER_TRACE_H
#define PGW_PAGER_TRACE_H

#include "base/engine.h"

typedef struct pgw_trace pgw_trace;

typedef struct pgw_event {
    const char *name;
    uint64_t start_ns;
    uint64_t end_ns; /* 0: now */

    /* Its arguments, of which those that are zero are left out. */
    const char *kind;
    uint64_t page; /* the first of `pages`, and shown if those are */
    uint64_t pages;
    uint64_t bytes;
    bool failed;
    bool untimed; /* work on the device, shown at the moment when it was queued */
} pgw_event;

/* Gives the engine a trace. The file must be new, empty, or an earlier trace. */
PGW_CHECKED pgw_status pgw_trace_open(pgw_engine *engine, const char *path, pgw_error *error);
void pgw_trace_close(pgw_trace *trace);

/* Writes the buffer out. Only the first call after a failed write reports it. */
PGW_CHECKED pgw_status pgw_trace_write_out(pgw_trace *trace, pgw_error *error);

/* Records what the calling thread did, on its track. */
void pgw_trace_here(pgw_trace *trace, pgw_event event);

/* Records what belongs to no thread and may overlap its like, on a track of the event's name. */
void pgw_trace_apart(pgw_trace *trace, pgw_event event);

/* Sets the counter of the device's memory. The host's is read whenever something is recorded. */
void pgw_trace_device_memory(pgw_trace *trace, uint64_t bytes);

pgw_event pgw_page_event(const char *name, pgw_kind kind, uint64_t page, uint64_t bytes,
                         uint64_t start_ns);

#endif
