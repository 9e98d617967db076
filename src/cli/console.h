/* The person at the terminal: messages, the progress bar, Ctrl-C, and figures for reading. */
#ifndef PGW_CLI_CONSOLE_H
#define PGW_CLI_CONSOLE_H

#include <pagewood/engine.h>
#include <stdio.h>

/* Catches SIGINT and SIGTERM, and gives the engine its callbacks. */
void console_start(pgw_engine_options *engine, bool quiet, bool json);

/*
 * Collective. Rank 0 prints the warnings that the others have held back, but for those that it has
 * printed already: ranks that see the same have the same to say.
 */
PGW_CHECKED pgw_status console_relay_warnings(pgw_engine *engine, pgw_error *error);

bool console_interrupted(void);

/* Takes the bar away, as anything that prints while work goes on must do first. */
void console_erase_bar(void);

/* For a command that is about to fill the terminal with its results. */
void console_disable_bar(void);

/* Prints "pagewood: LEVEL: MESSAGE" on standard error. */
void console_report(const char *level, const char *message);

/* Writes a user's text, with whatever a terminal might obey shown as \xHH. */
void print_escaped(FILE *file, const char *text);

double monotonic_seconds(void);

/* Turns one job's reports of progress into lines with a bar, a rate and the time left. */
typedef struct progress_meter {
    char line[192];
    double next_line;

    /* The rate is measured from the first report of a stage. */
    char stage[48];
    double stage_start;
    uint64_t stage_start_done;
    uint64_t done;
} progress_meter;

void meter_start(progress_meter *meter);

/* Whether it is time to show `line`, which is then new. */
bool meter_update(progress_meter *meter, const char *stage, uint64_t done, uint64_t total);

/* Returned by value, so that `format_bytes(n).text` can be an argument of printf. */
typedef struct figure {
    char text[32];
} figure;

figure format_count(uint64_t count);   /* 1,234,567 */
figure format_bytes(uint64_t bytes);   /* 1.2G, in the units of --memory */
figure format_seconds(double seconds); /* 0.25 s, or 3 min 20 s */

#endif
