/* A filter for docs/parameters.md, which makes the rows of its table anew from pgw_train_option. */
#include <pagewood/boost.h>

#include <stdio.h>
#include <string.h>

#define RULE "| --- "

static void print_row(const pgw_option *option)
{
    const char *fallback = option->fallback  ? option->fallback
                           : option->choices ? option->choices(0)
                                             : "";
    char choices[PGW_CHOICES_BYTES];

    printf("| `%s`", option->name);
    for (const char *const *alias = option->aliases; *alias; alias++)
        printf(", `%s`", *alias);
    printf(" | %s | %s | %s |\n", option->help,
           option->choices ? pgw_list_choices(option->choices, "or", choices)
           : option->range ? option->range
                           : "",
           fallback);
}

int main(void)
{
    char line[4096];
    bool more;

    while ((more = fgets(line, sizeof line, stdin)) && strncmp(line, RULE, strlen(RULE)) != 0)
        fputs(line, stdout);
    if (!more) {
        fputs("the page has no table\n", stderr);
        return 1;
    }
    fputs(line, stdout);
    for (size_t i = 0; pgw_train_option(i); i++)
        print_row(pgw_train_option(i));
    for (bool in_table = true; fgets(line, sizeof line, stdin);)
        if (!(in_table &= line[0] == '|'))
            fputs(line, stdout);
    return fflush(stdout) != 0 || ferror(stdout);
}
