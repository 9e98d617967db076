/* The engine's lifetime and callbacks. Opening and closing are in dataset/engine.c. */
#include "base/engine.h"

#include <stdarg.h>
#include <stdio.h>

void pgw_engine_unreference(pgw_engine *engine)
{
    if (atomic_fetch_sub(&engine->references, 1) == 1 && !pgw_is_inherited(engine))
        engine->destroy(engine);
}

pgw_status pgw_refuse_inherited(const pgw_engine *engine, pgw_error *error)
{
    if (pgw_is_inherited(engine))
        return PGW_FAIL(error, PGW_ERR_FORKED,
                        "this was opened before a fork, and belongs to the parent process: open a "
                        "new engine, and the cache with it");
    return PGW_OK;
}

void pgw_report(pgw_engine *engine, pgw_level level, const char *format, ...)
{
    char message[sizeof(pgw_error)];
    va_list arguments;

    if (!engine->options.log)
        return;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    engine->options.log(engine->options.context, level, message);
}

uint64_t pgw_available(pgw_engine *engine)
{
    uint64_t committed = pgw_committed_bytes(engine);

    return engine->options.memory_bytes - MIN(committed, engine->options.memory_bytes);
}

uint64_t pgw_trace_now(pgw_engine *engine)
{
    return engine->trace ? now_ns() : 0;
}

void pgw_trace_span(pgw_engine *engine, const char *name, int64_t index, uint64_t start)
{
    if (engine->trace)
        engine->record_span(engine->trace, name, index, start);
}
