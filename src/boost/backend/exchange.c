/*
 * Adding up the ranks' sums. Each rank searches the same histograms, and so makes the same splits.
 *
 * Only what a search will read travels: not a derived bud's sums, a feature that the tree has not
 * drawn or screening has ruled out, or a scratch slot. Where most slots are likely to be empty, the
 * ranks first find those that any of them has filled, at a few bits a slot.
 *
 * Sums are queued by their addresses and go a batch at a time, so the memory is fixed. What is
 * queued must depend only on what all ranks know.
 */
#include "train/crew.h"

#include <pagewood/device.h>

#define BATCH 16384            /* slots */
#define SPARSE_SLOTS_MIN 65536 /* a smaller histogram goes whole, for a cost that is fixed */
#define SPARSE_TABLE_FACTOR 4  /* it lacks all but one value in this many */

typedef struct pgw_exchange {
    uint32_t width; /* of each queued place, in words */
    uint32_t count;
    bool thinning; /* places that are zero on all ranks are left out */
    void *places[BATCH];
    bool filled[BATCH];
    int64_t words[2 * BATCH];
    pgw_pair mirror[]; /* of BATCH slots that are on the device, if there is one */
} exchange;

uint64_t pgw_exchange_bytes(const pgw_trainer *trainer)
{
    return sizeof(exchange) + (pgw_is_on_device(trainer) ? BATCH * sizeof(pgw_pair) : 0);
}

/* There is no reduction by "or", so each flag gets a counter that has room for all ranks. */
static pgw_status unite_batch(const pgw_trainer *trainer, bool *flags, uint32_t count,
                              const char *what, pgw_error *error)
{
    uint32_t bits = 32 - (uint32_t)__builtin_clz(pgw_rank_count(trainer->engine));
    uint32_t per_word = 64 / bits;
    uint64_t *words = (uint64_t *)trainer->exchange->words;

    for (uint32_t i = 0, word = 0; i < count; word++) {
        words[word] = 0;
        for (uint32_t at = 0; at < per_word && i < count; at++)
            words[word] |= (uint64_t)flags[i++] << at * bits;
    }
    PGW_TRY(pgw_allreduce(trainer->engine, trainer->exchange->words, howmany(count, per_word),
                          PGW_REDUCE_SUM, what, error));
    for (uint32_t i = 0, word = 0; i < count; word++)
        for (uint32_t at = 0; at < per_word && i < count; at++)
            flags[i++] = words[word] >> at * bits & ((UINT64_C(1) << bits) - 1);
    return PGW_OK;
}

static pgw_status thin_out(const pgw_trainer *trainer, const char *what, pgw_error *error)
{
    exchange *self = trainer->exchange;
    uint32_t kept = 0;

    for (uint32_t i = 0; i < self->count; i++) {
        const int64_t *place = self->places[i];

        self->filled[i] = place[0] | place[self->width - 1];
    }
    PGW_TRY(unite_batch(trainer, self->filled, self->count, what, error));
    for (uint32_t i = 0; i < self->count; i++) {
        self->places[kept] = self->places[i];
        kept += self->filled[i];
    }
    self->count = kept;
    return PGW_OK;
}

static pgw_status flush(const pgw_trainer *trainer, const char *what, pgw_error *error)
{
    exchange *self = trainer->exchange;

    if (self->thinning && self->count > 0)
        PGW_TRY(thin_out(trainer, what, error));

    size_t width = self->width;
    size_t count = self->count;

    self->count = 0;
    if (count == 0)
        return PGW_OK;
    for (size_t i = 0; i < count; i++) {
        self->words[i * width] = ((int64_t *)self->places[i])[0];
        self->words[i * width + width - 1] = ((int64_t *)self->places[i])[width - 1];
    }
    PGW_TRY(
        pgw_allreduce(trainer->engine, self->words, count * width, PGW_REDUCE_SUM, what, error));
    for (size_t i = 0; i < count; i++) {
        ((int64_t *)self->places[i])[0] = self->words[i * width];
        ((int64_t *)self->places[i])[width - 1] = self->words[i * width + width - 1];
    }
    return PGW_OK;
}

/* `width` is 1 or 2. */
static void begin(exchange *self, uint32_t width, bool thinning)
{
    self->width = width;
    self->thinning = thinning;
    self->count = 0;
}

static pgw_status queue(const pgw_trainer *trainer, void *first, uint64_t count, const char *what,
                        pgw_error *error)
{
    exchange *self = trainer->exchange;

    for (int64_t *place = first; count > 0; count--, place += self->width) {
        if (self->count == BATCH)
            PGW_TRY(flush(trainer, what, error));
        self->places[self->count++] = place;
    }
    return PGW_OK;
}

static const char histograms[] = "histograms";

/* Queues the bins among a bud's slots from `begin` to `end`, the first of which is at `sums`. */
static pgw_status queue_bins(const pgw_trainer *trainer, const pgw_bud *bud, uint64_t begin,
                             uint64_t end, pgw_pair *sums, pgw_error *error)
{
    const pgw_cuts *cuts = trainer->info->cuts;
    const bool *drawn = trainer->growers[bud->output].features;

    for (uint32_t feature = pgw_feature_of_slot(cuts, begin); pgw_first_slot(cuts, feature) < end;
         feature++) {
        if (!pgw_is_shortlisted(trainer, feature) || (drawn && !drawn[feature]))
            continue;

        uint64_t from = MAX(begin, pgw_first_slot(cuts, feature));
        uint64_t to = MIN(end, pgw_first_slot(cuts, feature + 1) - 1);

        PGW_TRY(queue(trainer, sums + (from - begin), to - from, histograms, error));
    }
    return PGW_OK;
}

/* A device's sums come to the host a piece at a time. Ranks without one keep to the same pieces. */
static pgw_status exchange_in_pieces(const pgw_group *group, const pgw_bud *bud, pgw_error *error)
{
    const pgw_trainer *trainer = group->trainer;

    for (uint64_t done = 0; done < group->slots; done += BATCH) {
        uint64_t slots = MIN(BATCH, group->slots - done);
        uint64_t first = group->first_slot + done;
        pgw_pair *sums = pgw_sums_of(group, bud) + done;
        pgw_pair *on_host = trainer->device ? trainer->exchange->mirror : sums;

        if (trainer->device)
            PGW_TRY(pgw_device_read(trainer->engine, trainer->stream, on_host, sums,
                                    slots * sizeof *sums, error));
        PGW_TRY(queue_bins(trainer, bud, first, first + slots, on_host, error));
        PGW_TRY(flush(trainer, histograms, error));
        if (trainer->device)
            PGW_TRY(pgw_device_write(trainer->engine, trainer->stream, sums, on_host,
                                     slots * sizeof *sums, error));
    }
    return PGW_OK;
}

static bool is_mostly_empty(const pgw_group *group)
{
    const pgw_trainer *trainer = group->trainer;
    const pgw_info *info = trainer->info;
    double entries = (double)info->all_entries;
    bool sparse = entries * SPARSE_TABLE_FACTOR < (double)info->all_rows * info->features;

    return (sparse && trainer->slots >= SPARSE_SLOTS_MIN) ||
           (double)trainer->bud_count * (double)trainer->slots >
               4 * entries * trainer->loss.outputs + 16.0 * SPARSE_SLOTS_MIN;
}

pgw_status pgw_exchange_sums(const pgw_group *group, pgw_error *error)
{
    const pgw_trainer *trainer = group->trainer;

    if (!trainer->exchange)
        return PGW_OK;

    PGW_TRACE_SCOPE(trainer->engine, "exchange", -1);

    begin(trainer->exchange, 2, is_mostly_empty(group));
    for (pgw_bud *bud = group->buds; bud < group->buds + group->bud_count; bud++) {
        if (bud->derived)
            continue;
        if (group->totalling)
            PGW_TRY(queue(trainer, &bud->total, 1, histograms, error));
        PGW_TRY(trainer->crew->run->some_on_device
                    ? exchange_in_pieces(group, bud, error)
                    : queue_bins(trainer, bud, group->first_slot, group->first_slot + group->slots,
                                 pgw_sums_of(group, bud), error));
    }
    return flush(trainer, histograms, error);
}

pgw_status pgw_exchange_stakes(const pgw_trainer *trainer, bool *features, uint64_t *stakes,
                               pgw_error *error)
{
    static const char what[] = "screening";
    uint32_t count = trainer->info->features;

    for (uint64_t done = 0; done < count; done += BATCH)
        PGW_TRY(
            unite_batch(trainer, features + done, (uint32_t)MIN(BATCH, count - done), what, error));
    begin(trainer->exchange, 1, true);
    for (size_t feature = 0; feature < count; feature++)
        if (features[feature])
            PGW_TRY(queue(trainer, stakes + feature * trainer->bud_count, trainer->bud_count, what,
                          error));
    return flush(trainer, what, error);
}
