#include "classes.h"

#include "options.h"

#include <string.h>

static bool has_line(const char *text, const char *line)
{
    for (const char *at = text; at && (at = strstr(at, line)); at++)
        if (at == text || at[-1] == '\n')
            return true;
    return false;
}

class_names name_classes(const pgw_model *model)
{
    const pgw_schema *schema = pgw_model_schema(model);
    const char *objective = pgw_model_objective(model);
    bool by_margins = !strcmp(objective, "binary:logitraw") || !strcmp(objective, "multi:softmax");

    if (pgw_model_negative_label(model) == 0)
        return (class_names){schema, .by_margins = by_margins};

    bool has_plus = has_line(pgw_schema_conventions(schema), "plus-labels\n");

    return (class_names){schema, by_margins, {"-1", has_plus ? "+1" : "1"}};
}

const char *class_name(const class_names *names, uint32_t code)
{
    if (code < 2 && names->signed_labels[code])
        return names->signed_labels[code];
    return pgw_schema_category(names->schema, PGW_LABEL, code);
}

const char *likeliest_class(const class_names *names, const float *scores, uint32_t outputs,
                            figure *number)
{
    uint32_t best = outputs == 1 && scores[0] > (names->by_margins ? 0 : 0.5F);

    for (uint32_t i = 1; i < outputs; i++)
        if (scores[i] > scores[best])
            best = i;

    const char *name = class_name(names, best);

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
