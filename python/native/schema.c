/* Making and reading schemas. */
#include "native.h"

FUNCTION(schema_create)
{
    pgw_engine *engine;
    uint32_t features;
    const char *conventions;
    const char **names;
    pgw_schema *schema = NULL;
    pgw_error error;

    if (!PyArg_ParseTuple(args, "O&IzO&", as_engine, &engine, &features, &conventions, as_texts,
                          &names))
        return NULL;

    pgw_status status = pgw_schema_create(engine, features, &schema, &error);

    if (status == PGW_OK)
        status = pgw_schema_set_conventions(schema, conventions, &error);
    for (size_t i = 0; status == PGW_OK && names && names[i]; i++)
        status = pgw_schema_add_name(schema, names[i], &error);
    free(names);
    succeeded(status, &error);
    return wrap(SCHEMA, schema);
}

FUNCTION(schema_set_categories)
{
    pgw_schema *schema;
    uint32_t feature;
    const char **names;
    pgw_error error;

    if (!PyArg_ParseTuple(args, "O&IO&", as_schema, &schema, &feature, as_texts, &names))
        return NULL;

    pgw_status status = pgw_schema_set_categorical(schema, feature, 0, &error);

    for (size_t i = 0; status == PGW_OK && names && names[i]; i++)
        status = pgw_schema_add_category(schema, feature, names[i], strlen(names[i]), NULL, &error);
    free(names);
    return succeeded(status, &error) ? Py_NewRef(Py_None) : NULL;
}

FUNCTION(schema_facts)
{
    pgw_schema *schema;

    if (!PyArg_ParseTuple(args, "O&", as_schema, &schema))
        return NULL;
    return Py_BuildValue("Izzz", pgw_schema_features(schema), pgw_schema_label(schema),
                         pgw_schema_weight(schema), pgw_schema_conventions(schema));
}

FUNCTION(schema_names)
{
    pgw_schema *schema;

    if (!PyArg_ParseTuple(args, "O&", as_schema, &schema))
        return NULL;

    PyObject *names = PyList_New(0);

    for (uint32_t feature = 0; names && pgw_schema_name(schema, feature); feature++)
        append(&names, PyUnicode_FromString(pgw_schema_name(schema, feature)));
    return names;
}

FUNCTION(schema_categories)
{
    pgw_schema *schema;
    uint32_t feature;

    if (!PyArg_ParseTuple(args, "O&I", as_schema, &schema, &feature))
        return NULL;
    if (!pgw_schema_is_categorical(schema, feature))
        return Py_NewRef(Py_None);
    if (!pgw_schema_category(schema, feature, 0))
        return PyLong_FromUnsignedLong(pgw_schema_categories(schema, feature));

    PyObject *names = PyList_New(0);

    for (uint32_t code = 0; names && pgw_schema_category(schema, feature, code); code++)
        append(&names, PyUnicode_FromString(pgw_schema_category(schema, feature, code)));
    return names;
}

FUNCTION(schema_origin)
{
    pgw_schema *schema;
    uint32_t feature;

    if (!PyArg_ParseTuple(args, "O&I", as_schema, &schema, &feature))
        return NULL;
    return PyLong_FromDouble(pgw_schema_origin(schema, feature));
}

PyMethodDef schema_methods[] = {
    METHOD(schema_create),
    METHOD(schema_set_categories),
    METHOD(schema_facts),
    METHOD(schema_names),
    METHOD(schema_categories),
    METHOD(schema_origin),
    {0},
};
