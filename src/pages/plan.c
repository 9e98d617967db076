/* How a dataset's features are dealt into blocks, for each binned kind. */
#include "pages/columns.h"
#include "pages/convert.h"
#include "pages/ellpack.h"

/* Large enough to read and checksum efficiently, small enough to leave unwanted features out. */
#define STRIPE_BYTES (48 * KIB)

pgw_status pgw_binning_choose_stripes(pgw_engine *engine, pgw_binning *binning,
                                      const uint64_t *entries, uint64_t rows, uint64_t pages,
                                      pgw_error *error)
{
    uint32_t features = binning->cuts.features;
    uint64_t bytes = 0;

    binning->stripes = 0;
    for (uint32_t feature = 0; feature < features; feature++) {
        uint64_t coded = rows * bit_length(pgw_bins_of(&binning->cuts, feature) - 1) / 8;
        uint32_t end = feature + 1;

        bytes += MIN(coded, 3 * entries[feature]);
        if (end == features || (end % PGW_TILE_LANES == 0 && bytes >= STRIPE_BYTES * pages)) {
            PGW_TRY(pgw_grow(engine, &binning->stripe_starts, binning->stripes + 2,
                             sizeof(uint32_t), "the page index", error));
            binning->stripe_starts[++binning->stripes] = end;
            bytes = 0;
        }
    }
    return PGW_OK;
}

/*
 * Whether Ellpack pages give a feature a place in every row: if that is no larger than listing its
 * values, or if half of the rows have it, since the slots of a list are seldom all full either.
 */
static bool deserves_place(const pgw_cuts *cuts, uint32_t feature, uint64_t entries, uint64_t rows)
{
    uint32_t bins = pgw_bins_of(cuts, feature);
    uint32_t listed_bits = bit_length(cuts->features) + bit_length(bins - 1);

    return 2 * entries >= rows || rows * bit_length(bins) <= entries * listed_bits;
}

pgw_status pgw_binning_plan(pgw_engine *engine, pgw_binning *binning, const uint64_t *entries,
                            uint64_t rows, uint64_t pages, pgw_error *error)
{
    binning->dense_count = 0;
    for (uint32_t feature = 0; feature < binning->cuts.features; feature++) {
        if (deserves_place(&binning->cuts, feature, entries[feature], rows)) {
            PGW_TRY(pgw_grow(engine, &binning->dense_features, binning->dense_count + 1,
                             sizeof(uint32_t), "the page index", error));
            binning->dense_features[binning->dense_count++] = feature;
        }
    }
    return pgw_binning_choose_stripes(engine, binning, entries, rows, pages, error);
}

static bool rise(const uint32_t *numbers, uint64_t count)
{
    bool rising = true;

    for (uint64_t i = 1; i < count; i++)
        rising &= numbers[i - 1] < numbers[i];
    return rising;
}

bool pgw_binning_plan_is_sound(const pgw_binning *binning)
{
    uint32_t features = binning->cuts.features;
    uint32_t dense_count = binning->dense_count;

    if (binning->stripes == 0)
        return dense_count == 0;
    return binning->stripe_starts[0] == 0 && binning->stripe_starts[binning->stripes] == features &&
           rise(binning->stripe_starts, binning->stripes + UINT64_C(1)) &&
           rise(binning->dense_features, dense_count) &&
           (dense_count == 0 || binning->dense_features[dense_count - 1] < features);
}

static uint32_t count_stripes(const pgw_binning *binning)
{
    return binning->stripes;
}

static void select_stripes(const pgw_binning *binning, const bool *features, bool *blocks)
{
    const uint32_t *starts = binning->stripe_starts;

    for (uint32_t i = 0; i < binning->stripes; i++)
        blocks[i] = memchr(features + starts[i], true, starts[i + 1] - starts[i]) != NULL;
}

static uint32_t count_ellpack_blocks(const pgw_binning *binning)
{
    return pgw_ellpack_last(binning) + 1;
}

static void select_ellpack_blocks(const pgw_binning *binning, const bool *features, bool *blocks)
{
    uint32_t last = pgw_ellpack_last(binning);
    uint32_t rank = 0;

    memset(blocks, false, last + 1);
    for (uint32_t feature = 0; feature < binning->cuts.features; feature++) {
        bool dense = rank < binning->dense_count && binning->dense_features[rank] == feature;

        blocks[dense ? rank++ / PGW_ELLPACK_COLUMNS : last] |= features[feature];
    }
}

const pgw_layout *pgw_layout_of(pgw_kind kind)
{
    static const pgw_layout layouts[] = {
        [PGW_KIND_GHIST] = {count_stripes, select_stripes, pgw_stripe_is_sound},
        [PGW_KIND_COLUMNS] = {count_stripes, select_stripes, pgw_matrix_is_sound},
        [PGW_KIND_ELLPACK] = {count_ellpack_blocks, select_ellpack_blocks, pgw_ellpack_is_sound},
    };

    return (size_t)kind < LENGTH_OF(layouts) && layouts[kind].blocks ? &layouts[kind] : NULL;
}
