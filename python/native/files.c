/* Building from files and appending them. Python expands patterns, and reads Parquet. */
#include "native.h"

#include <malloc.h>

static pgw_status read_parquet(void *function, pgw_writer *writer, const char *path,
                               const pgw_file_options *options, pgw_error *error)
{
    (void)error;
    if (!callback_enter())
        return PGW_ERR_CANCELLED;

    /* clang-format off */
    pgw_status status = callback_leave(PyObject_CallFunction(function, "Ny{sz sz sz sz sz sz sN sN sN sN}",
        lend(WRITER, writer), path,
        "label", options->label,
        "weight", options->weight,
        "qid", options->qid,
        "base_margin", options->base_margin,
        "label_lower_bound", options->label_lower_bound,
        "label_upper_bound", options->label_upper_bound,
        "ignore", text_tuple(options->ignore),
        "categorical", text_tuple(options->categorical),
        "missing", text_tuple(options->missing),
        "drop_unlabeled", PyBool_FromLong(options->drop_unlabeled)));
    /* clang-format on */

    /* The budget has pyarrow's share back now, but malloc would keep that of its small objects. */
    if (!path)
        malloc_trim(0);
    return status;
}

/* Gives a tuple of the inputs, their origins, and the name and function of their reader or None. */
static PyObject *find_inputs(const file_job *job)
{
    pgw_dataset *like = job->old ? job->old : job->build.reference;
    const pgw_schema *schema = like ? pgw_dataset_info(like)->schema : job->build.schema;
    PyObject *module = PyImport_ImportModule("pagewood._parquet");

    if (!module)
        return NULL;

    PyObject *found = PyObject_CallMethod(module, "find", "NNNii", lend(ENGINE, job->engine),
                                          text_tuple(job->inputs), lend(SCHEMA, schema),
                                          job->build.raw_only && !job->file.labeled,
                                          job->old || job->build.extends);

    Py_DECREF(module);
    return found;
}

static pgw_status run(const file_job *job, const char *const *origins, pgw_dataset **dataset,
                      pgw_error *error)
{
    if (job->old)
        return pgw_append(job->old, job->inputs, &job->file,
                          &(pgw_append_options){.force = job->build.force, .origins = origins},
                          dataset, error);
    return pgw_ingest(job->engine, job->inputs, &job->file, job->path, &job->build, dataset, error);
}

pgw_status run_file_job(file_job job, pgw_dataset **dataset, pgw_error *error)
{
    PyObject *found = find_inputs(&job);
    const char **files = NULL;
    const char **origins = NULL;
    PyObject *reader;
    pgw_status status = PGW_ERR_CANCELLED;
    native_call call;

    *dataset = NULL;
    if (found && PyArg_ParseTuple(found, "O&O&zO", as_texts, &files, as_texts, &origins,
                                  &job.file.reader_name, &reader)) {
        job.inputs = files;
        job.file.read = reader == Py_None ? NULL : read_parquet;
        job.file.read_context = reader;
        RUN((status = run(&job, origins, dataset, error), PGW_OK));
        free(files);
        free(origins);
    }
    Py_XDECREF(found);
    return status;
}
