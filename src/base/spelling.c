/* What a user may have meant by a name that is not known. */
#include "base/common.h"

#include <pagewood/plumbing.h>

#define COMPARED_MAX 48 /* letters; no name of ours is longer */

typedef struct spelling {
    char text[COMPARED_MAX + 1];
    size_t length;
} spelling;

static spelling fold(const char *name)
{
    spelling folded = {0};

    for (; *name && folded.length < COMPARED_MAX; name++)
        folded.text[folded.length++] = (char)(*name == '_'                   ? '-'
                                              : *name >= 'A' && *name <= 'Z' ? *name - 'A' + 'a'
                                                                             : *name);
    return folded;
}

/* The letters that must be added, dropped, changed or swapped with a neighbour. */
static size_t count_edits(const spelling *a, const spelling *b)
{
    size_t edits[COMPARED_MAX + 1][COMPARED_MAX + 1];

    for (size_t i = 0; i <= a->length; i++) {
        for (size_t j = 0; j <= b->length; j++) {
            size_t least = i + j;

            if (i && j)
                least = MIN(MIN(edits[i - 1][j], edits[i][j - 1]) + 1,
                            edits[i - 1][j - 1] + (a->text[i - 1] != b->text[j - 1]));
            if (i > 1 && j > 1 && a->text[i - 1] == b->text[j - 2] &&
                a->text[i - 2] == b->text[j - 1])
                least = MIN(least, edits[i - 2][j - 2] + 1);
            edits[i][j] = least;
        }
    }
    return edits[a->length][b->length];
}

/* A word more or less, as in "depth" for "max-depth", counts as two slips however long it is. */
static size_t distance(const spelling *a, const spelling *b)
{
    size_t edits = count_edits(a, b);
    bool is_part =
        MIN(a->length, b->length) > 3 && (strstr(a->text, b->text) || strstr(b->text, a->text));

    return is_part ? MIN(edits, 2) : edits;
}

const char *pgw_nearest_name(const char *name, const char *const *names, size_t count)
{
    spelling given = fold(name);
    const char *nearest = NULL;
    size_t least = SIZE_MAX;

    for (size_t i = 0; i < count; i++) {
        spelling known = fold(names[i]);
        size_t apart = distance(&given, &known);

        if (apart < least) {
            least = apart;
            nearest = names[i];
        }
    }
    return nearest;
}
