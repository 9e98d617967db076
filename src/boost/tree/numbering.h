/*
 * From the table's features and categories to the model's numbers for them.
 *
 * A model that is trained on some of a table's named features lists only those, numbered anew, and
 * is what a table of just those columns would give. Without names they keep their places, which
 * are all that data can be matched by. A model that goes on from another keeps that one's numbers.
 */
#ifndef PGW_BOOST_TREE_NUMBERING_H
#define PGW_BOOST_TREE_NUMBERING_H

#include "model/model.h"

typedef struct pgw_numbering {
    uint32_t *listed; /* the table's features that a view has, rising; NULL if places are kept */
    uint32_t listed_count;

    /* Only with an initial model, and then in place of those. */
    pgw_schema *schema; /* the model's */
    uint32_t *features;
    uint32_t **codes; /* for each categorical feature of the table; NULL if they are the same */
} pgw_numbering;

/* Leaves a new model only the features that it is to list. */
PGW_CHECKED pgw_status pgw_numbering_select(pgw_numbering *self, const pgw_info *table,
                                            pgw_model *model, pgw_error *error);
void pgw_numbering_close(pgw_numbering *self, const pgw_info *table);

/* A feature's place among those listed; and the reverse, which is PGW_NONE if there is none. */
uint32_t pgw_listed_number(const pgw_numbering *self, uint32_t feature);
uint32_t pgw_table_number(const pgw_numbering *self, uint32_t number);

/* Gives a split the model's numbers. `categories` are its tree's. */
void pgw_renumber_split(const pgw_numbering *self, pgw_node *split, uint32_t *categories);

void pgw_sort_codes(uint32_t *codes, uint32_t count);

#endif
