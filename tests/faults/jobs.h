/* Small pieces of work that between them pass through all of the library, for faults to strike. */
#ifndef PGW_TESTS_FAULTS_JOBS_H
#define PGW_TESTS_FAULTS_JOBS_H

#include "support/support.h"

/* All that a job may change is in the directory "out", or else on "disk". */
typedef enum job_output {
    OUTPUT_NONE,
    OUTPUT_NEW_CACHE, /* "out" is absent at first */
    OUTPUT_CACHE,
    OUTPUT_EXTRAS, /* pages that go to scratch if the cache cannot take them */
    OUTPUT_MODEL,
    OUTPUT_CHECKPOINTS, /* a model one round short, and then the whole one */
} job_output;

typedef struct job {
    const char *name;
    job_output output;
    pgw_status (*run)(pgw_engine *engine, const struct job *self, pgw_error *error); /* or NULL */
    const char *input;
    bool uses_ring; /* the others use I/O threads, whose calls can be seen */
    bool only_once; /* it has nothing to do a second time */
    bool striped;   /* its cache has two pieces of each file on "disk" */
    uint32_t rounds;
} job;

extern const job jobs[];
extern const int job_count;

const job *job_named(const char *name);

typedef struct job_result {
    pgw_status status;
    pgw_error error;
    uint64_t answer;  /* a hash of what it read or predicted */
    pgw_error damage; /* all that verifying reported, in one message */
    bool leaked;      /* some of the budget, once all was closed */
} job_result;

/* Writes the job's inputs, and "out" as it is before the job. */
void job_prepare(const job *work);
void job_restore(const job *work);

/* These assert nothing, and so make no call but the library's. NULL means an engine of its own. */
pgw_status job_open_engine(const job *work, pgw_engine **engine, pgw_error *error);
job_result job_run(const job *work, pgw_engine *engine);

/*
 * A hash of what a reader of "out" gets; 0 if nothing is published. A cache must be sound, unless
 * the job is to repair it.
 */
uint64_t job_published(const job *work);

/* Whether that hash is of the checkpoint that the job saves on its way. */
bool job_is_midway(const job *work, uint64_t published);

typedef struct job_files {
    int count;     /* -1 without the directory */
    uint64_t hash; /* of names and bytes, but for the lock's bytes */
} job_files;

job_files job_list_files(void);

/* Of the links in "out", and the files on "disk". */
typedef struct job_pieces {
    int linked;
    int dangling;
    int stray;
} job_pieces;

job_pieces job_count_pieces(void);

#endif
