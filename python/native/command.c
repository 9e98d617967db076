/* The pagewood command, with a reader that leaves Parquet files to Python. */
#include "native.h"

/* Turns the exception that is set into the error that the command prints. */
static pgw_status take_exception(pgw_error *error)
{
    PyObject *type, *value, *traceback;
    int status = PGW_ERR_INPUT;
    const char *message = "the Parquet reader failed";

    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);

    PyObject *module = PyImport_ImportModule("pagewood.__main__");
    PyObject *said = module ? PyObject_CallMethod(module, "_describe", "O", value) : NULL;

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

static pgw_status run(file_job job, pgw_dataset **dataset, pgw_error *error)
{
    pgw_status status = run_file_job(job, dataset, error);

    return PyErr_Occurred() ? take_exception(error) : status;
}

static pgw_status read_files(pgw_engine *engine, const char *const *inputs,
                             const pgw_file_options *file, const char *path,
                             const pgw_build_options *options, pgw_dataset **dataset,
                             pgw_error *error)
{
    return run((file_job){engine, inputs, *file, path, .build = *options}, dataset, error);
}

static pgw_status append_files(pgw_dataset *dataset, const char *const *inputs,
                               const pgw_file_options *file, const pgw_append_options *options,
                               pgw_dataset **appended, pgw_error *error)
{
    file_job job = {pgw_dataset_info(dataset)->engine, inputs, *file, .build.force = options->force,
                    .old = dataset};

    return run(job, appended, error);
}

/* The command is the whole process, and keeps the GIL but while it reads files. */
FUNCTION(main)
{
    const char **words;
    int count = 0;

    if (!PyArg_ParseTuple(args, "O&", as_texts, &words))
        return NULL;
    while (words && words[count])
        count++;

    int status = cli_main(count, (char **)words, (cli_files){read_files, append_files}, NULL);

    free(words);
    return PyLong_FromLong(status);
}

PyMethodDef command_methods[] = {METHOD(main), {0}};
