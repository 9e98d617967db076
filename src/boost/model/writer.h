/* What the two files that write a model share. */
#ifndef PGW_BOOST_MODEL_WRITER_H
#define PGW_BOOST_MODEL_WRITER_H

#include "model/save.h"

typedef struct pgw_model_writer {
    const pgw_model *model;
    const pgw_printed *printed;
    const char *path;
    pgw_emitter json;
    pgw_tree tree;
    uint32_t *parents; /* of the tree's nodes */
    pgw_error *error;
} pgw_model_writer;

/* A list that may be long ends its line. */
static inline void pgw_model_end_list(pgw_emitter *json)
{
    pgw_emit_close(json, ']');
    pgw_emit_line(json);
}

/* Writes a string, or null. */
PGW_CHECKED static inline pgw_status pgw_model_write_name(pgw_model_writer *writer, const char *key,
                                                          const char *name)
{
    if (pgw_emit_text(&writer->json, key, name) || !name)
        return PGW_OK;
    return PGW_FAIL(writer->error, PGW_ERR_INPUT, "cannot write %s: the name \"%s\" is not UTF-8",
                    writer->path, name);
}

/* XGBoost's "feature_names" and "feature_types", and its "cats" if any. */
PGW_CHECKED pgw_status pgw_model_write_features(pgw_model_writer *writer);
PGW_CHECKED pgw_status pgw_model_write_cats(pgw_model_writer *writer);

#endif
