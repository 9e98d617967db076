#include "backend/exchange.h"

#include "tree/bounds.h"

#include <pagewood/device.h>
#include <pagewood/trace.h>

#define QUEUE_SLOTS 16384
#define SPARSE_SLOTS_MIN 65536 /* a smaller histogram goes whole, for a cost that is fixed */
#define SPARSE_TABLE_FACTOR 4  /* it lacks all but one value in this many */

struct pgw_exchange {
    const pgw_config *config;
    const pgw_grower *grower;
    pgw_stream stream;
    const char *what; /* is being added up, for messages */
    uint32_t width;   /* of each queued place, in words */
    uint32_t count;
    bool thinning; /* places that are zero on all ranks are left out */
    void *places[QUEUE_SLOTS];
    bool filled[QUEUE_SLOTS];
    int64_t words[2 * QUEUE_SLOTS];
    pgw_pair mirror[]; /* of QUEUE_SLOTS slots that are on the device, if there is one */
};

uint64_t pgw_exchange_bytes(const pgw_config *config)
{
    return sizeof(pgw_exchange) + (pgw_is_on_device(config) ? QUEUE_SLOTS * sizeof(pgw_pair) : 0);
}

void pgw_exchange_start(pgw_exchange *self, const pgw_backend *backend)
{
    self->config = backend->config;
    self->grower = backend->grower;
    self->stream = backend->store->set.sharing->stream;
}

/* There is no reduction by "or", so each flag gets a counter that has room for all ranks. */
static pgw_status unite_flags(pgw_exchange *self, bool *flags, uint32_t count, pgw_error *error)
{
    uint32_t bits = 32 - (uint32_t)__builtin_clz(pgw_rank_count(self->config->engine));
    uint32_t per_word = 64 / bits;
    uint64_t *words = (uint64_t *)self->words;

    for (uint32_t i = 0, word = 0; i < count; word++) {
        words[word] = 0;
        for (uint32_t at = 0; at < per_word && i < count; at++)
            words[word] |= (uint64_t)flags[i++] << at * bits;
    }
    PGW_TRY(pgw_allreduce(self->config->engine, self->words, howmany(count, per_word),
                          PGW_REDUCE_SUM, self->what, error));
    for (uint32_t i = 0, word = 0; i < count; word++)
        for (uint32_t at = 0; at < per_word && i < count; at++)
            flags[i++] = words[word] >> at * bits & ((UINT64_C(1) << bits) - 1);
    return PGW_OK;
}

static pgw_status thin_out(pgw_exchange *self, pgw_error *error)
{
    uint32_t kept = 0;

    for (uint32_t i = 0; i < self->count; i++) {
        const int64_t *place = self->places[i];

        self->filled[i] = place[0] | place[self->width - 1];
    }
    PGW_TRY(unite_flags(self, self->filled, self->count, error));
    for (uint32_t i = 0; i < self->count; i++) {
        self->places[kept] = self->places[i];
        kept += self->filled[i];
    }
    self->count = kept;
    return PGW_OK;
}

static pgw_status flush(pgw_exchange *self, pgw_error *error)
{
    if (self->thinning && self->count > 0)
        PGW_TRY(thin_out(self, error));

    size_t width = self->width;
    size_t count = self->count;

    self->count = 0;
    if (count == 0)
        return PGW_OK;
    for (size_t i = 0; i < count; i++) {
        self->words[i * width] = ((int64_t *)self->places[i])[0];
        self->words[i * width + width - 1] = ((int64_t *)self->places[i])[width - 1];
    }
    PGW_TRY(pgw_allreduce(self->config->engine, self->words, count * width, PGW_REDUCE_SUM,
                          self->what, error));
    for (size_t i = 0; i < count; i++) {
        ((int64_t *)self->places[i])[0] = self->words[i * width];
        ((int64_t *)self->places[i])[width - 1] = self->words[i * width + width - 1];
    }
    return PGW_OK;
}

/* `width` is 1 or 2. */
static void begin(pgw_exchange *self, const char *what, uint32_t width, bool thinning)
{
    self->what = what;
    self->width = width;
    self->thinning = thinning;
    self->count = 0;
}

static pgw_status queue(pgw_exchange *self, void *first, uint64_t count, pgw_error *error)
{
    for (int64_t *place = first; count > 0; count--, place += self->width) {
        if (self->count == QUEUE_SLOTS)
            PGW_TRY(flush(self, error));
        self->places[self->count++] = place;
    }
    return PGW_OK;
}

/* Queues the bins among a node's slots from `begin` to `end`, the first of which is at `sums`. */
static pgw_status queue_bins(pgw_exchange *self, const pgw_node_batch *batch,
                             const pgw_open_node *node, uint64_t begin, uint64_t end,
                             pgw_pair *sums, pgw_error *error)
{
    const pgw_cuts *cuts = self->config->info->cuts;
    const bool *drawn = self->grower->trees[node->tree].columns.features;

    for (uint32_t feature = pgw_feature_of_slot(cuts, begin); pgw_first_slot(cuts, feature) < end;
         feature++) {
        if (!pgw_is_shortlisted(self->config->info, batch->shortlist, feature) ||
            (drawn && !drawn[feature]))
            continue;

        uint64_t from = MAX(begin, pgw_first_slot(cuts, feature));
        uint64_t to = MIN(end, pgw_first_slot(cuts, feature + 1) - 1);

        PGW_TRY(queue(self, sums + (from - begin), to - from, error));
    }
    return PGW_OK;
}

/* A device's sums come to the host a piece at a time. Ranks without one keep to the same pieces. */
static pgw_status exchange_in_pieces(pgw_exchange *self, const pgw_node_batch *batch,
                                     const pgw_open_node *node, pgw_error *error)
{
    for (uint64_t done = 0; done < batch->slots; done += QUEUE_SLOTS) {
        uint64_t slots = MIN(QUEUE_SLOTS, batch->slots - done);
        uint64_t first = batch->first_slot + done;
        pgw_pair *sums = pgw_sums_of(batch, node) + done;
        pgw_pair *on_host = pgw_is_on_device(self->config) ? self->mirror : sums;

        if (on_host != sums)
            PGW_TRY(pgw_device_read(self->config->engine, self->stream, on_host, sums,
                                    slots * sizeof *sums, error));
        PGW_TRY(queue_bins(self, batch, node, first, first + slots, on_host, error));
        PGW_TRY(flush(self, error));
        if (on_host != sums)
            PGW_TRY(pgw_device_write(self->config->engine, self->stream, sums, on_host,
                                     slots * sizeof *sums, error));
    }
    return PGW_OK;
}

static bool is_mostly_empty(const pgw_exchange *self)
{
    const pgw_info *info = self->config->info;
    double entries = (double)info->all_entries;
    bool sparse = entries * SPARSE_TABLE_FACTOR < (double)info->all_rows * info->features;

    return (sparse && self->config->slots >= SPARSE_SLOTS_MIN) ||
           (double)self->grower->node_count * (double)self->config->slots >
               4 * entries * self->config->round_trees + 16.0 * SPARSE_SLOTS_MIN;
}

pgw_status pgw_exchange_sums(pgw_exchange *self, const pgw_node_batch *batch, pgw_error *error)
{
    PGW_TRACE_SCOPE(self->config->engine, "exchange", -1);

    begin(self, "histograms", 2, is_mostly_empty(self));
    for (pgw_open_node *node = batch->nodes; node < batch->nodes + batch->node_count; node++) {
        if (node->derived)
            continue;
        if (batch->totalling)
            PGW_TRY(queue(self, &node->total, 1, error));
        PGW_TRY(self->config->any_rank_on_device ? exchange_in_pieces(self, batch, node, error)
                                                 : queue_bins(self, batch, node, batch->first_slot,
                                                              batch->first_slot + batch->slots,
                                                              pgw_sums_of(batch, node), error));
    }
    return flush(self, error);
}

pgw_status pgw_exchange_bounds(pgw_exchange *self, bool *features, uint64_t *bounds,
                               pgw_error *error)
{
    uint32_t count = self->config->info->features;

    begin(self, "screening", 1, true);
    for (uint64_t done = 0; done < count; done += QUEUE_SLOTS)
        PGW_TRY(
            unite_flags(self, features + done, (uint32_t)MIN(QUEUE_SLOTS, count - done), error));
    for (size_t feature = 0; feature < count; feature++)
        if (features[feature])
            PGW_TRY(queue(self, bounds + feature * self->grower->node_count,
                          self->grower->node_count, error));
    return flush(self, error);
}
