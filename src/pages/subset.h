/* Subsets, in terms that this layer has. The dataset layer exports these. */
#ifndef PGW_PAGES_SUBSET_H
#define PGW_PAGES_SUBSET_H

#include "pages/ghist.h"

uint64_t pgw_subset_estimate(const pgw_info *info, const pgw_binning *binning, double row_share,
                             double bin_share, uint32_t row_bytes);
PGW_CHECKED pgw_status pgw_subset_make(pgw_engine *engine, const pgw_binning *binning,
                                       uint64_t bytes, pgw_subset **subset, pgw_error *error);

#endif
