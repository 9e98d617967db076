/* Saving a model again and again as it grows, without printing any tree twice. */
#ifndef PGW_BOOST_MODEL_SAVE_H
#define PGW_BOOST_MODEL_SAVE_H

#include "model/model.h"

/* The JSON of a model's first trees, in a scratch file. */
typedef struct pgw_printed {
    int fd;
    uint64_t bytes;
    uint64_t count;
    uint64_t position; /* of the next tree in the model */
} pgw_printed;

/* Adds the next tree. After a failure, only an earlier copy of `printed` is of use. */
PGW_CHECKED pgw_status pgw_model_print_tree(const pgw_model *model, pgw_printed *printed,
                                            pgw_error *error);

/* Writes the trees that `printed` has beyond an earlier copy of it, as the items of a list. */
PGW_CHECKED pgw_status pgw_model_copy_printed(const pgw_model *model, const pgw_printed *earlier,
                                              const pgw_printed *printed, FILE *file,
                                              const char *path, pgw_error *error);

/* As pgw_model_save. If `printed` has just its trees, they are copied, with no pause to stop. */
PGW_CHECKED pgw_status pgw_model_save_printed(const pgw_model *model, const pgw_printed *printed,
                                              const char *path, pgw_error *error);

#endif
