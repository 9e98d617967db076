/* The command's options, and the engine. */
#include "native.h"

#include <locale.h>
#include <pagewood/trace.h>

FUNCTION(option)
{
    const char *name;

    if (!PyArg_ParseTuple(args, "s", &name))
        return NULL;

    const option *entry = options_find(name, strlen(name));

    if (!entry)
        return Py_NewRef(Py_None);
    return Py_BuildValue("sINN", entry->name, entry->groups, PyBool_FromLong(entry->value != NULL),
                         PyBool_FromLong(entry->type == LIST || entry->type == TEXTS));
}

FUNCTION(option_names)
{
    const char *names[OPTION_NAMES_MAX + 1];

    (void)args;
    names[options_names(0, names)] = NULL;
    return text_tuple(names);
}

/* Python writes 0.5 with a point, whatever the program's locale. */
static pgw_status set_option(cli_options *options, const char *name, const char *text,
                             pgw_error *error)
{
    locale_t c_locale = newlocale(LC_ALL_MASK, "C", NULL);

    if (!c_locale)
        return PGW_FAIL(error, PGW_ERR_MEMORY, "the system has no memory for a locale");

    locale_t host_locale = uselocale(c_locale);
    pgw_status status = options_set(options, options_find(name, strlen(name)), text, error);

    uselocale(host_locale);
    freelocale(c_locale);
    return status;
}

static bool set_options(cli_options *options, PyObject *pairs)
{
    pgw_error error;

    for (Py_ssize_t i = 0; i < PyTuple_Size(pairs); i++) {
        const char *name;
        const char *text;

        if (!PyArg_ParseTuple(PyTuple_GetItem(pairs, i), "sy", &name, &text) ||
            !succeeded(set_option(options, name, text, &error), &error))
            return false;
    }
    return succeeded(options_end(options, &error), &error);
}

FUNCTION(options)
{
    PyObject *pairs;

    if (!PyArg_ParseTuple(args, "O!", &PyTuple_Type, &pairs))
        return NULL;

    cli_options *options = malloc(sizeof *options);

    if (!options)
        return PyErr_NoMemory();
    options_begin(options);
    set_options(options, pairs);

    PyObject *handle = wrap(OPTIONS, options);

    if (handle)
        PyCapsule_SetContext(handle, Py_NewRef(pairs));
    return handle;
}

FUNCTION(engine_open)
{
    cli_options *options;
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

static void put_stats(json_writer *json, const void *subject)
{
    const pgw_stats *stats = subject;

    put_traffic(json, stats);
    put_engine(json, stats);
    put_integer(json, "used_bytes", stats->used_bytes);
    put_integer(json, "device_number", stats->device_number);
}

FUNCTION(engine_stats)
{
    pgw_engine *engine;
    pgw_stats stats;
    native_call call;

    if (!PyArg_ParseTuple(args, "O&", as_engine, &engine) ||
        !RUN((pgw_engine_stats(engine, &stats), PGW_OK)))
        return NULL;
    return json_text(put_stats, &stats);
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
    METHOD(option),       METHOD(option_names),
    METHOD(options),      METHOD(engine_open),
    METHOD(engine_stats), METHOD(trace_flush),
    METHOD(reserve),      METHOD(scratch_open),
    METHOD(warn),         {0},
};
