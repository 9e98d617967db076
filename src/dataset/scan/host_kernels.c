/* The public face of the host's histograms. */
#include "dataset/table/dataset.h"
#include "pages/histogram.h"

uint64_t pgw_histogrammer_bytes_min(const pgw_dataset *dataset)
{
    return pgw_histogrammer_least(pgw_dataset_info(dataset));
}

uint64_t pgw_histogrammer_bytes_max(const pgw_dataset *dataset)
{
    return pgw_dataset_info(dataset)->cuts
               ? pgw_histogrammer_most(pgw_dataset_info(dataset), pgw_binning_of(dataset))
               : pgw_histogrammer_least(pgw_dataset_info(dataset));
}

pgw_status pgw_histogrammer_create(const pgw_dataset *dataset, uint64_t bytes_max,
                                   pgw_histogrammer **histogrammer, pgw_error *error)
{
    *histogrammer = NULL;
    PGW_TRY(pgw_require_cuts(dataset, error));
    return pgw_histogrammer_make(pgw_dataset_info(dataset), pgw_binning_of(dataset), bytes_max,
                                 histogrammer, error);
}
