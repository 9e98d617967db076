/* The public face of the host's histograms and subsets. */
#include "dataset/table/dataset.h"
#include "pages/histogram.h"
#include "pages/subset.h"

uint64_t pgw_histogrammer_bytes_min(const pgw_dataset *dataset)
{
    return pgw_histogrammer_least(&dataset->info);
}

uint64_t pgw_histogrammer_bytes_max(const pgw_dataset *dataset)
{
    return dataset->info.cuts ? pgw_histogrammer_most(&dataset->info, pgw_binning_of(dataset))
                              : pgw_histogrammer_least(&dataset->info);
}

pgw_status pgw_histogrammer_create(const pgw_dataset *dataset, uint64_t bytes_max,
                                   pgw_histogrammer **histogrammer, pgw_error *error)
{
    *histogrammer = NULL;
    PGW_TRY(pgw_require_cuts(dataset, error));
    return pgw_histogrammer_make(&dataset->info, pgw_binning_of(dataset), bytes_max, histogrammer,
                                 error);
}

uint64_t pgw_subset_bytes(const pgw_dataset *dataset, double row_share, double bin_share,
                          uint32_t row_bytes)
{
    return pgw_subset_estimate(&dataset->info, pgw_binning_of(dataset), row_share, bin_share,
                               row_bytes);
}

pgw_status pgw_subset_create(const pgw_dataset *dataset, uint64_t bytes, pgw_subset **subset,
                             pgw_error *error)
{
    *subset = NULL;
    PGW_TRY(pgw_require_cuts(dataset, error));
    return pgw_subset_make(dataset->info.engine, pgw_binning_of(dataset), bytes, subset, error);
}
