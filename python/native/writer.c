/* Building and changing caches: from files, or from a source that pushes batches and streams. */
#include "native.h"

#define FIELDS_MAX 16

typedef struct pulled_source {
    PyObject *start;
    PyObject *steps; /* NULL until it has started */
} pulled_source;

static pgw_status take_step(void *context, pgw_writer *writer, bool *more, pgw_error *error)
{
    pulled_source *source = context;

    (void)error;
    if (!callback_enter())
        return PGW_ERR_CANCELLED;
    if (!source->steps)
        source->steps = PyObject_CallFunction(source->start, "N", lend(WRITER, writer));

    PyObject *step = source->steps ? PyIter_Next(source->steps) : NULL;

    *more = step != NULL;
    /* Dropping it here ends a source's own work before the writer's goes on. */
    if (!step)
        Py_CLEAR(source->steps);
    return callback_leave(step || PyErr_Occurred() ? step : Py_NewRef(Py_None));
}

/* Calls source(writer), whose result's steps push. Then finishes and closes the writer. */
static pgw_status write_source(pgw_writer *writer, PyObject *source, pgw_dataset **dataset,
                               pgw_error *error)
{
    pulled_source pulled = {.start = source};
    pgw_status status = pgw_writer_pull(writer, take_step, NULL, &pulled, error);

    if (pulled.steps) {
        PyGILState_STATE state = PyGILState_Ensure();

        Py_DECREF(pulled.steps);
        PyGILState_Release(state);
    }
    if (status == PGW_OK)
        status = pgw_writer_finish(writer, dataset, error);
    pgw_writer_close(writer);
    return status;
}

/* Parses (path, options, schema, reference, raw_only, labeled, extends, needs_labels). */
typedef struct build_request {
    const char *path;
    keyword_options *options;
    pgw_build_options build;
} build_request;

static int as_build(PyObject *object, void *pointer)
{
    build_request *request = pointer;
    PyObject *path;
    pgw_schema *schema;
    pgw_dataset *reference;
    int raw_only, labeled, extends, needs_labels;

    if (!PyArg_ParseTuple(object, "OO&O&O&pppp", &path, as_options, &request->options, as_schema,
                          &schema, as_dataset, &reference, &raw_only, &labeled, &extends,
                          &needs_labels))
        return 0;
    request->options->file.labeled = labeled;
    request->path = NULL;
    request->build = request->options->build;
    request->build.schema = schema;
    request->build.reference = reference;
    request->build.raw_only = raw_only;
    request->build.extends = extends;
    request->build.needs_labels = needs_labels;
    return path == Py_None || PyArg_Parse(path, "y", &request->path);
}

/* Frees the job's inputs. */
static PyObject *read_files(file_job job)
{
    pgw_dataset *dataset;
    pgw_error error;
    pgw_status status = run_file_job(job, &dataset, &error);

    free((void *)job.inputs);
    if (!PyErr_Occurred())
        succeeded(status, &error);
    return wrap(DATASET, dataset);
}

FUNCTION(build_from_files)
{
    file_job job = {0};
    build_request request;

    if (!PyArg_ParseTuple(args, "O&O&O&", as_engine, &job.engine, as_build, &request, as_texts,
                          &job.inputs))
        return NULL;
    job.file = request.options->file;
    job.path = request.path;
    job.build = request.build;
    return read_files(job);
}

FUNCTION(append_files)
{
    file_job job = {0};
    keyword_options *options;

    if (!PyArg_ParseTuple(args, "O&O&O&", as_dataset, &job.old, as_options, &options, as_texts,
                          &job.inputs))
        return NULL;
    job.engine = pgw_dataset_info(job.old)->engine;
    job.file = options->file;
    job.build.force = options->build.force;
    return read_files(job);
}

static pgw_status build(pgw_engine *engine, const build_request *request, PyObject *source,
                        pgw_dataset **dataset, pgw_error *error)
{
    pgw_writer *writer;

    PGW_TRY(pgw_writer_open(engine, request->path, &request->build, &writer, error));
    return write_source(writer, source, dataset, error);
}

/* Opens a writer and closes it, which leaves any cache as it was. */
FUNCTION(check_build)
{
    pgw_engine *engine;
    build_request request;
    pgw_writer *writer = NULL;
    native_call call;

    if (!PyArg_ParseTuple(args, "O&O&", as_engine, &engine, as_build, &request))
        return NULL;
    RUN(pgw_writer_open(engine, request.path, &request.build, &writer, &call.error));
    pgw_writer_close(writer);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

FUNCTION(build)
{
    pgw_engine *engine;
    build_request request;
    PyObject *source;
    pgw_dataset *dataset = NULL;
    native_call call;

    if (!PyArg_ParseTuple(args, "O&O&O", as_engine, &engine, as_build, &request, &source))
        return NULL;
    RUN(build(engine, &request, source, &dataset, &call.error));
    return wrap(DATASET, dataset);
}

static pgw_status append_source(pgw_dataset *dataset, bool force, PyObject *source,
                                pgw_dataset **appended, pgw_error *error)
{
    pgw_writer *writer;

    PGW_TRY(pgw_writer_append(dataset, &(pgw_append_options){.force = force}, &writer, error));
    return write_source(writer, source, appended, error);
}

FUNCTION(append)
{
    pgw_dataset *dataset;
    int force;
    PyObject *source;
    pgw_dataset *appended = NULL;
    native_call call;

    if (!PyArg_ParseTuple(args, "O&pO", as_dataset, &dataset, &force, &source))
        return NULL;
    RUN(append_source(dataset, force, source, &appended, &call.error));
    return wrap(DATASET, appended);
}

static pgw_status amend(pgw_dataset *dataset, PyObject *source, pgw_dataset **amended,
                        pgw_error *error)
{
    pgw_writer *writer;

    PGW_TRY(pgw_writer_amend(dataset, NULL, &writer, error));
    return write_source(writer, source, amended, error);
}

FUNCTION(amend)
{
    pgw_dataset *dataset;
    PyObject *source;
    pgw_dataset *amended = NULL;
    native_call call;

    if (!PyArg_ParseTuple(args, "O&O", as_dataset, &dataset, &source))
        return NULL;
    RUN(amend(dataset, source, &amended, &call.error));
    return wrap(DATASET, amended);
}

/* An array of one or two dimensions, from (address, type, shape, strides, stream). None is zeros.
 */
typedef struct array {
    const void *data;
    uint64_t count;
    pgw_type type;
    uint32_t width;
    int64_t strides[2];
    pgw_stream stream;
} array;

static int as_array(PyObject *object, void *pointer)
{
    array *self = pointer;

    *self = (array){0};
    return object == Py_None ||
           PyArg_ParseTuple(object, "O&I(KI)(LL)O&", as_address, &self->data, &self->type,
                            &self->count, &self->width, &self->strides[0], &self->strides[1],
                            as_address, &self->stream);
}

/* Gives `value` or NULL, as the library takes a `missing`. */
static const double *missing_value(PyObject *object, double *value)
{
    if (object == Py_None)
        return NULL;
    *value = PyFloat_AsDouble(object);
    return value;
}

FUNCTION(push)
{
    pgw_writer *writer;
    pgw_batch batch = {0};
    array values, mask, offsets, indices, columns[FIELDS_MAX];
    pgw_field fields[FIELDS_MAX] = {0};
    PyObject *given_fields, *missing;
    double missing_number;
    int csc, on_device;
    native_call call;

    if (!PyArg_ParseTuple(args, "O&(KI)O&O&O&O&pO!Op", as_writer, &writer, &batch.rows,
                          &batch.features, as_array, &values, as_array, &mask, as_array, &offsets,
                          as_array, &indices, &csc, &PyTuple_Type, &given_fields, &missing,
                          &on_device))
        return NULL;
    if (PyTuple_Size(given_fields) > FIELDS_MAX)
        return PyErr_Format(PyExc_ValueError, "a batch has more than %d fields", FIELDS_MAX);
    for (; batch.field_count < PyTuple_Size(given_fields); batch.field_count++) {
        array *column = &columns[batch.field_count];
        const char *name;

        if (!PyArg_ParseTuple(PyTuple_GetItem(given_fields, batch.field_count), "sO&", &name,
                              as_array, column))
            return NULL;
        fields[batch.field_count] =
            (pgw_field){name,         column->data,    column->count,           column->width,
                        column->type, column->strides, .stream = column->stream};
    }
    batch.fields = fields;
    batch.values = values.data;
    batch.value_type = values.type;
    batch.strides = offsets.data ? NULL : values.strides;
    batch.stream = values.stream;
    batch.mask = mask.data;
    batch.mask_strides = mask.data ? mask.strides : NULL;
    batch.offsets = offsets.data;
    batch.offset_type = offsets.type;
    batch.indices = indices.data;
    batch.index_type = indices.type;
    batch.csc = csc;
    batch.missing = missing_value(missing, &missing_number);
    batch.maybe_on_device = on_device;
    if (PyErr_Occurred() || !RUN(pgw_writer_push(writer, &batch, &call.error)))
        return NULL;
    return Py_NewRef(Py_None);
}

/* The stream is released in place, which is how its capsule learns that it has been consumed. */
FUNCTION(push_arrow)
{
    pgw_writer *writer;
    PyObject *capsule, *missing;
    pgw_arrow_options options = {0};
    double missing_number;
    int drop_unlabeled, spares_labels, predicting;
    native_call call;

    if (!PyArg_ParseTuple(
            args, "O&OO&zzO&zzO&O&OO&(ppp)(sK)", as_writer, &writer, &capsule, as_texts,
            &options.labels, &options.weight, &options.qid, as_texts, &options.base_margins,
            &options.label_lower_bound, &options.label_upper_bound, as_texts, &options.ignore,
            as_texts, &options.categorical, &missing, as_texts, &options.missing_tokens,
            &drop_unlabeled, &spares_labels, &predicting, &options.name, &options.first_row))
        return NULL;
    options.drop_unlabeled = drop_unlabeled;
    options.spares_labels = spares_labels;
    options.predicting = predicting;
    options.missing = missing_value(missing, &missing_number);

    struct ArrowArrayStream *stream = PyCapsule_GetPointer(capsule, "arrow_array_stream");
    bool pushed =
        !PyErr_Occurred() && RUN(pgw_writer_push_arrow(writer, stream, &options, &call.error));

    free((void *)options.labels);
    free((void *)options.base_margins);
    free((void *)options.ignore);
    free((void *)options.categorical);
    free((void *)options.missing_tokens);
    return pushed ? Py_NewRef(Py_None) : NULL;
}

FUNCTION(query_id)
{
    const char *text;
    Py_ssize_t length;

    if (!PyArg_ParseTuple(args, "y#", &text, &length))
        return NULL;
    return PyLong_FromUnsignedLongLong(pgw_query_id(text, (size_t)length));
}

FUNCTION(expect_rows)
{
    pgw_writer *writer;
    unsigned long long rows;

    if (!PyArg_ParseTuple(args, "O&K", as_writer, &writer, &rows))
        return NULL;
    pgw_writer_expect_rows(writer, rows);
    return Py_NewRef(Py_None);
}

PyMethodDef writer_methods[] = {
    METHOD(build_from_files), METHOD(check_build), METHOD(build), METHOD(append_files),
    METHOD(append),           METHOD(amend),       METHOD(push),  METHOD(push_arrow),
    METHOD(query_id),         METHOD(expect_rows), {0},
};
