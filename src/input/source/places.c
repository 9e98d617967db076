#include "input/source/places.h"

#include <inttypes.h>
#include <stdio.h>

/* It ends where the next begins. */
typedef struct pgw_place_run {
    uint64_t row;
    uint64_t line;
    uint32_t file;
} pgw_place_run;

static uint64_t line_of(const pgw_place_run *run, uint64_t row)
{
    return run->line + (row - run->row);
}

static bool continues(const pgw_places *places, const char *file, uint64_t line)
{
    const pgw_place_run *last = places->run_count ? &places->runs[places->run_count - 1] : NULL;

    return last && line == line_of(last, places->rows) &&
           strcmp(file, pgw_names_get(&places->files, last->file)) == 0;
}

pgw_status pgw_places_add(pgw_engine *engine, pgw_places *places, const char *file, uint64_t line,
                          uint64_t rows, pgw_error *error)
{
    if (places->is_full || rows == 0)
        return PGW_OK;
    if (!continues(places, file, line)) {
        pgw_place_run run = {.row = places->rows, .line = line};

        places->is_full = places->run_count == PGW_RUNS_MAX;
        if (places->is_full)
            return PGW_OK;
        PGW_TRY(pgw_names_add(engine, &places->files, file, strlen(file), &run.file, error));
        PGW_TRY(pgw_grow(engine, &places->runs, places->run_count + 1, sizeof run,
                         "the lines of rows", error));
        places->runs[places->run_count++] = run;
    }
    places->rows += rows;
    return PGW_OK;
}

bool pgw_places_describe(const pgw_places *places, uint64_t row, char *text, size_t size)
{
    if (row >= places->rows)
        return false;

    const pgw_place_run *run = &places->runs[places->run_count - 1];

    while (run->row > row)
        run--;
    snprintf(text, size, "%s, %s %" PRIu64, pgw_names_get(&places->files, run->file), places->unit,
             line_of(run, row));
    return true;
}

void pgw_places_clear(pgw_places *places)
{
    pgw_names_clear(&places->files);
    pgw_free(places->runs);
    *places = (pgw_places){0};
}
