/* Calling the library without the GIL, and coming back to Python from its callbacks. */
#include "native.h"

/* Callbacks run on the thread that called the library, so this is the call that they belong to. */
static _Thread_local native_call *current;

static PyObject *call_console(const char *function, int number, const char *text)
{
    PyObject *console = PyImport_ImportModule("pagewood._console");
    PyObject *result = console ? PyObject_CallMethod(console, function, "iy", number, text) : NULL;

    Py_XDECREF(console);
    return result;
}

bool succeeded(pgw_status status, const pgw_error *error)
{
    /* A signal may surface as a failed system call, whose message would mislead. */
    if (status != PGW_OK && PyErr_CheckSignals() == 0)
        Py_XDECREF(call_console("fail", (int)status, error->message));
    return status == PGW_OK;
}

void call_begin(native_call *call)
{
    *call = (native_call){.outer = current};
    meter_start(&call->meter);
    current = call;
    call->thread = PyEval_SaveThread();
}

bool call_end(native_call *call, pgw_status status)
{
    PyEval_RestoreThread(call->thread);
    current = call->outer;
    if (call->shows_progress) {
        Py_XDECREF(call_console("progress", false, ""));
        if (PyErr_Occurred() && !call->exception)
            return false;
    }
    if (call->exception) {
        PyErr_Restore(Py_NewRef((PyObject *)Py_TYPE(call->exception)), call->exception,
                      PyException_GetTraceback(call->exception));
        return false;
    }
    return succeeded(status, &call->error);
}

bool callback_enter(void)
{
    if (!current || !current->thread || current->exception)
        return false;
    PyEval_RestoreThread(current->thread);
    current->thread = NULL;
    return true;
}

pgw_status callback_leave(PyObject *result)
{
    if (result) {
        Py_DECREF(result);
    } else {
        PyObject *type;
        PyObject *traceback;

        PyErr_Fetch(&type, &current->exception, &traceback);
        PyErr_NormalizeException(&type, &current->exception, &traceback);
        if (traceback)
            PyException_SetTraceback(current->exception, traceback);
        Py_XDECREF(type);
        Py_XDECREF(traceback);
    }
    current->thread = PyEval_SaveThread();
    return result ? PGW_OK : PGW_ERR_CANCELLED;
}

/* The meter also spaces out the visits to Python, each of which may wait for the GIL. */
static bool on_progress(void *quiet, const char *stage, uint64_t done, uint64_t total)
{
    native_call *outermost = current;

    if (!current)
        return true;
    while (outermost->outer)
        outermost = outermost->outer;
    if (meter_update(&outermost->meter, stage, done, total) && callback_enter()) {
        outermost->shows_progress = true;
        callback_leave(PyErr_CheckSignals() == 0
                           ? call_console("progress", !quiet, outermost->meter.line)
                           : NULL);
    }
    return !current->exception;
}

static void on_log(void *quiet, pgw_level level, const char *message)
{
    (void)quiet;
    if (callback_enter())
        callback_leave(call_console("log", level == PGW_LEVEL_WARNING, message));
}

void watch_engine(pgw_engine_options *options, bool quiet)
{
    /* An engine may outlive every Python object, so its context is only a flag. */
    static char flag;

    options->progress = on_progress;
    options->log = on_log;
    options->context = quiet ? &flag : NULL;
}
