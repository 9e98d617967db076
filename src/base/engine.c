/* The engine's lifetime and callbacks. Opening and closing are in dataset/engine.c. */
#include "base/engine.h"

#include <stdarg.h>
#include <stdio.h>

const char *pgw_version(void)
{
    return PGW_VERSION;
}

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

pgw_status pgw_progress(pgw_engine *engine, const char *stage, uint64_t done, uint64_t total,
                        pgw_error *error)
{
    const pgw_engine_options *options = &engine->options;

    PGW_TRY(pgw_refuse_inherited(engine, error));
    pgw_turns_note_progress(engine);
    if (options->progress && !options->progress(options->context, stage, done, total))
        return PGW_FAIL(error, PGW_ERR_CANCELLED, "interrupted");
    return pgw_ranks_beat(engine, error);
}
