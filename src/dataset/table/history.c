#include "dataset/table/history.h"

#include "pager/system.h"

static const char what[] = "the list of input files";

pgw_status pgw_settings_add(pgw_engine *engine, pgw_settings *settings, const char *key,
                            const char *value, pgw_error *error)
{
    PGW_TRY(pgw_grow(engine, &settings->list, settings->count + 1, sizeof(pgw_setting),
                     "the options of the build", error));

    pgw_setting *setting = &settings->list[settings->count++];

    PGW_TRY(pgw_copy_text(engine, &setting->key, key, error));
    return pgw_copy_text(engine, &setting->value, value, error);
}

void pgw_settings_clear(pgw_settings *settings)
{
    for (uint32_t i = 0; i < settings->count; i++) {
        pgw_free(settings->list[i].key);
        pgw_free(settings->list[i].value);
    }
    pgw_free(settings->list);
    *settings = (pgw_settings){0};
}

pgw_status pgw_history_copy(pgw_engine *engine, const pgw_history *from, pgw_history *copy,
                            pgw_error *error)
{
    copy->built_parts = from->built_parts;
    copy->alteration = from->alteration;
    copy->cut_rows = from->cut_rows;
    for (uint32_t i = 0; i < from->settings.count; i++)
        PGW_TRY(pgw_settings_add(engine, &copy->settings, from->settings.list[i].key,
                                 from->settings.list[i].value, error));
    PGW_TRY(pgw_copy_array(engine, &copy->loads, from->loads, from->load_count, sizeof(pgw_load),
                           what, error));
    copy->load_count = from->load_count;
    for (uint32_t i = 0; i < from->unsorted_count; i++)
        PGW_TRY(pgw_history_add_unsorted(engine, copy, from->unsorted[i], error));
    return pgw_history_add_shards(engine, copy, &from->shards, error);
}

void pgw_history_clear(pgw_history *history)
{
    pgw_settings_clear(&history->settings);
    pgw_shards_clear(&history->shards);
    pgw_free(history->loads);
    pgw_free(history->unsorted);
}

pgw_status pgw_history_add_load(pgw_engine *engine, pgw_history *history, pgw_load load,
                                pgw_error *error)
{
    load.shards = history->shards.count;
    for (uint64_t i = 0; i < history->load_count; i++)
        load.shards -= history->loads[i].shards;
    PGW_TRY(pgw_grow(engine, &history->loads, history->load_count + 1, sizeof load, what, error));
    history->loads[history->load_count++] = load;
    return PGW_OK;
}

pgw_status pgw_history_add_shards(pgw_engine *engine, pgw_history *history,
                                  const pgw_shards *shards, pgw_error *error)
{
    for (size_t i = 0; i < shards->count; i++)
        PGW_TRY(
            pgw_shards_add(engine, &history->shards, shards->paths[i], shards->files[i], error));
    return PGW_OK;
}

pgw_status pgw_history_anchor(pgw_engine *engine, pgw_history *history, pgw_error *error)
{
    pgw_shards *shards = &history->shards;

    for (size_t i = 0; i < shards->count; i++) {
        char *absolute;

        if (shards->files[i].is_stream)
            continue;
        PGW_TRY(pgw_copy_text(engine, &absolute, pgw_path_absolute(shards->paths[i]).text, error));
        pgw_free(shards->paths[i]);
        shards->paths[i] = absolute;
    }
    return PGW_OK;
}

bool pgw_history_is_unsorted(const pgw_history *history, uint32_t feature)
{
    for (uint32_t i = 0; i < history->unsorted_count; i++)
        if (history->unsorted[i] == feature)
            return true;
    return false;
}

pgw_status pgw_history_add_unsorted(pgw_engine *engine, pgw_history *history, uint32_t feature,
                                    pgw_error *error)
{
    if (pgw_history_is_unsorted(history, feature))
        return PGW_OK;
    PGW_TRY(pgw_grow(engine, &history->unsorted, history->unsorted_count + 1, sizeof feature,
                     "a schema", error));
    history->unsorted[history->unsorted_count++] = feature;
    return PGW_OK;
}

uint64_t pgw_appended_rows(const pgw_history *history)
{
    uint64_t rows = 0;

    for (uint64_t i = 1; i < history->load_count; i++)
        rows += history->loads[i].rows;
    return rows;
}
