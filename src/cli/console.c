#include "console.h"
#include "options.h"

#include <inttypes.h>
#include <pagewood/ranks.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#define BAR_CELLS 20
#define BAR_DELAY_SECONDS 0.3 /* a quick command shows none */
#define BAR_PERIOD_SECONDS 0.1

static atomic_bool interrupted;
static bool shows_notes;

/* Messages, each with its NUL: on rank 0 those that were printed, and elsewhere those to relay. */
typedef struct warning_list {
    size_t size;
    char text[1 << 15];
} warning_list;

static warning_list warnings;
static bool holds_warnings;

static struct {
    bool enabled;
    bool visible;
    progress_meter meter;
} bar;

double monotonic_seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

figure format_count(uint64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    figure result = {0};
    char *out = result.text;

    for (int i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    return result;
}

static figure format_scaled(double value, double base)
{
    static const char *const units[] = {"", "K", "M", "G", "T", "P", "E"};
    size_t unit = 0;
    figure result;

    while (value >= base && unit + 1 < sizeof units / sizeof *units) {
        value /= base;
        unit++;
    }
    snprintf(result.text, sizeof result.text, "%.*f%s", value < 100, value, units[unit]);
    return result;
}

figure format_bytes(uint64_t bytes)
{
    figure result;

    if (bytes >= 1024)
        return format_scaled((double)bytes, 1024);
    snprintf(result.text, sizeof result.text, "%" PRIu64 " bytes", bytes);
    return result;
}

figure format_seconds(double seconds)
{
    unsigned whole = seconds < 1e9 ? (unsigned)seconds : 1000000000;
    figure result;

    if (whole >= 3600)
        snprintf(result.text, sizeof result.text, "%u h %u min", whole / 3600, whole / 60 % 60);
    else if (whole >= 60)
        snprintf(result.text, sizeof result.text, "%u min %u s", whole / 60, whole % 60);
    else
        snprintf(result.text, sizeof result.text, "%.*f s", whole < 10 ? 2 : 1, seconds);
    return result;
}

void print_escaped(FILE *file, const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        /* U+0080 to U+009F are controls too. */
        if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] <= 0x9f)
            fprintf(file, "\\x%02x", *++at);
        else if (*at < ' ' || *at == 0x7f)
            fprintf(file, "\\x%02x", *at);
        else
            fputc(*at, file);
    }
}

void console_erase_bar(void)
{
    if (!bar.visible)
        return;
    fputs("\r\033[K", stderr);
    fflush(stderr);
    bar.visible = false;
}

void console_disable_bar(void)
{
    console_erase_bar();
    bar.enabled = false;
}

void console_report(const char *level, const char *message)
{
    console_erase_bar();
    fprintf(stderr, "pagewood: %s: ", level);
    print_escaped(stderr, with_flags(message).message);
    fputc('\n', stderr);
}

static void describe_progress(progress_meter *meter, uint64_t total, double now)
{
    double rate = (double)(meter->done - meter->stage_start_done) / (now - meter->stage_start);
    char *line = meter->line;
    size_t size = sizeof meter->line;
    int length;

    if (total && meter->done <= total) {
        double share = (double)meter->done / (double)total;
        int cells = (int)(share * BAR_CELLS);

        length = snprintf(line, size, "%s [%.*s%*s] %3d%%", meter->stage, cells,
                          "####################", BAR_CELLS - cells, "", (int)(share * 100));
    } else {
        length = snprintf(line, size, "%s %s", meter->stage,
                          format_scaled((double)meter->done, 1000).text);
    }
    if (rate > 0)
        length += snprintf(line + length, size - (size_t)length, "  %s/s",
                           format_scaled(rate, 1000).text);
    if (rate > 0 && meter->done < total)
        snprintf(line + length, size - (size_t)length, "  %s left",
                 format_seconds((double)(total - meter->done) / rate).text);
}

void meter_start(progress_meter *meter)
{
    *meter = (progress_meter){.next_line = monotonic_seconds() + BAR_DELAY_SECONDS};
}

bool meter_update(progress_meter *meter, const char *stage, uint64_t done, uint64_t total)
{
    double now = monotonic_seconds();

    if (strncmp(stage, meter->stage, sizeof meter->stage - 1) != 0 || done < meter->done) {
        snprintf(meter->stage, sizeof meter->stage, "%s", stage);
        meter->stage_start = now;
        meter->stage_start_done = done;
    }
    meter->done = done;
    if (now < meter->next_line)
        return false;
    describe_progress(meter, total, now);
    meter->next_line = now + BAR_PERIOD_SECONDS;
    return true;
}

static void draw_bar(void)
{
    struct winsize terminal = {0};

    /* A line that wrapped could not be erased. */
    ioctl(STDERR_FILENO, TIOCGWINSZ, &terminal);
    fprintf(stderr, "\r%.*s\033[K", terminal.ws_col ? terminal.ws_col - 1 : 79, bar.meter.line);
    fflush(stderr);
    bar.visible = true;
}

static bool on_progress(void *context, const char *stage, uint64_t done, uint64_t total)
{
    (void)context;
    if (bar.enabled && meter_update(&bar.meter, stage, done, total))
        draw_bar();
    return !interrupted;
}

/* Returns false if there is no room. */
static bool list_warning(const char *message)
{
    size_t size = strlen(message) + 1;

    if (size > sizeof warnings.text - warnings.size)
        return false;
    memcpy(warnings.text + warnings.size, message, size);
    warnings.size += size;
    return true;
}

static bool is_listed(const char *message)
{
    for (size_t at = 0; at < warnings.size; at += strlen(warnings.text + at) + 1)
        if (strcmp(warnings.text + at, message) == 0)
            return true;
    return false;
}

static void on_log(void *context, pgw_level level, const char *message)
{
    (void)context;
    if (level != PGW_LEVEL_WARNING && shows_notes)
        console_report("note", message);
    else if (level == PGW_LEVEL_WARNING && !(list_warning(message) && holds_warnings))
        console_report("warning", message);
}

static void print_relayed(const warning_list *list, uint32_t rank)
{
    char level[32];

    snprintf(level, sizeof level, "warning: rank %u", rank);
    for (size_t at = 0; at < list->size; at += strlen(list->text + at) + 1) {
        if (is_listed(list->text + at))
            continue;
        console_report(level, list->text + at);
        list_warning(list->text + at);
    }
}

pgw_status console_relay_warnings(pgw_engine *engine, pgw_error *error)
{
    static const char what[] = "warnings";

    for (uint32_t from = 1; from < pgw_rank_count(engine); from++) {
        warning_list list = warnings;

        PGW_TRY(pgw_broadcast(engine, from, &list.size, sizeof list.size, what, error));
        PGW_TRY(pgw_broadcast(engine, from, list.text, list.size, what, error));
        if (pgw_rank(engine) == 0)
            print_relayed(&list, from);
        else if (pgw_rank(engine) == from)
            warnings.size = 0;
    }
    return PGW_OK;
}

static void on_signal(int number)
{
    (void)number;
    interrupted = true;
}

bool console_interrupted(void)
{
    return interrupted;
}

void console_start(pgw_engine_options *engine, bool quiet, bool json)
{
    /* Without SA_RESTART, a read that waits on a pipe ends too. */
    struct sigaction stop = {.sa_handler = on_signal};

    sigaction(SIGINT, &stop, NULL);
    sigaction(SIGTERM, &stop, NULL);
    /* A file-size limit becomes a failed write, which is reported and cleaned up. */
    signal(SIGXFSZ, SIG_IGN);

    holds_warnings = engine->collective && engine->collective->rank > 0;
    shows_notes = !quiet && !json && !holds_warnings;
    bar.enabled = !quiet && !holds_warnings && isatty(STDERR_FILENO);
    meter_start(&bar.meter);
    engine->progress = on_progress;
    engine->log = on_log;
}
