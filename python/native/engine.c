/* The engine. */
#include "native.h"

#include <pagewood/trace.h>

FUNCTION(engine_open)
{
    keyword_options *options;
    PyObject *ranks;
    pgw_collective table;
    pgw_engine *engine;
    native_call call;

    if (!PyArg_ParseTuple(args, "O&O", as_options, &options, &ranks) ||
        (ranks != Py_None && !fill_collective(ranks, &table)))
        return NULL;

    pgw_engine_options own = options->engine;

    own.collective = ranks == Py_None ? NULL : &table;
    watch_engine(&own, options->quiet);
    RUN(pgw_engine_open(&own, &engine, &call.error));
    return wrap(ENGINE, engine);
}

static void emit_stats(pgw_emitter *json, const void *subject)
{
    const pgw_stats *stats = subject;

    emit_traffic(json, stats);
    emit_engine(json, stats);
    emit_integer(json, "used_bytes", stats->used_bytes);
    emit_integer(json, "device_number", stats->device_number);
}

FUNCTION(engine_stats)
{
    pgw_engine *engine;
    pgw_stats stats;
    native_call call;

    if (!PyArg_ParseTuple(args, "O&", as_engine, &engine) ||
        !RUN((pgw_engine_stats(engine, &stats), PGW_OK)))
        return NULL;
    return json_text(emit_stats, &stats);
}

FUNCTION(trace_flush)
{
    pgw_engine *engine;
    native_call call;

    if (!PyArg_ParseTuple(args, "O&", as_engine, &engine) ||
        !RUN(pgw_trace_flush(engine, &call.error)))
        return NULL;
    return Py_NewRef(Py_None);
}

FUNCTION(reserve)
{
    pgw_engine *engine;
    unsigned long long bytes;
    const char *what;
    void *memory = NULL;
    native_call call;

    if (!PyArg_ParseTuple(args, "O&Ks", as_engine, &engine, &bytes, &what))
        return NULL;
    RUN(pgw_alloc(engine, &memory, bytes, 1, what, &call.error));
    return wrap(MEMORY, memory);
}

FUNCTION(scratch_open)
{
    pgw_engine *engine;
    int fd;
    native_call call;

    if (!PyArg_ParseTuple(args, "O&", as_engine, &engine) ||
        !RUN(pgw_scratch_open(engine, &fd, &call.error)))
        return NULL;
    return PyLong_FromLong(fd);
}

FUNCTION(warn)
{
    pgw_engine *engine;
    const char *message;
    native_call call;

    if (!PyArg_ParseTuple(args, "O&s", as_engine, &engine, &message) ||
        !RUN((pgw_report(engine, PGW_LEVEL_WARNING, "%s", message), PGW_OK)))
        return NULL;
    return Py_NewRef(Py_None);
}

PyMethodDef engine_methods[] = {
    METHOD(engine_open),
    METHOD(engine_stats),
    METHOD(trace_flush),
    METHOD(reserve),
    METHOD(scratch_open),
    METHOD(warn),
    {0},
};
