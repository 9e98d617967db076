#include "classes.h"

#include "options.h"

#include <string.h>

const char *likeliest_class(const pgw_schema *schema, const float *probabilities, uint32_t outputs,
                            figure *number)
{
    uint32_t best = outputs == 1 && probabilities[0] > 0.5F;

    for (uint32_t i = 1; i < outputs; i++)
        if (probabilities[i] > probabilities[best])
            best = i;

    const char *name = pgw_schema_category(schema, PGW_LABEL, best);

    if (name)
        return name;
    snprintf(number->text, sizeof number->text, "%u", best);
    return number->text;
}

/* Whether a spreadsheet would compute it, which it does even within quotes. */
static bool is_formula(const char *text)
{
    double number;

    return text[0] && strchr("=+-@\t\r", text[0]) && text[1] && !parse_real(text, &number);
}

void print_csv_field(FILE *file, const char *text)
{
    size_t length = strlen(text);
    bool quoted =
        length == 0 || strpbrk(text, ",;|\t\"\r\n") || text[0] == ' ' || text[length - 1] == ' ';

    if (quoted)
        putc_unlocked('"', file);
    if (is_formula(text))
        putc_unlocked('\'', file);
    for (; *text; text++) {
        if (*text == '"')
            putc_unlocked('"', file);
        putc_unlocked(*text, file);
    }
    if (quoted)
        putc_unlocked('"', file);
}
