/* From bins back to values, each of which has that bin again; pgw_page_value has the rule. */
#include "pages/convert.h"

#include "pages/unpack.h"

#include <math.h>

/* Gives the values that stand for some bins of a feature. */
static void represent(const pgw_binning *binning, uint32_t feature, const uint32_t *bins,
                      uint32_t count, float *values)
{
    const float *edges = binning->cuts.values + binning->cuts.offsets[feature];

    if (pgw_bins_of(&binning->cuts, feature) == 1 ||
        pgw_schema_is_categorical(binning->schema, feature)) {
        for (uint32_t i = 0; i < count; i++)
            values[i] = (float)bins[i];
        return;
    }

    float lowest = nextafterf(edges[0], -INFINITY);

    for (uint32_t i = 0; i < count; i++)
        values[i] = bins[i] ? edges[bins[i] - 1] : lowest;
}

/* Leaves each row's start in the offset after its own, which filling the row moves to its end. */
static void start_rows(const pgw_page *from, uint32_t *cursors)
{
    pgw_scan scan;

    for (pgw_scan_begin(&scan, from, 0, PGW_NONE); pgw_scan_next(&scan);)
        for (uint32_t i = 0; i < scan.count; i++)
            cursors[scan.rows[i]]++;
    for (uint32_t row = 0, start = 0; row < from->rows; row++) {
        start += cursors[row];
        cursors[row] = start - cursors[row];
    }
}

pgw_status pgw_represent_page(pgw_engine *engine, const pgw_page *from, pgw_output *output,
                              pgw_error *error)
{
    const pgw_binning *binning = pgw_view_of(from)->binning;
    uint32_t width = binning->cuts.features;
    uint64_t entries = pgw_page_decode(from, NULL, NULL);
    float values[PGW_SCAN_RUN];
    pgw_sparse_draft draft;
    pgw_scan scan;

    PGW_TRY(pgw_sparse_begin(output, engine, from->rows, width, entries, &draft, error));
    if (draft.offsets)
        start_rows(from, draft.offsets + 1);
    for (pgw_scan_begin_bands(&scan, from, entries); pgw_scan_next(&scan);) {
        represent(binning, scan.feature, scan.bins, scan.count, values);
        for (uint32_t i = 0; i < scan.count; i++) {
            size_t row = scan.rows[i];
            size_t at = draft.offsets ? draft.offsets[row + 1]++ : row * width + scan.feature;

            draft.values[at] = values[i];
            if (draft.offsets)
                draft.indices[at] = scan.feature;
        }
    }
    return PGW_OK;
}

float pgw_page_value(const pgw_page *page, uint32_t row, uint32_t feature)
{
    if (page->kind == PGW_KIND_SPARSE && row < page->rows && !page->device_blocks) {
        const float *raw = pgw_sparse_find(&page->sparse, row, feature);

        return raw ? *raw : NAN;
    }

    uint32_t bin = pgw_page_bin(page, row, feature);
    float value = NAN;

    if (bin != PGW_NONE)
        represent(pgw_view_of(page)->binning, feature, &bin, 1, &value);
    return value;
}
