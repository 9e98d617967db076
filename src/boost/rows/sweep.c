#include "rows/sweep.h"

pgw_status pgw_pass_advance(pgw_pass *pass, pgw_error *error)
{
    const pgw_window *window = pass->window;

    PGW_TRY(pass->advance(pass->context, error));
    if (window->count == 0)
        pass->advance = NULL;
    else
        pass->next_page = window->pages[window->count - 1]->index + 1;
    return PGW_OK;
}

/* Of the passes over `table`, or over any if that is NULL. Returns `count` if there is none. */
static uint32_t find_hindmost(pgw_pass *const *passes, uint32_t count, const void *table)
{
    uint32_t hindmost = count;

    for (uint32_t i = 0; i < count; i++)
        if (passes[i]->advance && (!table || passes[i]->table == table) &&
            (hindmost == count || passes[i]->next_page < passes[hindmost]->next_page))
            hindmost = i;
    return hindmost;
}

pgw_status pgw_sweep(pgw_pass *const *passes, uint32_t count, pgw_sweep_result *result,
                     pgw_error *error)
{
    *result = (pgw_sweep_result){0};
    for (uint32_t i; (i = find_hindmost(passes, count, NULL)) < count;) {
        result->tables += !passes[i]->of_copy;
        for (const void *table = passes[i]->table; i < count;
             i = find_hindmost(passes, count, table)) {
            result->last = i;
            PGW_TRY(pgw_pass_advance(passes[i], error));
        }
    }
    return PGW_OK;
}
