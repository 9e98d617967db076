#include "tree/policy.h"

pgw_status pgw_expand_depthwise(pgw_grower *grower, pgw_error *error)
{
    pgw_open_node *next = grower->children;
    uint32_t count = 0;

    for (uint32_t i = 0; i < grower->node_count; i++) {
        const pgw_open_node *node = &grower->nodes[i];
        pgw_open_node children[2];

        /* A root's total, and so its value, is only known now. */
        if (node->depth == 0)
            PGW_TRY(pgw_builder_reset(grower->config->engine, &grower->trees[node->output].builder,
                                      &grower->rules, node->total, error));
        if (!pgw_candidate_is_worthwhile(&grower->rules, node->total, &node->best))
            continue;
        PGW_TRY(pgw_grower_split(grower, node, children, error));

        /* If the larger child cannot be split, neither can the smaller. */
        bool larger = children[1].total.hess > children[0].total.hess;

        if (children[larger].splittable) {
            children[larger].derived = true;
            children[larger].histogram = node->histogram;
            next[count++] = children[!larger];
            next[count++] = children[larger];
        }
    }
    pgw_free(grower->nodes);
    grower->nodes = next;
    grower->node_count = count;
    grower->children = NULL;
    return PGW_OK;
}
