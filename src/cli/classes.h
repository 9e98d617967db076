/* Predictions as the names of classes. */
#ifndef PGW_CLI_CLASSES_H
#define PGW_CLI_CLASSES_H

#include "console.h"

#include <pagewood/boost.h>

typedef struct class_names {
    const pgw_schema *schema;
    bool by_margins; /* the model does not predict probabilities, so its margins must tell */
    const char *signed_labels[2]; /* -1 and 1 as the training files had them, or NULL */
} class_names;

class_names name_classes(const pgw_model *model);

/* NULL for a class that has no name, and past the last. */
const char *class_name(const class_names *names, uint32_t code);

/*
 * The name of the class that a row's probabilities or margins favour; of those that tie, the first.
 * A class without a name goes by its number, which is written to `number`.
 */
const char *likeliest_class(const class_names *names, const float *scores, uint32_t outputs,
                            figure *number);

/* Writes a user's text as one field that a CSV reader or a spreadsheet takes for text. */
void print_csv_field(FILE *file, const char *text);

#endif
