#include "input/columns/caseless.h"

#include <errno.h>
#include <stdlib.h>

static int compare_names(const void *a, const void *b, void *names)
{
    uint32_t left = *(const uint32_t *)a;
    uint32_t right = *(const uint32_t *)b;
    int order = pgw_compare_caseless(pgw_name_span(names, left), pgw_name_span(names, right));

    return order ? order : (left > right) - (left < right);
}

pgw_status pgw_caseless_order(pgw_engine *engine, const pgw_names *names, uint32_t **order,
                              pgw_error *error)
{
    PGW_TRY(pgw_alloc(engine, order, names->count, sizeof **order, "an index of names", error));
    for (uint32_t i = 0; i < names->count; i++)
        (*order)[i] = i;
    qsort_r(*order, names->count, sizeof **order, compare_names, (void *)names);
    return PGW_OK;
}

static bool matches_at(const pgw_names *names, const uint32_t *order, uint32_t at, pgw_span name)
{
    return at < names->count && pgw_compare_caseless(pgw_name_span(names, order[at]), name) == 0;
}

uint32_t pgw_caseless_find(const pgw_names *names, const uint32_t *order, pgw_span name)
{
    uint32_t low = 0;

    for (uint32_t high = names->count; low < high;) {
        uint32_t middle = low + (high - low) / 2;

        if (pgw_compare_caseless(pgw_name_span(names, order[middle]), name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    if (!matches_at(names, order, low, name) || matches_at(names, order, low + 1, name))
        return UINT32_MAX;
    return order[low];
}

/* Adds the names' plainest forms, up to one that repeats an earlier one. */
static pgw_status add_plain_forms(pgw_engine *engine, iconv_t to_ascii, const pgw_names *names,
                                  pgw_names *forms, uint32_t pair[2], pgw_error *error)
{
    for (uint32_t i = 0; i < names->count && pair[0] == pair[1]; i++) {
        pgw_quoted room;
        pgw_span form = pgw_in_ascii(to_ascii, pgw_name_span(names, i), &room);

        while (form.length > 1 && (span_end(form)[-1] == '.' || span_end(form)[-1] == ' '))
            form.length--;
        pair[1] = i;
        PGW_TRY(pgw_names_add(engine, forms, form.text, form.length, &pair[0], error));
    }
    return PGW_OK;
}

pgw_status pgw_find_alike_names(pgw_engine *engine, const pgw_names *names, uint32_t pair[2],
                                pgw_error *error)
{
    iconv_t to_ascii = pgw_iconv_open("ASCII//TRANSLIT", "UTF-8");
    pgw_names forms = {0};
    uint32_t *order = NULL;

    pair[0] = pair[1] = 0;
    if (to_ascii == (iconv_t)-1)
        return PGW_FAIL_ERRNO(error, errno, "cannot compare the names of categories");

    pgw_status status = add_plain_forms(engine, to_ascii, names, &forms, pair, error);

    if (status == PGW_OK)
        status = pgw_caseless_order(engine, &forms, &order, error);
    for (uint32_t i = 1; status == PGW_OK && i < forms.count && pair[0] == pair[1]; i++)
        if (matches_at(&forms, order, i, pgw_name_span(&forms, order[i - 1])))
            memcpy(pair, &order[i - 1], 2 * sizeof *pair);
    pgw_free(order);
    pgw_names_clear(&forms);
    pgw_iconv_close(to_ascii);
    return status;
}
