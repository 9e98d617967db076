#include "train/journal.h"
#include "model/format.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct journal_path {
    char text[PATH_MAX + NAME_MAX];
} journal_path;

/* Beside the file itself, past any links. It is empty if the file is gone. */
static journal_path path_beside(const char *model_path)
{
    journal_path path = {0};
    char full[PATH_MAX];

    if (realpath(model_path, full)) {
        char *slash = strrchr(full, '/');

        *slash = '\0';
        snprintf(path.text, sizeof path.text, "%s/.%.230s.pagewood-rounds", full, slash + 1);
    }
    return path;
}

typedef struct entry {
    const pgw_model *model;
    const pgw_printed *earlier;
    const pgw_printed *printed;
} entry;

static pgw_status write_entry(void *context, FILE *file, const char *path, pgw_error *error)
{
    const entry *self = context;

    fputc('[', file);
    PGW_TRY(pgw_model_copy_printed(self->model, self->earlier, self->printed, file, path, error));
    fputs("]\n", file);
    pgw_record_write(&self->model->record, &(pgw_emitter){.file = file}, NULL);
    return PGW_OK;
}

pgw_status pgw_journal_append(const pgw_model *model, const pgw_printed *earlier,
                              const pgw_printed *printed, const char *path, pgw_error *error)
{
    return pgw_output_add(path_beside(path).text, write_entry, &(entry){model, earlier, printed},
                          error);
}

/* PGW_ERR_DAMAGED says that the entry is of no use. The model may then have some of its trees. */
static pgw_status replay_entry(pgw_model *model, pgw_json *json, uint32_t rounds)
{
    pgw_record record = {0};

    PGW_TRY(pgw_model_load_trees(model, json, PGW_NONE));
    PGW_TRY(pgw_record_read(&record, json));
    if (record.rounds >= rounds || record.digest != pgw_record_digest(&record, model->digest) ||
        pgw_record_compare(&record, &model->record, json->path, NULL) != PGW_OK)
        return PGW_ERR_DAMAGED;
    model->record = record;
    return PGW_OK;
}

static pgw_status replay_entries(pgw_model *model, pgw_json *json, uint32_t rounds)
{
    while (json->next != EOF) {
        uint32_t sound_rounds = pgw_model_rounds(model);
        pgw_status status = replay_entry(model, json, rounds);

        if (status == PGW_ERR_DAMAGED)
            return pgw_model_truncate(model, sound_rounds, json->error);
        PGW_TRY(status);
    }
    return PGW_OK;
}

pgw_status pgw_journal_replay(pgw_model *model, const char *path, uint32_t rounds, pgw_error *error)
{
    journal_path journal = path_beside(path);
    struct stat file;

    if (stat(journal.text, &file) != 0 || !S_ISREG(file.st_mode) || access(journal.text, R_OK) != 0)
        return PGW_OK;

    PGW_CLEANUP(pgw_json_close) pgw_json json;

    PGW_TRY(pgw_json_open(&json, model->engine, journal.text, error));
    return replay_entries(model, &json, rounds);
}

void pgw_journal_remove(const char *path)
{
    unlink(path_beside(path).text);
}
