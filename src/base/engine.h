/*
 * The engine as the lower layers see it: settings, and the budget.
 *
 * Every allocation holds a reference to its engine, so the engine outlives all that was made from
 * it and no other object has to count references to it.
 */
#ifndef PGW_BASE_ENGINE_H
#define PGW_BASE_ENGINE_H

#include "base/collective.h"
#include "base/fork.h"
#include "base/turns.h"

#include <pagewood/trace.h>
#include <stdatomic.h>

/* A build is refused below this; it is enough for any table of ordinary width. */
#define PGW_BUILD_BYTES_MIN (16 * MIB)

struct pgw_engine {
    pgw_engine_options options; /* with every default filled in, but for scratch_dir */
    atomic_uint_fast64_t references;
    uint64_t fork_depth; /* of the process that opened it */
    atomic_bool short_of_threads;
    atomic_bool warned_of_scratch; /* that it is in RAM */
    pgw_peers ranks;
    pgw_turns turns;

    atomic_uint_fast64_t used_bytes;
    atomic_uint_fast64_t peak_bytes;
    atomic_uint_fast64_t evictable_bytes; /* of used_bytes, what `reclaim` can give back */
    atomic_uint_fast64_t retained_bytes;  /* of used_bytes, what may lie beyond the budget */
    atomic_uint_fast64_t name_bytes;      /* that names have ever taken, to judge a source by */
    atomic_uint_fast64_t samples;         /* these two as in pgw_stats */
    atomic_uint_fast64_t sampled_rows;

    /* The pager sits above this layer, so it is reached through these. */
    struct pgw_pager *pager;
    struct pgw_trace *trace;                             /* NULL unless it was opened with one */
    struct pgw_tier *_Atomic tier;                       /* NULL until the engine has a device */
    const struct pgw_tier_hooks *_Atomic tier_hooks;     /* set before that */
    bool (*reclaim)(pgw_engine *engine, uint64_t bytes); /* evicts until it has charged `bytes` */
    void (*record_span)(struct pgw_trace *trace, const char *name, int64_t index, uint64_t start);
    void (*destroy)(pgw_engine *engine);
};

void pgw_engine_unreference(pgw_engine *engine);

/* What no eviction can give back. The counters are read apart, so they may disagree a little. */
static inline uint64_t pgw_committed_bytes(pgw_engine *engine)
{
    uint64_t used = engine->used_bytes;
    uint64_t elastic = engine->evictable_bytes + engine->retained_bytes;

    return used - MIN(used, elastic);
}

/* Whether the engine came to this process by a fork; see fork.h. */
static inline bool pgw_is_inherited(const pgw_engine *engine)
{
    return engine->fork_depth != pgw_fork_depth();
}

PGW_CHECKED pgw_status pgw_refuse_inherited(const pgw_engine *engine, pgw_error *error);

/* Charges `bytes` if that leaves the total within the budget plus `overdraft`. Evicts nothing. */
bool pgw_budget_try_charge(pgw_engine *engine, uint64_t bytes, uint64_t overdraft);
void pgw_budget_refund(pgw_engine *engine, uint64_t bytes);

/* Describes the refusal of `bytes` more than is now in use. Returns PGW_ERR_BUDGET. */
pgw_status pgw_budget_refuse(pgw_engine *engine, uint64_t bytes, const char *what,
                             pgw_error *error);

/* The same, where the whole budget that is needed is known. */
void pgw_budget_describe(pgw_engine *engine, uint64_t total_bytes, const char *what,
                         pgw_error *error);

/* The same for any budget. `memory` says of what. */
void pgw_describe_shortage(const char *memory, uint64_t budget, uint64_t total_bytes,
                           const char *what, pgw_error *error);

/* Names no figure, for a step that cannot tell what those after it will need. */
void pgw_describe_lack(const char *memory, uint64_t budget, const char *what, pgw_error *error);

/* Whether one of those two wrote the error, on this rank, for that memory. */
bool pgw_is_shortage_of(const pgw_error *error, const char *memory);

/* Sizes beyond any machine saturate, and are refused by a budget like any other. */
uint64_t pgw_saturated_product(uint64_t count, uint64_t size);

static inline pgw_status pgw_budget_refuse_total(pgw_engine *engine, uint64_t total_bytes,
                                                 const char *what, pgw_error *error)
{
    pgw_budget_describe(engine, total_bytes, what, error);
    return PGW_ERR_BUDGET;
}

#define pgw_warn(engine, ...) pgw_report(engine, PGW_LEVEL_WARNING, __VA_ARGS__)

/* Budgeted copies. `copy` is the address of a pointer, as for pgw_alloc. */
PGW_CHECKED pgw_status pgw_copy_array(pgw_engine *engine, void *copy, const void *array,
                                      uint64_t count, uint64_t size, const char *what,
                                      pgw_error *error);
PGW_CHECKED pgw_status pgw_copy_text(pgw_engine *engine, char **copy, const char *text,
                                     pgw_error *error);

#endif
