/* The pagewood command, with a reader that leaves Parquet files to Python. */
#include "native.h"

/*
 * Asks Python for a source of these inputs, which is None unless they are Parquet. Returns it as a
 * new reference, or NULL with an exception.
 */
static PyObject *find_source(pgw_engine *engine, const char *const *inputs,
                             const pgw_file_options *file, const pgw_schema *schema,
                             bool predicting)
{
    PyObject *module = PyImport_ImportModule("pagewood.__main__");

    if (!module)
        return NULL;

    /* clang-format off */
    PyObject *source = PyObject_CallMethod(module, "find_source",
        "NNNi{sz sz sz sz sz sz sN sN sN sN}",
        lend(ENGINE, engine), text_tuple(inputs), lend(SCHEMA, schema), predicting,
        "label", file->label,
        "weight", file->weight,
        "qid", file->qid,
        "label_lower_bound", file->label_lower_bound,
        "label_upper_bound", file->label_upper_bound,
        "base_margin", file->base_margin,
        "ignore", text_tuple(file->ignore),
        "categorical", text_tuple(file->categorical),
        "missing", text_tuple(file->missing),
        "drop_unlabeled", PyBool_FromLong(file->drop_unlabeled));
    /* clang-format on */

    Py_DECREF(module);
    return source;
}

/* Turns the exception that is set into the error that the command prints. */
static pgw_status take_exception(pgw_error *error)
{
    PyObject *type, *value, *traceback;
    int status = PGW_ERR_INPUT;
    const char *message = "the Parquet reader failed";

    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);

    PyObject *module = PyImport_ImportModule("pagewood.__main__");
    PyObject *said = module ? PyObject_CallMethod(module, "describe", "O", value) : NULL;

    if (!said || !PyArg_ParseTuple(said, "iy", &status, &message))
        PyErr_Clear();
    pgw_error_set(error, (pgw_status)status, "%s", message);
    Py_XDECREF(said);
    Py_XDECREF(module);
    Py_XDECREF(type);
    Py_XDECREF(value);
    Py_XDECREF(traceback);
    return (pgw_status)status;
}

static pgw_status build(pgw_engine *engine, PyObject *source, const char *path,
                        const pgw_build_options *options, pgw_dataset **dataset, pgw_error *error)
{
    pgw_writer *writer;

    PGW_TRY(pgw_writer_open(engine, path, options, &writer, error));
    return write_source(writer, source, dataset, error);
}

static pgw_status read_files(pgw_engine *engine, const char *const *inputs,
                             const pgw_file_options *file, const char *path,
                             const pgw_build_options *options, pgw_dataset **dataset,
                             pgw_error *error)
{
    const pgw_schema *schema =
        options->reference ? pgw_dataset_info(options->reference)->schema : options->schema;
    PyObject *source =
        find_source(engine, inputs, file, schema, options->raw_only && !file->labeled);
    pgw_status status = PGW_OK;
    native_call call;

    *dataset = NULL;
    if (source == Py_None)
        status = pgw_ingest(engine, inputs, file, path, options, dataset, error);
    else if (!source || !RUN(build(engine, source, path, options, dataset, &call.error)))
        status = take_exception(error);
    Py_XDECREF(source);
    return status;
}

/* The command is the whole process, and keeps the GIL but while it reads Parquet. */
FUNCTION(main)
{
    const char **words;
    int count = 0;

    if (!PyArg_ParseTuple(args, "O&", as_texts, &words))
        return NULL;
    while (words && words[count])
        count++;

    int status = cli_main(count, (char **)words, read_files);

    free(words);
    return PyLong_FromLong(status);
}

PyMethodDef command_methods[] = {METHOD(main), {0}};
