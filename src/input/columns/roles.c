#include "input/columns/roles.h"

const char *pgw_role_name(uint32_t role)
{
    static const char *const names[PGW_ROLES] = {"label",       "weight",      "lower bound",
                                                 "upper bound", "base margin", "query"};

    return names[pgw_role_number(role)];
}

pgw_status pgw_role_arrays_grow(pgw_engine *engine, pgw_role_arrays *arrays,
                                const uint32_t widths[PGW_ROLES], uint64_t rows, pgw_error *error)
{
    static const char what[] = "the rows being parsed";

    for (size_t i = 0; i < LENGTH_OF(arrays->floats); i++)
        if (widths[i])
            PGW_TRY(
                pgw_grow(engine, &arrays->floats[i], rows * widths[i], sizeof(float), what, error));
    if (widths[pgw_role_number(PGW_QID)])
        PGW_TRY(pgw_grow(engine, &arrays->qids, rows, sizeof(uint64_t), what, error));
    return PGW_OK;
}

void pgw_role_arrays_lend(const pgw_role_arrays *arrays, pgw_plain_batch *batch)
{
    batch->labels = arrays->floats[pgw_role_number(PGW_LABEL)];
    batch->weights = arrays->floats[pgw_role_number(PGW_WEIGHT)];
    batch->lower_bounds = arrays->floats[pgw_role_number(PGW_LOWER_BOUND)];
    batch->upper_bounds = arrays->floats[pgw_role_number(PGW_UPPER_BOUND)];
    batch->base_margins = arrays->floats[pgw_role_number(PGW_BASE_MARGIN)];
    batch->qids = arrays->qids;
}

void pgw_role_arrays_clear(pgw_role_arrays *arrays)
{
    for (size_t i = 0; i < LENGTH_OF(arrays->floats); i++)
        pgw_free(arrays->floats[i]);
    pgw_free(arrays->qids);
    *arrays = (pgw_role_arrays){0};
}
