/* A stable qsort, by merging. The GNU C library's keeps equal items in their order and Emscripten's
 * does not, so a tie between two schedules would otherwise break differently in a browser. */
#include <stdlib.h>
#include <string.h>

typedef int Compare(const void *, const void *);

static void merge_sort(char *items, size_t count, size_t size, Compare *compare, char *spare) {
    if (count < 2)
        return;
    char *middle = items + count / 2 * size;
    char *end = items + count * size;
    merge_sort(items, count / 2, size, compare, spare);
    merge_sort(middle, count - count / 2, size, compare, spare);

    /* What is left of the second half when the first runs out is already in its place. */
    char *merged = spare;
    for (char *left = items, *right = middle; left < middle; merged += size) {
        char **next = right < end && compare(left, right) > 0 ? &right : &left;
        memcpy(merged, *next, size);
        *next += size;
    }
    memcpy(items, spare, (size_t)(merged - spare));
}

void qsort(void *items, size_t count, size_t size, Compare *compare) {
    char *spare = malloc(count * size + 1);
    if (!spare)
        abort();
    merge_sort(items, count, size, compare, spare);
    free(spare);
}
