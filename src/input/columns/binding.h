/* The columns of one table, CSV or .npy: what they are called, and where each goes. */
#ifndef PGW_INPUT_COLUMNS_BINDING_H
#define PGW_INPUT_COLUMNS_BINDING_H

#include "input/columns/caseless.h"
#include "input/reader.h"

/* Zeroed is empty. */
typedef struct pgw_binding {
    const char *file;
    bool has_header;
    bool has_index;    /* the first column has no name, as a data frame's row labels have none */
    bool ends_empty;   /* so the last column may be no more than a delimiter that ends each line */
    pgw_names names;   /* one for each column, in order */
    uint32_t *repeats; /* how often each name came again */

    /* Once bound: */
    uint32_t *caseless_order; /* of the names in a header */
    uint32_t *targets;
    unsigned roles; /* the bit of each that some column has */
} pgw_binding;

/* Adds a column. One without a name is called f<number>; a name's repeats get .1, .2 and so on. */
PGW_CHECKED pgw_status pgw_binding_add(pgw_engine *engine, pgw_binding *columns, pgw_span name,
                                       pgw_error *error);
void pgw_binding_clear(pgw_binding *columns);

/* Binds the first table by the options and input->expected, and makes the reader's schema. */
PGW_CHECKED pgw_status pgw_binding_bind(pgw_reader *reader, pgw_binding *columns, pgw_error *error);

/* Binds a table as the first one is: by name if it has a header, and otherwise by position. */
PGW_CHECKED pgw_status pgw_binding_follow(const pgw_reader *reader, const pgw_binding *first,
                                          pgw_binding *columns, pgw_error *error);

static inline pgw_span pgw_column_name(const pgw_binding *columns, uint32_t column)
{
    return pgw_name_span(&columns->names, column);
}

pgw_status pgw_binding_refuse_count(const char *file, pgw_error *error);

/* Refuses a cell. `unit` is "line" or "row"; `cause` follows the quoted cell. */
pgw_status pgw_binding_refuse(const pgw_binding *columns, const char *unit, uint64_t number,
                              uint32_t column, pgw_span cell, const char *cause, pgw_error *error);

#endif
