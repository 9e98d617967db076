/* The device's histogram against sums that are made one value at a time. */
#include "device/device.h"
#include "pages/matrix.h"

#include <math.h>
#include <stdlib.h>

#define ROWS 6000
#define FEATURES 37

/* Each stripe has a column that is mostly one bin. The second is narrow, and its last is listed. */
static matrix make_data(void)
{
    matrix data = matrix_create(ROWS, FEATURES, false);
    uint64_t random = 1;

    for (uint32_t row = 0; row < ROWS; row++)
        for (uint32_t feature = 0; feature < FEATURES; feature++)
            matrix_row(&data, row)[feature] = feature == FEATURES - 1 && row % 40 ? NAN
                                              : feature % 32 == 1 && row % 16
                                                  ? 0
                                                  : test_normal(&random);
    return data;
}

static const struct {
    uint32_t targets;
    uint32_t feature_begin;
} cases[] = {{1, 0}, {3, 5}, {1100, 30}};

typedef struct sums {
    uint32_t targets[ROWS];
    pgw_pair pairs[ROWS];
    uint64_t slots;
    pgw_pair *expected;
} sums;

/* Half of the values are as large as they may be, and of one sign. */
static void draw_and_sum(sums *self, const matrix *data, const pgw_cuts *cuts, int number)
{
    uint64_t first_slot = pgw_first_slot(cuts, cases[number].feature_begin);
    int64_t most = INT64_C(1) << 49;
    uint64_t random = 2;

    self->slots = pgw_first_slot(cuts, FEATURES) - first_slot;
    self->expected = zeroed(cases[number].targets * self->slots, sizeof(pgw_pair));
    for (uint32_t row = 0; row < ROWS; row++) {
        pgw_pair pair = {row % 2 ? -most : (int64_t)(test_random(&random) % (2 * most)) - most,
                         row % 2 ? most : (int64_t)(test_random(&random) % most)};

        self->pairs[row] = pair;
        self->targets[row] =
            row % 50 == 7 ? PGW_NONE : test_random(&random) % cases[number].targets;
        for (uint32_t feature = cases[number].feature_begin; feature < FEATURES; feature++) {
            uint32_t bin = bin_of(cuts, feature, matrix_row(data, row)[feature]);

            if (bin == PGW_NONE || self->targets[row] == PGW_NONE)
                continue;

            pgw_pair *sum = &self->expected[self->targets[row] * self->slots +
                                            pgw_first_slot(cuts, feature) - first_slot + bin];

            sum->grad += pair.grad;
            sum->hess += pair.hess;
        }
    }
}

static void add_on_device(pgw_dataset *dataset, pgw_device_job job)
{
    pgw_iter_options options = {PGW_KIND_ELLPACK, .on_device = true};
    pgw_device_kernels *kernels;
    pgw_window window;
    pgw_iter *iter;

    ASSERT_OK(pgw_device_kernels_create(dataset, ROWS, &kernels, &test_error));
    ASSERT_OK(pgw_iter_open(dataset, &options, &iter, &test_error));
    ASSERT_OK(pgw_iter_next_window(iter, ROWS, &window, &test_error));
    ck_assert_uint_eq(pgw_iter_device_window(iter)->rows, ROWS);
    ASSERT_OK(pgw_device_histogram_add(kernels, pgw_iter_device_window(iter), &job, &test_error));

    ASSERT_FAILS(pgw_device_partition(kernels, pgw_iter_device_window(iter), NULL,
                                      (pgw_device_nodes){.node_bytes = 1}, &test_error),
                 PGW_ERR_ARGUMENT, "row state of the window");

    options.kind = PGW_KIND_SPARSE;
    ASSERT_OK(pgw_iter_restart(iter, &options, &test_error));
    ASSERT_FAILS(pgw_device_histogram_add(kernels, pgw_iter_device_window(iter), &job, &test_error),
                 PGW_ERR_ARGUMENT, "only Ellpack pages");
    pgw_iter_close(iter);
    pgw_device_kernels_close(kernels);
}

START_TEST(sums_are_exact)
{
    static sums own;
    uint32_t targets = cases[_i].targets;
    pgw_engine *engine = test_device_engine(256 * MIB, 256 * MIB);
    matrix data = make_data();
    pgw_dataset *dataset =
        matrix_build(&data, engine, NULL, (pgw_build_options){.page_rows = 4000}, 0);
    pgw_pair **places = zeroed(targets, sizeof(pgw_pair *));
    pgw_pair *arena = NULL;

    draw_and_sum(&own, &data, pgw_dataset_info(dataset)->cuts, _i);

    uint64_t bytes = targets * own.slots * sizeof *arena;

    ASSERT_OK(pgw_device_reserve(engine, &arena, bytes, 1, "a test", &test_error));
    for (uint32_t target = 0; target < targets; target++)
        places[target] = arena + target * own.slots;

    pgw_device_job job = {cases[_i].feature_begin,
                          FEATURES,
                          targets,
                          test_to_device(engine, places, targets * sizeof(pgw_pair *)),
                          test_to_device(engine, own.targets, sizeof own.targets),
                          test_to_device(engine, own.pairs, sizeof own.pairs)};

    add_on_device(dataset, job);

    void *found = test_from_device(engine, NULL, arena, bytes);

    ck_assert(memcmp(found, own.expected, bytes) == 0);
    free(found);
    free(places);
    free(own.expected);
    matrix_free(&data);
    pgw_device_free(engine, job.sums);
    pgw_device_free(engine, job.row_targets);
    pgw_device_free(engine, job.row_pairs);
    pgw_device_free(engine, arena);
    pgw_dataset_close(dataset);
    test_device_engine_close(engine);
}
END_TEST

void test_suite(TCase *tests)
{
    if (test_has_device())
        tcase_add_loop_test(tests, sums_are_exact, 0, LENGTH_OF(cases));
}
