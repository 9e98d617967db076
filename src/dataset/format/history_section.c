#include "dataset/format/history_section.h"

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
