/* Each instruction set's inner loops, plain C's included, against naive ones. */
#include "support/support.h"

#include "pages/vector.h"

#include <float.h>
#include <math.h>

#define ROOM 1088 /* the most values that a kernel is given */
#define GUARD 0xa5

static uint64_t seed = 1;

/* Everything that a kernel writes goes here, so that writing too much shows. */
static _Alignas(64) union {
    uint8_t bytes[ROOM * 64];
    uint32_t words[ROOM * 16];
    float floats[ROOM * 16];
    pgw_tile_row tile[ROOM * 4];
} output;

static void guard(void)
{
    memset(&output, GUARD, sizeof output);
}

static void assert_guarded_from(size_t byte)
{
    for (size_t i = byte; i < byte + 256; i++)
        ASSERT(output.bytes[i] == GUARD, "byte %zu past the end was written", i - byte);
}

/* Every short length, for the tails, and a few long ones. */
static uint32_t next_count(uint32_t count)
{
    return count + (count < 150 ? 1 : 131);
}

/* A number up to `most`, and often one of the two ends. */
static uint32_t draw(uint32_t most)
{
    uint64_t bits = test_random(&seed);

    return bits % 8 == 0 ? 0 : bits % 8 == 1 ? most : (bits >> 8) % (most + UINT64_C(1));
}

static uint32_t code_at(const uint8_t *codes, size_t index, uint32_t bits)
{
    uint32_t code = 0;

    for (size_t i = 0, bit = index * bits; i < bits; i++, bit++)
        code |= (uint32_t)(codes[bit / 8] >> bit % 8 & 1) << i;
    return code;
}

START_TEST(transpose_turns_rows_into_columns)
{
    static float values[ROOM * 15];

    for (size_t i = 0; i < LENGTH_OF(values); i++)
        values[i] = (float)i;
    for (uint32_t rows = 0; rows < ROOM; rows = next_count(rows)) {
        uint32_t columns = 1 + draw(11);
        uint32_t stride = columns + draw(3);

        guard();
        pgw_kernels_for(_i).binning->transpose(values, rows, stride, columns, output.floats);
        for (uint32_t i = 0; i < rows * columns; i++)
            ASSERT(output.floats[i] == values[i % rows * stride + i / rows], "value %u", i);
        assert_guarded_from(sizeof(float) * rows * columns);
    }
}
END_TEST

START_TEST(find_bins_counts_thresholds_not_above)
{
    static const uint32_t lengths[] = {0, 1, 2, 15, 16, 17, 127, 128, 254, 255, 256, 257, 1000};
    static const float odd[] = {NAN, -NAN, FLT_MAX, -FLT_MAX, 0.0F, -0.0F, 1e-45F, -1e-45F};
    static float values[ROOM];
    float thresholds[1000];

    for (size_t k = 0; k < LENGTH_OF(lengths); k++) {
        uint32_t length = lengths[k];
        float lowest = -floorf((float)length / 2);

        for (uint32_t i = 0; i < length; i++)
            thresholds[i] = i > 0 && i == length - 1 && k % 2 ? FLT_MAX : lowest + (float)i;
        for (uint32_t i = 0; i < ROOM; i++)
            values[i] = i % 5 ? lowest - 1 + (float)draw(2 * length + 2) / 2 : odd[i / 5 % 8];
        for (uint32_t count = 0; count < ROOM; count = next_count(count)) {
            guard();
            pgw_kernels_for(_i).binning->find_bins(values, count, thresholds, length, output.words);
            for (uint32_t i = 0; i < count; i++) {
                uint32_t bin = 0;

                while (bin < length && thresholds[bin] <= values[i])
                    bin++;
                ASSERT(output.words[i] == (isnan(values[i]) ? PGW_NONE : bin),
                       "%g got bin %u of %u", values[i], output.words[i], length + 1);
            }
            assert_guarded_from(count * sizeof(uint32_t));
        }
    }
}
END_TEST

START_TEST(bins_are_counted_limited_and_compacted)
{
    pgw_kernels kernels = pgw_kernels_for(_i);
    static uint32_t bins[ROOM];

    for (uint32_t count = 0; count < ROOM; count = next_count(count)) {
        uint32_t rarity = draw(4);
        uint32_t present = 0;
        uint32_t limit = 0;

        for (uint32_t i = 0; i < ROOM; i++)
            bins[i] = draw(rarity) || count % 7 == 0 ? test_random(&seed) >> 40 : PGW_NONE;
        guard();

        uint32_t kept = kernels.training->compact(bins, count, output.words);

        for (uint32_t i = 0; i < count; i++) {
            if (bins[i] == PGW_NONE)
                continue;
            ASSERT(output.words[present++] == i, "row %u of %u is not listed", i, count);
            limit = MAX(limit, bins[i] + 1);
        }
        assert_guarded_from((present + 16) * sizeof(uint32_t));
        ck_assert_uint_eq(kept, present);
        ck_assert_uint_eq(kernels.binning->count_equal(bins, count, PGW_NONE), count - present);
        ck_assert_uint_eq(kernels.binning->bin_limit(bins, count), limit);
    }
}
END_TEST

START_TEST(codes_are_packed_and_unpacked)
{
    pgw_kernels kernels = pgw_kernels_for(_i);
    static _Alignas(64) uint8_t codes[ROOM * 4];
    static uint32_t bins[ROOM];

    for (uint32_t bits = 1; bits <= 32; bits *= 2) {
        for (uint32_t count = 64; count <= ROOM; count += 64) {
            uint32_t code_max = draw((uint32_t)((UINT64_C(1) << bits) - 1));
            uint32_t highest = 0;

            for (uint32_t i = 0; i < ROOM; i++)
                bins[i] = count % 128 && i % 9 == 0 ? PGW_NONE : draw(code_max / 2);
            bins[count - 1] = code_max;
            guard();
            kernels.binning->pack(bins, count, bits, code_max, output.bytes);
            for (uint32_t i = 0; i < count; i++) {
                ASSERT(code_at(output.bytes, i, bits) == MIN(bins[i], code_max), "code %u", i);
                highest = MAX(highest, MIN(bins[i], code_max));
            }
            assert_guarded_from(count / 8 * bits);
            memcpy(codes, output.bytes, sizeof codes);
            ck_assert_uint_eq(kernels.binning->highest_code(codes, count, bits), highest);
            if (bits >= 8)
                continue;
            guard();
            kernels.training->unpack(codes, count, bits, output.bytes);
            for (uint32_t i = 0; i < count; i++)
                ASSERT(output.bytes[i] == MIN(bins[i], code_max), "byte %u", i);
            assert_guarded_from(count);
        }
    }
}
END_TEST

START_TEST(count_missing_tells_nan_from_infinity)
{
    const pgw_binning_kernels *kernels = pgw_kernels_for(_i).binning;
    static float values[MIB + 3];

    for (size_t i = 0; i < LENGTH_OF(values); i++)
        values[i] = i % 3 ? -FLT_MAX : NAN;
    ck_assert_uint_eq(kernels->count_missing(values, MIB + 3), divide_up(MIB + 3, 3));
    for (uint32_t count = 0; count < ROOM; count = next_count(count)) {
        float kept = values[count];

        values[count] = count % 2 ? INFINITY : -INFINITY;
        ck_assert_uint_eq(kernels->count_missing(values, count), divide_up(count, 3));
        ck_assert_uint_eq(kernels->count_missing(values, count + 1), UINT64_MAX);
        values[count] = kept;
    }
}
END_TEST

START_TEST(all_within_finds_the_one_outside)
{
    const pgw_binning_kernels *kernels = pgw_kernels_for(_i).binning;
    const float outside[] = {-1.5F, 2.5F, NAN};
    static float values[ROOM];

    for (size_t i = 0; i < ROOM; i++)
        values[i] = i % 2 ? -1 : 2;
    for (uint32_t count = 0; count < ROOM; count = next_count(count)) {
        float kept = values[count];

        values[count] = outside[count % 3];
        ck_assert(kernels->all_within(values, count, -1, 2));
        ck_assert(!kernels->all_within(values, count + 1, -1, 2));
        values[count] = kept;
    }
}
END_TEST

START_TEST(interleave_gives_each_lane_its_slot)
{
    static _Alignas(64) uint16_t codes[PGW_TILE_LANES][ROOM];
    pgw_lane lanes[PGW_TILE_LANES];

    for (uint32_t count = 64; count <= ROOM; count += 64) {
        for (uint32_t i = 0; i < PGW_TILE_LANES; i++) {
            bool wide = count % 128 && draw(1); /* bytes alone take a path of their own */
            uint16_t bins = wide ? 20000 : 256;

            for (uint32_t row = 0; row < ROOM; row++)
                codes[i][row] = wide ? draw(bins - 1) : draw(255) << 8 | draw(255);
            lanes[i] = (pgw_lane){(const uint8_t *)codes[i],
                                  (const uint8_t *)codes[i],
                                  wide,
                                  draw(1) ? bins - 1 : UINT16_MAX,
                                  bins,
                                  draw(PGW_TILE_SLOTS_MAX - bins - 1)};
        }
        guard();
        pgw_kernels_for(_i).training->interleave(lanes, count, output.tile);
        for (uint32_t i = 0; i < count * PGW_TILE_LANES; i++) {
            uint32_t row = i / PGW_TILE_LANES;
            const pgw_lane *lane = &lanes[i % PGW_TILE_LANES];
            uint32_t code = code_at(lane->codes, row, lane->wide ? 16 : 8);
            uint32_t slot = lane->first_slot + (code == lane->null_code ? lane->null_bin : code);

            ASSERT(output.tile[row].lanes[i % PGW_TILE_LANES] == 2 * slot, "row %u", row);
        }
        assert_guarded_from(count * sizeof(pgw_tile_row));
    }
}
END_TEST

START_TEST(digits_are_appended_in_each_lanes_radix)
{
    static pgw_tile_row numbers[ROOM], digits[ROOM];
    pgw_tile_row radices;

    for (uint32_t count = 64; count <= ROOM; count += 64) {
        for (uint32_t i = 0; i < PGW_TILE_LANES; i++) {
            radices.lanes[i] = 1 + draw(255);
            for (uint32_t row = 0; row < count; row++) {
                numbers[row].lanes[i] = draw(255);
                digits[row].lanes[i] = draw(255);
            }
        }
        guard();
        memcpy(output.tile, numbers, count * sizeof *numbers);
        pgw_kernels_for(_i).training->append_digits(digits, radices, count, output.tile);
        for (uint32_t row = 0; row < count; row++)
            for (uint32_t i = 0; i < PGW_TILE_LANES; i++)
                ASSERT(output.tile[row].lanes[i] ==
                           numbers[row].lanes[i] * radices.lanes[i] + digits[row].lanes[i],
                       "row %u, lane %u", row, i);
        assert_guarded_from(count * sizeof(pgw_tile_row));
    }
}
END_TEST

START_TEST(accumulate_adds_to_the_lanes_in_use)
{
    static pgw_pair sums[PGW_TILE_SLOTS_MAX], expected[PGW_TILE_SLOTS_MAX], pairs[ROOM];
    static pgw_tile_row tile[ROOM];

    for (uint32_t row = 0; row < ROOM; row++) {
        pairs[row] = (pgw_pair){(int64_t)test_random(&seed) / 65536, draw(UINT32_MAX)};
        for (uint32_t i = 0; i < PGW_TILE_LANES; i++)
            tile[row].lanes[i] = 2 * draw(PGW_TILE_SLOTS_MAX - 1);
    }
    for (uint32_t count = 0; count < ROOM; count = next_count(count)) {
        uint32_t lanes = 1 + count % PGW_TILE_LANES;

        pgw_kernels_for(_i).training->accumulate(tile, pairs, count, lanes, sums, sums, draw(64));
        for (uint32_t i = 0; i < count * lanes; i++) {
            expected[tile[i / lanes].lanes[i % lanes] / 2].grad += pairs[i / lanes].grad;
            expected[tile[i / lanes].lanes[i % lanes] / 2].hess += pairs[i / lanes].hess;
        }
        ASSERT(memcmp(sums, expected, sizeof sums) == 0, "%u rows, %u lanes", count, lanes);
    }
}
END_TEST

START_TEST(route_and_match_see_only_their_node)
{
    const pgw_training_kernels *kernels = pgw_kernels_for(_i).training;
    static _Alignas(64) uint8_t codes[ROOM], nodes[ROOM];

    for (uint32_t count = 64; count <= ROOM; count += 64) {
        uint8_t node = draw(253);
        uint8_t left = node + 1 + draw(253 - node);
        pgw_byte_split split = {node, draw(255), draw(255), left + draw(1), left + 1};

        guard();
        for (uint32_t row = 0; row < count; row++) {
            codes[row] = draw(255);
            output.bytes[row] = nodes[row] = draw(1) ? node : draw(255);
        }
        kernels->route(codes, count, split, output.bytes);
        for (uint32_t row = 0; row < count; row++) {
            uint8_t child =
                (codes[row] + split.shift) % 256 <= split.last_below ? split.below_child : left + 1;
            bool matched = kernels->match(nodes + row / 64 * 64, node) >> row % 64 & 1;

            ASSERT(output.bytes[row] == (nodes[row] == node ? child : nodes[row]), "row %u", row);
            ASSERT(matched == (nodes[row] == node), "row %u is matched wrongly", row);
        }
        assert_guarded_from(count);
    }
}
END_TEST

void test_suite(TCase *tests)
{
    const TTest *all[] = {
        transpose_turns_rows_into_columns,      find_bins_counts_thresholds_not_above,
        bins_are_counted_limited_and_compacted, codes_are_packed_and_unpacked,
        count_missing_tells_nan_from_infinity,  interleave_gives_each_lane_its_slot,
        accumulate_adds_to_the_lanes_in_use,    route_and_match_see_only_their_node,
        all_within_finds_the_one_outside,       digits_are_appended_in_each_lanes_radix,
    };

    for (int isa = PGW_ISA_PLAIN; isa <= PGW_ISA_AVX512; isa++)
        for (size_t i = 0; i < LENGTH_OF(all) && test_isa_supported(isa); i++)
            tcase_add_loop_test(tests, all[i], isa, isa + 1);
}
