/* The GPU benchmark's options, and its work directory. */
#include "bench.h"

#include <errno.h>
#include <ftw.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: bench-gpu [--rows N] [--page-rows N] [--rounds N] [--working MIB] [--work DIR]\n"
    "                 [--only device,half,host,disk,stream]\n"
    "The rows are a multiple of 16, and the rounds at least 2.\n";

static bool parse_count(const char *text, uint64_t least, uint64_t most, uint64_t *count)
{
    char *end;

    errno = 0;
    *count = strtoull(text, &end, 10);
    return errno == 0 && *end == '\0' && *count >= least && *count <= most;
}

static bool parse_places(char *list, bool *chosen)
{
    memset(chosen, 0, PLACES * sizeof *chosen);
    for (const char *name; (name = strsep(&list, ","));) {
        place where = 0;

        while (where < PLACES && strcmp(name, place_name(where)) != 0)
            where++;
        if (where == PLACES)
            return false;
        chosen[where] = true;
    }
    return true;
}

static bool parse_option(int letter, char *value, settings *given)
{
    uint64_t count = 0;
    bool valid = false;

    if (letter == 'r') {
        valid = parse_count(value, BATCHES, UINT32_MAX, &given->rows) && given->rows % BATCHES == 0;
    } else if (letter == 'p') {
        valid = parse_count(value, 1, PGW_PAGE_ROWS_MAX, &count);
        given->page_rows = (uint32_t)count;
    } else if (letter == 'n') {
        valid = parse_count(value, 2, ROUNDS_MAX, &count);
        given->rounds = (uint32_t)count;
    } else if (letter == 'm') {
        valid = parse_count(value, 1, UINT32_MAX, &count);
        given->working_bytes = count * MIB;
    } else if (letter == 'w') {
        valid = true;
        given->directory = value;
    } else if (letter == 'o') {
        valid = parse_places(value, given->chosen);
    }
    return valid;
}

static bool parse_options(int argc, char **argv, settings *given)
{
    static const struct option options[] = {
        {"rows", required_argument, NULL, 'r'},
        {"page-rows", required_argument, NULL, 'p'},
        {"rounds", required_argument, NULL, 'n'},
        {"working", required_argument, NULL, 'm'},
        {"work", required_argument, NULL, 'w'},
        {"only", required_argument, NULL, 'o'},
        {NULL, 0, NULL, 0},
    };

    for (int letter; (letter = getopt_long(argc, argv, "", options, NULL)) != -1;)
        if (!parse_option(letter, optarg, given))
            return false;
    return optind == argc;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

int main(int argc, char **argv)
{
    settings given = {.rows = FULL_ROWS, .rounds = 6, .working_bytes = 300 * MIB, .directory = "."};
    char directory[PATH_MAX];

    memset(given.chosen, true, sizeof given.chosen);
    if (!parse_options(argc, argv, &given)) {
        fputs(usage, stderr);
        return 2;
    }
    snprintf(directory, sizeof directory, "%s/pagewood-gpu-XXXXXX", given.directory);
    if (!mkdtemp(directory)) {
        fprintf(stderr, "bench-gpu: cannot work in %s: %s\n", given.directory, strerror(errno));
        return EXIT_FAILURE;
    }
    given.directory = directory;

    bool whole = print_table(&given);

    nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    return whole ? EXIT_SUCCESS : EXIT_FAILURE;
}
