#include "dataset/edit/drift.h"

#include "dataset/edit/edit.h"
#include "dataset/scan/iter.h"
#include "dataset/table/dataset.h"
#include "input/source/text.h"

#include <math.h>
#include <stdio.h>

#define SAMPLE_ROWS 32768
#define COLUMNS_NAMED 5

/* Shares of the rows that are worth a warning, beyond what chance explains. */
#define CROWDED_SHARE 0.2
#define CHANGED_SHARE 0.5 /* with new categories; or that became missing, or ceased to be */

typedef struct tally {
    double weight;
    double squares; /* of the weights */
    double unknown; /* the weight of categories that the cuts lack */

    /* A running vote for the first bin's commonest value, whose weight is at least `lead`. */
    double lead;
    float leader;
} tally;

typedef struct survey {
    const pgw_info *old;
    const pgw_info *added;
    uint64_t cut_rows; /* as in the old history */
    tally *features;
    double *bins;
} survey;

static void vote(tally *feature, float value, double weight)
{
    feature->lead += value == feature->leader ? weight : -weight;
    if (feature->lead < 0) {
        feature->lead = -feature->lead;
        feature->leader = value;
    }
}

static void count_value(survey *self, uint32_t feature, float value, double weight)
{
    const pgw_cuts *cuts = self->old->cuts;
    const float *edges = cuts->values + cuts->offsets[feature];
    tally *sums = &self->features[feature];
    uint32_t bin = 0;

    sums->weight += weight;
    sums->squares += weight * weight;
    if (pgw_schema_is_categorical(self->old->schema, feature)) {
        sums->unknown += value >= (float)pgw_bins_of(cuts, feature) ? weight : 0;
        return;
    }
    for (uint32_t end = pgw_bins_of(cuts, feature) - 1; bin < end;) {
        uint32_t middle = bin + (end - bin) / 2;

        if (edges[middle] <= value)
            bin = middle + 1;
        else
            end = middle;
    }
    if (bin == 0)
        vote(sums, value, weight);
    if (bin == 0 || value != edges[bin - 1])
        self->bins[cuts->offsets[feature] + bin] += weight;
}

static pgw_status survey_window(void *context, const pgw_window *window, pgw_error *error)
{
    survey *self = context;
    const pgw_page *page = window->pages[0];

    (void)error;
    for (uint32_t row = 0; row < page->rows; row++) {
        uint64_t number = page->base_row + row;

        if (pgw_hash(&number, sizeof number, 0) % self->added->rows >= SAMPLE_ROWS)
            continue;

        pgw_raw_row raw = pgw_raw_row_of(&page->sparse, row);

        for (uint32_t i = 0; i < raw.count; i++)
            if (!isnan(raw.values[i]))
                count_value(self, raw.features ? raw.features[i] : i, raw.values[i],
                            page->weights ? page->weights[row] : 1);
    }
    return PGW_OK;
}

/* What chance hardly ever adds to a share, between samples of these sizes. */
static double chance(double count, double other_count)
{
    return 2 / sqrt(count) + 2 / sqrt(other_count);
}

static double crowding(const survey *self, uint32_t feature, double fair_share)
{
    const pgw_cuts *cuts = self->old->cuts;
    const tally *sums = &self->features[feature];
    const double *bins = self->bins + cuts->offsets[feature];
    double run = 0;
    double most = 0;

    for (uint32_t bin = 0; bin < pgw_bins_of(cuts, feature); bin++) {
        run = MAX(run, 0) + (bins[bin] - (bin ? 0 : sums->lead)) / sums->weight - fair_share;
        most = MAX(most, run);
    }
    return most;
}

/* Describes how a feature has drifted, if it has. */
static bool has_drifted(const survey *self, uint32_t feature, char *text, size_t size)
{
    const pgw_info *old = self->old;
    const tally *sums = &self->features[feature];
    double old_rows = (double)old->rows;
    double had = (double)old->feature_entries[feature] / old_rows;
    double has = (double)self->added->feature_entries[feature] / (double)self->added->rows;

    if (fabs(has - had) > CHANGED_SHARE + chance((double)self->added->rows, old_rows) / 2) {
        snprintf(text, size, "%.0f%% missing, was %.0f%%", 100 - 100 * has, 100 - 100 * had);
        return true;
    }
    if (sums->squares == 0 || had == 0)
        return false;

    uint64_t cut_rows = self->cut_rows;
    double bins = pgw_bins_of(old->cuts, feature);
    double values = MAX(1, had * (cut_rows ? (double)cut_rows : old_rows)); /* behind the cuts */
    double noise = chance(sums->weight * sums->weight / sums->squares, values);

    if (pgw_schema_is_categorical(old->schema, feature)) {
        double share = sums->unknown / sums->weight;

        /* Where the old rows kept bringing new names, so will these. */
        snprintf(text, size, "%.0f%% in new categories", 100 * share);
        return share > CHANGED_SHARE + bins / (had * old_rows) + noise;
    }

    /* Of the rows behind cuts from elsewhere, only that they filled the bins is known. */
    double share = crowding(self, feature, 1 / (cut_rows ? MIN(values, old->cuts->max_bin) : bins));

    snprintf(text, size, "%.0f%% out of place", 100 * share);
    return share > CROWDED_SHARE + noise;
}

static void describe(const survey *self, bool can_recut, pgw_error *drift)
{
    uint32_t count = 0;

    for (uint32_t feature = 0; feature < self->added->features; feature++) {
        const char *name = pgw_schema_name(self->added->schema, feature);
        pgw_quoted shown;
        char how[64];

        if (!has_drifted(self, feature, how, sizeof how) || ++count > COLUMNS_NAMED)
            continue;
        if (name)
            shown = pgw_quote(span_of(name));
        else
            snprintf(shown.text, sizeof shown.text, "feature %u", feature);
        pgw_error_set(drift, PGW_OK, "%s%s %s (%s)", drift->message,
                      count == 1 ? "the new rows have drifted from the cuts in" : ",", shown.text,
                      how);
    }
    if (count > COLUMNS_NAMED)
        pgw_error_set(drift, PGW_OK, "%s and %u more", drift->message, count - COLUMNS_NAMED);
    if (count > 0 && can_recut)
        pgw_error_set(drift, PGW_OK, "%s; `pagewood recut` makes the cuts afresh", drift->message);
}

pgw_status pgw_measure_drift(const pgw_dataset *old, pgw_dataset *added, pgw_error *drift,
                             pgw_error *error)
{
    static const char what[] = "measuring drift";
    const pgw_info *info = pgw_dataset_info(old);
    PGW_AUTO(pgw_free) tally *features = NULL;
    PGW_AUTO(pgw_free) double *bins = NULL;

    PGW_TRY(pgw_alloc(info->engine, &features, info->features, sizeof *features, what, error));
    PGW_TRY(pgw_alloc(info->engine, &bins, info->cuts->offsets[info->cuts->features], sizeof *bins,
                      what, error));

    survey self = {info, pgw_dataset_info(added), pgw_dataset_table(old)->history.cut_rows,
                   features, bins};

    PGW_TRY(pgw_walk(added, (pgw_iter_options){PGW_KIND_SPARSE, .weights = true}, 1, what,
                     survey_window, &self, error));
    describe(&self, pgw_has_raw_pages(old), drift);
    return PGW_OK;
}
