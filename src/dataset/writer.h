/*
 * The inside of a writer.
 *
 *     writer.c        options, and finishing
 *     writer_input.c  the ways in: batches, Arrow streams, callbacks and files
 *     writer_pages.c  what becomes of each page that the cutter fills
 *     writer_ranks.c  agreeing with the other ranks
 *     writer_origins.c  going back for the large values that float32 has merged
 *     replay.c        binning without raw pages on disk
 *     amend.c         changing a finished dataset
 *     ingest.c        files: building from them, reusing their cache, and appending them
 *     append.c        adding rows to a finished dataset
 *     recut.c         making its cuts afresh
 */
#ifndef PGW_DATASET_WRITER_H
#define PGW_DATASET_WRITER_H

#include "dataset/binning.h"
#include "dataset/held.h"
#include "input/arrays/arrow.h"
#include "input/arrays/batches.h"

/* How raw values reach the binning. It is chosen when the first page is full. */
typedef enum pgw_route {
    PGW_ROUTE_STORED,   /* through raw pages, in the cache or in scratch */
    PGW_ROUTE_DIRECT,   /* at once, since the cuts are known */
    PGW_ROUTE_REPLAYED, /* in later passes over the source */
} pgw_route;

struct pgw_writer {
    pgw_engine *engine;
    pgw_build_options options; /* defaults filled in, `kind` at the first page; its schema and
                                  reference are retained */
    pgw_cuts given_cuts;       /* a copy of the caller's, until the dataset takes it */
    pgw_dataset *dataset;      /* NULL once the writer has failed or finished */
    pgw_dataset *amended;      /* NULL for a build */
    bool has_new_schema;       /* of an amendment */
    pgw_change change;
    struct pgw_appending *appending; /* NULL unless the rows, held in scratch, are to be appended */

    /* One pass over the source. */
    pgw_batches *batches;
    pgw_arrow *arrow;
    uint64_t pushes;
    pgw_cutter cutter;
    bool source_ended;
    pgw_recodings recodings; /* of features, unless the raw pages have taken them */

    /* While pgw_writer_pull runs. It reports `failure`, even if the callback does not. */
    pgw_source_next *next;
    pgw_source_reset *reset;
    void *source;
    pgw_error failure;

    pgw_precision precision; /* outlasts the passes */

    pgw_route route;
    pgw_held_pages held;
    uint8_t *device_block; /* of the stored route: a raw page on its way to the store */
    pgw_maker *maker;      /* of the direct route */
    struct pgw_page_hashes *page_hashes; /* of the first pass of a replayed source */
    uint64_t names_hash;                 /* likewise */
    uint64_t page_bytes_max;             /* likewise */
    uint64_t field_bytes_max;            /* likewise */
    bool on_device;                      /* whether the first pass had its values there */
    const char *stage;                   /* of a later pass, for progress */

    /* For shortage.c. */
    uint64_t expected_rows; /* 0 if the caller has not said */
    double share_read;      /* of the files, once reading them has ended; 0 if unknown */
    uint64_t name_bytes_before;
    uint64_t committed_before;

    /* Of a build, for the ranks. */
    char *new_directory;       /* of all their shares, if there was none before */
    pgw_schema *narrow_schema; /* of its batches, if those of other ranks are wider */
    uint32_t first_with_rows;  /* once the source has ended */
    bool is_joint;             /* it has begun joint work, and not ended it */
    bool from_arrow;           /* whether the first rows were */
};

/* From the first page on. */
static inline bool pgw_writer_uses_device(const pgw_writer *writer)
{
    return writer->on_device || writer->engine->options.device == PGW_DEVICE_CUDA;
}

/* writer.c. Makes a writer that has neither a change nor a dataset. */
PGW_CHECKED pgw_status pgw_writer_create(pgw_engine *engine, pgw_writer **writer, pgw_error *error);

/* Gives it an empty dataset in the directory of its change, to be built with these options. */
PGW_CHECKED pgw_status pgw_writer_begin(pgw_writer *writer, pgw_build_options options,
                                        pgw_error *error);

/* Fills in the defaults too. */
PGW_CHECKED pgw_status pgw_check_build_options(const char *path, pgw_build_options *options,
                                               pgw_error *error);
PGW_CHECKED pgw_status pgw_check_schema(const pgw_schema *schema, pgw_error *error);

/* Gives the dataset the cuts of the reference or of the caller, if there are any. */
PGW_CHECKED pgw_status pgw_writer_take_cuts(pgw_writer *writer, pgw_error *error);

/* Lists all the parts that the dataset has. */
PGW_CHECKED pgw_status pgw_writer_put_all(pgw_writer *writer, pgw_error *error);

/* After a failure, lets go of all that the writer was making. Returns the outcome. */
PGW_CHECKED pgw_status pgw_writer_settle(pgw_writer *writer, pgw_status status, pgw_error *error);

/* Refuses a writer that has failed or finished, or is inside a callback of its own. */
PGW_CHECKED pgw_status pgw_writer_check_idle(const pgw_writer *writer, pgw_error *error);

/* writer_input.c. Readies the cutter and the readers for a pass, or frees them. */
void pgw_writer_begin_pass(pgw_writer *writer,
                           pgw_status (*take_page)(void *, const pgw_cutter *, pgw_error *));
void pgw_writer_end_pass(pgw_writer *writer);

/* Calls `next` until the source has no more. */
PGW_CHECKED pgw_status pgw_writer_drain(pgw_writer *writer, pgw_error *error);

/* As pgw_writer_pull, for a caller that checks and settles the writer itself. */
PGW_CHECKED pgw_status pgw_writer_pull_unsettled(pgw_writer *writer, pgw_source_next *next,
                                                 pgw_source_reset *reset, void *context,
                                                 pgw_error *error);

/* Ends the first pass. Its names are those of `found`, or of the Arrow streams if that is NULL. */
PGW_CHECKED pgw_status pgw_writer_end_source(pgw_writer *writer, pgw_schema *found,
                                             pgw_error *error);

/* Reads files as the whole source, and notes them in the table's history. */
PGW_CHECKED pgw_status pgw_writer_read_files(pgw_writer *writer, const char *const *inputs,
                                             const pgw_file_options *options, pgw_error *error);

/*
 * shortage.c. A build under less than PGW_BUILD_BYTES_MIN is refused by the second, once it has a
 * page or all its rows to be judged by; or by the first, if it could not get that far.
 */
PGW_CHECKED pgw_status pgw_require_room_to_look(pgw_engine *engine, pgw_error *error);
PGW_CHECKED pgw_status pgw_require_room_to_build(const pgw_writer *writer, pgw_error *error);

/* Rewrites a refusal of the budget that came while the source was being read. */
void pgw_writer_explain_shortage(const pgw_writer *writer, pgw_error *error);

/* writer_reader.c. The same, for options that have `read`. */
PGW_CHECKED pgw_status pgw_writer_read_by_caller(pgw_writer *writer, const char *const *inputs,
                                                 const pgw_file_options *options, pgw_error *error);

/* writer_pages.c. These take the pages of a first pass, and of an amendment. */
PGW_CHECKED pgw_status pgw_writer_take_page(void *writer, const pgw_cutter *page, pgw_error *error);
PGW_CHECKED pgw_status pgw_writer_take_fields(void *writer, const pgw_cutter *page,
                                              pgw_error *error);

/* Makes the empty pages of a part, which the dataset does not have until they are put. */
PGW_CHECKED pgw_status pgw_writer_open_set(pgw_writer *writer, pgw_part part, pgw_page_set **set,
                                           pgw_error *error);

/* Adds each feature's values in a page on the host to `entries`. */
void pgw_count_entries(const pgw_cutter *page, uint64_t *entries);

/* Comes before the cutter ends the first pass: counts the values that it has surveyed. */
PGW_CHECKED pgw_status pgw_writer_collect_entries(pgw_writer *writer, pgw_error *error);

/* Gives the table the cutter's features, and a rank without rows empty pages for its fields. */
PGW_CHECKED pgw_status pgw_writer_widen_pages(pgw_writer *writer, pgw_error *error);

/* Gives the fields that were written their totals, and waits until all pages can be read. */
PGW_CHECKED pgw_status pgw_writer_end_pages(pgw_writer *writer, pgw_error *error);

/* writer_origins.c. Says what a build wants of the precision of its values. */
void pgw_writer_begin_precision(pgw_writer *writer, bool makes_cuts);

/* Collective. Follows the first pass. */
PGW_CHECKED pgw_status pgw_writer_settle_origins(pgw_writer *writer, pgw_error *error);

/* writer_ranks.c. All are collective. Begins the change and the dataset of this rank's share. */
PGW_CHECKED pgw_status pgw_writer_begin_share(pgw_writer *writer, const char *path,
                                              pgw_build_options options, pgw_error *error);

/* After the cutter has ended. Refuses a source in which no rank has rows. */
PGW_CHECKED pgw_status pgw_writer_agree_on_rows(pgw_writer *writer, pgw_error *error);

/* `*found` is NULL or a reference to the names of files or streams. It may be replaced. */
PGW_CHECKED pgw_status pgw_writer_agree_on_names(pgw_writer *writer, pgw_schema **found,
                                                 pgw_error *error);

/* Ends the writer's joint work, if it has any, and returns the outcome of all ranks. */
PGW_CHECKED pgw_status pgw_writer_part(pgw_writer *writer, pgw_status status, pgw_error *error);

/* replay.c. These take a page of the first pass, on the direct route and on the replayed one. */
PGW_CHECKED pgw_status pgw_bin_at_once(pgw_writer *writer, const pgw_cutter *page,
                                       pgw_error *error);
PGW_CHECKED pgw_status pgw_note_for_replay(pgw_writer *writer, const pgw_cutter *page,
                                           pgw_error *error);

/* Replays the source to hash its values anew, once they have origins. */
PGW_CHECKED pgw_status pgw_note_again(pgw_writer *writer, pgw_error *error);

/* Ends the direct route, in success or failure. */
PGW_CHECKED pgw_status pgw_end_direct(pgw_writer *writer, pgw_status status, pgw_error *error);
pgw_feed pgw_replayed_feed(pgw_writer *writer);

/* amend.c. Readies an amendment to be published, or turns it into a build that has read its rows.
 */
PGW_CHECKED pgw_status pgw_end_amendment(pgw_writer *writer, pgw_error *error);

/* Hands a dataset's rows, with their codes as they are, to the writer's cutter. */
PGW_CHECKED pgw_status pgw_writer_copy_rows(pgw_writer *writer, pgw_dataset *source, pgw_kind kind,
                                            pgw_error *error);

typedef struct pgw_appending {
    pgw_dataset *old;
    pgw_change change; /* the writer's own does not last */
    bool force;
} pgw_appending;

/* append.c. Publishes the writer's rows behind the old ones, and leaves it with the whole. */
PGW_CHECKED pgw_status pgw_end_append(pgw_writer *writer, pgw_error *error);

#endif
