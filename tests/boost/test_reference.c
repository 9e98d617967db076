/*
 * The trainer against a plain booster in doubles. At each node the reference finds its own best
 * split and asserts that the model's is as good, and no better. It then goes on down the model's,
 * so that one near-tie does not part the two for good. Its margins come from its own leaves.
 */
#include "boost/fixtures.h"

#include "boost/math/arithmetic.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#define ROWS 3000
#define BINS_MAX 32

typedef struct sum {
    double grad;
    double hess;
} sum;

typedef struct reference {
    matrix data;
    test_objective objective;
    uint32_t outputs;
    pgw_train_options options;
    const pgw_cuts *cuts;
    const pgw_tree *tree;
    double margins[ROWS][CLASSES];
    sum pairs[CLASSES][ROWS];
    uint32_t splits;
    uint32_t same_splits;   /* of the very same gain */
    uint32_t features_used; /* a bit for each */
} reference;

static sum plus(sum a, sum b)
{
    return (sum){a.grad + b.grad, a.hess + b.hess};
}

static sum minus(sum a, sum b)
{
    return (sum){a.grad - b.grad, a.hess - b.hess};
}

static double weight_of(const reference *self, sum total)
{
    double grad = copysign(fmax(fabs(total.grad) - self->options.reg_alpha, 0), total.grad);
    double weight = total.hess > 0 ? -grad / (total.hess + self->options.reg_lambda) : 0;
    double limit = self->options.max_delta_step > 0 ? self->options.max_delta_step : INFINITY;

    return fmax(-limit, fmin(weight, limit));
}

static double score_of(const reference *self, sum total)
{
    double weight = weight_of(self, total);

    return -(2 * total.grad * weight + (total.hess + self->options.reg_lambda) * weight * weight +
             2 * self->options.reg_alpha * fabs(weight));
}

/* Of parting `side` from the rest; 0 where that is not allowed. */
static double gain_of(const reference *self, sum total, sum side)
{
    sum other = minus(total, side);

    if (fmin(side.hess, other.hess) < fmax(self->options.min_child_weight, 1e-9))
        return 0;
    return score_of(self, side) + score_of(self, other) - score_of(self, total);
}

/* Categories leave in order of weight, from either end, and missing values stay. */
static double best_partition(const reference *self, sum total, const sum *sums, uint32_t bins)
{
    sum sorted[BINS_MAX];
    sum low = {0};
    sum high = {0};
    uint32_t count = 0;
    double best = 0;

    for (uint32_t bin = 0; bin < bins; bin++) {
        if (sums[bin].hess == 0)
            continue;

        uint32_t at = count++;

        for (; at > 0 && weight_of(self, sorted[at - 1]) > weight_of(self, sums[bin]); at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = sums[bin];
    }
    for (uint32_t i = 0; i < count && i + 1 < MIN(bins, self->options.max_cat_threshold); i++) {
        low = plus(low, sorted[i]);
        high = plus(high, sorted[count - 1 - i]);
        best = fmax(best, fmax(gain_of(self, total, low), gain_of(self, total, high)));
    }
    return best;
}

static double best_gain(const reference *self, uint32_t feature, const uint32_t *rows,
                        uint32_t count, sum total)
{
    uint32_t bins = self->cuts->offsets[feature + 1] - self->cuts->offsets[feature];
    bool categorical = self->data.categories[feature];
    sum sums[BINS_MAX] = {{0}};
    sum missing = {0};
    sum side = {0};
    double best = 0;

    for (uint32_t i = 0; i < count; i++) {
        uint32_t bin = bin_of(self->cuts, feature, matrix_row(&self->data, rows[i])[feature]);
        sum *into = bin == PGW_NONE ? &missing : &sums[bin];

        *into = plus(*into, self->pairs[self->tree->output][rows[i]]);
    }
    if (categorical && bins >= self->options.max_cat_to_onehot)
        return best_partition(self, total, sums, bins);
    for (uint32_t bin = 0; bin < bins; bin++) {
        side = categorical ? sums[bin] : plus(side, sums[bin]);
        if (sums[bin].hess > 0)
            best = fmax(
                best, fmax(gain_of(self, total, side), gain_of(self, total, plus(side, missing))));
    }
    return best;
}

static void check_node(reference *self, uint32_t at, uint32_t depth, uint32_t *rows, uint32_t count)
{
    const pgw_node *node = &self->tree->nodes[at];
    const sum *pairs = self->pairs[self->tree->output];
    sum total = {0};
    sum left = {0};
    uint32_t left_count = 0;
    double best = 0;

    for (uint32_t i = 0; i < count; i++)
        total = plus(total, pairs[rows[i]]);
    for (uint32_t i = 0; i < self->data.features && depth < self->options.max_depth; i++)
        best = fmax(best, best_gain(self, i, rows, count, total));

    double slack = 1e-5 * (1 + score_of(self, total) + best);

    ck_assert_double_eq_tol(node->weight, weight_of(self, total), 1e-4);
    ck_assert_double_eq_tol(node->hessian, total.hess, 1e-4 * total.hess);
    if (!node->left) {
        ck_assert_double_le(best, self->options.gamma + slack);
        for (uint32_t i = 0; i < count; i++)
            self->margins[rows[i]][self->tree->output] +=
                self->options.eta * weight_of(self, total);
        return;
    }
    for (uint32_t i = 0; i < count; i++) {
        uint32_t row = rows[i];

        if (child_for(self->tree, node, matrix_row(&self->data, row)) == node->left) {
            rows[i] = rows[left_count];
            rows[left_count++] = row;
            left = plus(left, pairs[row]);
        }
    }
    ck_assert_double_eq_tol(gain_of(self, total, left), best, slack);
    ck_assert_double_eq_tol(node->gain, best, 10 * slack);
    ck_assert(depth < self->options.max_depth && best >= self->options.gamma - slack);
    self->splits++;
    self->same_splits += fabs(gain_of(self, total, left) - best) <= 1e-9 * (1 + best);
    self->features_used |= 1U << node->feature;
    check_node(self, node->left, depth + 1, rows, left_count);
    check_node(self, node->left + 1, depth + 1, rows + left_count, count - left_count);
}

static double row_weight(const reference *self, uint32_t row)
{
    return self->data.weights ? self->data.weights[row] : 1;
}

static double target_of(const reference *self, uint32_t row, uint32_t output)
{
    float label = self->data.labels[row];

    return self->objective == PGW_SOFTPROB ? (double)(label == (float)output) : label;
}

static double predict(const reference *self, uint32_t row, uint32_t output)
{
    const double *margins = self->margins[row];
    double all = 0;

    if (self->objective != PGW_SOFTPROB)
        return self->objective == PGW_LOGISTIC ? 1 / (1 + exp(-margins[0])) : margins[0];
    for (uint32_t i = 0; i < self->outputs; i++)
        all += exp(margins[i]);
    return exp(margins[output]) / all;
}

/* A shift that all classes share changes no probability, so theirs are not centred. */
static void start_margins(reference *self)
{
    for (uint32_t output = 0; output < self->outputs; output++) {
        double weight = 0;
        double mean = 0;

        for (uint32_t row = 0; row < ROWS; row++) {
            weight += row_weight(self, row);
            mean += row_weight(self, row) * target_of(self, row, output);
        }
        mean /= weight;
        if (self->objective != PGW_SQUARED_ERROR)
            mean = log(self->objective == PGW_LOGISTIC ? mean / (1 - mean) : mean + 1e-6);
        for (uint32_t row = 0; row < ROWS; row++)
            self->margins[row][output] = mean;
    }
}

static void make_pairs(reference *self)
{
    for (uint32_t output = 0; output < self->outputs; output++) {
        for (uint32_t row = 0; row < ROWS; row++) {
            double p = predict(self, row, output);
            double hess = self->objective == PGW_SQUARED_ERROR ? 1
                          : self->objective == PGW_LOGISTIC    ? p * (1 - p)
                                                               : 2 * p * (1 - p);

            self->pairs[output][row] =
                (sum){(p - target_of(self, row, output)) * row_weight(self, row),
                      hess * row_weight(self, row)};
        }
    }
}

enum {
    DEFAULTS,
    WEIGHTED,
    LAMBDA_AND_ALPHA,
    GAMMA_AND_CHILD_WEIGHT,
    DELTA_STEP,
    ALL_ONE_HOT,
    SHORT_PARTITIONS,
    NO_LAMBDA,
    DEEP,
    VARIANTS
};

static pgw_train_options options_of(test_objective objective, int variant)
{
    pgw_train_options options = options_for(objective, 6, variant == DEEP ? 17 : 5);

    options.cat_smooth = 0; /* test_categories.c has that */
    options.reg_lambda = variant == LAMBDA_AND_ALPHA ? 20 : variant == NO_LAMBDA ? 0 : 1;
    options.reg_alpha = variant == LAMBDA_AND_ALPHA ? 1.5 : 0;
    options.gamma = variant == GAMMA_AND_CHILD_WEIGHT ? 4 : 0;
    options.min_child_weight = variant == GAMMA_AND_CHILD_WEIGHT ? 12 : 1;
    options.max_delta_step = variant == DELTA_STEP ? 0.7 : 0;
    options.max_cat_to_onehot = variant == SHORT_PARTITIONS ? 3 : 4;
    /* Without lambda, categories of one class tie in weight, and rounding decides their order. */
    if (variant == ALL_ONE_HOT || variant == NO_LAMBDA)
        options.max_cat_to_onehot = 21;
    options.max_cat_threshold = variant == SHORT_PARTITIONS ? 4 : 64;
    return options;
}

START_TEST(the_model_agrees_with_the_reference)
{
    static reference self;
    static uint32_t rows[ROWS];
    test_objective objective = _i % 3;

    self = (reference){mixed_data(ROWS, 9, objective, _i / 3 != DEFAULTS, _i), objective,
                       objective == PGW_SOFTPROB ? CLASSES : 1,
                       .options = options_of(objective, _i / 3)};

    trained run = trained_on(&self.data, self.options);
    float *predicted = predictions(run.model, run.dataset, false);

    ck_assert_uint_eq(run.model->tree_count, self.options.rounds * self.outputs);
    self.cuts = pgw_dataset_info(run.dataset)->cuts;
    start_margins(&self);
    while ((self.tree = trained_next_tree(&run))) {
        if (self.tree->output == 0)
            make_pairs(&self);
        for (uint32_t row = 0; row < ROWS; row++)
            rows[row] = row;
        check_node(&self, 0, 0, rows, ROWS);
    }
    ck_assert_uint_ge(self.same_splits * 100, self.splits * 98);
    ck_assert_uint_eq(self.features_used & 0x5f, 0x5f);
    for (uint32_t i = 0; i < ROWS * self.outputs; i++)
        ASSERT(fabs(predicted[i] - predict(&self, i / self.outputs, i % self.outputs)) < 2e-5,
               "prediction %u is %g", i, predicted[i]);
    free(predicted);
    trained_close(&run);
    matrix_free(&self.data);
}
END_TEST

START_TEST(exp_and_log_agree_with_libm)
{
    uint64_t seed = 1;

    for (int i = 0; i < 500000; i++) {
        float x = (float)((2 * test_uniform(&seed) - 1) * (i % 2 ? 87 : 1));
        double y = i % 2 ? exp(8.0 * x) : 1 + x / 4;
        float near = expf(x);

        ASSERT(fabs(pgw_exp(x) - exp((double)x)) <= 2 * (nextafterf(near, INFINITY) - near),
               "exp %.9g", x);
        ASSERT(fabs(pgw_log(y) - log(y)) <= 1e-15 * fabs(log(y)), "log %.17g", y);
    }
    ck_assert(pgw_exp(0) == 1 && pgw_log(1) == 0);
    ck_assert(pgw_exp(FLT_MAX) == pgw_exp(87) && pgw_exp(-INFINITY) == pgw_exp(-87));
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_loop_test(tests, the_model_agrees_with_the_reference, 0, 3 * VARIANTS);
    tcase_add_test(tests, exp_and_log_agree_with_libm);
}
