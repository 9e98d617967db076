/* Predictions as the names of classes. */
#ifndef PGW_CLI_CLASSES_H
#define PGW_CLI_CLASSES_H

#include "console.h"

#include <pagewood/schema.h>

/*
 * The name of the class that one row's probabilities favour; of those that tie, the first. A class
 * without a name goes by its number, which is written to `number`.
 */
const char *likeliest_class(const pgw_schema *schema, const float *probabilities, uint32_t outputs,
                            figure *number);

/* Writes a user's text as one field that a CSV reader or a spreadsheet takes for text. */
void print_csv_field(FILE *file, const char *text);

#endif
