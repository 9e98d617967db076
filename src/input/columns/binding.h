/* The columns of one table, of any format: what they are called, and where each goes. */
#ifndef PGW_INPUT_COLUMNS_BINDING_H
#define PGW_INPUT_COLUMNS_BINDING_H

#include "input/columns/caseless.h"
#include "input/columns/interpreter.h"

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
    uint16_t *places;           /* of each among the columns of its role */
    uint32_t widths[PGW_ROLES]; /* how many columns each role has */
} pgw_binding;

/* Adds a column. One without a name is called f<number>; a name's repeats get .1, .2 and so on. */
PGW_CHECKED pgw_status pgw_binding_add(pgw_engine *engine, pgw_binding *columns, pgw_span name,
                                       pgw_error *error);
void pgw_binding_clear(pgw_binding *columns);

/* Whether a first column of this name, among others, holds the row labels of a data frame. */
bool pgw_names_index_column(pgw_span name);

/*
 * Binds a table by the options and the expected schema. The first makes the interpreter's schema;
 * for a later one, `first` has that one's columns. A table may be bound again.
 */
PGW_CHECKED pgw_status pgw_bind(pgw_interpreter *interpreter, const pgw_column_options *options,
                                const pgw_binding *first, pgw_binding *columns, pgw_error *error);

/* Binds a file as the first one is: by name if it has a header, and otherwise by position. */
PGW_CHECKED pgw_status pgw_binding_follow(const pgw_interpreter *interpreter,
                                          const pgw_binding *first, pgw_binding *columns,
                                          pgw_error *error);

static inline bool pgw_binding_has(const pgw_binding *columns, uint32_t role)
{
    return columns->widths[pgw_role_number(role)] > 0;
}

static inline pgw_span pgw_column_name(const pgw_binding *columns, uint32_t column)
{
    return pgw_name_span(&columns->names, column);
}

/* Writes `FILE, column "NAME"`, as pgw_find_type takes it. */
pgw_error pgw_describe_column(const pgw_binding *columns, uint32_t column);

pgw_status pgw_binding_refuse_count(const char *file, pgw_error *error);

/* Refuses a cell. `unit` is "line" or "row"; `cause` follows the quoted cell. */
pgw_status pgw_binding_refuse(const pgw_binding *columns, const char *unit, uint64_t number,
                              uint32_t column, pgw_span cell, const char *cause, pgw_error *error);

/* Refuses rows that have neither labels nor their bounds. `source` names them. */
pgw_status pgw_refuse_unlabeled(const char *source, pgw_error *error);

#endif
