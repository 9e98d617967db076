/* What follows from the table, and the links. */
#include "objective/table.h"

#include <sys/param.h>

#define VARIANT_LINE(name, original) {&name##_objective, PGW_FORMULA_##original},
#define LINE(name) VARIANT_LINE(name, name)

static const struct {
    const pgw_objective *objective;
    uint32_t formula;
} table[] = {PGW_OBJECTIVE_TABLE(LINE, LINE, LINE, VARIANT_LINE)};

#define INLINED_FORMULA(name) {name##_bound, false},
#define STORED_FORMULA(name) {name##_bound, true},

static const struct {
    pgw_derivatives (*bound)(const pgw_objective_parameters *, const pgw_extremes *);
    bool stored;
} formulas[] = {PGW_OBJECTIVE_TABLE(INLINED_FORMULA, STORED_FORMULA, STORED_FORMULA, PGW_OMIT)};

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
    size_t place = 0;

    while (table[place].objective != objective)
        place++;
    loss.formula = table[place].formula;
    loss.stored = custom || formulas[loss.formula].stored;
    loss.normalized = !loss.stored && objective->task == PGW_MULTICLASS;
    loss.smoothed = !loss.stored && objective->smoothed;
    return loss;
}

pgw_derivatives pgw_bound_derivatives(const pgw_loss *loss, const pgw_extremes *extremes)
{
    return formulas[loss->formula].bound(&loss->parameters, extremes);
}

float pgw_base_score(const pgw_loss *loss, bool custom, double base_score, double mean_label)
{
    const pgw_objective *objective = loss->objective;

    if (isnan(base_score))
        base_score = objective->intercept && !custom
                         ? objective->intercept(&loss->parameters, mean_label)
                         : pgw_inverse_link(objective->link, 0);
    return (float)(objective->link == PGW_LOGIT_LINK ? pgw_inner_probability(base_score)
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

/* Of those that tie, the first. */
static uint32_t argmax(const float *values, uint32_t count)
{
    uint32_t best = 0;

    for (uint32_t i = 1; i < count; i++)
        best = values[i] > values[best] ? i : best;
    return best;
}

/* By insertion, as they are nearly in order. */
static void sort_rising(float *values, uint32_t count)
{
    for (uint32_t i = 1; i < count; i++) {
        float value = values[i];
        uint32_t at = i;

        for (; at > 0 && values[at - 1] > value; at--)
            values[at] = values[at - 1];
        values[at] = value;
    }
}

void pgw_transform_row(pgw_link link, float *values, uint32_t outputs)
{
    if (link == PGW_SOFTMAX_LINK)
        softmax(values, outputs);
    else if (link == PGW_ARGMAX_LINK)
        values[0] = (float)argmax(values, outputs);
    else if (link == PGW_SORTED_LINK)
        sort_rising(values, outputs);
    else
        for (uint32_t i = 0; i < outputs; i++)
            values[i] = pgw_inverse_link(link, values[i]);
}
