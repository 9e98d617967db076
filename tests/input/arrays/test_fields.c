/* The metadata of batches, as the sink gets it. */
#include "input/arrays/gathered.h"

/* Rows of one feature, all zero. */
#define PUSH_ROWS(rows, ...)                                                                       \
    PUSH(rows, 1, ARRAY(float, 0), .strides = ARRAY(int64_t, 0, 0), FIELDS(__VA_ARGS__))

#define REFUSES(text, rows, ...)                                                                   \
    do {                                                                                           \
        start();                                                                                   \
        ASSERT_FAILS(PUSH_ROWS(rows, __VA_ARGS__), PGW_ERR_INPUT, text);                           \
    } while (0)

static void start(void)
{
    gather_start(1, NULL, false);
}

static pgw_status end(void)
{
    float *weights;
    pgw_status status = pgw_batches_end(gathered.batches, &weights, &test_error);

    ck_assert_ptr_null(weights);
    return status;
}

static void assert_qids(const uint64_t *wanted, size_t count)
{
    ck_assert_uint_eq(gathered.rows, count);
    for (size_t row = 0; row < count; row++)
        ck_assert_uint_eq(gathered.qids[row], wanted[row]);
}

#define ASSERT_QIDS(...)                                                                           \
    assert_qids(ARRAY(uint64_t, __VA_ARGS__), LENGTH_OF(ARRAY(uint64_t, __VA_ARGS__)))

START_TEST(fields_have_any_type_and_stride)
{
    ASSERT_OK(PUSH_ROWS(2,
                        {"label", ARRAY(int16_t, 1, 4, 2, 5, 3, 6), 2, 3, PGW_TYPE_INT16,
                         .strides = ARRAY(int64_t, 2, 4)},
                        {"base_margin", ARRAY(double, 1, 2, 3, 4), 2, 2, .type = PGW_TYPE_FLOAT64},
                        {"weight", ARRAY(float, 7), 2, .strides = ARRAY(int64_t, 0)},
                        FIELD("label_lower_bound", float, -INFINITY, NAN),
                        {"label_upper_bound", ARRAY(double, 1e300, 1), 2, .type = PGW_TYPE_FLOAT64},
                        {"qid", ARRAY(int32_t, -1, 5), 2, .type = PGW_TYPE_INT32}));
    ck_assert_uint_eq(gathered.last.targets, 3);
    ck_assert_uint_eq(gathered.last.margin_width, 2);
    ASSERT_FLOATS(gathered.labels, 6, "1,2,3,4,5,6");
    ASSERT_FLOATS(gathered.base_margins, 4, "1,2,3,4");
    ASSERT_FLOATS(gathered.weights, 2, "7,7");
    ASSERT_FLOATS(gathered.lower_bounds, 2, "-inf,");
    ASSERT_FLOATS(gathered.upper_bounds, 2, "inf,1");
    ASSERT_QIDS(UINT64_MAX, 5);
}

START_TEST(wrong_fields_are_refused)
{
    const float one[] = {1};

    REFUSES("batch 0: the field \"labels\" is unknown", 1, FIELD("labels", float, 1));
    REFUSES("\"weight\" is given twice", 1, FIELD("weight", float, 1), FIELD("weight", float, 1));
    REFUSES("batch 0: the field \"label\" has 1 values for 2 rows", 2, FIELD("label", float, 1));
    REFUSES("\"label\" has 1 values for 0 rows", 0, FIELD("label", float, 1));
    REFUSES("\"qid\" has 2 values for 1 rows", 1, FIELD("qid", uint64_t, 1, 1));
    REFUSES("batch 0: field 0 has no name", 1, {.values = one});
    REFUSES("\"label\" lacks its values", 1, {"label", .count = 1});
    REFUSES("\"label\" has an unknown type", 1, {"label", one, 1, .type = 99});
    REFUSES("width of 4097, and the limit is 4096", 1, {"label", one, 1, .width = 4097});
    REFUSES("\"weight\" has a width of 2", 1, {"weight", one, 1, .width = 2});
    REFUSES("\"qid\" must have an integer type", 1, {"qid", one, 1, .type = PGW_TYPE_FLOAT32});
    REFUSES("\"group\" must have an integer type", 1, {"group", one, 1, .type = PGW_TYPE_FLOAT32});
    REFUSES("\"qid\" or \"group\", not both", 1, FIELD("qid", uint64_t, 1),
            FIELD("group", uint32_t, 1));
    REFUSES("\"weight\" or \"group_weight\", not both", 1, FIELD("group", uint32_t, 1),
            FIELD("weight", float, 1), FIELD("group_weight", float, 1));
    ASSERT_FAILS(PUSH(1, 1, one, .labels = one, FIELDS(FIELD("label", float, 1))), PGW_ERR_INPUT,
                 "batch 1: the field \"label\" is given twice");
}

START_TEST(groups_span_batches_and_empty_ones_are_passed_over)
{
    ASSERT_OK(PUSH_ROWS(3, FIELD("group", uint32_t, 0, 2, 0, 4, 0),
                        FIELD("group_weight", float, 9, 1, 9, 2, 9)));
    ASSERT_FAILS(end(), PGW_ERR_INPUT, "batch 0: its last group lacks 3 rows");
    ASSERT_OK(PUSH(.rows = 0));
    ASSERT_OK(PUSH_ROWS(2, {.name = "group"}, {.name = "group_weight"}));
    ASSERT_OK(PUSH_ROWS(2, FIELD("group", uint32_t, 1), FIELD("group_weight", float, 3)));
    ASSERT_OK(end());
    ASSERT_QIDS(0, 0, 1, 1, 1, 1, 2);
    ASSERT_FLOATS(gathered.weights, 7, "1,1,2,2,2,2,3");
}

START_TEST(a_qid_that_goes_on_takes_no_new_weight)
{
    const uint64_t large = (UINT64_C(1) << 63) + 1;

    ASSERT_OK(
        PUSH_ROWS(3, FIELD("qid", uint64_t, 0, large, large), FIELD("group_weight", float, 1, 2)));
    ASSERT_OK(PUSH_ROWS(2, FIELD("qid", uint64_t, large, 3), FIELD("group_weight", float, 4)));
    ASSERT_QIDS(0, large, large, large, 3);
    ASSERT_FLOATS(gathered.weights, 5, "1,2,2,2,4");
    ASSERT_FAILS(PUSH_ROWS(1, FIELD("qid", uint64_t, 3), FIELD("group_weight", float, 4)),
                 PGW_ERR_INPUT, "batch 2: the field \"group_weight\" has 1 values for 0 groups");
    ASSERT_FAILS(PUSH_ROWS(1, FIELD("group", uint32_t, 1)), PGW_ERR_INPUT,
                 "batch 3: give the field \"qid\" or \"group\"");
}

START_TEST(groups_span_the_chunks_of_a_batch)
{
    ASSERT_OK(PUSH_ROWS(300000, FIELD("group", uint32_t, 100000, 199999, 1),
                        FIELD("group_weight", float, 1, 2, 3)));
    ck_assert_uint_ge(gathered.chunks, 3);
    for (uint64_t row = 0; row < 300000; row++) {
        uint64_t group = (row >= 100000) + (row == 299999);

        ASSERT(gathered.qids[row] == group && gathered.weights[row] == (float)group + 1,
               "row %d is in another group", (int)row);
    }
}

START_TEST(wrong_groups_are_refused)
{
    REFUSES("batch 0: the groups cover 2 of its 3 rows", 3, FIELD("group", uint32_t, 1, 1));
    REFUSES("batch 0: group 1 would start at row 3", 3, FIELD("group", uint32_t, 3, 1));
    REFUSES("group 0 would start at row 0", 0, FIELD("group", uint32_t, 1));
    REFUSES("group 0 has a negative size", 1,
            {"group", ARRAY(int8_t, -1), 1, .type = PGW_TYPE_INT8});
    REFUSES("has 1 values for 2 groups", 2, FIELD("group", uint32_t, 1, 1),
            FIELD("group_weight", float, 1));
    REFUSES("needs \"group\" or \"qid\"", 1, FIELD("group_weight", float, 1));
}

START_TEST(feature_weights_follow_the_names)
{
    pgw_batch early = {0, 3, FIELDS(FIELD("feature_weights", float, 3, 1, 0)),
                       .names = NAMES("c", "a", "b")};
    float *weights;

    gather_start(3, NAMES("a", "b", "c"), false);
    ASSERT_OK(pgw_batches_push(gathered.batches, &early, _i ? gathered.schema : NULL, false,
                               &test_error));
    ASSERT_OK(PUSH(1, 3, ARRAY(float, 0, 0, 0), FIELDS(FIELD("feature_weights", float, 1, 0, 3))));
    ASSERT_OK(push_batch(early));
    ASSERT_FAILS(PUSH(FIELDS(FIELD("feature_weights", float, 1, 2, 3))), PGW_ERR_INPUT,
                 "batch 3, feature 1: its weight differs");
    ASSERT_OK(pgw_batches_end(gathered.batches, &weights, &test_error));
    ASSERT_FLOATS(weights, 3, "1,0,3");
    pgw_free(weights);
}

START_TEST(wrong_feature_weights_are_refused)
{
    pgw_batch early = {FIELDS(FIELD("feature_weights", float, 1, 1))};

    ASSERT_OK(pgw_batches_push(gathered.batches, &early, NULL, false, &test_error));
    ASSERT_FAILS(PUSH(1, 1, .values = ARRAY(float, 0)), PGW_ERR_INPUT,
                 "batch 0 has 2 features, not 1");
    REFUSES("has 2 values for 1 features", 1, FIELD("feature_weights", float, 1, 1));
    REFUSES("feature 0: its weight is negative", 1, FIELD("feature_weights", float, -1));
    REFUSES("not a finite number", 1, FIELD("feature_weights", float, NAN));
}

START_TEST(fields_can_come_alone)
{
    pgw_batch batch = {2, .labels = ARRAY(float, 1, 2)};

    ASSERT_OK(pgw_batches_push(gathered.batches, &batch, gathered.schema, true, &test_error));
    ck_assert_uint_eq(gathered.last.features, 0);
    ASSERT_FLOATS(gathered.labels, 2, "1,2");
    batch.values = batch.labels;
    ASSERT_FAILS(pgw_batches_push(gathered.batches, &batch, gathered.schema, true, &test_error),
                 PGW_ERR_INPUT, "batch 1 has values");
}

void test_suite(TCase *tests)
{
    tcase_add_checked_fixture(tests, start, gather_end);
    tcase_add_test(tests, fields_have_any_type_and_stride);
    tcase_add_test(tests, wrong_fields_are_refused);
    tcase_add_test(tests, groups_span_batches_and_empty_ones_are_passed_over);
    tcase_add_test(tests, a_qid_that_goes_on_takes_no_new_weight);
    tcase_add_test(tests, groups_span_the_chunks_of_a_batch);
    tcase_add_test(tests, wrong_groups_are_refused);
    tcase_add_loop_test(tests, feature_weights_follow_the_names, 0, 2);
    tcase_add_test(tests, wrong_feature_weights_are_refused);
    tcase_add_test(tests, fields_can_come_alone);
}
