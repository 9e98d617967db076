/* The columns of each Arrow stream: their names, their types, and where they go. */
#ifndef PGW_INPUT_ARRAYS_ARROW_HEADER_H
#define PGW_INPUT_ARRAYS_ARROW_HEADER_H

#include "input/arrays/arrow_array.h"
#include "input/columns/binding.h"

typedef struct pgw_arrow_column {
    pgw_arrow_type type; /* of the values, also where they are in a dictionary */
    bool encoded;
    pgw_arrow_type code_type;
} pgw_arrow_column;

/* Zeroed, but for the first two members, before the first stream. It must not move. */
typedef struct pgw_arrow_header {
    pgw_engine *engine;
    pgw_intent intent;
    pgw_interpreter interpreter; /* open from the first stream on */
    uint64_t streams;
    pgw_binding first;
    pgw_binding later;

    /* The current stream. */
    char title[sizeof(((pgw_error *)0)->message) / 2];
    bool is_named; /* by the caller, and so are its rows from `first_row` on */
    uint64_t first_row;
    const pgw_binding *binding;
    pgw_arrow_column *columns;
} pgw_arrow_header;

/* Makes the stream that has this `schema` the current one. */
PGW_CHECKED pgw_status pgw_arrow_bind(pgw_arrow_header *header, const struct ArrowSchema *schema,
                                      const pgw_arrow_options *options, pgw_error *error);
void pgw_arrow_header_clear(pgw_arrow_header *header);

#endif
