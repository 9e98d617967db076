/*
 * The extension pagewood._native: the C API as plain functions, on Python's stable ABI.
 *
 * Handles are capsules that close with their last reference, so none can end under a call that uses
 * it. Arrays cross as addresses, and the Python layer keeps their owners alive. That layer is the
 * only caller; _native.pyi has the signatures.
 */
#ifndef PGW_PYTHON_NATIVE_H
#define PGW_PYTHON_NATIVE_H

#define Py_LIMITED_API 0x030b0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "cli/cli.h"

#include <pagewood/ranks.h>

#include <stdlib.h>
#include <string.h>

/* Defines native_NAME, which METHOD(NAME) lists in its file's table. */
#define FUNCTION(name) static PyObject *native_##name(PyObject *Py_UNUSED(module), PyObject *args)
/* clang-format off */
#define METHOD(name) {#name, native_##name, METH_VARARGS, NULL}
/* clang-format on */

/* What keywords have set. */
typedef struct keyword_options {
    pgw_engine_options engine;
    pgw_file_options file;
    pgw_build_options build;
    pgw_train_options train;
    pgw_cv_options folding;
    bool quiet;
} keyword_options;

void free_options(keyword_options *options);

extern PyMethodDef boost_methods[], command_methods[], dataset_methods[], dlpack_methods[],
    engine_methods[], option_methods[], page_methods[], schema_methods[], writer_methods[];

/* calls.c */

/* A call of the library, during which the thread does not hold the GIL. A callback may nest one. */
typedef struct native_call {
    pgw_error error;
    struct native_call *outer;
    PyThreadState *thread;
    PyObject *exception; /* the first that a callback raised */
    progress_meter meter;
    bool shows_progress;
} native_call;

void call_begin(native_call *call);

/* Returns false with an exception set: a callback's own, or else the one for `status`. */
bool call_end(native_call *call, pgw_status status);

/* For a function that has a `native_call call`: `if (!RUN(pgw_f(..., &call.error)))`. */
#define RUN(expression) (call_begin(&call), call_end(&call, (expression)))

/* A callback takes the GIL with this, unless an earlier one has raised, and must then leave. */
bool callback_enter(void);

/* Consumes `result`. If that is NULL, keeps the exception for call_end and cancels the work. */
pgw_status callback_leave(PyObject *result);

/* Gives an engine the callbacks that reach Python's signals, warnings, log and standard error. */
void watch_engine(pgw_engine_options *options, bool quiet);

/* Returns whether `status` is PGW_OK, and otherwise sets its exception. */
bool succeeded(pgw_status status, const pgw_error *error);

/* handles.c */

typedef enum handle_type {
    ENGINE,
    OPTIONS, /* keyword_options */
    SCHEMA,
    DATASET,
    WRITER,
    ITERATOR,
    PAGE,
    MODEL,
    MEMORY, /* from pgw_alloc */
} handle_type;

/* Takes `pointer` over. With an exception set it is closed, and the result is NULL. */
PyObject *wrap(handle_type type, const void *pointer);

/* A handle that closes nothing, for the length of a callback. */
PyObject *lend(handle_type type, const void *pointer);

/* A handle that closes nothing, and keeps alive the owner of `pointer`. */
PyObject *borrow(handle_type type, const void *pointer, PyObject *owner);

/* Converters for "O&". None becomes NULL. */
int as_engine(PyObject *object, void *pointer);
int as_options(PyObject *object, void *pointer);
int as_schema(PyObject *object, void *pointer);
int as_dataset(PyObject *object, void *pointer);
int as_writer(PyObject *object, void *pointer);
int as_iterator(PyObject *object, void *pointer);
int as_page(PyObject *object, void *pointer);
int as_model(PyObject *object, void *pointer);
int as_address(PyObject *object, void *pointer);

/* For a tuple of str or bytes: an array that ends with NULL, lives as they do, and is freed. */
int as_texts(PyObject *object, void *pointer);

/* These give new references, for "N". A list of texts ends with NULL, and may be NULL. */
PyObject *address(const void *pointer);
PyObject *text_tuple(const char *const *texts);

/* Appends `item`, which it consumes. If either is NULL or that fails, `*list` becomes NULL. */
void append(PyObject **list, PyObject *item);

/* The text of the JSON object whose members `put` writes. */
PyObject *json_text(void (*put)(pgw_emitter *json, const void *subject), const void *subject);

/* pages.c: a dict of a page's numbers and addresses. */
PyObject *describe_page(const pgw_page *page);

/* ranks.c. Makes a table of a _native.Ranks, or sets an exception. */
bool fill_collective(PyObject *ranks, pgw_collective *table);

/* files.c */

typedef struct file_job {
    pgw_engine *engine;
    const char *const *inputs;
    pgw_file_options file;
    const char *path;
    pgw_build_options build;
    pgw_dataset *old; /* unless NULL, the files are appended to this */
} file_job;

/* Makes a call of its own. An exception that is then set comes before the status. */
pgw_status run_file_job(file_job job, pgw_dataset **dataset, pgw_error *error);

#endif
