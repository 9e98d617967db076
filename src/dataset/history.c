#include "dataset/history.h"

static const char what[] = "the list of input files";

/* About what the allocator adds to a text. */
#define TEXT_OVERHEAD_BYTES 128

static pgw_status move_settings(pgw_archive *file, pgw_settings *settings)
{
    uint32_t count = settings->count;

    PGW_TRY(PGW_MOVE(file, count));
    PGW_TRY(pgw_expect_room(file, count, 2 * sizeof(uint64_t)));
    file->built_bytes += UINT64_C(2) * count * TEXT_OVERHEAD_BYTES;
    if (!file->writing) {
        PGW_TRY(pgw_alloc(file->engine, &settings->list, count, sizeof(pgw_setting),
                          "the options of the build", file->error));
        settings->count = count;
    }
    for (uint32_t i = 0; i < count; i++) {
        pgw_setting *setting = &settings->list[i];

        PGW_TRY(pgw_move_text(file, &setting->key));
        PGW_TRY(pgw_move_text(file, &setting->value));
        PGW_TRY(pgw_expect(file, setting->key && setting->value, "its options make no sense"));
    }
    return PGW_OK;
}

static pgw_status move_shards(pgw_archive *file, pgw_shards *shards)
{
    uint64_t count = shards->count;

    PGW_TRY(PGW_MOVE(file, count));
    PGW_TRY(pgw_move_array(file, &shards->files, count, sizeof(pgw_shard)));
    file->built_bytes += count * TEXT_OVERHEAD_BYTES;
    if (!file->writing) {
        PGW_TRY(pgw_alloc(file->engine, &shards->paths, count, sizeof(char *), what, file->error));
        shards->count = count;
    }
    for (size_t i = 0; i < count; i++) {
        PGW_TRY(pgw_move_text(file, &shards->paths[i]));
        PGW_TRY(pgw_expect(file, shards->paths[i], "an input has no name"));
    }
    return PGW_OK;
}

static bool loads_add_up(const pgw_history *history, uint64_t rows)
{
    uint64_t shards = history->shards.count;

    for (const pgw_load *at = history->loads; at < history->loads + history->load_count; at++) {
        if (at->rows > rows || at->shards > shards)
            return false;
        rows -= at->rows;
        shards -= at->shards;
    }
    return history->load_count > 0 && rows == 0 && shards == 0;
}

pgw_status pgw_move_history(pgw_archive *file, pgw_history *history, uint64_t rows)
{
    PGW_TRY(PGW_MOVE(file, history->built_parts));
    PGW_TRY(PGW_MOVE(file, history->alteration));
    PGW_TRY(PGW_MOVE(file, history->cut_rows));
    PGW_TRY(move_settings(file, &history->settings));
    PGW_TRY(PGW_MOVE(file, history->load_count));
    PGW_TRY(pgw_move_array(file, &history->loads, history->load_count, sizeof(pgw_load)));
    PGW_TRY(move_shards(file, &history->shards));
    PGW_TRY(PGW_MOVE(file, history->unsorted_count));
    PGW_TRY(pgw_move_array(file, &history->unsorted, history->unsorted_count, sizeof(uint32_t)));
    return pgw_expect(file, history->cut_rows <= rows && loads_add_up(history, rows),
                      "its history makes no sense");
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
    PGW_TRY(pgw_alloc(engine, &copy->loads, from->load_count, sizeof(pgw_load), what, error));
    memcpy(copy->loads, from->loads, from->load_count * sizeof(pgw_load));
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
