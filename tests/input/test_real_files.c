/* Public data sets, which are not part of the repository. The figures are from their notes. */
#include "input/table.h"

#include <jansson.h>
#include <math.h>
#include <stdio.h>

static void read_file(const char *name, pgw_file_options options, uint64_t rows, uint32_t features)
{
    const char *path = test_data_path(name);

    ck_assert_msg(path, "%s is absent", name);
    ASSERT_OK(READ(.paths = LIST(path), .options = options));
    ck_assert_uint_eq(result.rows, rows);
    ck_assert_uint_eq(result.features, features);
}

static uint64_t count_label(float label)
{
    uint64_t count = 0;

    for (uint64_t row = 0; row < result.rows; row++)
        count += result.labels[row] == label;
    return count;
}

static uint64_t count_queries(void)
{
    uint64_t count = 1;

    for (uint64_t row = 1; row < result.rows; row++)
        count += result.qids[row] != result.qids[row - 1];
    return count;
}

static uint32_t levels(const char *name)
{
    return pgw_schema_categories(result.schema, pgw_schema_find(result.schema, name));
}

START_TEST(headerless_tables)
{
    read_file("higgs_7k.tsv.gz", (pgw_file_options){.label = "0"}, 7000, 28);
    ck_assert(count_label(1) == 3716 && result.entries == 7000 * 28);
    read_file("letter-recognition.data.gz", (pgw_file_options){.label = "0"}, 20000, 16);
    ck_assert_uint_eq(pgw_schema_categories(result.schema, PGW_LABEL), 26);
}
END_TEST

START_TEST(named_tables)
{
    read_file("diamonds.csv.gz", (pgw_file_options){.label = "price"}, 53940, 9);
    ck_assert(levels("cut") == 5 && levels("color") == 7 && levels("clarity") == 8);
    read_file("veterans_lung_cancer.csv.gz", (pgw_file_options){.missing = LIST("inf")}, 137, 13);
    ck_assert_uint_eq(result.entries, 137 * 13 - 9);
    read_file("veterans_lung_cancer.csv.gz",
              (pgw_file_options){.label_lower_bound = "0", .label_upper_bound = "1"}, 137, 11);

    uint32_t censored = 0;

    for (uint64_t row = 0; row < result.rows; row++)
        censored += result.upper_bounds[row] == INFINITY;
    ck_assert_uint_eq(censored, 9);
}
END_TEST

START_TEST(flights)
{
    const char *name = "nycflights13_flights.csv.gz";

    read_file(name, (pgw_file_options){0}, 336776, 19);
    ck_assert_uint_eq(result.entries, 336776 * 19 - 2 * 9430 - 8713 - 2 * 8255 - 2512);
    ck_assert(levels("carrier") == 16 && levels("tailnum") == 4043 && levels("dest") == 105 &&
              levels("origin") == 3);
    ck_assert_ptr_nonnull(strstr(result.notes, "dates, as seconds since 1970: \"time_hour\"\n"));
    ASSERT_NO_WARNING();
    read_file(name, (pgw_file_options){.label = "arr_delay", .drop_unlabeled = true}, 327346, 18);
    ASSERT_WARNED("dropped 9430 rows");
}
END_TEST

START_TEST(sparse_files)
{
    read_file("agaricus.txt.train.gz", (pgw_file_options){0}, 6513, 127);
    ck_assert(count_label(1) == 3140 && result.entries == 143286);
    read_file("reuters_acq_train.dat.gz", (pgw_file_options){0}, 2000, 9948);
    ck_assert(count_label(-1) == 1000 && result.entries == 94790);
    read_file("mq2008_fold1_train.txt.gz", (pgw_file_options){0}, 9630, 47);
    ck_assert_uint_eq(result.entries, 442980);
    ck_assert_uint_eq(count_queries(), 471);
    read_file("mq2008_fold1_test.txt.gz", (pgw_file_options){0}, 2874, 47);
    ck_assert_uint_eq(count_queries(), 156);
}
END_TEST

static const char *const spectrum_cases[] = {
    "comma_in_quotes", "empty",       "empty_crlf", "escaped_quotes",      "json", "newlines",
    "newlines_crlf",   "simple_crlf", "simple",     "quotes_and_newlines", "utf8",
};

static const char *cell_text(uint64_t row, const char *column)
{
    uint32_t feature = pgw_schema_find(result.schema, column);

    ck_assert_uint_ne(feature, PGW_NONE);
    for (uint64_t i = result.offsets[row]; i < result.offsets[row + 1]; i++)
        if (result.indices[i] == feature)
            return pgw_schema_category(result.schema, feature, (uint32_t)result.values[i]);
    return "";
}

START_TEST(csv_spectrum)
{
    const char *columns[8] = {0};
    uint32_t count = 0;
    char name[100];
    const char *key;
    json_t *value;

    snprintf(name, sizeof name, "csv-spectrum/json/%s.json", spectrum_cases[_i]);

    json_t *records = json_load_file(test_data_path(name), 0, NULL);

    json_object_foreach(json_array_get(records, 0), key, value)
    {
        columns[count++] = key;
    }
    snprintf(name, sizeof name, "csv-spectrum/csvs/%s.csv", spectrum_cases[_i]);
    read_file(name, (pgw_file_options){.categorical = columns}, json_array_size(records), count);
    for (size_t row = 0; row < result.rows; row++)
        for (uint32_t i = 0; i < count; i++)
            ck_assert_str_eq(
                cell_text(row, columns[i]),
                json_string_value(json_object_get(json_array_get(records, row), columns[i])));
    json_decref(records);
}
END_TEST

void test_suite(TCase *tests)
{
    test_require(test_data_path("csv-spectrum"), "the real tables");
    tcase_add_checked_fixture(tests, NULL, forget_table);
    tcase_add_test(tests, headerless_tables);
    tcase_add_test(tests, named_tables);
    tcase_add_test(tests, flights);
    tcase_add_test(tests, sparse_files);
    tcase_add_loop_test(tests, csv_spectrum, 0, LENGTH_OF(spectrum_cases));
}
