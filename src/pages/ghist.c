/* Reading and checking GHist pages. */
#include "pages/ghist.h"

uint32_t pgw_stripe_of(const pgw_binning *binning, uint32_t feature)
{
    return count_below(binning->stripe_starts + 1, 1, binning->stripes, feature + UINT64_C(1));
}

uint32_t pgw_stripe_seek_coded(const pgw_stripe *stripe, uint32_t feature)
{
    return count_below((const uint32_t *)pgw_stripe_coded(stripe),
                       sizeof(pgw_coded) / sizeof(uint32_t), stripe->coded_count, feature);
}

uint32_t pgw_stripe_seek_list(const pgw_stripe *stripe, uint32_t feature)
{
    return count_below((const uint32_t *)pgw_stripe_lists(stripe),
                       sizeof(pgw_list) / sizeof(uint32_t), stripe->list_count,
                       (uint64_t)feature << 8);
}

/* Describes the first column from these positions in the two directories on, and returns it. */
static inline uint32_t describe_at(const pgw_stripe *stripe, uint32_t coded_at, uint32_t list_at,
                                   pgw_column *column)
{
    const pgw_coded *coded = pgw_stripe_coded(stripe) + coded_at;
    uint32_t next_coded = coded_at < stripe->coded_count ? coded->feature : PGW_NONE;
    uint32_t next_list =
        list_at < stripe->list_count ? pgw_stripe_lists(stripe)[list_at].key >> 8 : PGW_NONE;

    *column = (pgw_column){.null_code = PGW_NONE};
    if (next_coded != PGW_NONE && next_coded <= next_list) {
        column->codes = (const uint8_t *)stripe + coded->offset;
        column->null_code = coded->null_code;
        column->bits = (uint8_t)coded->bits;
    }
    if (next_list != PGW_NONE && next_list <= next_coded)
        pgw_stripe_list(stripe, list_at, column);
    return MIN(next_coded, next_list);
}

/* Describes the stripe's first column from `feature` on, and returns it. */
static uint32_t describe_next(const pgw_stripe *stripe, uint32_t feature, pgw_column *column)
{
    return describe_at(stripe, pgw_stripe_seek_coded(stripe, feature),
                       pgw_stripe_seek_list(stripe, feature), column);
}

void pgw_page_column(const pgw_page *page, uint32_t feature, pgw_column *column)
{
    const pgw_page_view *view = (const pgw_page_view *)page;
    bool exists = page->kind == PGW_KIND_GHIST && feature < view->binning->cuts.features;
    const uint8_t *block = exists ? view->stripes[pgw_stripe_of(view->binning, feature)] : NULL;

    if (!block || describe_next((const pgw_stripe *)block, feature, column) != feature)
        *column = (pgw_column){.null_code = PGW_NONE};
}

void pgw_stripe_describe(const pgw_stripe *stripe, const uint32_t *features, uint32_t count,
                         pgw_column *columns)
{
    uint32_t coded_at = pgw_stripe_seek_coded(stripe, features[0]);
    uint32_t list_at = pgw_stripe_seek_list(stripe, features[0]);

    for (uint32_t i = 0; i < count; i++) {
        while (coded_at < stripe->coded_count &&
               pgw_stripe_coded(stripe)[coded_at].feature < features[i])
            coded_at++;
        if (list_at < stripe->list_count &&
            pgw_stripe_lists(stripe)[list_at].key >> 8 < features[i])
            list_at = pgw_stripe_seek_list(stripe, features[i]);
        if (describe_at(stripe, coded_at, list_at, &columns[i]) != features[i])
            columns[i] = (pgw_column){.null_code = PGW_NONE};
    }
}

/* pgw_page_columns, within a stripe. */
static uint32_t describe_run(const pgw_stripe *stripe, uint32_t begin, uint32_t end, uint32_t most,
                             uint32_t *restrict features, pgw_column *restrict columns)
{
    uint32_t coded_at = pgw_stripe_seek_coded(stripe, begin);
    uint32_t list_at = pgw_stripe_seek_list(stripe, begin);
    uint32_t found = 0;

    for (; found < most; found++) {
        features[found] = describe_at(stripe, coded_at, list_at, &columns[found]);
        if (features[found] >= end)
            break;
        __builtin_prefetch(columns[found].entries);
        coded_at += columns[found].codes != NULL;
        list_at += columns[found].entries != NULL;
    }
    return found;
}

uint32_t pgw_page_columns(const pgw_page *page, uint32_t begin, uint32_t end, uint32_t most,
                          uint32_t *features, pgw_column *columns)
{
    const pgw_page_view *view = (const pgw_page_view *)page;
    uint32_t found = 0;

    if (page->kind != PGW_KIND_GHIST)
        return 0;
    for (uint32_t i = pgw_stripe_of(view->binning, begin);
         i < view->binning->stripes && view->binning->stripe_starts[i] < end && found < most; i++)
        if (view->stripes[i])
            found += describe_run((const pgw_stripe *)view->stripes[i], begin, end, most - found,
                                  features + found, columns + found);
    return found;
}

uint32_t pgw_entries_before(const pgw_column *column, uint32_t row)
{
    uint32_t low = 0;
    uint32_t high = column->entry_count;

    while (low < high) {
        uint32_t middle = low + (high - low) / 2;

        if (pgw_column_entry(column, middle).row < row)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint32_t pgw_column_bin(const pgw_column *column, uint32_t row)
{
    uint32_t code = column->codes ? pgw_column_code(column, row) : PGW_NONE;

    if (code != column->null_code)
        return code;

    uint32_t at = pgw_entries_before(column, row);

    if (at == column->entry_count)
        return PGW_NONE;

    pgw_entry entry = pgw_column_entry(column, at);

    return entry.row == row ? entry.bin : PGW_NONE;
}

static bool codes_are_sound(const pgw_binning *binning, const pgw_stripe *stripe,
                            const pgw_coded *coded)
{
    uint32_t bins = pgw_bins_of(&binning->cuts, coded->feature);
    uint32_t padded_rows = (uint32_t)round_up(stripe->rows, 64);
    bool has_null = coded->null_code != PGW_NONE;

    if (coded->bits == 0 || coded->bits > 32 || (coded->bits & (coded->bits - 1)) != 0 ||
        coded->offset % 64 != 0 ||
        coded->offset + (uint64_t)padded_rows / 8 * coded->bits > stripe->directory_offset)
        return false;

    uint64_t code_max = (UINT64_C(1) << coded->bits) - 1;
    uint32_t allowed = has_null ? coded->null_code : bins - 1;

    if (has_null && coded->null_code > MIN(bins, code_max))
        return false;
    return code_max <= allowed ||
           binning->kernels.binning->highest_code((const uint8_t *)stripe + coded->offset,
                                                  padded_rows, coded->bits) <= allowed;
}

static bool list_is_sound(const pgw_binning *binning, const pgw_stripe *stripe, uint32_t at)
{
    pgw_column column;
    uint32_t bins = pgw_bins_of(&binning->cuts, pgw_stripe_list(stripe, at, &column));
    uint32_t next_row = 0;
    bool sound = true;

    for (uint32_t i = 0; i < column.entry_count; i++) {
        pgw_entry entry = pgw_column_entry(&column, i);

        sound &= (entry.row >= next_row) & (entry.bin < bins);
        next_row = entry.row + 1;
    }
    return sound && next_row <= stripe->rows;
}

bool pgw_stripe_is_sound(const pgw_binning *binning, uint32_t stripe, const uint8_t *block,
                         uint32_t size, uint32_t rows)
{
    const pgw_stripe *head = (const pgw_stripe *)block;
    uint32_t end = binning->stripe_starts[stripe + 1];

    if (size < sizeof *head || head->rows != rows || head->directory_offset % 8 != 0)
        return false;

    uint64_t fixed_size = head->directory_offset + head->coded_count * sizeof(pgw_coded) +
                          head->list_count * sizeof(pgw_list) + sizeof(uint64_t);

    if (fixed_size > size)
        return false;
    for (uint32_t i = 0, next = binning->stripe_starts[stripe]; i < head->coded_count; i++) {
        const pgw_coded *coded = pgw_stripe_coded(head) + i;

        if (coded->feature < next || coded->feature >= end ||
            !codes_are_sound(binning, head, coded))
            return false;
        next = coded->feature + 1;
    }
    for (uint32_t i = 0, next = binning->stripe_starts[stripe]; i < head->list_count; i++) {
        const pgw_list *list = pgw_stripe_lists(head) + i;
        uint32_t entry_bytes = list->key & 0xff;

        if (list->key >> 8 < next || list->key >> 8 >= end || entry_bytes == 0 || entry_bytes > 6 ||
            (i > 0 && list->end < list[-1].end) || list->end > size - fixed_size ||
            !list_is_sound(binning, head, i))
            return false;
        next = (list->key >> 8) + 1;
    }
    return true;
}
