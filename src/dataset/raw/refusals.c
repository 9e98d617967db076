#include "dataset/raw/refusals.h"

#include <inttypes.h>

void pgw_describe_bad_row(const pgw_plain_batch *batch, uint64_t row, uint32_t feature,
                          const char *cause, pgw_error *error)
{
    row += batch->first_row;
    if (feature == PGW_NONE)
        pgw_error_set(error, PGW_ERR_INPUT, "batch %" PRIu64 ", row %" PRIu64 ": %s", batch->number,
                      row, cause);
    else
        pgw_error_set(error, PGW_ERR_INPUT, "batch %" PRIu64 ", row %" PRIu64 ", feature %u: %s",
                      batch->number, row, feature, cause);
}
