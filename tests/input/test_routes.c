/* One table, by every way into a cache. */
#include "support/support.h"

#include "input/arrays/producer.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define ROWS 600
#define FEATURES 3

typedef enum route {
    ARRAY,
    ARROW,
    CSV,
    SEMICOLONS,
    LIBSVM,
    NPY,
    FORTRAN_NPY,
    ROUTES
} route;

static double columns[FEATURES][ROWS];
static pgw_engine *engine;
static char warnings[1024];

static void on_log(void *context, pgw_level level, const char *message)
{
    (void)context;
    if (level == PGW_LEVEL_WARNING)
        snprintf(warnings, sizeof warnings, "%s", message);
}

static void set_up(void)
{
    pgw_engine_options options = {
        .memory_bytes = 64 * MIB, .threads = 2, .scratch_dir = ".", .log = on_log};
    const double specials[] = {NAN, 0, -0.0, -1, FLT_MAX, 0x1p-149};
    uint64_t seed = 1;

    ASSERT_OK(pgw_engine_open(&options, &engine, &test_error));
    for (size_t feature = 0; feature < FEATURES; feature++) {
        for (size_t row = 0; row < ROWS; row++) {
            uint64_t choice = test_random(&seed) % 16;

            columns[feature][row] = choice < LENGTH_OF(specials) && (choice > 0 || feature > 0)
                                        ? specials[choice]
                                        : test_uniform(&seed) - 0.5;
        }
    }
}

static void tear_down(void)
{
    test_engine_close(engine);
}

static void write_cell(FILE *file, route way, size_t feature, double value)
{
    char text[32] = "";

    if (!isnan(value))
        snprintf(text, sizeof text, "%.17g", value);
    if (way == SEMICOLONS && strchr(text, '.'))
        *strchr(text, '.') = ',';
    if (way != LIBSVM)
        fprintf(file, "%s%s", feature == 0 ? "" : way == CSV ? "," : ";", text);
    else if (text[0])
        fprintf(file, " %zu:%s", feature, text);
}

static void write_file(route way)
{
    FILE *file = fopen("data", "wb");

    if (way >= NPY)
        fprintf(file,
                "\x93NUMPY%c%c%c%c{'descr': '<f8', 'fortran_order': %-5s, 'shape': (%d, %d), }\n",
                1, 0, 62, 0, way == NPY ? "False" : "True", ROWS, FEATURES);
    if (way == FORTRAN_NPY)
        fwrite(columns, sizeof columns, 1, file);
    for (size_t row = 0; row < ROWS && way != FORTRAN_NPY; row++) {
        fputs(way == LIBSVM ? "0" : "", file);
        for (size_t feature = 0; feature < FEATURES; feature++) {
            if (way == NPY)
                fwrite(&columns[feature][row], sizeof(double), 1, file);
            else
                write_cell(file, way, feature, columns[feature][row]);
        }
        fputs(way == NPY ? "" : "\n", file);
    }
    fclose(file);
}

static pgw_status push(route way, pgw_writer *writer)
{
    pgw_batch batch = {.rows = ROWS,
                       .features = FEATURES,
                       .values = columns,
                       .value_type = PGW_TYPE_FLOAT64,
                       .strides = (const int64_t[]){sizeof(double), sizeof columns[0]}};
    producer source = {
        .records = {{.rows = ROWS,
                     .columns = {{.name = "a", .format = "g", .data = columns[0]},
                                 {.name = "b", .format = "g", .data = columns[1]},
                                 {.name = "c", .format = "g", .data = columns[2]}}}}};

    if (way == ARRAY)
        return pgw_writer_push(writer, &batch, &test_error);

    struct ArrowArrayStream stream = stream_of(&source);

    return pgw_writer_push_arrow(writer, &stream, NULL, &test_error);
}

static pgw_status ingest(pgw_dataset **dataset)
{
    return pgw_ingest(engine, (const char *const[]){"data", NULL}, NULL, NULL, NULL, dataset,
                      &test_error);
}

static pgw_status build(route way, pgw_dataset **dataset)
{
    pgw_writer *writer;

    if (way >= CSV) {
        write_file(way);
        return ingest(dataset);
    }
    ASSERT_OK(pgw_writer_open(engine, NULL, NULL, &writer, &test_error));

    pgw_status status = push(way, writer);

    if (status == PGW_OK)
        status = pgw_writer_finish(writer, dataset, &test_error);
    pgw_writer_close(writer);
    return status;
}

/* A hash of the cuts and of every cell's bin. Closes the dataset. */
static uint64_t hash_bins(pgw_dataset *dataset)
{
    const pgw_info *info = pgw_dataset_info(dataset);
    pgw_iter_options options = {.kind = PGW_KIND_GHIST};
    const pgw_page *page;
    const pgw_page *bins;
    pgw_iter *iter;

    ck_assert(info->rows == ROWS && info->features == FEATURES && info->pages == 1);

    uint64_t hash =
        pgw_hash(info->cuts->values, info->cuts->offsets[FEATURES] * sizeof(float), info->entries);

    ASSERT_OK(pgw_iter_open(dataset, &options, &iter, &test_error));
    ASSERT_OK(pgw_iter_next(iter, &page, &test_error));
    ASSERT_OK(pgw_pages_join(&page, 1, PGW_KIND_SPARSE, &bins, &test_error));
    ck_assert_ptr_null(bins->sparse.offsets);
    hash = pgw_hash(bins->sparse.values, sizeof(float) * ROWS * FEATURES, hash);
    pgw_page_release(bins);
    pgw_iter_close(iter);
    pgw_dataset_close(dataset);
    return hash;
}

static uint64_t bins_by(route way)
{
    pgw_dataset *dataset;

    ASSERT_OK(build(way, &dataset));
    return hash_bins(dataset);
}

START_TEST(every_route_gives_the_same_bins)
{
    uint64_t wanted = bins_by(ARRAY);

    ck_assert_uint_eq(bins_by(_i), wanted);
    columns[0][0] = 0;
    wanted = bins_by(_i);
    columns[0][0] = -0.0;
    ck_assert_uint_eq(bins_by(_i), wanted);
    columns[0][0] = NAN;
    ck_assert_uint_ne(bins_by(_i), wanted);
}
END_TEST

START_TEST(every_route_refuses_what_is_not_finite_and_says_where)
{
    static const char *const places[ROUTES] = {
        [ARRAY] = "row 41, feature 2",      [ARROW] = "row 41",
        [CSV] = "line 42, column 2",        [SEMICOLONS] = "line 42, column 2",
        [LIBSVM] = "line 42, entry: \"2:",  [NPY] = "row 41, column 2",
        [FORTRAN_NPY] = "row 41, column 2",
    };
    const double values[] = {INFINITY, -INFINITY, 1e300};
    pgw_dataset *dataset;

    for (size_t i = 0; i < LENGTH_OF(values); i++) {
        columns[2][41] = values[i];
        ASSERT_FAILS(build(_i, &dataset), PGW_ERR_INPUT, places[_i]);
    }
}
END_TEST

START_TEST(a_german_locale_changes_nothing)
{
    const char *text = "a,b\n40.7127753,-9.5\n40.7127754,1\n";
    const pgw_file_options options = {.missing = (const char *const[]){"-9.50", NULL}};
    uint64_t wanted = bins_by(_i);
    pgw_dataset *dataset;

    test_use_german_numbers();
    ASSERT_OK(ingest(&dataset));
    ck_assert_uint_eq(hash_bins(dataset), wanted);

    test_write_file("data", text, strlen(text));
    ASSERT_OK(pgw_ingest(engine, (const char *const[]){"data", NULL}, &options, NULL, NULL,
                         &dataset, &test_error));
    ck_assert_uint_eq(pgw_dataset_info(dataset)->entries, 3);
    ck_assert_ptr_nonnull(strstr(warnings, "40.7127753 and 40.7127754"));
    pgw_dataset_close(dataset);
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, every_route_gives_the_same_bins, ARROW, ROUTES);
    tcase_add_loop_test(tests, every_route_refuses_what_is_not_finite_and_says_where, ARRAY,
                        ROUTES);
    tcase_add_loop_test(tests, a_german_locale_changes_nothing, CSV, NPY);
}
