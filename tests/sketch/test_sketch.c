/* The cuts of datasets, against their definition and against the bound on their error. */
#include "sketch/oracle.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

enum {
    NORMAL,
    LOG_NORMAL,
    ANY_BITS,
    TIMESTAMPS,
    TIES,
    ZERO_INFLATED,
    SPIKES,
    CLUSTERS,
    FEW,
    AS_MANY_AS_BINS,
    ONE_MORE_THAN_BINS,
    DENORMALS,
    EXTREMES,
    RISING,
    RARE,
    CONSTANT,
    EMPTY,
    SHAPES
};

typedef enum weighting {
    UNWEIGHTED,
    MILD,
    WILD, /* 1e-8 to 1e8, and 0 */
} weighting;

static uint64_t seed = 3;

static float value_of(uint32_t shape, uint32_t row, uint32_t max_bin)
{
    static const float extremes[] = {-FLT_MAX, FLT_MAX, -0.0F, 0.0F, FLT_MIN, -1e-45F};
    uint32_t bits = test_random(&seed) >> 32;
    float normal = test_normal(&seed);

    switch (shape) {
    case NORMAL:
        return normal;
    case LOG_NORMAL:
        return expf(4 * normal);
    case ANY_BITS:
        return ldexpf(normal, (int)(bits % 270) - 148);
    case TIMESTAMPS:
        return (float)(1700000000 + bits % 3000000);
    case TIES:
        return floorf(expf(2.5F * normal));
    case ZERO_INFLATED:
        return bits % 10 < 8 ? 0 : normal;
    case SPIKES:
        return bits % 2 ? roundf(normal * 8) / 8 : normal;
    case CLUSTERS:
        return (float)(1 + bits % 3) + normal * 1e-4F;
    case FEW:
        return 1 + (float)(bits % 3) * FLT_EPSILON;
    case AS_MANY_AS_BINS:
        return 1e6F + (float)(row < max_bin ? row : bits % 2);
    case ONE_MORE_THAN_BINS:
        return 1e6F + (float)(row % (max_bin + 1));
    case DENORMALS:
        return normal * 1e-42F;
    case EXTREMES:
        return bits % 4 ? extremes[bits / 4 % LENGTH_OF(extremes)] : normal;
    case RISING:
        return (float)row;
    case RARE:
        return bits % 500 ? NAN : normal;
    default:
        return shape == CONSTANT ? -2.5F : NAN;
    }
}

static matrix make_data(uint32_t rows, uint32_t features, uint32_t max_bin, weighting weights)
{
    matrix data = matrix_create(rows, features, weights != UNWEIGHTED);

    for (uint32_t row = 0; row < rows; row++) {
        for (uint32_t feature = 0; feature < features; feature++)
            matrix_row(&data, row)[feature] = value_of(feature % SHAPES, row, max_bin);
        if (weights == MILD)
            data.weights[row] = (float)(0.5 + test_uniform(&seed));
        if (weights == WILD)
            data.weights[row] = row % 11 == 5 ? 0 : (float)pow(10, 16 * test_uniform(&seed) - 8);
    }
    return data;
}

static void assert_cuts_are_the_oracles(const matrix *data, const pgw_cuts *cuts)
{
    float *expected = zeroed(cuts->max_bin, sizeof *expected);

    for (uint32_t feature = 0; feature < data->features; feature++) {
        const float *edges = cuts->values + cuts->offsets[feature];
        uint32_t bins = cuts->offsets[feature + 1] - cuts->offsets[feature];
        uint32_t count = oracle_thresholds(data, feature, cuts->max_bin, expected);

        expected[count] = INFINITY;
        ASSERT(bins == count + 1, "feature %u has %u bins, not %u", feature, bins, count + 1);
        for (uint32_t i = 0; i < bins; i++)
            ASSERT(edges[i] == expected[i], "feature %u, cut %u: %.9g, not %.9g", feature, i,
                   edges[i], expected[i]);
    }
    free(expected);
}

/* Columns of up to 16,384 values are sorted, and longer ones counted. */
static const uint32_t row_counts[] = {1, 40, 3000, 16384, 16385, 30000};
static const uint32_t bin_counts[] = {2, 15, 256, 2000};

START_TEST(cuts_equal_the_oracles)
{
    uint32_t rows = row_counts[_i / 3];
    pgw_engine *engine = test_engine(256 * MIB);

    for (size_t i = 0; i < LENGTH_OF(bin_counts); i++) {
        matrix data = make_data(rows, SHAPES, bin_counts[i], _i % 3);
        pgw_build_options options = {.max_bin = bin_counts[i], .page_rows = i % 2 ? 7001 : 0};
        pgw_dataset *dataset = matrix_build(&data, engine, NULL, options, 0);

        assert_cuts_are_the_oracles(&data, pgw_dataset_info(dataset)->cuts);
        pgw_dataset_close(dataset);
        matrix_free(&data);
    }
    test_engine_close(engine);
}
END_TEST

/* Returns how many times the raw pages were walked. */
static uint64_t build_and_check(const matrix *data, pgw_engine_options options, uint32_t page_rows)
{
    pgw_engine *engine = engine_with(options);
    pgw_dataset *dataset =
        matrix_build(data, engine, NULL, (pgw_build_options){.page_rows = page_rows}, 777);
    uint64_t pages = pgw_dataset_info(dataset)->pages;
    pgw_stats stats;

    assert_cuts_are_the_oracles(data, pgw_dataset_info(dataset)->cuts);
    pgw_engine_stats(engine, &stats);
    ck_assert_uint_le(stats.peak_bytes, options.memory_bytes);
    pgw_dataset_close(dataset);
    test_engine_close(engine);
    return (stats.fetches[PGW_KIND_SPARSE] + stats.hits[PGW_KIND_SPARSE]) / pages;
}

START_TEST(a_small_budget_changes_only_the_passes)
{
    matrix data = make_data(17000, 4 * SHAPES, 256, _i ? WILD : UNWEIGHTED);
    uint64_t roomy = build_and_check(&data, (pgw_engine_options){256 * MIB, .threads = 3}, 0);

    matrix_shuffle(&data, 1);
    ck_assert_uint_gt(
        build_and_check(&data, (pgw_engine_options){16 * MIB, 1, .isa = PGW_ISA_PLAIN}, 1000),
        roomy);
    matrix_free(&data);
}
END_TEST

/* `shares` has the weight of each bin. */
static void assert_even(const double *shares, uint32_t bins)
{
    double total = 0;
    double rank = 0;

    for (uint32_t i = 0; i < bins; i++)
        total += shares[i];
    for (uint32_t i = 0; i < bins; i++) {
        rank += shares[i] / total * bins;
        ASSERT(fabs(rank - (i + 1)) <= 1.0 / 16, "cut %u is at rank %g", i + 1, rank);
    }
}

/* With 32 bins no one value of these columns is in the way of a cut, whatever its weight. */
START_TEST(cuts_are_within_a_sixteenth_of_a_bin)
{
    matrix data = make_data(_i == WILD ? 200000 : 10000 + 50000 * _i, TIMESTAMPS + 1, 32, _i);
    pgw_engine *engine = test_engine(256 * MIB);
    pgw_dataset *dataset = matrix_build(&data, engine, NULL, (pgw_build_options){.max_bin = 32}, 0);
    const pgw_cuts *cuts = pgw_dataset_info(dataset)->cuts;

    for (uint32_t feature = 0; feature < data.features; feature++) {
        double shares[32] = {0};

        for (uint32_t row = 0; row < data.rows; row++)
            shares[bin_of(cuts, feature, matrix_row(&data, row)[feature])] +=
                data.weights ? data.weights[row] : 1;
        assert_even(shares, 32);
    }
    pgw_dataset_close(dataset);
    test_engine_close(engine);
    matrix_free(&data);
}
END_TEST

/* A float32 stops counting at 2^24. Each of a million values comes 20 times. */
START_TEST(twenty_million_unit_weights_are_counted_exactly)
{
    matrix data = make_data(1000000, 1, 256, MILD);
    pgw_batch batch = {data.rows, 1, data.values, .weights = data.weights};
    pgw_engine *engine = test_engine(64 * MIB);
    double shares[256] = {0};
    pgw_writer *writer;
    pgw_dataset *dataset;

    for (uint32_t row = 0; row < data.rows; row++)
        data.weights[row] = 1;
    ASSERT_OK(pgw_writer_open(engine, NULL, NULL, &writer, &test_error));
    for (int i = 0; i < 20; i++)
        ASSERT_OK(pgw_writer_push(writer, &batch, &test_error));
    ASSERT_OK(pgw_writer_finish(writer, &dataset, &test_error));
    for (uint32_t row = 0; row < data.rows; row++)
        shares[bin_of(pgw_dataset_info(dataset)->cuts, 0, data.values[row])]++;
    assert_even(shares, 256);
    pgw_writer_close(writer);
    pgw_dataset_close(dataset);
    test_engine_close(engine);
    matrix_free(&data);
}
END_TEST

/* Two values hold all but a vanishing part of the weight, and there are only two bins. */
START_TEST(weights_too_far_apart_to_be_exact_still_give_cuts)
{
    matrix data = matrix_create(_i ? 20000 : 100, 1, true);
    pgw_engine *engine = test_engine(64 * MIB);

    for (uint32_t row = 0; row < data.rows; row++) {
        data.values[row] = (float)row;
        data.weights[row] = row == 10 || row == 20 ? FLT_MAX : 1e-45F;
    }

    pgw_dataset *dataset = matrix_build(&data, engine, NULL, (pgw_build_options){.max_bin = 2}, 0);
    const pgw_cuts *cuts = pgw_dataset_info(dataset)->cuts;

    ck_assert_uint_eq(bin_of(cuts, 0, 10), 0);
    ck_assert_uint_eq(bin_of(cuts, 0, 20), 1);
    pgw_dataset_close(dataset);
    test_engine_close(engine);
    matrix_free(&data);
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_loop_test(tests, cuts_equal_the_oracles, 0, 3 * LENGTH_OF(row_counts));
    tcase_add_loop_test(tests, a_small_budget_changes_only_the_passes, 0, test_is_brief() ? 1 : 2);
    tcase_add_loop_test(tests, cuts_are_within_a_sixteenth_of_a_bin, UNWEIGHTED, WILD + 1);
    test_add_large(tests, twenty_million_unit_weights_are_counted_exactly);
    tcase_add_loop_test(tests, weights_too_far_apart_to_be_exact_still_give_cuts, 0, 2);
}
