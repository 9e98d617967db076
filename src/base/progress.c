/* Reporting progress, which is also when other threads and ranks hear from this one. */
#include "base/engine.h"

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
