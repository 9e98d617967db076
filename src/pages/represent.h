/* From bins back to values, each of which has that bin again; pgw_page_value has the rule. */
#ifndef PGW_PAGES_REPRESENT_H
#define PGW_PAGES_REPRESENT_H

#include "pages/ghist.h"

/* Gives the values that stand for some bins of a feature. */
void pgw_represent(const pgw_binning *binning, uint32_t feature, const uint32_t *bins,
                   uint32_t count, float *values);

/* Makes a SparsePage from a GHist or column page. */
PGW_CHECKED pgw_status pgw_represent_page(pgw_engine *engine, const pgw_page *from,
                                          pgw_output *output, pgw_error *error);

#endif
