/*
 * Settings as LightGBM or XGBoost would take them, into Pagewood's options.
 *
 * 1. A setting is followed, or asks for nothing that bears on a model, or is refused by name.
 * 2. Settings in Pagewood's own names and values keep their meaning.
 *
 * A few names mean one thing to LightGBM and another here. The settings are taken to be LightGBM's
 * if their objective has its name; or, without an objective, if any of them has that
 * shapes the trees.
 */
#include "objective/objective.h"
#include "parameter/foreign.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define LIGHTGBM_LEAVES "31"
#define SEPARATORS "[](){}\"', " /* of a list, in JSON or as either peer writes it */
#define ITEM_BYTES 64

typedef struct translator {
    const pgw_named_value *begin;
    const pgw_named_value *end;
    pgw_value_taker *take;
    void *context;
    bool of_lightgbm;

    uint32_t metric_count;
    char metrics[PGW_METRICS_MAX][ITEM_BYTES];
} translator;

static bool equal(const char *text, const char *other)
{
    return strcmp(text, other) == 0;
}

static bool is_among(const char *text, const char *const *others)
{
    while (*others && !equal(text, *others))
        others++;
    return *others;
}

/* NaN if it is neither a number nor true or false. */
static double number_of(const char *text)
{
    static const pgw_option real = {.name = "", .type = PGW_OPTION_REAL};
    double number;

    if (strcasecmp(text, "true") == 0 || strcasecmp(text, "false") == 0)
        return strcasecmp(text, "true") == 0;
    return pgw_option_set(&real, &number, text, NULL) == PGW_OK ? number : NAN;
}

static bool has_only(const char *text, const char *letters)
{
    return text[strspn(text, letters)] == '\0';
}

static bool same_value(const char *text, const char *other)
{
    return strcasecmp(text, other) == 0 || number_of(text) == number_of(other) ||
           (has_only(text, SEPARATORS) && has_only(other, SEPARATORS));
}

static const pgw_option *own_option(const char *name)
{
    const pgw_option *option = pgw_option_find(pgw_train_option, name);

    return option ? option : pgw_option_find(pgw_engine_option, name);
}

static const pgw_foreign_parameter *row_of(const pgw_named_value *setting)
{
    if (own_option(setting->name))
        return NULL;

    const pgw_foreign_parameter *row = pgw_lightgbm_parameter(setting->name);

    return row ? row : pgw_xgboost_parameter(setting->name);
}

static bool is_neutral(const pgw_named_value *setting)
{
    const pgw_foreign_parameter *row = row_of(setting);

    for (const char *const *value = row ? row->neutral : NULL; value && *value; value++)
        if (equal(*value, PGW_ANY_VALUE) || same_value(*value, setting->value))
            return true;
    return false;
}

/* The option or rule that a setting stands for; or its own name. */
static const char *meaning_of(const pgw_named_value *setting)
{
    const pgw_foreign_parameter *row = row_of(setting);
    const pgw_option *option = own_option(setting->name);

    return option ? option->name : row && row->becomes ? row->becomes : setting->name;
}

/* The value of the last setting that has this meaning, or NULL. */
static const char *given(const translator *self, const char *meaning)
{
    const char *value = NULL;

    for (const pgw_named_value *setting = self->begin; setting < self->end; setting++)
        if (equal(meaning_of(setting), meaning) && !is_neutral(setting))
            value = setting->value;
    return value;
}

/* Under its name here. */
static const char *objective_of(const translator *self)
{
    const char *name = given(self, "objective");
    const pgw_foreign_value *row = name ? pgw_foreign_objective(name) : NULL;

    return row && row->becomes ? row->becomes : name ? name : pgw_objective_name_at(0);
}

static bool is_lightgbms(const translator *self)
{
    static const char *const incidental[] = {"threads", "seed",       "device", "rounds",
                                             "max_bin", "checkpoint", NULL};
    const char *objective = given(self, "objective");

    if (objective)
        return pgw_foreign_objective(objective) && !strchr(objective, ':');
    for (const pgw_named_value *setting = self->begin; setting < self->end; setting++) {
        const pgw_foreign_parameter *row = pgw_lightgbm_parameter(setting->name);

        if (row && row->becomes && !is_among(row->becomes, incidental))
            return true;
    }
    return false;
}

static pgw_status put(translator *self, const char *name, const char *value, pgw_error *error)
{
    return self->take(self->context, &(pgw_named_value){name, value}, error);
}

static pgw_status imply(translator *self, const char *name, const char *value, pgw_error *error)
{
    return given(self, name) ? PGW_OK : put(self, name, value, error);
}

static pgw_status refuse_value(const char *noun, const char *name, const pgw_foreign_value *row,
                               pgw_error *error)
{
    return PGW_FAIL(error, PGW_ERR_ARGUMENT, "there is no %s %s here: %s", noun, name, row->advice);
}

/* Each rule takes a setting that is not neutral. */

static pgw_status take_objective(translator *self, const pgw_named_value *setting, pgw_error *error)
{
    const pgw_foreign_value *row = pgw_foreign_objective(setting->value);

    if (row && !row->becomes)
        return refuse_value("objective", setting->value, row, error);
    if (row && row->implies.name)
        PGW_TRY(imply(self, row->implies.name, row->implies.value, error));
    return put(self, "objective", row ? row->becomes : setting->value, error);
}

static pgw_status take_alpha(translator *self, const pgw_named_value *setting, pgw_error *error)
{
    const char *objective = objective_of(self);
    const char *own = equal(objective, "reg:quantileerror")      ? "quantile_alpha"
                      : equal(objective, "reg:pseudohubererror") ? "huber_slope"
                                                                 : NULL;

    if (equal(setting->name, "alpha") && (self->of_lightgbm || (own && !given(self, own))))
        return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                        "`alpha` is the L1 penalty to XGBoost, and the quantile or Huber's delta "
                        "to LightGBM: give `reg_alpha`, `quantile_alpha` or `huber_slope`");
    return put(self, "alpha", setting->value, error);
}

static pgw_status grow_best_first(translator *self, const char *leaves, pgw_error *error)
{
    PGW_TRY(imply(self, "grow_policy", "lossguide", error));
    PGW_TRY(imply(self, "max_depth", "0", error));
    return put(self, "max_leaves", leaves, error);
}

static pgw_status take_num_leaves(translator *self, const pgw_named_value *setting,
                                  pgw_error *error)
{
    const char *other = given(self, "max_leaves");

    if (!(number_of(setting->value) >= 2))
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "`%s` takes a whole number from 2, not \"%s\"",
                        setting->name, setting->value);
    if (other && !same_value(other, setting->value))
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "`max_leaves` is given twice, once as `%s`",
                        setting->name);
    return grow_best_first(self, setting->value, error);
}

static pgw_status take_max_leaves(translator *self, const pgw_named_value *setting,
                                  pgw_error *error)
{
    if (given(self, "num_leaves"))
        return PGW_OK;
    return self->of_lightgbm ? take_num_leaves(self, setting, error)
                             : put(self, "max_leaves", setting->value, error);
}

/* LightGBM's trees have no limit on depth only because they have one on leaves. */
static pgw_status take_max_depth(translator *self, const pgw_named_value *setting, pgw_error *error)
{
    double depth = number_of(setting->value);
    const char *leaves = given(self, "num_leaves");

    if (!(depth < 0 || (depth == 0 && self->of_lightgbm)))
        return put(self, "max_depth", setting->value, error);
    if (!leaves && !given(self, "max_leaves"))
        PGW_TRY(grow_best_first(self, LIGHTGBM_LEAVES, error));
    return put(self, "max_depth", "0", error);
}

static pgw_status take_subsample(translator *self, const pgw_named_value *setting, pgw_error *error)
{
    const char *rounds = given(self, "subsample_freq");
    bool idle = rounds ? number_of(rounds) <= 0
                       : row_of(setting) || (self->of_lightgbm && !given(self, "sampling_method"));

    if (idle && number_of(setting->value) < 1)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                        "LightGBM ignores `%s` without a `bagging_freq` above 0: give "
                        "`bagging_freq` 1 to sample, or leave it out to train as LightGBM does",
                        setting->name);
    return put(self, "subsample", setting->value, error);
}

/* For what the peers turn off by 0 or less. */
static pgw_status take_positive(translator *self, const pgw_named_value *setting, pgw_error *error)
{
    return number_of(setting->value) <= 0 ? PGW_OK
                                          : put(self, meaning_of(setting), setting->value, error);
}

/* The peers' counts bear on no model, so they need not agree: the last that is one decides. */
static pgw_status take_threads(translator *self, const pgw_named_value *setting, pgw_error *error)
{
    if (equal(setting->name, "threads"))
        return put(self, "threads", setting->value, error);
    for (const pgw_named_value *later = setting + 1; later < self->end; later++)
        if (equal(meaning_of(later), "threads") && number_of(later->value) > 0)
            return PGW_OK;
    return number_of(setting->value) <= 0 ? PGW_OK : put(self, "n_jobs", setting->value, error);
}

static pgw_status take_device(translator *self, const pgw_named_value *setting, pgw_error *error)
{
    char device[ITEM_BYTES];

    if (strncmp(setting->value, "gpu", 3) != 0)
        return put(self, "device", setting->value, error);
    snprintf(device, sizeof device, "cuda%s", setting->value + 3);
    return put(self, "device", device, error);
}

static pgw_status take_tree_method(translator *self, const pgw_named_value *setting,
                                   pgw_error *error)
{
    if (equal(setting->value, "gpu_hist"))
        return imply(self, "device", "cuda", error);
    return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                    "`tree_method` can only be hist, not \"%s\": for finer splits raise `max_bin`",
                    setting->value);
}

/* LightGBM counts one class where there are none. */
static pgw_status take_num_class(translator *self, const pgw_named_value *setting, pgw_error *error)
{
    bool none = self->of_lightgbm && number_of(setting->value) == 1 &&
                !equal(objective_of(self), "multi:softprob");

    return none ? PGW_OK : put(self, "num_class", setting->value, error);
}

/* To LightGBM it only bounds the leaves, so its 0 must not undo the safeguard of count:poisson. */
static pgw_status take_max_step(translator *self, const pgw_named_value *setting, pgw_error *error)
{
    if (!self->of_lightgbm && !row_of(setting))
        return put(self, "max_delta_step", setting->value, error);
    if (number_of(setting->value) > 0 && equal(objective_of(self), "count:poisson"))
        return PGW_FAIL(
            error, PGW_ERR_ARGUMENT,
            "`%s` only bounds LightGBM's leaves, but here it enlarges Poisson's hessian "
            "too: leave it out, or give count:poisson and `max_delta_step` for that",
            setting->name);
    return take_positive(self, setting, error);
}

static pgw_status check_false(const pgw_named_value *setting, pgw_error *error)
{
    if (number_of(setting->value) == 0)
        return PGW_OK;
    return PGW_FAIL(error, PGW_ERR_ARGUMENT, "`%s` takes true or false, not \"%s\"", setting->name,
                    setting->value);
}

static pgw_status start_from_zero(translator *self, const pgw_named_value *setting,
                                  pgw_error *error)
{
    const pgw_objective *objective = pgw_objective_find(objective_of(self));
    pgw_link link = objective ? objective->link : PGW_IDENTITY_LINK;
    const char *score = link == PGW_LOGIT_LINK ? "0.5" : link == PGW_LOG_LINK ? "1" : "0";

    PGW_TRY(check_false(setting, error));
    return imply(self, "base_score", score, error);
}

static pgw_status leave_unnormalized(translator *self, const pgw_named_value *setting,
                                     pgw_error *error)
{
    PGW_TRY(check_false(setting, error));
    PGW_TRY(imply(self, "lambdarank_normalization", "false", error));
    return imply(self, "lambdarank_score_normalization", "false", error);
}

/* The two meanings agree if every feature is listed, but only the data can tell that. */
static pgw_status take_interactions(translator *self, const pgw_named_value *setting,
                                    pgw_error *error)
{
    if (self->of_lightgbm)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                        "LightGBM leaves out a feature that `interaction_constraints` does not "
                        "list, and here it is used alone: keep any such out of the data, and give "
                        "the objective as %s",
                        objective_of(self));
    return put(self, "interaction_constraints", setting->value, error);
}

/* Copies the next item of a list and moves past it, or returns false. */
static bool next_item(const char **list, char item[ITEM_BYTES])
{
    const char *start = *list + strspn(*list, SEPARATORS);
    size_t length = strcspn(start, SEPARATORS);

    snprintf(item, ITEM_BYTES, "%.*s", (int)length, start);
    *list = start + length;
    return length > 0;
}

static pgw_status add_metric(translator *self, const char *name, const char *at, pgw_error *error)
{
    char whole[ITEM_BYTES];

    snprintf(whole, sizeof whole, "%.40s%s%.20s", name, at ? "@" : "", at ? at : "");
    /* Several of LightGBM's are one here. */
    for (uint32_t i = 0; self->of_lightgbm && i < self->metric_count; i++)
        if (equal(self->metrics[i], whole))
            return PGW_OK;
    if (self->metric_count == PGW_METRICS_MAX)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "there are more metrics than the limit of %d",
                        PGW_METRICS_MAX);
    memcpy(self->metrics[self->metric_count++], whole, sizeof whole);
    return PGW_OK;
}

static pgw_status note_metric(translator *self, const char *name, pgw_error *error)
{
    const pgw_foreign_value *row = pgw_foreign_metric(name);
    const char *places = given(self, "eval_at");
    const char *power = given(self, "tweedie_variance_power");

    if (row && !row->becomes)
        return refuse_value("metric", name, row, error);
    name = row ? row->becomes : name;
    if (row && equal(name, "tweedie-nloglik"))
        return add_metric(self, name, power ? power : "1.5", error);
    if (!places || !(equal(name, "ndcg") || equal(name, "map")))
        return *name ? add_metric(self, name, NULL, error) : PGW_OK;
    for (char place[ITEM_BYTES]; next_item(&places, place);)
        PGW_TRY(add_metric(self, name, place, error));
    return PGW_OK;
}

static pgw_status note_metrics(translator *self, const pgw_named_value *setting, pgw_error *error)
{
    const char *list = setting->value;

    for (char name[ITEM_BYTES]; next_item(&list, name);) {
        for (char *letter = name; self->of_lightgbm && *letter; letter++)
            *letter = (char)tolower((unsigned char)*letter);
        PGW_TRY(note_metric(self, name, error));
    }
    return PGW_OK;
}

static pgw_status take_eval_at(translator *self, const pgw_named_value *setting, pgw_error *error)
{
    const char *objective = objective_of(self);

    (void)setting;
    if (given(self, "metric") || strncmp(objective, "rank:", 5) != 0)
        return PGW_OK;
    return note_metric(self, equal(objective, "rank:map") ? "map" : "ndcg", error);
}

/* Early stopping goes by the last. */
static pgw_status put_metrics(translator *self, pgw_error *error)
{
    uint32_t first = given(self, "first_metric_only") ? 1 : 0;

    for (uint32_t i = 0; i < self->metric_count; i++)
        PGW_TRY(put(self, "metric", self->metrics[(first + i) % self->metric_count], error));
    return PGW_OK;
}

static const struct {
    const char *meaning;
    pgw_status (*take)(translator *self, const pgw_named_value *setting, pgw_error *error);
} rules[] = {
    {"objective", take_objective},
    {"alpha", take_alpha},
    {"num_leaves", take_num_leaves},
    {"max_leaves", take_max_leaves},
    {"max_depth", take_max_depth},
    {"subsample", take_subsample},
    {"subsample_freq", take_positive},
    {"early_stopping", take_positive},
    {"threads", take_threads},
    {"device", take_device},
    {"tree_method", take_tree_method},
    {"num_class", take_num_class},
    {"max_delta_step", take_max_step},
    {"boost_from_average", start_from_zero},
    {"lambdarank_norm", leave_unnormalized},
    {"interaction_constraints", take_interactions},
    {"metric", note_metrics},
    {"eval_at", take_eval_at},
    {"first_metric_only", NULL}, /* which put_metrics reads */
};

/*
 * What two of Pagewood's own names for one option mean is up to the front end; but a second list
 * looks as if it added to the first.
 */
static pgw_status check_against_earlier(const translator *self, const pgw_named_value *setting,
                                        pgw_error *error)
{
    static const char *const lists[] = {"monotone_constraints", "interaction_constraints",
                                        "quantile_alpha", NULL};
    const char *meaning = meaning_of(setting);

    for (const pgw_named_value *other = self->begin; other < setting; other++) {
        if (!equal(meaning_of(other), meaning) || is_neutral(other) ||
            same_value(other->value, setting->value))
            continue;
        if (is_among(meaning, lists))
            return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                            "`%s` is given twice: give all of it as one value", meaning);
        if (!equal(other->name, setting->name) && (row_of(other) || row_of(setting)))
            return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                            "`%s` and `%s` are both `%s` here, which cannot be given twice",
                            other->name, setting->name, meaning);
    }
    return PGW_OK;
}

/* As the peers write that there is none. */
static bool is_empty_constraint(const pgw_named_value *setting)
{
    const char *meaning = meaning_of(setting);

    return (equal(meaning, "monotone_constraints") || equal(meaning, "interaction_constraints")) &&
           has_only(setting->value, SEPARATORS);
}

static pgw_status translate(translator *self, const pgw_named_value *setting, pgw_error *error)
{
    const pgw_foreign_parameter *row = row_of(setting);
    const char *meaning = meaning_of(setting);

    if (is_neutral(setting) || is_empty_constraint(setting))
        return PGW_OK;
    if (row && !row->becomes)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "`%s` can only be %s, not \"%.200s\"%s%s",
                        setting->name, **row->neutral ? *row->neutral : "left out", setting->value,
                        row->advice ? ": " : "", row->advice ? row->advice : "");
    if (!equal(meaning, "threads"))
        PGW_TRY(check_against_earlier(self, setting, error));
    for (size_t i = 0; i < sizeof rules / sizeof *rules; i++)
        if (equal(rules[i].meaning, meaning))
            return rules[i].take ? rules[i].take(self, setting, error) : PGW_OK;
    return put(self, meaning, setting->value, error);
}

pgw_status pgw_translate(const pgw_named_value *settings, size_t count, pgw_value_taker *take,
                         void *context, pgw_error *error)
{
    if (count == 0)
        return PGW_OK;

    translator self = {settings, settings + count, take, .context = context};

    self.of_lightgbm = is_lightgbms(&self);
    for (size_t i = 0; i < count; i++)
        PGW_TRY(translate(&self, &settings[i], error));
    return put_metrics(&self, error);
}
