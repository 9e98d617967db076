/* Finds an option by name, and sets it from text. */
#include <pagewood/options.h>

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static pgw_status parse_real(const pgw_option *option, const char *text, double *value,
                             pgw_error *error)
{
    char *end;

    *value = strtod(text, &end);
    if (option->takes_auto && strcmp(text, "auto") == 0)
        *value = NAN;
    else if (end == text || *end || !isfinite(*value))
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "`%s` takes a number%s, not \"%s\"", option->name,
                        option->takes_auto ? " or auto" : "", text);
    return PGW_OK;
}

static pgw_status parse_integer(const pgw_option *option, const char *text, uint64_t most,
                                uint64_t *value, pgw_error *error)
{
    char *end;

    errno = 0;
    *value = strtoull(text, &end, 10);
    /* Tuners give whole numbers as "6.0". */
    if (*end == '.')
        end += 1 + strspn(end + 1, "0");
    if (!isdigit((unsigned char)*text) || *end || errno || *value < option->least || *value > most)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                        "`%s` takes a whole number from %u to %" PRIu64 ", not \"%s\"",
                        option->name, option->least, most, text);
    return PGW_OK;
}

static pgw_status parse_size(const pgw_option *option, const char *text, uint64_t *bytes,
                             pgw_error *error)
{
    static const char units[] = "KMGT";
    char *suffix;
    double value = strtod(text, &suffix);
    bool decimal = strspn(text, "0123456789.") == (size_t)(suffix - text);
    const char *unit = *suffix ? strchr(units, toupper((unsigned char)*suffix)) : NULL;

    if (unit) {
        value = ldexp(value, 10 * (int)(unit - units + 1));
        suffix++;
    }
    bool ended = !*suffix || !strcasecmp(suffix, "B") || (unit && !strcasecmp(suffix, "iB"));

    if (!decimal || !ended || !(value >= 1 && value <= 0x1p60))
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "`%s` takes a size such as 512M or 2G, not \"%s\"",
                        option->name, text);
    *bytes = (uint64_t)value;
    return PGW_OK;
}

static pgw_status parse_choice(const pgw_option *option, const char *text, unsigned *choice,
                               pgw_error *error)
{
    const char *name = option->placeholder;

    for (*choice = 0; *name; ++*choice) {
        size_t length = strcspn(name, "|");

        if (length == strlen(text) && memcmp(name, text, length) == 0)
            return PGW_OK;
        name += length + (name[length] == '|');
    }
    return PGW_FAIL(error, PGW_ERR_ARGUMENT, "`%s` takes %s, not \"%s\"", option->name,
                    option->placeholder, text);
}

static pgw_status parse_switch(const pgw_option *option, const char *text, bool *on,
                               pgw_error *error)
{
    *on = strcasecmp(text, "true") == 0 || strcmp(text, "1") == 0;
    if (*on || strcasecmp(text, "false") == 0 || strcmp(text, "0") == 0)
        return PGW_OK;
    return PGW_FAIL(error, PGW_ERR_ARGUMENT, "`%s` takes true or false, not \"%s\"", option->name,
                    text);
}

static pgw_status parse_letter(const pgw_option *option, const char *text, char *letter,
                               pgw_error *error)
{
    if (strcmp(text, "tab") == 0 || strcmp(text, "\\t") == 0)
        *letter = '\t';
    else if (strcmp(text, "space") == 0)
        *letter = ' ';
    else if (strlen(text) == 1)
        *letter = *text;
    else
        return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                        "`%s` takes one character, tab or space, not \"%s\"", option->name, text);
    return PGW_OK;
}

static pgw_status parse_device(const pgw_option *option, const char *text,
                               pgw_engine_options *engine, pgw_error *error)
{
    bool cpu = strcmp(text, "cpu") == 0;
    bool numbered = strncmp(text, "cuda:", 5) == 0;
    uint64_t number = 0;

    if (numbered ? parse_integer(option, text + 5, INT32_MAX, &number, NULL) != PGW_OK
                 : !cpu && strcmp(text, "cuda") != 0)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "`%s` takes cpu, cuda or cuda:N, not \"%s\"",
                        option->name, text);
    engine->device = cpu ? PGW_DEVICE_CPU : PGW_DEVICE_CUDA;
    engine->device_number = numbered ? (uint32_t)number : PGW_DEVICE_BY_RANK;
    return PGW_OK;
}

static pgw_status store(const pgw_option *option, const char *text, void *field, pgw_error *error)
{
    uint64_t count;

    switch (option->type) {
    case PGW_OPTION_FLAG:
        *(bool *)field = true;
        break;
    case PGW_OPTION_SWITCH:
        return parse_switch(option, text, field, error);
    case PGW_OPTION_CONSTANT:
        *(unsigned *)field = option->least;
        break;
    case PGW_OPTION_CHOICE:
        return parse_choice(option, text, field, error);
    case PGW_OPTION_TEXT:
        if (!*text)
            return PGW_FAIL(error, PGW_ERR_ARGUMENT, "`%s` has an empty value", option->name);
        *(const char **)field = text;
        break;
    case PGW_OPTION_LETTER:
        return parse_letter(option, text, field, error);
    case PGW_OPTION_COUNT:
        PGW_TRY(parse_integer(option, text, option->most, &count, error));
        *(uint32_t *)field = (uint32_t)count;
        break;
    case PGW_OPTION_INTEGER:
        return parse_integer(option, text, UINT64_MAX, field, error);
    case PGW_OPTION_SIZE:
        return parse_size(option, text, field, error);
    case PGW_OPTION_DEVICE:
        return parse_device(option, text, field, error);
    case PGW_OPTION_REAL:
        return parse_real(option, text, field, error);
    default:
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "`%s` cannot be set from text", option->name);
    }
    return PGW_OK;
}

pgw_status pgw_option_set(const pgw_option *option, void *options, const char *text,
                          pgw_error *error)
{
    /* That locale is a constant of the C library, and is never freed. */
    locale_t host_locale = uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
    pgw_status status = store(option, text, (char *)options + option->offset, error);

    uselocale(host_locale);
    return status;
}

static bool spells(const char *text, const char *name)
{
    for (; *name; text++, name++)
        if ((*text == '-' ? '_' : *text) != *name)
            return false;
    return !*text;
}

const pgw_option *pgw_option_find(pgw_option_table *table, const char *name)
{
    const pgw_option *option;

    for (size_t place = 0; (option = table(place)); place++) {
        if (spells(name, option->name))
            return option;
        for (const char *const *alias = option->aliases; *alias; alias++)
            if (spells(name, *alias))
                return option;
    }
    return NULL;
}

const char *pgw_list_choices(pgw_choices *choices, const char *conjunction,
                             char text[PGW_CHOICES_BYTES])
{
    *text = '\0';
    for (size_t place = 0; choices(place); place++) {
        size_t length = strlen(text);

        if (place == 0 || choices(place + 1))
            snprintf(text + length, PGW_CHOICES_BYTES - length, "%s%s", place ? ", " : "",
                     choices(place));
        else
            snprintf(text + length, PGW_CHOICES_BYTES - length, " %s %s", conjunction,
                     choices(place));
    }
    return text;
}
