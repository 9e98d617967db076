#include "input/arrays/fields.h"

#include "input/source/text.h"

static const struct {
    const char *name;
    pgw_type usual_type;
    bool wide;
} roles[PGW_FIELD_ROLES] = {
    [PGW_ROLE_LABEL] = {"label", PGW_TYPE_FLOAT32, true},
    [PGW_ROLE_WEIGHT] = {"weight", PGW_TYPE_FLOAT32, false},
    [PGW_ROLE_BASE_MARGIN] = {"base_margin", PGW_TYPE_FLOAT32, true},
    [PGW_ROLE_LOWER_BOUND] = {"label_lower_bound", PGW_TYPE_FLOAT32, false},
    [PGW_ROLE_UPPER_BOUND] = {"label_upper_bound", PGW_TYPE_FLOAT32, false},
    [PGW_ROLE_QID] = {"qid", PGW_TYPE_UINT64, false},
    [PGW_ROLE_GROUP] = {"group", PGW_TYPE_UINT32, false},
    [PGW_ROLE_GROUP_WEIGHT] = {"group_weight", PGW_TYPE_FLOAT32, false},
    [PGW_ROLE_FEATURE_WEIGHTS] = {"feature_weights", PGW_TYPE_FLOAT32, false},
};

const char *pgw_field_role_name(pgw_field_role role)
{
    return roles[role].name;
}

static pgw_status refuse(const pgw_fields *fields, const char *name, const char *cause,
                         pgw_error *error)
{
    return PGW_FAIL_BATCH(error, fields->number, ": the field %s %s", pgw_quote(span_of(name)).text,
                          cause);
}

pgw_status pgw_fields_check_count(const pgw_fields *fields, pgw_field_role role, uint64_t count,
                                  const char *things, pgw_error *error)
{
    if (!pgw_fields_have(fields, role) || fields->counts[role] == count)
        return PGW_OK;
    return PGW_FAIL_BATCH(error, fields->number,
                          ": the field \"%s\" has %" PRIu64 " values for %" PRIu64 " %s",
                          roles[role].name, fields->counts[role], count, things);
}

static pgw_status add_field(pgw_fields *fields, const pgw_field *field, pgw_error *error)
{
    const char *name = field->name;
    uint32_t width = MAX(field->width, 1);
    pgw_field_role role = 0;

    PGW_TRY(pgw_check_reserved(field->reserved, sizeof field->reserved, error));
    while (role < PGW_FIELD_ROLES && strcmp(name, roles[role].name) != 0)
        role++;
    if (role == PGW_FIELD_ROLES)
        return refuse(fields, name,
                      "is unknown; there are label, weight, base_margin, label_lower_bound, "
                      "label_upper_bound, qid, group, group_weight and feature_weights",
                      error);
    if (pgw_fields_have(fields, role))
        return refuse(fields, name, "is given twice", error);
    if (!pgw_type_is_known(field->type))
        return refuse(fields, name, "has an unknown type", error);
    if (field->mask)
        return refuse(fields, name, "has a validity mask, but metadata cannot be missing", error);
    if (field->count && !field->values)
        return refuse(fields, name, "lacks its values", error);

    pgw_array values = pgw_array_of(field->values, field->type, roles[role].usual_type);
    uint32_t width_max = roles[role].wide ? PGW_FIELD_WIDTH_MAX : 1;

    if (pgw_type_is_integer(roles[role].usual_type) && !pgw_type_is_integer(values.type))
        return refuse(fields, name, "must have an integer type", error);
    if (width > width_max)
        return PGW_FAIL_BATCH(error, fields->number,
                              ": the field \"%s\" has a width of %" PRIu32
                              ", and the limit is %" PRIu32,
                              name, width, width_max);
    fields->given |= 1U << role;
    fields->counts[role] = field->count;
    fields->values[role] = pgw_matrix_of(values, width, field->strides);
    return role <= PGW_ROLE_QID ? pgw_fields_check_count(fields, role, fields->rows, "rows", error)
                                : PGW_OK;
}

static pgw_status add_shorthand(pgw_fields *fields, pgw_field_role role, const float *values,
                                pgw_error *error)
{
    pgw_field field = {.name = roles[role].name, .values = values, .count = fields->rows};

    return values ? add_field(fields, &field, error) : PGW_OK;
}

static pgw_status check_exclusive(const pgw_fields *fields, uint32_t earlier, pgw_field_role one,
                                  pgw_field_role other, pgw_error *error)
{
    uint32_t both = 1U << one | 1U << other;

    if (((fields->given | earlier) & both) != both)
        return PGW_OK;
    return PGW_FAIL_BATCH(error, fields->number, ": give the field \"%s\" or \"%s\", not both",
                          roles[one].name, roles[other].name);
}

pgw_status pgw_fields_find(const pgw_batch *batch, uint64_t number, uint32_t earlier,
                           pgw_fields *fields, pgw_error *error)
{
    *fields = (pgw_fields){.number = number, .rows = batch->rows};
    if (batch->field_count && !batch->fields)
        return PGW_FAIL_BATCH(error, number, " lacks its fields");
    PGW_TRY(add_shorthand(fields, PGW_ROLE_LABEL, batch->labels, error));
    PGW_TRY(add_shorthand(fields, PGW_ROLE_WEIGHT, batch->weights, error));
    for (uint32_t i = 0; i < batch->field_count; i++) {
        if (!batch->fields[i].name)
            return PGW_FAIL_BATCH(error, number, ": field %" PRIu32 " has no name", i);
        PGW_TRY(add_field(fields, &batch->fields[i], error));
    }
    if (batch->rows == 0)
        earlier = 0;
    PGW_TRY(check_exclusive(fields, earlier, PGW_ROLE_QID, PGW_ROLE_GROUP, error));
    return check_exclusive(fields, earlier, PGW_ROLE_WEIGHT, PGW_ROLE_GROUP_WEIGHT, error);
}
