/* The libraries' tables of options, and the structs that keywords fill by them. */
#include "native.h"

static const pgw_option own_options[] = {
    {"quiet", PGW_OPTION_FLAG, PGW_FOR_ENGINE, .offset = offsetof(keyword_options, quiet)},
    {"folds", PGW_OPTION_COUNT, .offset = offsetof(keyword_options, folding.folds),
     .placeholder = "K", .least = 2, .most = PGW_CV_FOLDS_MAX},
    {"split", PGW_OPTION_CHOICE, .offset = offsetof(keyword_options, folding.split),
     .placeholder = PGW_SPLIT_NAMES},
    {"split_by", PGW_OPTION_TEXT, .offset = offsetof(keyword_options, folding.split_by),
     .placeholder = "COL"},
    {0},
};

static const pgw_option *own_option(size_t place)
{
    return own_options[place].name ? &own_options[place] : NULL;
}

static const struct {
    pgw_option_table *table;
    size_t base;
} tables[] = {
    {pgw_train_option, offsetof(keyword_options, train)},
    {pgw_file_option, offsetof(keyword_options, file)},
    {pgw_build_option, offsetof(keyword_options, build)},
    {pgw_engine_option, offsetof(keyword_options, engine)},
    {own_option, 0},
};

#define TABLES (sizeof tables / sizeof *tables)

static bool is_list(const pgw_option *option)
{
    return option->type == PGW_OPTION_TEXTS || option->type == PGW_OPTION_LIST;
}

FUNCTION(option_table)
{
    PyObject *list = PyList_New(0);
    const pgw_option *option;

    (void)args;
    for (size_t t = 0; t < TABLES; t++)
        for (size_t i = 0; (option = tables[t].table(i)); i++)
            append(&list, Py_BuildValue("sNINN", option->name, text_tuple(option->aliases),
                                        option->uses, PyBool_FromLong(option->placeholder != NULL),
                                        PyBool_FromLong(is_list(option))));
    return list;
}

static bool set_option(keyword_options *options, const char *name, PyObject *value)
{
    for (size_t t = 0; t < TABLES; t++) {
        const pgw_option *option = pgw_option_find(tables[t].table, name);
        char *owner = (char *)options + tables[t].base;
        const char *text;
        pgw_error error;

        if (option && is_list(option))
            return as_texts(value, owner + option->offset);
        if (option)
            return PyArg_Parse(value, "y", &text) &&
                   succeeded(pgw_option_set(option, owner, text, &error), &error);
    }
    PyErr_SetString(PyExc_KeyError, name);
    return false;
}

void free_options(keyword_options *options)
{
    const pgw_option *option;

    for (size_t t = 0; t < TABLES; t++)
        for (size_t i = 0; (option = tables[t].table(i)); i++)
            if (is_list(option))
                free(*(void **)((char *)options + tables[t].base + option->offset));
    free(options);
}

/* The structs borrow their texts from `pairs`, in which no name comes twice. */
FUNCTION(options)
{
    PyObject *pairs;
    pgw_error error;

    if (!PyArg_ParseTuple(args, "O!", &PyTuple_Type, &pairs))
        return NULL;

    keyword_options *options = malloc(sizeof *options);

    if (!options)
        return PyErr_NoMemory();
    *options = (keyword_options){.folding.folds = PGW_CV_FOLDS_DEFAULT};
    pgw_train_defaults(&options->train);
    for (Py_ssize_t i = 0; i < PyTuple_Size(pairs); i++) {
        const char *name;
        PyObject *value;

        if (!PyArg_ParseTuple(PyTuple_GetItem(pairs, i), "sO", &name, &value) ||
            !set_option(options, name, value))
            break;
    }
    if (!PyErr_Occurred() && options->engine.device_memory_bytes &&
        options->engine.device != PGW_DEVICE_CUDA)
        succeeded(PGW_ERR_ARGUMENT, &(pgw_error){.message = "`device_memory` needs `device` cuda"});
    if (!PyErr_Occurred())
        succeeded(pgw_cv_check(&options->folding, &error), &error);

    PyObject *handle = wrap(OPTIONS, options);

    if (handle)
        PyCapsule_SetContext(handle, Py_NewRef(pairs));
    return handle;
}

FUNCTION(foreign_names)
{
    int with_refused;

    if (!PyArg_ParseTuple(args, "p", &with_refused))
        return NULL;

    PyObject *list = PyList_New(0);

    for (size_t place = 0; pgw_foreign_name(place, with_refused); place++)
        append(&list, PyUnicode_FromString(pgw_foreign_name(place, with_refused)));
    return list;
}

/* A failure leaves the list NULL, and an exception set. */
static pgw_status list_setting(void *context, const pgw_named_value *setting, pgw_error *error)
{
    PyObject **list = context;

    (void)error;
    append(list, Py_BuildValue("sy", setting->name, setting->value));
    return *list ? PGW_OK : PGW_ERR_CANCELLED;
}

FUNCTION(translate)
{
    PyObject *pairs;

    if (!PyArg_ParseTuple(args, "O!", &PyTuple_Type, &pairs))
        return NULL;

    size_t count = (size_t)PyTuple_Size(pairs);
    pgw_named_value *settings = calloc(count + 1, sizeof *settings);
    PyObject *list = settings ? PyList_New(0) : PyErr_NoMemory();
    pgw_error error;

    for (size_t i = 0; list && i < count; i++)
        if (!PyArg_ParseTuple(PyTuple_GetItem(pairs, (Py_ssize_t)i), "sy", &settings[i].name,
                              &settings[i].value))
            Py_CLEAR(list);

    pgw_status status = list ? pgw_translate(settings, count, list_setting, &list, &error) : PGW_OK;

    if (list && !succeeded(status, &error))
        Py_CLEAR(list);
    free(settings);
    return list;
}

PyMethodDef option_methods[] = {
    METHOD(option_table), METHOD(options), METHOD(foreign_names), METHOD(translate), {0}};
