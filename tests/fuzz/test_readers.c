/* The readers' fuzz targets accept every sample, and forgeries that would do harm are refused. */
#include "readers.h"
#include "support/support.h"

#include <float.h>
#include <math.h>

static const reader_target *target;
static int samples;

static void read_sample(span input)
{
    ASSERT_OK(target->read(input, &test_error));
    samples++;
}

START_TEST(samples_pass_every_reader_and_consumer)
{
    target = &reader_targets[_i];
    target->sample(read_sample);
    ck_assert_int_ge(samples, FORGERIES);
}
END_TEST

/* Overwrites part of the first forgery's index, or of its manifest if `part` is PGW_PARTS. */
static void expect_refusal(pgw_part part, ptrdiff_t offset, span change, const char *text)
{
    bool is_manifest = part == PGW_PARTS;
    span sound =
        is_manifest ? readers_forgery(0)->manifest_body : readers_forgery(0)->indexes[part];
    size_t head = is_manifest ? 1 : 2;
    uint8_t input[4096] = {0, (uint8_t)part};

    ck_assert_uint_le(head + sound.size, sizeof input);
    memcpy(input + head, sound.bytes, sound.size);
    memcpy(input + head + (offset < 0 ? sound.size : 0) + offset, change.bytes, change.size);
    target = &reader_targets[is_manifest ? READER_MANIFEST : READER_INDEX];
    ASSERT_FAILS(target->read((span){input, head + sound.size}, &test_error), PGW_ERR_DAMAGED,
                 text);
}

#define BYTES_OF(type, value) ((span){(const uint8_t *)&(type){value}, sizeof(type)})

/* The file ends with the edges of a feature whose values are 1 and 2. */
START_TEST(edges_must_rise_to_infinity)
{
    expect_refusal(PGW_PART_CUTS, -4, BYTES_OF(float, FLT_MAX), "its cuts make no sense");
    expect_refusal(PGW_PART_CUTS, -8, BYTES_OF(float, INFINITY), "its cuts make no sense");
    expect_refusal(PGW_PART_CUTS, -8, BYTES_OF(float, -INFINITY), "its cuts make no sense");
    expect_refusal(PGW_PART_CUTS, -8, BYTES_OF(float, NAN), "its cuts make no sense");
}
END_TEST

START_TEST(the_range_of_labels_must_be_finite)
{
    ptrdiff_t least = offsetof(pgw_set_facts, least);
    ptrdiff_t most = offsetof(pgw_set_facts, most);

    expect_refusal(PGW_PART_LABEL, least, BYTES_OF(float, -INFINITY), "its totals make no sense");
    expect_refusal(PGW_PART_LABEL, least, BYTES_OF(float, NAN), "its totals make no sense");
    expect_refusal(PGW_PART_LABEL, most, BYTES_OF(float, INFINITY), "its totals make no sense");
    expect_refusal(PGW_PART_LABEL, most, BYTES_OF(float, NAN), "its totals make no sense");
}
END_TEST

/* A model with such names would not load. */
START_TEST(names_must_differ)
{
    span schema = readers_forgery(0)->indexes[PGW_PART_SCHEMA];
    const uint8_t *feature = memmem(schema.bytes, schema.size, "flag", 4);
    const uint8_t *category = memmem(schema.bytes, schema.size, "york", 4);

    expect_refusal(PGW_PART_SCHEMA, feature - schema.bytes, (span){(const uint8_t *)"town", 4},
                   "a name comes twice");
    expect_refusal(PGW_PART_SCHEMA, category - schema.bytes, (span){(const uint8_t *)"bath", 4},
                   "a name comes twice");
}
END_TEST

/* The table's index ends with its place among ranks, which is all zero. */
START_TEST(a_lone_cache_has_no_rank)
{
    expect_refusal(PGW_PART_TABLE, -4, BYTES_OF(uint32_t, 1), "its rank makes no sense");
    expect_refusal(PGW_PART_TABLE, -8, BYTES_OF(uint32_t, 1), "its rank makes no sense");
    expect_refusal(PGW_PART_TABLE, -16, BYTES_OF(uint64_t, 1), "its rank makes no sense");
}
END_TEST

START_TEST(the_generation_must_have_a_next)
{
    expect_refusal(PGW_PARTS, 16, BYTES_OF(uint64_t, UINT64_MAX), "its generation makes no sense");
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_checked_fixture(tests, readers_open, readers_close);
    tcase_add_loop_test(tests, samples_pass_every_reader_and_consumer, 0, READER_TARGETS);
    tcase_add_test(tests, edges_must_rise_to_infinity);
    tcase_add_test(tests, the_range_of_labels_must_be_finite);
    tcase_add_test(tests, names_must_differ);
    tcase_add_test(tests, a_lone_cache_has_no_rank);
    tcase_add_test(tests, the_generation_must_have_a_next);
}
