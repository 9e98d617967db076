/*
 * A collective table that calls an mpi4py communicator, so that the package need not link MPI.
 *
 * It is called even after a callback has raised, since that is how the other ranks come to hear.
 * No Python code runs in it, so Ctrl-C cannot take a rank out of an exchange.
 */
#include "native.h"

/* The items of a _native.Ranks. Types and operations are in the order of pgw_reduction. */
enum {
    COMMUNICATOR,
    IN_PLACE,
    TYPES,
    OPERATIONS
};

/* A handle may close, and so end joint work, while an exception is on its way. */
typedef struct visit {
    PyGILState_STATE state;
    PyObject *type, *value, *traceback;
} visit;

static visit enter(void)
{
    visit self = {.state = PyGILState_Ensure()};

    PyErr_Fetch(&self.type, &self.value, &self.traceback);
    return self;
}

/* Consumes `result`. If that is NULL, the exception becomes the message. */
static pgw_status leave(visit self, PyObject *result, pgw_error *error)
{
    PyObject *type, *value, *traceback;

    PyErr_Fetch(&type, &value, &traceback);

    PyObject *text = value ? PyObject_Str(value) : NULL;
    const char *message = text ? PyUnicode_AsUTF8AndSize(text, NULL) : NULL;
    pgw_status status = result ? PGW_OK : PGW_FAIL(error, PGW_ERR_IO, "%s", message ? message : "");

    Py_XDECREF(text);
    Py_XDECREF(type);
    Py_XDECREF(value);
    Py_XDECREF(traceback);
    Py_XDECREF(result);
    PyErr_Restore(self.type, self.value, self.traceback);
    PyGILState_Release(self.state);
    return status;
}

static PyObject *view(const void *bytes, uint64_t size, int access)
{
    return PyMemoryView_FromMemory((char *)bytes, (Py_ssize_t)size, access);
}

static pgw_status allreduce(void *ranks, int64_t *values, uint64_t count, pgw_reduction reduction,
                            pgw_error *error)
{
    visit self = enter();
    PyObject *result = PyObject_CallMethod(
        PyTuple_GetItem(ranks, COMMUNICATOR), "Allreduce", "O(NO)O",
        PyTuple_GetItem(ranks, IN_PLACE), view(values, count * sizeof *values, PyBUF_WRITE),
        PyTuple_GetItem(PyTuple_GetItem(ranks, TYPES), reduction),
        PyTuple_GetItem(PyTuple_GetItem(ranks, OPERATIONS), reduction));

    return leave(self, result, error);
}

static bool ask(PyObject *ranks, const char *attribute, uint32_t *number)
{
    PyObject *value = PyObject_GetAttrString(PyTuple_GetItem(ranks, COMMUNICATOR), attribute);

    *number = value ? (uint32_t)PyLong_AsUnsignedLong(value) : 0;
    Py_XDECREF(value);
    return !PyErr_Occurred();
}

static pgw_status allgather(void *ranks, const void *own, uint64_t bytes, void *all,
                            pgw_error *error)
{
    visit self = enter();
    PyObject *result = NULL;
    uint32_t size;

    if (ask(ranks, "size", &size))
        result =
            PyObject_CallMethod(PyTuple_GetItem(ranks, COMMUNICATOR), "Allgather", "NN",
                                view(own, bytes, PyBUF_READ), view(all, bytes * size, PyBUF_WRITE));
    return leave(self, result, error);
}

bool fill_collective(PyObject *ranks, pgw_collective *table)
{
    *table = (pgw_collective){.allreduce = allreduce, .allgather = allgather};
    if (!ask(ranks, "rank", &table->rank) || !ask(ranks, "size", &table->size))
        return false;
    /* An engine may outlive every Python object, so this reference is kept for good. */
    table->context = Py_NewRef(ranks);
    return true;
}
