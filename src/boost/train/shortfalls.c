/*
 * Telling of a training that could not fit its rows.
 *
 * To find what forbade every split, the first round's roots are searched again with each parameter
 * lifted in turn. That takes no pass, and is done only while no root has a split.
 */
#include "train/crew.h"

#include <stddef.h>
#include <stdio.h>

static const struct {
    const char *name;
    size_t offset;
} limits[] = {
    {"min_child_weight", offsetof(pgw_train_options, min_child_weight)},
    {"gamma", offsetof(pgw_train_options, gamma)},
    {"alpha", offsetof(pgw_train_options, reg_alpha)},
    {"lambda", offsetof(pgw_train_options, reg_lambda)},
    {"max_delta_step", offsetof(pgw_train_options, max_delta_step)},
};

#define LIMITS (sizeof limits / sizeof *limits)
#define ALL_LIMITS ((1U << LIMITS) - 1)

static double *limit_of(pgw_train_options *options, uint32_t limit)
{
    return (double *)((char *)options + limits[limit].offset);
}

static bool has_split(const pgw_group *roots)
{
    for (const pgw_bud *bud = roots->buds; bud < roots->buds + roots->bud_count; bud++)
        if (pgw_candidate_is_worthwhile(&roots->trainer->rules, bud->total, &bud->best))
            return true;
    return false;
}

static void forget_candidates(const pgw_group *roots)
{
    for (pgw_bud *bud = roots->buds; bud < roots->buds + roots->bud_count; bud++)
        bud->best = (pgw_candidate){.categories = bud->best.categories};
}

/* Notes whether there is a split with the limits in the set `lifted` at 0. */
static pgw_status try_without(const pgw_group *roots, uint32_t lifted, pgw_error *error)
{
    pgw_trainer *trainer = roots->trainer;
    pgw_train_options given = trainer->options;

    for (uint32_t limit = 0; limit < LIMITS; limit++)
        if (lifted >> limit & 1)
            *limit_of(&trainer->options, limit) = 0;

    pgw_status status = pgw_search_group(roots, error);

    trainer->stumps.remedies |= (uint32_t)has_split(roots) << lifted;
    trainer->options = given;
    forget_candidates(roots);
    return status;
}

static uint32_t limits_in_force(pgw_train_options *options)
{
    uint32_t set = 0;

    for (uint32_t limit = 0; limit < LIMITS; limit++)
        set |= (uint32_t)(*limit_of(options, limit) > 0) << limit;
    return set;
}

pgw_status pgw_study_roots(const pgw_group *roots, pgw_error *error)
{
    pgw_trainer *trainer = roots->trainer;
    pgw_stumps *stumps = &trainer->stumps;
    uint32_t in_force = limits_in_force(&trainer->options);

    if (trainer->round.index != trainer->init_rounds || has_split(roots))
        return PGW_OK;
    stumps->studied = true;
    for (const pgw_bud *bud = roots->buds; bud < roots->buds + roots->bud_count; bud++)
        stumps->hessian = fmax(stumps->hessian, (double)bud->total.hess * trainer->rules.hess_unit);

    /* No later feature has to beat these, as they would not be made. */
    forget_candidates(roots);
    for (uint32_t lifted = 1; lifted <= ALL_LIMITS; lifted++)
        if ((lifted & ~in_force) == 0)
            PGW_TRY(try_without(roots, lifted, error));
    return PGW_OK;
}

/* The smallest set of limits without which there was a split; 0 if there was none. */
static uint32_t least_remedy(uint32_t remedies)
{
    uint32_t least = 0;

    for (uint32_t lifted = 1; lifted <= ALL_LIMITS; lifted++)
        if (remedies >> lifted & 1 &&
            (!least || __builtin_popcount(lifted) < __builtin_popcount(least)))
            least = lifted;
    return least;
}

static bool features_are_constant(const pgw_info *info)
{
    for (uint32_t feature = 0; feature < info->features; feature++)
        if (pgw_has_feature(info, feature) &&
            info->cuts->offsets[feature + 1] - info->cuts->offsets[feature] > 1)
            return false;
    return true;
}

static const char *fault_of_data(const pgw_trainer *trainer)
{
    const pgw_info *info = trainer->info;

    if (info->targets > 0 && info->label_min == info->label_max)
        return "every row has the same label";
    if (features_are_constant(info))
        return "no feature has two different values";
    return "no feature sets rows apart whose gradients differ";
}

static void name_the_cause(pgw_trainer *trainer, char *text, size_t size)
{
    uint32_t remedy = least_remedy(trainer->stumps.remedies);
    int length = 0;

    if (!remedy) {
        snprintf(text, size, "%s", fault_of_data(trainer));
        return;
    }
    for (uint32_t limit = 0; limit < LIMITS; limit++)
        if (remedy >> limit & 1)
            length +=
                snprintf(text + length, size - (size_t)length, "%s%s = %g", length ? " and " : "",
                         limits[limit].name, *limit_of(&trainer->options, limit));
    length += snprintf(text + length, size - (size_t)length, " forbade it");
    if (remedy & 1) /* min_child_weight */
        snprintf(text + length, size - (size_t)length, " (the rows' hessians add up to %g)",
                 trainer->stumps.hessian);
}

void pgw_report_shortfalls(pgw_trainer *trainer)
{
    const pgw_run *run = trainer->crew->run;
    char job[32] = "";
    char cause[256];

    if (run->count > 1)
        snprintf(job, sizeof job, "%s %u: ", run->noun, trainer->job);
    if (trainer->scales.lose_rows) {
        pgw_report(trainer->engine, PGW_LEVEL_WARNING,
                   "%smost rows did not count in the last round, since a few have weighted "
                   "gradients or hessians over 1e18 times as large",
                   job);
    } else if (trainer->stumps.studied && !trainer->stumps.any_split) {
        name_the_cause(trainer, cause, sizeof cause);
        pgw_report(trainer->engine, PGW_LEVEL_WARNING, "%sno %stree has a split: %s", job,
                   trainer->init_rounds ? "new " : "", cause);
    }
}
