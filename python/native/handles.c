/* Handles as capsules, and the other conversions that several files need. */
#include "native.h"

static const char *const names[] = {
    [ENGINE] = "pagewood.engine", [OPTIONS] = "pagewood.options",
    [SCHEMA] = "pagewood.schema", [DATASET] = "pagewood.dataset",
    [WRITER] = "pagewood.writer", [ITERATOR] = "pagewood.iterator",
    [PAGE] = "pagewood.page",     [MODEL] = "pagewood.model",
    [MEMORY] = "pagewood.memory",
};

/* Closing may wait for the disk, or for a thread whose callback wants the GIL. */
static void close_handle(const char *name, void *pointer)
{
    PyThreadState *thread = PyEval_SaveThread();

    if (name == names[ENGINE]) {
        pgw_engine_close(pointer);
    } else if (name == names[SCHEMA]) {
        pgw_schema_release(pointer);
    } else if (name == names[DATASET]) {
        pgw_dataset_close(pointer);
    } else if (name == names[ITERATOR]) {
        pgw_iter_close(pointer);
    } else if (name == names[PAGE]) {
        pgw_page_release(pointer);
    } else if (name == names[MODEL]) {
        pgw_model_close(pointer);
    } else if (name == names[MEMORY]) {
        pgw_free(pointer);
    } else if (name == names[OPTIONS]) {
        free_options(pointer);
    }
    PyEval_RestoreThread(thread);
}

/* A capsule's context is NULL, or an object that its pointer depends on. */
static void destroy(PyObject *capsule)
{
    const char *name = PyCapsule_GetName(capsule);

    close_handle(name, PyCapsule_GetPointer(capsule, name));
    Py_XDECREF((PyObject *)PyCapsule_GetContext(capsule));
}

PyObject *wrap(handle_type type, const void *pointer)
{
    PyObject *capsule =
        PyErr_Occurred() ? NULL : PyCapsule_New((void *)pointer, names[type], destroy);

    if (!capsule && pointer)
        close_handle(names[type], (void *)pointer);
    return capsule;
}

PyObject *lend(handle_type type, const void *pointer)
{
    return pointer ? PyCapsule_New((void *)pointer, names[type], NULL) : Py_NewRef(Py_None);
}

static void release_owner(PyObject *capsule)
{
    Py_XDECREF((PyObject *)PyCapsule_GetContext(capsule));
}

PyObject *borrow(handle_type type, const void *pointer, PyObject *owner)
{
    PyObject *capsule = PyCapsule_New((void *)pointer, names[type], release_owner);

    if (capsule)
        PyCapsule_SetContext(capsule, Py_NewRef(owner));
    return capsule;
}

static int store(void *value, void *pointer)
{
    memcpy(pointer, &value, sizeof value);
    return !PyErr_Occurred();
}

#define CONVERTER(function, type)                                                                  \
    int function(PyObject *object, void *pointer)                                                  \
    {                                                                                              \
        return store(object == Py_None ? NULL : PyCapsule_GetPointer(object, names[type]),         \
                     pointer);                                                                     \
    }

CONVERTER(as_engine, ENGINE)
CONVERTER(as_options, OPTIONS)
CONVERTER(as_schema, SCHEMA)
CONVERTER(as_dataset, DATASET)
CONVERTER(as_writer, WRITER)
CONVERTER(as_iterator, ITERATOR)
CONVERTER(as_page, PAGE)
CONVERTER(as_model, MODEL)

int as_address(PyObject *object, void *pointer)
{
    return store(object == Py_None ? NULL : PyLong_AsVoidPtr(object), pointer);
}

int as_texts(PyObject *object, void *pointer)
{
    const char ***texts = pointer;

    /* Without an object, a later argument has failed. */
    if (!object) {
        free(*texts);
        return 0;
    }

    Py_ssize_t count = PyTuple_Size(object);

    *texts = count > 0 ? calloc((size_t)count + 1, sizeof **texts) : NULL;
    if (count > 0 && !*texts)
        return PyErr_NoMemory() != NULL;
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *item = PyTuple_GetItem(object, i);

        if (!PyArg_Parse(item, PyBytes_Check(item) ? "y" : "s", &(*texts)[i])) {
            free(*texts);
            *texts = NULL;
            return 0;
        }
    }
    return count < 0 ? 0 : Py_CLEANUP_SUPPORTED;
}

PyObject *address(const void *pointer)
{
    return PyLong_FromVoidPtr((void *)pointer);
}

void append(PyObject **list, PyObject *item)
{
    if (!*list || !item || PyList_Append(*list, item) != 0)
        Py_CLEAR(*list);
    Py_XDECREF(item);
}

PyObject *text_tuple(const char *const *texts)
{
    PyObject *list = PyList_New(0);

    for (; list && texts && *texts; texts++)
        append(&list, PyUnicode_DecodeFSDefault(*texts));

    PyObject *tuple = list ? PyList_AsTuple(list) : NULL;

    Py_XDECREF(list);
    return tuple;
}

PyObject *json_text(void (*put)(pgw_emitter *json, const void *subject), const void *subject)
{
    char *text = NULL;
    size_t size;
    pgw_emitter json = {.file = open_memstream(&text, &size)};

    if (!json.file)
        return PyErr_NoMemory();
    pgw_emit_open(&json, NULL, '{');
    put(&json, subject);
    pgw_emit_close(&json, '}');

    PyObject *result = fclose(json.file) == 0 ? PyUnicode_FromString(text) : PyErr_NoMemory();

    free(text);
    return result;
}
