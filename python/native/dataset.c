/* Opening datasets, describing them, and deriving one from another. */
#include "native.h"

FUNCTION(is_cache)
{
    const char *path;

    return PyArg_ParseTuple(args, "y", &path) ? PyBool_FromLong(pgw_is_cache(path)) : NULL;
}

FUNCTION(dataset_open)
{
    pgw_engine *engine;
    const char *path;
    pgw_dataset *dataset;
    native_call call;

    if (!PyArg_ParseTuple(args, "O&y", as_engine, &engine, &path))
        return NULL;
    RUN(pgw_dataset_open(engine, path, &dataset, &call.error));
    return wrap(DATASET, dataset);
}

FUNCTION(cache_remove)
{
    pgw_engine *engine;
    const char *path;
    native_call call;

    if (!PyArg_ParseTuple(args, "O&y", as_engine, &engine, &path) ||
        !RUN(pgw_cache_remove(engine, path, &call.error)))
        return NULL;
    return Py_NewRef(Py_None);
}

static PyObject *describe_cuts(const pgw_cuts *cuts)
{
    if (!cuts)
        return Py_NewRef(Py_None);
    return Py_BuildValue("INNK", cuts->max_bin, address(cuts->offsets), address(cuts->values),
                         (unsigned long long)cuts->fingerprint);
}

FUNCTION(dataset_facts)
{
    pgw_dataset *dataset;

    if (!PyArg_ParseTuple(args, "O&", as_dataset, &dataset))
        return NULL;

    const pgw_info *info = pgw_dataset_info(dataset);

    /* clang-format off */
    return Py_BuildValue("{sK sK sK sI sK sI sI sN sN sN sN sN sN}",
        "rows", (unsigned long long)info->rows,
        "table_rows", (unsigned long long)info->table_rows,
        "fingerprint", (unsigned long long)info->fingerprint,
        "features", info->features,
        "groups", (unsigned long long)info->groups,
        "targets", info->targets,
        "base_margins", info->base_margins,
        "reused", PyBool_FromLong(info->reused),
        "cuts", describe_cuts(info->cuts),
        "feature_entries", address(info->feature_entries),
        "feature_weights", address(info->feature_weights),
        "selected_features", address(info->selected_features),
        "schema", wrap(SCHEMA, pgw_schema_retain(info->schema)));
    /* clang-format on */
}

static void emit_dataset(pgw_emitter *json, const void *dataset)
{
    emit_info(json, pgw_dataset_info(dataset));
}

FUNCTION(dataset_info)
{
    pgw_dataset *dataset;

    return PyArg_ParseTuple(args, "O&", as_dataset, &dataset) ? json_text(emit_dataset, dataset)
                                                              : NULL;
}

FUNCTION(dataset_hit_counts)
{
    pgw_dataset *dataset;
    const uint64_t *counts;
    native_call call;

    if (!PyArg_ParseTuple(args, "O&", as_dataset, &dataset) ||
        !RUN(pgw_dataset_hit_counts(dataset, &counts, &call.error)))
        return NULL;
    return address(counts);
}

FUNCTION(dataset_feature_bytes)
{
    pgw_dataset *dataset;
    pgw_kind kind;
    uint64_t *bytes;
    bool sampled;
    native_call call;

    if (!PyArg_ParseTuple(args, "O&IO&", as_dataset, &dataset, &kind, as_address, &bytes) ||
        !RUN(pgw_dataset_feature_bytes(dataset, kind, bytes, &sampled, &call.error)))
        return NULL;
    return Py_NewRef(Py_None);
}

FUNCTION(dataset_verify)
{
    pgw_dataset *dataset;
    native_call call;

    if (!PyArg_ParseTuple(args, "O&", as_dataset, &dataset) ||
        !RUN(pgw_dataset_verify(dataset, &call.error)))
        return NULL;
    return Py_NewRef(Py_None);
}

FUNCTION(dataset_view)
{
    pgw_dataset *dataset;
    pgw_view_options options = {0};
    int complement;
    pgw_dataset *view;
    native_call call;

    if (!PyArg_ParseTuple(args, "O&(KK)(O&K)(KdIIp)O&", as_dataset, &dataset, &options.row_begin,
                          &options.row_end, as_address, &options.mask, &options.mask_rows,
                          &options.seed, &options.share, &options.folds, &options.fold, &complement,
                          as_address, &options.features))
        return NULL;
    options.complement = complement;
    RUN(pgw_dataset_view(dataset, &options, &view, &call.error));
    return wrap(DATASET, view);
}

FUNCTION(dataset_rebin)
{
    pgw_dataset *dataset;
    keyword_options *options;
    pgw_dataset *rebinned;
    native_call call;

    if (!PyArg_ParseTuple(args, "O&O&", as_dataset, &dataset, as_options, &options))
        return NULL;
    RUN(pgw_dataset_rebin(dataset, options->build.max_bin, &rebinned, &call.error));
    return wrap(DATASET, rebinned);
}

FUNCTION(dataset_recut)
{
    pgw_dataset *dataset;
    pgw_dataset *recut;
    native_call call;

    if (!PyArg_ParseTuple(args, "O&", as_dataset, &dataset))
        return NULL;
    RUN(pgw_dataset_recut(dataset, &recut, &call.error));
    return wrap(DATASET, recut);
}

FUNCTION(dataset_drop)
{
    pgw_dataset *dataset;
    const char *part;
    pgw_dataset *rest;
    native_call call;

    if (!PyArg_ParseTuple(args, "O&s", as_dataset, &dataset, &part))
        return NULL;
    RUN(pgw_dataset_drop(dataset, part, &rest, &call.error));
    return wrap(DATASET, rest);
}

PyMethodDef dataset_methods[] = {
    METHOD(is_cache),
    METHOD(dataset_open),
    METHOD(dataset_facts),
    METHOD(dataset_info),
    METHOD(dataset_hit_counts),
    METHOD(dataset_feature_bytes),
    METHOD(dataset_verify),
    METHOD(dataset_view),
    METHOD(dataset_rebin),
    METHOD(dataset_recut),
    METHOD(dataset_drop),
    METHOD(cache_remove),
    {0},
};
