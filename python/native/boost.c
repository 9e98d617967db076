/* Training, models and prediction. */
#include "native.h"

static PyObject *describe_metrics(const pgw_metric *metrics, uint32_t count)
{
    PyObject *list = PyList_New(0);

    for (uint32_t i = 0; list && i < count; i++)
        append(&list, Py_BuildValue("sd", metrics[i].name, metrics[i].value));
    return list;
}

static void on_round(void *function, const pgw_round *round)
{
    if (!callback_enter())
        return;
    /* clang-format off */
    callback_leave(PyObject_CallFunction(function, "{sI sd sI sK sK sK sK sd sd sd sd}N",
        "number", round->index,
        "seconds", round->seconds,
        "passes", round->passes,
        "sample_rows", (unsigned long long)round->sample_rows,
        "bytes_read", (unsigned long long)round->bytes_read,
        "bytes_to_device", (unsigned long long)round->bytes_to_device,
        "bytes_exchanged", (unsigned long long)round->bytes_exchanged,
        "stall_seconds", round->stall_seconds,
        "histogram_seconds", round->histogram_seconds,
        "split_seconds", round->split_seconds,
        "exchange_seconds", round->exchange_seconds,
        describe_metrics(round->metrics, round->metric_count)));
    /* clang-format on */
}

static pgw_status on_gradients(void *function, const pgw_gradient_task *task, pgw_error *error)
{
    (void)error;
    if (!callback_enter())
        return PGW_ERR_CANCELLED;
    return callback_leave(PyObject_CallFunction(
        function, "NInNNN", describe_page(task->page), task->outputs, (Py_ssize_t)task->stride,
        address(task->margins), address(task->gradients), address(task->hessians)));
}

/* The context of these two is a _native.CustomMetric. */
static pgw_status on_terms(void *metric, const pgw_metric_task *task, pgw_error *error)
{
    (void)error;
    if (!callback_enter())
        return PGW_ERR_CANCELLED;
    return callback_leave(PyObject_CallFunction(PyTuple_GetItem(metric, 3), "NINN",
                                                describe_page(task->page), task->width,
                                                address(task->predictions), address(task->terms)));
}

static pgw_status on_means(void *metric, const double *means, double *value, pgw_error *error)
{
    (void)error;
    if (!callback_enter())
        return PGW_ERR_CANCELLED;

    PyObject *list = PyList_New(0);

    for (long term = 0; term < PyLong_AsLong(PyTuple_GetItem(metric, 2)); term++)
        append(&list, PyFloat_FromDouble(means[term]));

    PyObject *score = list ? PyObject_CallFunction(PyTuple_GetItem(metric, 4), "(N)", list) : NULL;

    if (score && !PyArg_Parse(score, "d", value))
        Py_CLEAR(score);
    return callback_leave(score);
}

/* Options, and the arrays that they point to. Each has room for one too many, which is refused. */
typedef struct training {
    pgw_train_options options;
    pgw_valid_set sets[PGW_VALID_SETS_MAX + 1];
    pgw_custom_metric metrics[PGW_METRICS_MAX + 1];
} training;

static bool take_scoring(training *self, PyObject *sets, PyObject *metrics)
{
    pgw_train_options *train = &self->options;

    train->valid_sets = self->sets;
    train->custom_metrics = self->metrics;
    for (uint32_t i = 0; i < PyTuple_Size(sets) && i <= PGW_VALID_SETS_MAX; i++) {
        pgw_valid_set *set = &self->sets[train->valid_set_count++];

        *set = (pgw_valid_set){0};
        if (!PyArg_ParseTuple(PyTuple_GetItem(sets, i), "sO&", &set->name, as_dataset,
                              &set->dataset))
            return false;
    }
    for (uint32_t i = 0; i < PyTuple_Size(metrics) && i <= PGW_METRICS_MAX; i++) {
        pgw_custom_metric *metric = &self->metrics[train->custom_metric_count++];
        PyObject *function;
        int higher;

        *metric = (pgw_custom_metric){
            .fill_terms = on_terms, .finish = on_means, .context = PyTuple_GetItem(metrics, i)};
        if (!PyArg_ParseTuple(metric->context, "spIOO", &metric->name, &higher, &metric->terms,
                              &function, &function))
            return false;
        metric->higher_is_better = higher;
    }
    return true;
}

/* Fills a `training` from a _native.Training, and borrows from it. */
static int as_training(PyObject *object, void *pointer)
{
    training *self = pointer;
    pgw_train_options *train = &self->options;
    keyword_options *options;
    Py_ssize_t weight_bytes;
    PyObject *rest, *sets, *metrics, *path, *round_function, *gradient_function;

    if (!PyArg_ParseTuple(object, "O&O", as_options, &options, &rest))
        return 0;
    *train = options->train;
    if (!PyArg_ParseTuple(rest, "O!O!O&z#OOOd", &PyTuple_Type, &sets, &PyTuple_Type, &metrics,
                          as_model, &train->init_model, &train->feature_weights, &weight_bytes,
                          &path, &round_function, &gradient_function, &train->gradient_bound) ||
        !take_scoring(self, sets, metrics))
        return 0;
    if (round_function != Py_None) {
        train->on_round = on_round;
        train->context = round_function;
    }
    if (gradient_function != Py_None) {
        train->gradients = on_gradients;
        train->gradients_context = gradient_function;
    }
    return path == Py_None || PyArg_Parse(path, "y", &train->path);
}

FUNCTION(train_check)
{
    training given;
    pgw_error error;

    if (!PyArg_ParseTuple(args, "O&", as_training, &given) ||
        !succeeded(pgw_train_check(&given.options, &error), &error))
        return NULL;
    return Py_NewRef(Py_None);
}

FUNCTION(train)
{
    pgw_dataset *dataset;
    training given;
    pgw_model *model;
    native_call call;

    if (!PyArg_ParseTuple(args, "O&O&", as_dataset, &dataset, as_training, &given))
        return NULL;
    RUN(pgw_train(dataset, &given.options, &model, &call.error));
    return wrap(MODEL, model);
}

static PyObject *wrap_models(pgw_model **models, uint32_t count)
{
    PyObject *list = PyErr_Occurred() ? NULL : PyList_New(0);

    for (uint32_t i = 0; i < count; i++)
        append(&list, wrap(MODEL, models[i]));
    return list;
}

FUNCTION(train_many)
{
    PyObject *jobs;

    if (!PyArg_ParseTuple(args, "O!", &PyTuple_Type, &jobs))
        return NULL;

    uint32_t count = (uint32_t)PyTuple_Size(jobs);
    pgw_dataset **datasets = calloc(count, sizeof(pgw_dataset *));
    pgw_train_options *options = calloc(count, sizeof *options);
    training *given = calloc(count, sizeof *given);
    pgw_model **models = calloc(count, sizeof(pgw_model *));
    bool ready = datasets && options && given && models;
    PyObject *result = ready ? NULL : PyErr_NoMemory();
    native_call call;

    for (uint32_t i = 0; ready && i < count; i++) {
        ready = PyArg_ParseTuple(PyTuple_GetItem(jobs, i), "O&O&", as_dataset, &datasets[i],
                                 as_training, &given[i]);
        options[i] = given[i].options;
    }
    if (ready) {
        RUN(pgw_train_many(count, datasets, options, models, &call.error));
        result = wrap_models(models, count);
    }
    free(datasets);
    free(options);
    free(given);
    free(models);
    return result;
}

static PyObject *describe_cv_metric(const pgw_cv_metric *metric, uint32_t folds)
{
    PyObject *values = PyList_New(0);

    for (uint32_t fold = 0; values && fold < folds; fold++)
        append(&values, PyFloat_FromDouble(metric->values[fold]));
    return Py_BuildValue("sddN", metric->name, metric->mean, metric->deviation, values);
}

typedef struct cv_watcher {
    PyObject *function;
    uint32_t folds;
} cv_watcher;

static void on_cv_round(void *context, const pgw_cv_round *round)
{
    const cv_watcher *watcher = context;

    if (!callback_enter())
        return;

    PyObject *metrics = PyList_New(0);

    for (uint32_t i = 0; metrics && i < round->metric_count; i++)
        append(&metrics, describe_cv_metric(&round->metrics[i], watcher->folds));
    callback_leave(PyObject_CallFunction(watcher->function, "IIdIKN", round->index, round->best,
                                         round->seconds, round->passes,
                                         (unsigned long long)round->bytes_read, metrics));
}

FUNCTION(cross_validate)
{
    pgw_dataset *dataset;
    training given;
    keyword_options *keywords;
    PyObject *pairs;
    cv_watcher watcher;
    pgw_dataset *training_sets[PGW_CV_FOLDS_MAX], *valid_sets[PGW_CV_FOLDS_MAX];
    pgw_model *models[PGW_CV_FOLDS_MAX] = {0};
    native_call call;

    if (!PyArg_ParseTuple(args, "O&O&O&O!O", as_dataset, &dataset, as_training, &given, as_options,
                          &keywords, &PyTuple_Type, &pairs, &watcher.function))
        return NULL;

    pgw_cv_options options = keywords->folding;

    for (uint32_t fold = 0; fold < PyTuple_Size(pairs) && fold < PGW_CV_FOLDS_MAX; fold++) {
        if (!PyArg_ParseTuple(PyTuple_GetItem(pairs, fold), "O&O&", as_dataset,
                              &training_sets[fold], as_dataset, &valid_sets[fold]))
            return NULL;
        options.folds = fold + 1;
        options.training_sets = training_sets;
        options.valid_sets = valid_sets;
    }
    options.seed = given.options.seed;
    options.on_round = on_cv_round;
    options.context = &watcher;
    watcher.folds = options.folds;
    RUN(pgw_cross_validate(dataset, &given.options, &options, models, &call.error));
    return wrap_models(models, options.folds);
}

FUNCTION(train_budgets)
{
    pgw_dataset *dataset;
    training given;
    pgw_budgets budgets;
    native_call call;

    if (!PyArg_ParseTuple(args, "O&O&", as_dataset, &dataset, as_training, &given) ||
        !RUN(pgw_train_budgets(dataset, &given.options, &budgets, &call.error)))
        return NULL;
    return Py_BuildValue("KKKK", (unsigned long long)budgets.least_bytes,
                         (unsigned long long)budgets.resident_bytes,
                         (unsigned long long)budgets.device_least_bytes,
                         (unsigned long long)budgets.device_resident_bytes);
}

FUNCTION(model_load)
{
    pgw_engine *engine;
    const char *path;
    pgw_model *model;
    native_call call;

    if (!PyArg_ParseTuple(args, "O&y", as_engine, &engine, &path))
        return NULL;
    RUN(pgw_model_load(engine, path, &model, &call.error));
    return wrap(MODEL, model);
}

/* The command's own check, which keeps a model from replacing a file of another kind. */
FUNCTION(check_model_path)
{
    cli_options options = {0};
    native_call call;

    if (!PyArg_ParseTuple(args, "y", &options.output) || !RUN(check_output(&options, &call.error)))
        return NULL;
    return Py_NewRef(Py_None);
}

FUNCTION(model_save)
{
    pgw_model *model;
    const char *path;
    native_call call;

    if (!PyArg_ParseTuple(args, "O&y", as_model, &model, &path) ||
        !RUN(pgw_model_save(model, path, &call.error)))
        return NULL;
    return Py_NewRef(Py_None);
}

/* The handle closes nothing, and keeps the model, which keeps the engine's budget. */
FUNCTION(model_engine)
{
    PyObject *owner;
    pgw_model *model;

    if (!PyArg_ParseTuple(args, "O", &owner) || !as_model(owner, &model))
        return NULL;
    return borrow(ENGINE, pgw_model_engine(model), owner);
}

FUNCTION(model_facts)
{
    pgw_model *model;
    uint32_t round;
    double score;

    if (!PyArg_ParseTuple(args, "O&", as_model, &model))
        return NULL;
    return Py_BuildValue("NsIIIN", wrap(SCHEMA, pgw_schema_retain(pgw_model_schema(model))),
                         pgw_model_objective(model), pgw_model_outputs(model),
                         pgw_prediction_width(model, false), pgw_model_rounds(model),
                         pgw_model_best(model, &round, &score) ? Py_BuildValue("Id", round, score)
                                                               : Py_NewRef(Py_None));
}

typedef struct predictions {
    float *next;
    uint32_t outputs;
} predictions;

static pgw_status keep_rows(void *context, uint64_t base_row, uint32_t rows, const float *values,
                            pgw_error *error)
{
    predictions *out = context;
    size_t count = (size_t)rows * out->outputs;

    (void)base_row;
    (void)error;
    memcpy(out->next, values, count * sizeof *values);
    out->next += count;
    return PGW_OK;
}

FUNCTION(predict)
{
    pgw_model *model;
    pgw_dataset *dataset;
    int margins, no_base_margin;
    predictions out;
    native_call call;

    if (!PyArg_ParseTuple(args, "O&O&ppO&", as_model, &model, as_dataset, &dataset, &margins,
                          &no_base_margin, as_address, &out.next))
        return NULL;
    out.outputs = pgw_prediction_width(model, margins);

    pgw_predict_options options = {.margins = margins,
                                   .on_rows = keep_rows,
                                   .context = &out,
                                   .no_base_margin = no_base_margin};

    return RUN(pgw_predict(model, dataset, &options, &call.error)) ? Py_NewRef(Py_None) : NULL;
}

FUNCTION(evaluate)
{
    pgw_model *model;
    pgw_dataset *dataset;
    keyword_options *options;
    pgw_metric metrics[PGW_METRICS_MAX];
    uint32_t count;
    native_call call;

    if (!PyArg_ParseTuple(args, "O&O&O&", as_model, &model, as_dataset, &dataset, as_options,
                          &options) ||
        !RUN(pgw_evaluate_with(
            model, dataset,
            &(pgw_evaluate_options){options->train.eval_metric,
                                    .no_base_margin = options->train.no_base_margin},
            metrics, &count, &call.error)))
        return NULL;
    return describe_metrics(metrics, count);
}

FUNCTION(importance)
{
    pgw_model *model;
    pgw_importance *features;
    native_call call;

    if (!PyArg_ParseTuple(args, "O&O&", as_model, &model, as_address, &features) ||
        !RUN(pgw_model_importance(model, features, &call.error)))
        return NULL;
    return Py_NewRef(Py_None);
}

PyMethodDef boost_methods[] = {
    METHOD(train_many),
    METHOD(cross_validate),
    METHOD(train_budgets),
    METHOD(evaluate),
    METHOD(importance),
    METHOD(train_check),
    METHOD(train),
    METHOD(model_load),
    METHOD(check_model_path),
    METHOD(model_save),
    METHOD(model_engine),
    METHOD(model_facts),
    METHOD(predict),
    {0},
};
