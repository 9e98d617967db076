#include "train/shortfalls.h"

#include "parameter/parameter.h"

#include <stdio.h>

static const char *const limits[] = {
    "min_child_weight",     "gamma", "alpha", "lambda", "max_delta_step", "min_data_in_leaf",
    "min_data_per_group",

    "monotone_constraints",
};

#define LIMITS (sizeof limits / sizeof *limits)
#define ALL_LIMITS ((1U << LIMITS) - 1)

static double limit_of(const pgw_train_options *options, uint32_t limit)
{
    return pgw_parameter_value(pgw_parameter_find(limits[limit]), options);
}

static void lift(pgw_train_options *options, uint32_t limit)
{
    const pgw_option *option = &pgw_parameter_find(limits[limit])->option;

    memset((char *)options + option->offset, 0,
           option->type == PGW_OPTION_COUNT  ? sizeof(uint32_t)
           : option->type == PGW_OPTION_REAL ? sizeof(double)
                                             : sizeof(char *));
}

/* Whether one set of limits is a better remedy than another, which is 0 if there is none. */
static bool is_smaller(uint32_t one, uint32_t other)
{
    int excess = __builtin_popcount(one) - __builtin_popcount(other);

    return !other || excess < 0 || (excess == 0 && one < other);
}

static bool has_split(const pgw_node_batch *roots, const pgw_split_rules *rules)
{
    for (const pgw_open_node *node = roots->nodes; node < roots->nodes + roots->node_count; node++)
        if (pgw_should_split(rules, node))
            return true;
    return false;
}

static void forget_candidates(const pgw_node_batch *roots)
{
    for (pgw_open_node *node = roots->nodes; node < roots->nodes + roots->node_count; node++)
        node->best = (pgw_candidate){.categories = node->best.categories};
}

/* Notes whether there is a split with the limits in the set `lifted` at 0. */
static pgw_status try_without(pgw_root_study *self, pgw_backend *backend,
                              const pgw_node_batch *roots, uint32_t lifted, pgw_error *error)
{
    pgw_train_options options = backend->config->options;
    pgw_split_rules rules = backend->grower->rules;

    rules.options = &options;
    for (uint32_t limit = 0; limit < LIMITS; limit++)
        if (lifted >> limit & 1)
            lift(&options, limit);
    rules.directions = options.monotone_constraints ? rules.directions : NULL;
    PGW_TRY(backend->table->search(backend, roots, &rules, error));
    self->remedy = has_split(roots, &rules) ? lifted : self->remedy;
    forget_candidates(roots);
    return PGW_OK;
}

static uint32_t limits_in_force(const pgw_train_options *options)
{
    uint32_t set = 0;

    for (uint32_t limit = 0; limit < LIMITS; limit++)
        set |= (uint32_t)(limit_of(options, limit) > 0) << limit;
    return set;
}

pgw_status pgw_study_roots(pgw_root_study *self, pgw_backend *backend, const pgw_node_batch *roots,
                           pgw_error *error)
{
    const pgw_config *config = backend->config;
    const pgw_split_rules *rules = &backend->grower->rules;
    uint32_t in_force = limits_in_force(&config->options);

    if (backend->store->round != config->init_rounds || has_split(roots, rules))
        return PGW_OK;
    self->studied = true;
    for (const pgw_open_node *node = roots->nodes; node < roots->nodes + roots->node_count; node++)
        self->hessian = fmax(self->hessian, (double)node->total.hess * rules->hess_unit);

    /* No later feature has to beat these, as they would not be made. */
    forget_candidates(roots);
    for (uint32_t lifted = 1; lifted <= ALL_LIMITS; lifted++)
        if ((lifted & ~in_force) == 0 && is_smaller(lifted, self->remedy))
            PGW_TRY(try_without(self, backend, roots, lifted, error));
    return PGW_OK;
}

static bool features_are_constant(const pgw_info *info)
{
    for (uint32_t feature = 0; feature < info->features; feature++)
        if (pgw_has_feature(info, feature) &&
            info->cuts->offsets[feature + 1] - info->cuts->offsets[feature] > 1)
            return false;
    return true;
}

static const char *fault_of_data(const pgw_config *config)
{
    const pgw_info *info = config->info;

    if (info->targets > 0 && info->label_min == info->label_max)
        return "every row has the same label";
    if (features_are_constant(info))
        return "no feature has two different values";
    return "no feature sets rows apart whose gradients differ";
}

static void name_the_cause(const pgw_root_study *self, const pgw_config *config, char *text,
                           size_t size)
{
    uint32_t remedy = self->remedy;
    int length = 0;

    if (!remedy) {
        snprintf(text, size, "%s", fault_of_data(config));
        return;
    }
    for (uint32_t limit = 0; limit < LIMITS; limit++) {
        if (!(remedy >> limit & 1))
            continue;
        length += snprintf(text + length, size - (size_t)length, "%s%s", length ? " and " : "",
                           limits[limit]);
        if (pgw_parameter_find(limits[limit])->option.type != PGW_OPTION_TEXT)
            length += snprintf(text + length, size - (size_t)length, " = %g",
                               limit_of(&config->options, limit));
    }
    length += snprintf(text + length, size - (size_t)length, " forbade it");
    if (remedy & 1) /* min_child_weight */
        snprintf(text + length, size - (size_t)length, " (the rows' hessians add up to %g)",
                 self->hessian);
}

void pgw_report_shortfalls(const pgw_root_study *self, const pgw_config *config, bool any_split,
                           bool lost_rows, const char *prefix)
{
    const pgw_train_options *options = &config->options;
    char cause[512];

    if (options->num_parallel_tree > 1 && !pgw_trees_draw_rows(config) &&
        options->colsample_bytree * options->colsample_bylevel * options->colsample_bynode == 1)
        pgw_report(config->engine, PGW_LEVEL_WARNING,
                   "%sthe `num_parallel_tree` trees of a round are all alike: give a "
                   "`colsample_bynode` below 1, or a uniform `subsample` that is not kept",
                   prefix);
    if (lost_rows) {
        pgw_report(config->engine, PGW_LEVEL_WARNING,
                   "%smost rows did not count in the last round, since a few have weighted "
                   "gradients or hessians over 1e18 times as large",
                   prefix);
    } else if (self->studied && !any_split) {
        name_the_cause(self, config, cause, sizeof cause);
        pgw_report(config->engine, PGW_LEVEL_WARNING, "%sno %stree has a split: %s", prefix,
                   config->init_rounds ? "new " : "", cause);
    }
}
