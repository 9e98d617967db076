/* Metrics against their definitions, on any machine; and early stopping by them. */
#include "boost/fixtures.h"
#include "device/device.h"
#include "faults/attempt.h"
#include "support/ranks.h"

#include "boost/math/exact_sum.h"
#include "boost/metric/auc.h"

#include <math.h>
#include <stdlib.h>

enum {
    ROWS = 1200,
    FEATURES = 8,
    ROUNDS = 3
};

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

static const struct subject {
    test_objective objective;
    const char *names[7];
} subjects[] = {
    {PGW_SQUARED_ERROR, {"rmse", "mae"}},
    {PGW_LOGISTIC, {"rmse", "mae", "logloss", "error", "auc", "aucpr"}},
    {PGW_SOFTPROB, {"mlogloss", "merror", "aucpr", "auc"}},
    {PGW_POISSON, {"poisson-nloglik", "rmse"}},
    {PGW_RANK_NDCG, {"ndcg", "ndcg@3", "ndcg-", "ndcg@1-"}},
    {PGW_AFT, {"aft-nloglik"}},
    {PGW_QUANTILE_ERROR, {"quantile"}},
    {PGW_GAMMA,
     {"gamma-deviance", "gamma-nloglik", "tweedie-nloglik@1.25", "mape", "rmsle", "mphe"}},
    {PGW_RANK_MAP, {"map", "map@3", "map@2-"}},
};

static test_objective objective;
static matrix data;
static uint64_t qids[ROWS];
static float lower[ROWS], upper[ROWS];
static uint8_t mask[ROWS];

/* Query groups have from 1 to 13 rows, and a group's rows have one weight and one flag. */
static void make_data(test_objective wanted, bool weighted)
{
    bool classes = wanted == PGW_LOGISTIC || wanted == PGW_SOFTPROB;
    uint64_t seed = 7;

    objective = wanted;
    data = mixed_data(ROWS, FEATURES, classes ? wanted : PGW_SQUARED_ERROR, weighted, 1);
    for (uint32_t row = 0, left = 0; row < ROWS; row++, left--) {
        bool starts = left == 0;
        float time = expf(data.labels[row] / 2);

        left = starts ? 1 + test_random(&seed) % 13 : left;
        qids[row] = starts ? row : qids[row - 1];
        mask[row] = starts ? test_uniform(&seed) < 0.6 : mask[row - 1];
        lower[row] = row % 4 == 1 ? 0 : time;
        upper[row] = row % 4 == 2 ? INFINITY : row % 4 == 3 ? 2 * time : time;
        if (!classes && wanted != PGW_SQUARED_ERROR)
            data.labels[row] = wanted == PGW_AFT || wanted == PGW_GAMMA
                                   ? time
                                   : floorf(fminf(time, wanted == PGW_RANK_MAP ? 1 : 9));
        if (weighted && is_ranking(wanted) && !starts)
            data.weights[row] = data.weights[row - 1];
    }
}

static pgw_dataset *build(pgw_engine *engine, const char *path, uint32_t page_rows)
{
    const pgw_field fields[] = {{"qid", qids, .count = ROWS},
                                {"label_lower_bound", lower, .count = ROWS},
                                {"label_upper_bound", upper, .count = ROWS}};
    pgw_batch batch = {ROWS, FEATURES, data.values, .labels = data.labels, .weights = data.weights};
    pgw_writer *writer;
    pgw_dataset *dataset;

    batch.fields = fields + (objective == PGW_AFT);
    batch.field_count = objective == PGW_AFT ? 2 : is_ranking(objective);
    ASSERT_OK(pgw_writer_open(engine, path, &(pgw_build_options){16, .page_rows = page_rows},
                              &writer, &test_error));
    ASSERT_OK(pgw_writer_push(writer, &batch, &test_error));
    ASSERT_OK(pgw_writer_finish(writer, &dataset, &test_error));
    pgw_writer_close(writer);
    return dataset;
}

static double weight_of(uint32_t row)
{
    return mask[row] ? data.weights ? data.weights[row] : 1 : 0;
}

/* Each class against the rest, pair by pair. */
static double auc_of(const float *predicted, uint32_t outputs)
{
    double areas = 0, classes = 0;

    for (uint32_t output = 0; output < outputs; output++) {
        float label = outputs == 1 ? 1 : (float)output;
        double right = 0, pairs = 0, share = 0;

        for (uint32_t i = 0; i < ROWS; i++) {
            if (data.labels[i] != label || !mask[i])
                continue;
            share += weight_of(i);
            for (uint32_t j = 0; j < ROWS; j++) {
                double pair = data.labels[j] == label ? 0 : weight_of(i) * weight_of(j);
                float gap = predicted[i * outputs + output] - predicted[j * outputs + output];

                pairs += pair;
                right += gap > 0 ? pair : gap == 0 ? pair / 2 : 0;
            }
        }
        areas += share * right / pairs;
        classes += share;
    }
    return areas / classes;
}

/* The precision at a row of the class, with the rows that tie taken up evenly, by quadrature. */
static double precision_at(const float *predicted, uint32_t outputs, float label, uint32_t row)
{
    double hits[2] = {0}, all[2] = {0}, sum = 0;

    for (size_t other = 0; other < ROWS; other++) {
        float gap = predicted[other * outputs] - predicted[(size_t)row * outputs];

        all[gap == 0] += gap >= 0 ? weight_of(other) : 0;
        hits[gap == 0] += gap >= 0 && data.labels[other] == label ? weight_of(other) : 0;
    }
    for (int step = 0; step < 4000; step++)
        sum += (hits[0] + hits[1] * (step + 0.5) / 4000) / (all[0] + all[1] * (step + 0.5) / 4000);
    return sum / 4000;
}

static double aucpr_of(const float *predicted, uint32_t outputs)
{
    double areas = 0;

    for (uint32_t output = 0; output < outputs; output++) {
        float label = outputs == 1 ? 1 : (float)output;
        double area = 0, share = 0;

        for (uint32_t row = 0; row < ROWS; row++) {
            if (data.labels[row] != label || weight_of(row) == 0)
                continue;
            area += weight_of(row) * precision_at(predicted + output, outputs, label, row);
            share += weight_of(row);
        }
        areas += area / share;
    }
    return areas / outputs;
}

static bool comes_before(const float *scores, uint32_t one, uint32_t other)
{
    return scores[one] > scores[other] || (scores[one] == scores[other] && one < other);
}

/* Returns the sum of the precisions; for the labels as scores, that is the most it can be. */
static double precisions_of(const float *scores, uint32_t begin, uint32_t end, uint32_t top)
{
    double sum = 0;

    for (uint32_t row = begin; row < end; row++) {
        double place = 0, hits = 1;

        for (uint32_t other = begin; other < end; other++) {
            place += comes_before(scores, other, row);
            hits += comes_before(scores, other, row) && data.labels[other] == 1;
        }
        sum += place < top ? data.labels[row] * hits / (place + 1) : 0;
    }
    return sum;
}

/* A row's place is the number of those that come before it. */
static double gain_of(const float *scores, uint32_t begin, uint32_t end, uint32_t top)
{
    double gain = 0;

    for (uint32_t row = begin; row < end; row++) {
        uint32_t place = 0;

        for (uint32_t other = begin; other < end; other++)
            place += comes_before(scores, other, row);
        gain += place < top ? (exp2f(data.labels[row]) - 1) / log2(place + 2) : 0;
    }
    return gain;
}

static double group_mean_of(const float *predicted, const char *name)
{
    double (*score_of)(const float *, uint32_t, uint32_t, uint32_t) =
        *name == 'n' ? gain_of : precisions_of;
    uint32_t top = strchr(name, '@') ? (uint32_t)(strchr(name, '@')[1] - '0') : ROWS;
    double total = 0, weight = 0;

    for (uint32_t begin = 0, end = 0; begin < ROWS; begin = end) {
        while (end < ROWS && qids[end] == qids[begin])
            end++;

        double ideal = score_of(data.labels, begin, end, top);

        weight += weight_of(begin);
        total += weight_of(begin) *
                 (ideal > 0 ? score_of(predicted, begin, end, top) / ideal : !strchr(name, '-'));
    }
    return total / weight;
}

static double survival_loss_of(double predicted, uint32_t row)
{
    double from = log(lower[row] / predicted), to = log(upper[row] / predicted);

    if (lower[row] == upper[row])
        return from * from / 2 + log(sqrt(2 * M_PI) * lower[row]);
    return -log((erfc(from / M_SQRT2) - erfc(to / M_SQRT2)) / 2);
}

static double pinball(double excess, double alpha)
{
    return fmax(alpha * excess, (alpha - 1) * excess);
}

static double loss_of(const float *predicted, uint32_t row, const char *name)
{
    double label = data.labels[row], value = predicted[0];

    if (strcmp(name, "rmse") == 0)
        return (value - label) * (value - label);
    if (strcmp(name, "mae") == 0)
        return fabs(value - label);
    if (strcmp(name, "logloss") == 0)
        return -log(label ? value : 1 - value);
    if (strcmp(name, "error") == 0)
        return (value > 0.5) != label;
    if (strcmp(name, "mlogloss") == 0)
        return -log((double)predicted[(int)label]);
    if (strcmp(name, "merror") == 0)
        return predicted[(int)label] < fmaxf(predicted[0], fmaxf(predicted[1], predicted[2]));
    if (strcmp(name, "poisson-nloglik") == 0)
        return lgamma(label + 1) + value - label * log(value);
    if (strcmp(name, "mape") == 0)
        return fabs(value / label - 1);
    if (strcmp(name, "rmsle") == 0)
        return pow(log1p(value) - log1p(label), 2);
    if (strcmp(name, "mphe") == 0)
        return hypot(1, value - label) - 1;
    if (strcmp(name, "gamma-deviance") == 0)
        return 2 * (log(value / label) + label / value - 1);
    if (strcmp(name, "gamma-nloglik") == 0)
        return label / value + log(value);
    if (strcmp(name, "tweedie-nloglik@1.25") == 0)
        return pow(value, 0.75) / 0.75 + 4 * label * pow(value, -0.25);
    if (strcmp(name, "quantile") == 0)
        return (pinball(label - predicted[0], 0.1) + pinball(label - predicted[1], 0.5) +
                pinball(label - predicted[2], 0.8)) /
               3;
    return survival_loss_of(value, row);
}

static bool is_by_group(const char *name)
{
    return strncmp(name, "ndcg", 4) == 0 || (strncmp(name, "map", 3) == 0 && name[3] != 'e');
}

static double defined_value(const float *predicted, uint32_t outputs, const char *name)
{
    double total = 0, weight = 0;

    if (strcmp(name, "auc") == 0)
        return auc_of(predicted, outputs);
    if (strcmp(name, "aucpr") == 0)
        return aucpr_of(predicted, outputs);
    if (is_by_group(name))
        return group_mean_of(predicted, name);
    for (uint32_t row = 0; row < ROWS; row++) {
        total += weight_of(row) * loss_of(predicted + (size_t)row * outputs, row, name);
        weight += weight_of(row);
    }
    return strncmp(name, "rms", 3) == 0 ? sqrt(total / weight) : total / weight;
}

typedef struct scores {
    uint32_t count;
    pgw_metric of[PGW_METRICS_MAX];
} scores;

static void keep_scores(void *context, const pgw_round *round)
{
    scores *last = context;

    last->count = round->metric_count;
    memcpy(last->of, round->metrics, round->metric_count * sizeof(pgw_metric));
}

static scores evaluated(const pgw_model *model, pgw_dataset *dataset, const char *const *names)
{
    scores result;

    ASSERT_OK(pgw_evaluate(model, dataset, names, result.of, &result.count, &test_error));
    return result;
}

/* Trains shallow trees, whose scores tie, and scores the mask's rows in both ways. */
static scores score_on(pgw_engine *engine, uint32_t page_rows, const char *const *names)
{
    pgw_train_options options = options_for(objective, ROUNDS, 2);
    pgw_engine *builder = test_engine(PLENTY);
    pgw_dataset *dataset;
    pgw_model *model;
    scores last = {0};

    pgw_dataset_close(build(builder, "cache", page_rows));
    test_engine_close(builder);
    ASSERT_OK(pgw_dataset_open(engine, "cache", &dataset, &test_error));
    ASSERT_OK(pgw_dataset_view(dataset, &(pgw_view_options){.mask = mask, .mask_rows = ROWS},
                               &options.valid, &test_error));
    options.eval_metric = names;
    options.on_round = keep_scores;
    options.context = &last;
    ASSERT_OK(pgw_train(dataset, &options, &model, &test_error));

    scores result = evaluated(model, options.valid, names);
    float *predicted = predictions(model, dataset, false);

    ck_assert_ptr_null(names[result.count]);
    ck_assert_uint_eq(last.count, result.count);
    for (uint32_t i = 0; i < result.count; i++) {
        ck_assert_str_eq(result.of[i].name, names[i]);
        ck_assert_str_eq(last.of[i].name + strlen("valid-"), names[i]);
        ck_assert(result.of[i].higher_is_better ==
                  (strstr(names[i], "auc") || is_by_group(names[i])));
        ck_assert_msg(last.of[i].value == result.of[i].value, "%s", names[i]);
        ck_assert_double_eq_tol(result.of[i].value,
                                defined_value(predicted, model->outputs, names[i]), 1e-6);
    }
    free(predicted);
    pgw_model_close(model);
    pgw_dataset_close(options.valid);
    pgw_dataset_close(dataset);
    pgw_engine_device(engine) ? test_device_engine_close(engine) : test_engine_close(engine);
    return result;
}

START_TEST(metrics_are_as_defined_and_the_same_everywhere)
{
    const char *const *names = subjects[_i / 2].names;

    make_data(subjects[_i / 2].objective, _i % 2);

    scores roomy = score_on(engine_with((pgw_engine_options){PLENTY, .threads = 1}), ROWS, names);
    scores other = _i % 2 ? score_on(test_device_engine(PLENTY, 4 * MIB), 500, names)
                          : score_on(engine_with((pgw_engine_options){3 * MIB, .threads = 3,
                                                                      .isa = PGW_ISA_PLAIN}),
                                     37, names);

    for (uint32_t i = 0; i < roomy.count; i++)
        ck_assert_msg(roomy.of[i].value == other.of[i].value, "%s", names[i]);
    matrix_free(&data);
}

/*
 * The least memory merges 64 runs of 4,096 points at once, so the first count needs two levels on
 * one rank. Of several, rank 0 has the low scores, and rank 1 has nothing.
 */
static void find_areas(const test_rank *self)
{
    enum {
        SCORES = 500
    };
    const uint32_t counts[] = {(self->size > 1 ? 8 : 64) * PGW_AUC_POINTS_MIN + 9,
                               3 * PGW_AUC_POINTS_MIN, PGW_AUC_POINTS_MIN + 1, PGW_AUC_POINTS_MIN};
    pgw_engine *engine = test_rank_engine(self, MIB);
    uint64_t seed = 1;
    pgw_auc auc;

    ASSERT_OK(pgw_auc_open(&auc, engine, PGW_ROC_CURVE, 1, 4.0F * (float)(self->rank + 1),
                           PGW_AUC_POINTS_MIN + self->rank, &test_error));
    for (size_t i = 0; i < LENGTH_OF(counts); i++) {
        double weights[SCORES][2] = {0};
        double right = 0, positive = 0, negative = 0, area;

        for (uint32_t added = 0; added < counts[i]; added++) {
            uint32_t score = test_random(&seed) % SCORES;
            bool hit = test_random(&seed) % SCORES < score;
            float weight = (float)(1 + test_random(&seed) % 4);
            pgw_auc_point point = {0, score * (UINT32_MAX / SCORES), hit ? weight : -weight};

            weights[score][hit] += weight;
            if (self->size == 1 || self->rank == (score < SCORES / 5 ? 0 : 2 + added % 2))
                ASSERT_OK(pgw_auc_add(&auc, &point, 1, &test_error));
        }
        for (uint32_t score = 0; score < SCORES; score++) {
            right += weights[score][1] * (negative + weights[score][0] / 2);
            negative += weights[score][0];
            positive += weights[score][1];
        }
        ASSERT_OK(pgw_auc_finish(&auc, &area, &test_error));
        ASSERT(fabs(area - right / positive / negative) < 1e-15, "the area is %.17g", area);
    }
    pgw_auc_close(&auc);
    test_engine_close(engine);
}

START_TEST(auc_sorts_any_number_of_points_on_any_ranks)
{
    test_run_ranks(_i ? 4 : 1, find_areas, NULL);
}

static void add_terms(const test_rank *self)
{
    pgw_engine *engine = test_rank_engine(self, MIB);
    pgw_exact_sum own = {0}, all = {0};
    uint64_t seed = 1;

    for (uint32_t i = 0; i < 3000; i++) {
        double term = ldexp(test_uniform(&seed) - 0.5, (int)(i % 200) - 100);

        pgw_exact_add(&all, term);
        if (i % self->size == self->rank)
            pgw_exact_add(&own, term);
    }
    ASSERT_OK(pgw_exact_allreduce(engine, &own, "terms", &test_error));
    ASSERT(memcmp(&own, &all, sizeof all) == 0, "the sums differ");
    test_engine_close(engine);
}

START_TEST(sums_add_up_over_ranks)
{
    test_run_ranks(3, add_terms, NULL);
}

START_TEST(auc_of_more_rows_than_the_budget_holds)
{
    matrix many = mixed_data(60000, FEATURES, PGW_SOFTPROB, true, 2);
    pgw_stats stats;
    double areas[2];

    make_data(PGW_SOFTPROB, false);
    write_cache(&many, "cache", 2000, 0);

    trained small = trained_on(&data, options_for(PGW_SOFTPROB, 2, 4));

    for (int tight = 0; tight < 2; tight++) {
        pgw_engine *engine = test_engine(tight ? 3 * MIB / 2 : PLENTY);
        pgw_dataset *dataset;

        ASSERT_OK(pgw_dataset_open(engine, "cache", &dataset, &test_error));
        areas[tight] = evaluated(small.model, dataset, NAMES("auc")).of[0].value;
        pgw_dataset_close(dataset);
        pgw_engine_stats(engine, &stats);
        ck_assert_uint_le(stats.peak_bytes, stats.budget_bytes);
        ck_assert_int_eq(sizeof(pgw_auc_point) * CLASSES * many.rows > stats.budget_bytes, tight);
        test_engine_close(engine);
    }
    ck_assert(areas[0] > 0.7 && areas[0] == areas[1]);
    trained_close(&small);
    matrix_free(&many);
    matrix_free(&data);
}

START_TEST(a_constant_score_has_half_the_area)
{
    pgw_train_options options = options_for(PGW_LOGISTIC, 1, 1);

    options.gamma = 1e9;
    make_data(PGW_LOGISTIC, true);

    trained stump = trained_on(&data, options);

    ck_assert_double_eq_tol(evaluated(stump.model, stump.dataset, NAMES("auc")).of[0].value, 0.5,
                            1e-15);
    trained_close(&stump);
    matrix_free(&data);
}

/* The trees overfit a small training set, so every metric soon stops improving. */
START_TEST(early_stopping_goes_by_the_last_metric_and_resumes)
{
    matrix few = mixed_data(200, FEATURES, PGW_LOGISTIC, false, 3);
    attempt run = {
        options_for(PGW_LOGISTIC, 60, 6), {PLENTY, .threads = 1}, "cache", .valid = "valid"};

    make_data(PGW_LOGISTIC, true);
    write_cache(&few, "cache", 0, 0);
    write_valid(&data, 500);
    run.options.eta = 0.7;
    run.options.early_stopping = 3;
    run.options.eval_metric = _i ? NAMES("logloss", "error", "auc") : NAMES("auc", "logloss");

    attempted unbroken = attempt_run(run, "unbroken");

    ASSERT_OK(unbroken.status);
    ck_assert_uint_gt(unbroken.best_round, 0);
    ck_assert_uint_eq(unbroken.rounds, unbroken.best_round + 1 + 3);
    ck_assert_uint_eq(rounds_in("unbroken"), unbroken.best_round + 1);

    attempt_stop(run, unbroken.rounds - 1);
    run.options.resume = true;

    attempt other = run;

    other.options.eval_metric = NAMES("error");
    ASSERT_FAILS(attempt_run(other, "resumed").status, PGW_ERR_INPUT, "eval_metric");
    /* The other metrics decide nothing. */
    run.options.eval_metric = _i ? NAMES("mae", "auc") : NULL;
    attempt_resume(run);
    matrix_free(&few);
    matrix_free(&data);
}

START_TEST(names_are_checked_before_any_data)
{
    const struct {
        test_objective objective;
        const char *const *names;
        const char *message;
    } cases[] = {
        {PGW_LOGISTIC, NAMES("accuracy"),
         "unknown metric \"accuracy\": the nearest is auc. Choose from rmse"},
        {PGW_LOGISTIC, NAMES(""), "unknown metric \"\""},
        {PGW_LOGISTIC, NAMES("aucs"), "unknown metric \"aucs\""},
        {PGW_TWEEDIE, NAMES("tweedie-nloglik@2"), "unknown metric"},
        {PGW_TWEEDIE, NAMES("tweedie-nloglik@1e-1"), "unknown metric"},
        {PGW_SQUARED_ERROR, NAMES("gamma-deviance"), "does not suit"},
        {PGW_SQUARED_ERROR, NAMES("quantile"), "does not suit"},
        {PGW_QUANTILE_ERROR, NAMES("mae"), "mae does not suit several quantiles"},
        {PGW_LOGISTIC, NAMES("ndcg@0"), "unknown metric"},
        {PGW_LOGISTIC, NAMES("ndcg@"), "unknown metric"},
        {PGW_LOGISTIC, NAMES("ndcg@4294967296"), "unknown metric"},
        {PGW_LOGISTIC, NAMES("auc", "error", "auc"), "the metric auc is named twice"},
        {PGW_LOGISTIC, NAMES("merror"), "merror does not suit the objective binary:logistic"},
        {PGW_SQUARED_ERROR, NAMES("logloss"), "logloss does not suit the objective reg:squared"},
        {PGW_SQUARED_ERROR, NAMES("aft-nloglik"), "does not suit"},
        {PGW_SQUARED_ERROR, NAMES("poisson-nloglik"), "does not suit"},
        {PGW_SOFTPROB, NAMES("rmse"), "does not suit"},
        {PGW_RANK_NDCG, NAMES("auc"), "does not suit"},
        {PGW_LOGISTIC,
         NAMES("ndcg@1", "ndcg@2", "ndcg@3", "ndcg@4", "ndcg@5", "ndcg@6", "ndcg@7", "ndcg@8",
               "ndcg@9", "ndcg@10", "ndcg@11", "ndcg@12", "auc", "mae", "rmse", "error", "logloss"),
         "more metrics than the limit of 16"},
    };

    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        pgw_train_options options = options_for(cases[i].objective, 1, 1);

        options.eval_metric = cases[i].names;
        ASSERT_FAILS(pgw_train_check(&options, &test_error), PGW_ERR_ARGUMENT, cases[i].message);
    }
}

static void assert_refused(const trained *self, const char *name, const char *message)
{
    pgw_dataset *dataset = build(self->engine, NULL, 0);
    scores result;

    ASSERT_FAILS(
        pgw_evaluate(self->model, dataset, NAMES(name), result.of, &result.count, &test_error),
        PGW_ERR_INPUT, message);
    ck_assert_uint_eq(result.count, 0);
    pgw_dataset_close(dataset);
}

static trained trained_for(test_objective wanted)
{
    trained self = {.engine = test_engine(PLENTY)};
    pgw_train_options options = options_for(wanted, 1, 2);

    make_data(wanted, true);
    self.dataset = build(self.engine, NULL, 0);
    ASSERT_OK(pgw_train(self.dataset, &options, &self.model, &test_error));
    return self;
}

START_TEST(labels_that_a_metric_cannot_take_are_refused)
{
    trained self = trained_for(PGW_SQUARED_ERROR);
    pgw_train_options options = options_for(PGW_SQUARED_ERROR, 1, 1);
    pgw_model *refused;

    assert_refused(&self, "auc", "auc cannot score the data: it needs labels from 0 to 1");
    assert_refused(&self, "ndcg", "it needs query groups");
    options.valid = self.dataset;
    options.eval_metric = NAMES("auc");
    ASSERT_FAILS(pgw_train(self.dataset, &options, &refused, &test_error), PGW_ERR_INPUT,
                 "auc cannot score the validation set: it needs labels from 0 to 1");
    options.eval_metric = NAMES("rmsle");
    ASSERT_FAILS(pgw_train(self.dataset, &options, &refused, &test_error), PGW_ERR_INPUT,
                 "but the metric rmsle needs labels above -1");
    data.labels[9] = 0;
    assert_refused(&self, "mape",
                   "row 9 of the evaluation set has the label 0, but the metric mape");
    memset(data.labels, 0, ROWS * sizeof(float));
    assert_refused(&self, "auc", "it needs rows of two classes");
    data.labels[0] = 1; /* whose weight is 0 */
    assert_refused(&self, "auc", "rows of two classes, with weights above 0");
    free(data.labels);
    data.labels = NULL;
    assert_refused(&self, "mae", "it needs labels");
    trained_close(&self);
    matrix_free(&data);

    self = trained_for(PGW_SOFTPROB);
    data.labels[5] = CLASSES;
    assert_refused(&self, "merror", "below the number of classes");
    data.labels[5] = 0.5F;
    assert_refused(&self, "merror", "row 5");
    trained_close(&self);
    matrix_free(&data);

    self = trained_for(PGW_RANK_NDCG);
    data.labels[5] = 32;
    assert_refused(&self, "ndcg", "labels from 0 to 31");
    data.labels[5] = 2;
    assert_refused(&self, "map", "needs the labels 0 and 1");
    trained_close(&self);
    matrix_free(&data);

    self = trained_for(PGW_POISSON);
    assert_refused(&self, "gamma-deviance", "needs labels above 0");
    trained_close(&self);
    matrix_free(&data);

    self = trained_for(PGW_AFT);
    lower[7] = 2 * upper[7];
    assert_refused(&self, "aft-nloglik", "row 7");
    trained_close(&self);
    matrix_free(&data);
}

START_TEST(importance_adds_up_the_splits)
{
    pgw_importance found[FEATURES], sums[FEATURES] = {0};

    make_data(PGW_SOFTPROB, true);
    for (uint32_t row = 0; row < ROWS; row++)
        matrix_row(&data, row)[1] = 0;

    trained self = trained_on(&data, options_for(PGW_SOFTPROB, 3, 3));

    memset(found, 0xff, sizeof found);
    ASSERT_OK(pgw_model_importance(self.model, found, &test_error));
    for (const pgw_tree *tree; (tree = trained_next_tree(&self));) {
        for (const pgw_node *node = tree->nodes; node < tree->nodes + tree->node_count; node++) {
            sums[node->feature].weight += node->left > 0;
            sums[node->feature].total_gain += node->left ? node->gain : 0;
            sums[node->feature].total_cover += node->left ? node->hessian : 0;
        }
    }
    ck_assert(sums[0].weight > 1 && sums[1].weight == 0);
    for (pgw_importance *sum = sums; sum < sums + FEATURES; sum++) {
        sum->gain = sum->total_gain / (double)MAX(sum->weight, 1);
        sum->cover = sum->total_cover / (double)MAX(sum->weight, 1);
    }
    ck_assert_mem_eq(found, sums, sizeof sums);

    /* A caller of a later release has longer entries. */
    struct {
        pgw_importance known;
        uint64_t added;
    } longer[FEATURES];

    memset(longer, 0xff, sizeof longer);
    ASSERT_OK(pgw_model_importance_sized(self.model, (void *)longer, sizeof *longer, &test_error));
    for (uint32_t i = 0; i < FEATURES; i++) {
        ck_assert_mem_eq(&longer[i].known, &sums[i], sizeof *sums);
        ck_assert_uint_eq(longer[i].added, 0);
    }
    ASSERT_FAILS(pgw_model_importance_sized(self.model, found, 8, &test_error), PGW_ERR_ARGUMENT,
                 "cannot hold");
    trained_close(&self);
    matrix_free(&data);
}

void test_suite(TCase *tests)
{
    if (!test_has_device())
        return;
    tcase_add_loop_test(tests, metrics_are_as_defined_and_the_same_everywhere, 0,
                        2 * LENGTH_OF(subjects));
    tcase_add_loop_test(tests, auc_sorts_any_number_of_points_on_any_ranks, 0, 2);
    tcase_add_test(tests, sums_add_up_over_ranks);
    tcase_add_test(tests, auc_of_more_rows_than_the_budget_holds);
    tcase_add_test(tests, a_constant_score_has_half_the_area);
    tcase_add_loop_test(tests, early_stopping_goes_by_the_last_metric_and_resumes, 0, 2);
    tcase_add_test(tests, names_are_checked_before_any_data);
    tcase_add_test(tests, labels_that_a_metric_cannot_take_are_refused);
    tcase_add_test(tests, importance_adds_up_the_splits);
}
