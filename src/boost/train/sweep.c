/*
 * Making several passes at once. Each has its own iterator, and the one that is farthest behind
 * takes the next window. An iterator holds its window until it moves on, which it does only when
 * every other has passed those pages too. So no page leaves memory between its first user and its
 * last, whatever the windows' sizes, and it is read and sent to the device once.
 */
#include "train/crew.h"

pgw_status pgw_take_steps(pgw_trainer *trainer, pgw_training_step *barrier, pgw_error *error)
{
    trainer->crew->run->job_at_hand = trainer->job;
    while (trainer->step && trainer->step != barrier && !pgw_awaits_sweep(trainer))
        PGW_TRY(trainer->step(trainer, error));
    return PGW_OK;
}

typedef struct walker {
    pgw_trainer *trainer;
    pgw_pass *pass;
} walker;

/* Of the passes over `table`; or over any, if that is NULL. */
static walker find_hindmost(pgw_trainer *const *trainers, uint32_t count, const void *table)
{
    walker hindmost = {0};

    for (uint32_t i = 0; i < 2 * count; i++) {
        pgw_trainer *trainer = trainers[i < count ? i : i - count];
        /* Training passes go first, so that the pages are read in their long runs of blocks. */
        pgw_pass *pass = i < count ? &trainer->pass : &trainer->scoring;

        if (pass->advance && (!table || pass->table == table) &&
            (!hindmost.pass || pass->next_page < hindmost.pass->next_page))
            hindmost = (walker){trainer, pass};
    }
    return hindmost;
}

static pgw_status sweep_table(pgw_trainer *const *trainers, uint32_t count, const void *table,
                              pgw_error *error)
{
    for (walker self; (self = find_hindmost(trainers, count, table)).pass;) {
        const pgw_window *window = self.pass->window;

        self.trainer->crew->run->job_at_hand = self.trainer->job;
        PGW_TRY(self.pass->advance(self.trainer, error));
        if (window->count == 0)
            self.pass->advance = NULL;
        else
            self.pass->next_page = window->pages[window->count - 1]->index + 1;
    }
    return PGW_OK;
}

pgw_status pgw_sweep(pgw_trainer *const *trainers, uint32_t count, pgw_error *error)
{
    for (walker first; (first = find_hindmost(trainers, count, NULL)).pass;) {
        first.trainer->crew->run->sweeps++;
        PGW_TRY(sweep_table(trainers, count, first.pass->table, error));
    }
    for (uint32_t i = 0; i < count; i++) {
        trainers[i]->crew->run->job_at_hand = trainers[i]->job;
        PGW_TRY(pgw_take_scores(trainers[i], error));
    }
    return PGW_OK;
}
