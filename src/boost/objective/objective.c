/* What follows from the table, and the links. */
#include "objective/table.h"

#include <sys/param.h>

typedef struct table_line {
    const pgw_objective *objective;
    pgw_derivatives (*bound)(const pgw_objective_parameters *, const pgw_extremes *);
    bool stored;
} table_line;

#define INLINED_LINE(name) {&name##_objective, name##_bound, false},
#define STORED_LINE(name) {&name##_objective, name##_bound, true},

static const table_line table[] = {PGW_OBJECTIVE_TABLE(INLINED_LINE, STORED_LINE, STORED_LINE)};

const pgw_objective *pgw_objective_at(size_t place)
{
    return place < sizeof table / sizeof *table ? table[place].objective : NULL;
}

const char *pgw_objective_name_at(size_t place)
{
    return pgw_objective_at(place) ? pgw_objective_at(place)->name : NULL;
}

const pgw_objective *pgw_objective_find(const char *name)
{
    for (size_t place = 0; name && pgw_objective_at(place); place++)
        if (strcmp(name, table[place].objective->name) == 0)
            return table[place].objective;
    return NULL;
}

pgw_loss pgw_loss_of(const pgw_objective *objective, pgw_objective_parameters parameters,
                     uint32_t outputs, bool custom)
{
    pgw_loss loss = {objective, parameters, .outputs = outputs};

    while (table[loss.formula].objective != objective)
        loss.formula++;
    loss.stored = custom || table[loss.formula].stored;
    loss.normalized = !loss.stored && objective->link == PGW_SOFTMAX_LINK;
    return loss;
}

pgw_derivatives pgw_bound_derivatives(const pgw_loss *loss, const pgw_extremes *extremes)
{
    return table[loss->formula].bound(&loss->parameters, extremes);
}

float pgw_base_score(const pgw_loss *loss, bool custom, double base_score, double mean_label)
{
    const pgw_objective *objective = loss->objective;

    if (isnan(base_score))
        base_score = objective->intercept && !custom
                         ? objective->intercept(&loss->parameters, mean_label)
                         : pgw_inverse_link(objective->link, 0);
    return (float)(objective->link == PGW_LOGIT_LINK ? fmin(fmax(base_score, 1e-6), 1 - 1e-6)
                                                     : base_score);
}

const char *pgw_fault_of_score(const pgw_objective *objective, float score)
{
    if (objective->link == PGW_LOGIT_LINK && !(score > 0 && score < 1))
        return "between 0 and 1";
    return objective->link == PGW_LOG_LINK && !(score > 0) ? "above 0" : NULL;
}

float pgw_margin_of_score(const pgw_objective *objective, float score)
{
    if (objective->link == PGW_LOGIT_LINK)
        return pgw_logit(score);
    return objective->link == PGW_LOG_LINK ? (float)pgw_log(score) : score;
}

static void softmax(float *values, uint32_t count)
{
    float largest = values[0];
    double sum = 0;

    for (uint32_t i = 1; i < count; i++)
        largest = MAX(largest, values[i]);
    for (uint32_t i = 0; i < count; i++) {
        values[i] = pgw_exp(values[i] - largest);
        sum += values[i];
    }
    for (uint32_t i = 0; i < count; i++)
        values[i] /= (float)sum;
}

void pgw_transform_row(pgw_link link, float *values, uint32_t outputs)
{
    if (link == PGW_SOFTMAX_LINK)
        softmax(values, outputs);
    else
        for (uint32_t i = 0; i < outputs; i++)
            values[i] = pgw_inverse_link(link, values[i]);
}
