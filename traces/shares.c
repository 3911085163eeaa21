/* Sweeps over the kernels' starts and ends in order of time. A meter adds up what one running
 * kernel has earned so far, so a kernel owns the meter's reading at its end less that at its
 * start. */
#include "traces/shares.h"

#include "traces/reports.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* clang-format off */
static const char kernels_sql[] =
    "SELECT stage, start_cycle, end_cycle, engine = 'link',"
    "  json_array(instructions, macs, link_bytes, schedule, bound,"
    "    (SELECT group_concat(op) FROM kernel_nodes n WHERE n.run = k.run AND n.number = k.number)),"
    "  iif(engine = 'aicpu', number, role)"
    " FROM kernels k WHERE run = ?1 ORDER BY number";
/* clang-format on */

typedef struct {
    int64_t stage, cycle;
    int64_t number;
    int change; /* 1 at a start, and -1 at an end */
    bool is_on_links;
} Edge;

static int by_stage_and_time(const void *left, const void *right) {
    const Edge *a = left;
    const Edge *b = right;
    if (a->stage != b->stage)
        return a->stage < b->stage ? -1 : 1;
    return (a->cycle > b->cycle) - (a->cycle < b->cycle);
}

static void divide_cycles(Arena *arena, Edge *edges, Shares *shares) {
    size_t count = 2 * (size_t)shares->count;
    qsort(edges, count, sizeof *edges, by_stage_and_time);
    double *owned = arena_array(arena, double, (size_t)shares->count + 1);
    /* Both have one entry for kernels that compute, and one for tasks on the links. */
    double meter[2] = {0};
    int running[2] = {0};
    for (size_t i = 0; i < count; i++) {
        const Edge *edge = &edges[i];
        bool links_earn = running[false] == 0;
        if (running[links_earn] > 0)
            meter[links_earn] += (double)(edge->cycle - edges[i - 1].cycle) / running[links_earn];
        running[edge->is_on_links] += edge->change;
        owned[edge->number] -= edge->change * meter[edge->is_on_links];
    }
    for (int64_t number = 1; number <= shares->count; number++)
        shares->kernels[number].own_cycles = llround(owned[number]);
}

/* The number of the first kernel that was given with this key. */
static int64_t first_with(Arena *arena, Map *firsts, const char *key, int64_t number) {
    const int64_t *first = map_get(firsts, key);
    if (!first)
        map_put(arena, firsts, key, arena_copy(arena, &number, sizeof number));
    return first ? *first : number;
}

Shares shares_of_run(Database *database, int64_t run) {
    Arena *arena = database->arena;
    size_t most =
        (size_t)query_number(database, "SELECT count(*) FROM kernels WHERE run = ?1", run);
    int64_t all_cycles = query_number(
        database, "SELECT cycles * " STAGE_COUNT_SQL("?1") " FROM runs WHERE id = ?1", run);
    Shares shares = {arena_array(arena, KernelShare, most + 1), 0, max_i64(all_cycles, 1)};
    Edge *edges = arena_array(arena, Edge, 2 * most + 1);
    Map by_work = {0};
    Map by_role = {0};
    Query query = query_start(database, kernels_sql, run);
    for (Edge *next = edges; query_next(&query);) {
        int64_t number = ++shares.count;
        int64_t stage = query_int(&query, 0);
        *next++ = (Edge){stage, query_int(&query, 1), number, 1, query_int(&query, 3)};
        *next++ = (Edge){stage, query_int(&query, 2), number, -1, query_int(&query, 3)};

        KernelShare *kernel = &shares.kernels[number];
        kernel->cycles = query_int(&query, 2) - query_int(&query, 1);
        kernel->group = first_with(arena, &by_work, query_text(&query, 4), number);
        const char *role =
            arena_printf(arena, "%" PRId64 " %s", kernel->group, query_text(&query, 5));
        kernel->first_in_role = first_with(arena, &by_role, role, number);
    }
    divide_cycles(arena, edges, &shares);
    return shares;
}
