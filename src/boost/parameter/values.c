/* The parameters' values in pgw_train_options: defaults, checks, and what the objective gets. */
#include "parameter/parameter.h"

#include <math.h>
#include <pagewood/plumbing.h>
#include <sys/param.h>

#define OBJECTIVES_MAX 64

size_t pgw_place_of_choice(pgw_choices *choices, const char *text)
{
    size_t place = 0;

    while (choices(place) && !(text && strcmp(text, choices(place)) == 0))
        place++;
    return place;
}

static bool is_choice(const pgw_parameter *parameter)
{
    return parameter->option.type == PGW_OPTION_TEXT && parameter->option.choices;
}

double pgw_parameter_value(const pgw_parameter *parameter, const pgw_train_options *options)
{
    const void *member = (const char *)options + parameter->option.offset;
    const void *pointer;

    switch (parameter->option.type) {
    case PGW_OPTION_REAL:
        return *(const double *)member;
    case PGW_OPTION_COUNT:
        return *(const uint32_t *)member;
    case PGW_OPTION_INTEGER:
        return (double)*(const uint64_t *)member;
    case PGW_OPTION_FLAG:
    case PGW_OPTION_SWITCH:
        return *(const bool *)member;
    default:
        memcpy((void *)&pointer, member, sizeof pointer);
        if (is_choice(parameter))
            return (double)pgw_place_of_choice(parameter->option.choices, pointer);
        return pointer != NULL;
    }
}

static void set_default(const pgw_parameter *parameter, void *member)
{
    if (parameter->option.type == PGW_OPTION_REAL)
        *(double *)member = parameter->initial;
    else if (parameter->option.type == PGW_OPTION_COUNT)
        *(uint32_t *)member = (uint32_t)parameter->initial;
    else if (parameter->option.type == PGW_OPTION_INTEGER)
        *(uint64_t *)member = (uint64_t)parameter->initial;
    else if (parameter->option.type == PGW_OPTION_SWITCH)
        *(bool *)member = parameter->initial != 0;
    else if (is_choice(parameter))
        *(const char **)member = parameter->option.choices(0);
}

void pgw_train_defaults_sized(pgw_train_options *options, size_t size)
{
    const pgw_parameter *parameter;
    pgw_train_options whole;

    memset(&whole, 0, sizeof whole);
    for (size_t i = 0; (parameter = pgw_parameter_at(i)); i++)
        set_default(parameter, (char *)&whole + parameter->option.offset);
    memset(options, 0, size);
    memcpy(options, &whole, MIN(size, sizeof whole));
}

static bool is_changed(const pgw_parameter *parameter, const pgw_train_options *options)
{
    double value = pgw_parameter_value(parameter, options);

    return isnan(parameter->initial) ? !isnan(value) : value != parameter->initial;
}

static bool is_taken(const pgw_parameter *parameter, const pgw_train_options *options)
{
    const pgw_objective *objective = pgw_objective_find(options->objective);

    for (const pgw_objective_field *field = objective->fields; field->name; field++)
        if (strcmp(field->name, parameter->option.name) == 0)
            return true;
    return false;
}

bool pgw_parameter_is_recorded(const pgw_parameter *parameter, const pgw_train_options *options)
{
    switch (parameter->recording) {
    case PGW_RECORD_IF_CHANGED:
        return is_changed(parameter, options);
    case PGW_RECORD_IF_NOT_ZERO:
        return pgw_parameter_value(parameter, options) != 0;
    case PGW_RECORD_IF_TAKEN:
        return is_taken(parameter, options);
    case PGW_RECORD_IF_CUSTOM:
        return options->gradients;
    default:
        return parameter->recording == PGW_RECORD_ALWAYS;
    }
}

static pgw_status refuse(const char *message, pgw_error *error)
{
    return PGW_FAIL(error, PGW_ERR_ARGUMENT, "%s", message);
}

static pgw_status refuse_objective(const char *name, pgw_error *error)
{
    const char *names[OBJECTIVES_MAX];
    char choices[PGW_CHOICES_BYTES];
    size_t count = 0;

    while (count < OBJECTIVES_MAX && (names[count] = pgw_objective_name_at(count)))
        count++;
    return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                    "unknown objective \"%s\": the nearest is %s. It must be %s", name,
                    pgw_nearest_name(name, names, count),
                    pgw_list_choices(pgw_objective_name_at, "or", choices));
}

static pgw_status check_parameter(const pgw_parameter *parameter, const pgw_train_options *options,
                                  pgw_error *error)
{
    const pgw_option *option = &parameter->option;
    double value = pgw_parameter_value(parameter, options);
    char choices[PGW_CHOICES_BYTES];

    if (!is_changed(parameter, options) || (option->takes_auto && isnan(value)))
        return PGW_OK;
    if (is_choice(parameter) && !option->choices((size_t)value))
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "%s must be %s", option->name,
                        pgw_list_choices(option->choices, "or", choices));
    if (option->range && !(value >= parameter->low && value <= parameter->high))
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "%s must be %s", option->name, option->range);
    if (parameter->misplaced && !is_taken(parameter, options))
        return refuse(parameter->misplaced, error);
    return PGW_OK;
}

/* What no line of the table can say. */
static pgw_status check_together(const pgw_train_options *options, const pgw_objective *objective,
                                 pgw_error *error)
{
    bool classes = objective->task == PGW_MULTICLASS;
    const char *fault = pgw_fault_of_score(objective, (float)options->base_score);
    const char *quantile_fault = pgw_parse_quantiles(options->quantile_alpha, &(pgw_quantiles){0});

    if (quantile_fault)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "quantile_alpha must be %s", quantile_fault);
    if (options->num_class && !classes && !options->gradients)
        return refuse("num_class is only for multi:softprob and multi:softmax", error);
    if (options->num_class && !classes && !objective->several_targets)
        return refuse("num_class needs the objective reg:squarederror, multi:softprob or "
                      "multi:softmax",
                      error);
    if ((options->num_class == 1 && classes) || options->num_class > PGW_CLASSES_MAX)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "num_class must be from 2 to %d", PGW_CLASSES_MAX);
    if (options->scale_pos_weight != 1 && options->gradients)
        return refuse(pgw_parameter_find("scale_pos_weight")->misplaced, error);
    if (options->gradient_bound > 0 && !options->gradients)
        return refuse("gradient_bound is only for the caller's own gradients", error);
    if (!isnan(options->base_score) && fault)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "base_score must be %s for %s", fault,
                        objective->name);
    if ((options->max_depth == 0 || options->max_depth > PGW_DEPTH_MAX) && options->max_leaves == 0)
        return refuse("max_depth must be from 1 to 30, unless `max_leaves` limits the trees",
                      error);
    if ((options->checkpoint_rounds || options->resume) && !options->path)
        return refuse("checkpoint_rounds and resume need a path", error);
    return PGW_OK;
}

pgw_status pgw_settle_parameters(pgw_train_options *options, pgw_error *error)
{
    const pgw_objective *objective = pgw_objective_find(options->objective);

    if (!objective)
        return refuse_objective(options->objective ? options->objective : "", error);
    for (size_t i = 0; pgw_parameter_at(i); i++)
        PGW_TRY(check_parameter(pgw_parameter_at(i), options, error));
    PGW_TRY(check_together(options, objective, error));
    if (objective->settle)
        PGW_TRY(objective->settle(options, error));
    if (isnan(options->max_delta_step))
        options->max_delta_step = 0;
    return PGW_OK;
}

double pgw_field_get(const pgw_objective_field *field, const pgw_objective_parameters *parameters)
{
    pgw_option_type type = pgw_parameter_find(field->name)->option.type;
    const void *member = (const char *)parameters + field->offset;

    if (type == PGW_OPTION_REAL)
        return *(const float *)member;
    return type == PGW_OPTION_SWITCH ? *(const bool *)member : *(const uint32_t *)member;
}

void pgw_field_set(const pgw_objective_field *field, pgw_objective_parameters *parameters,
                   double value)
{
    pgw_option_type type = pgw_parameter_find(field->name)->option.type;
    void *member = (char *)parameters + field->offset;

    if (type == PGW_OPTION_REAL)
        *(float *)member = (float)value;
    else if (type == PGW_OPTION_SWITCH)
        *(bool *)member = value != 0;
    else
        *(uint32_t *)member = (uint32_t)value;
}

/* Those of other objectives are filled in too: row weights and metrics read some. */
pgw_objective_parameters pgw_parameters_of(const pgw_train_options *options)
{
    pgw_objective_parameters parameters = {0};

    for (size_t i = 0; pgw_objective_at(i); i++)
        for (const pgw_objective_field *field = pgw_objective_at(i)->fields; field->name; field++)
            if (!field->is_quantiles)
                pgw_field_set(field, &parameters,
                              pgw_parameter_value(pgw_parameter_find(field->name), options));
    pgw_parse_quantiles(options->quantile_alpha, &parameters.quantiles);
    return parameters;
}

pgw_objective_parameters pgw_default_parameters(const pgw_objective *objective)
{
    pgw_train_options options;

    pgw_train_defaults(&options);
    options.objective = objective->name;

    pgw_status never_refused = pgw_settle_parameters(&options, NULL);

    (void)never_refused;
    return pgw_parameters_of(&options);
}
