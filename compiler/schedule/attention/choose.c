/* Listing attention schedules. The space is small, so every pair of tile sizes is estimated, with
 * one and two buffers and with a few numbers of splits. */
#include "base/text.h"
#include "compiler/schedule/attention/attention.h"
#include "isa/routes.h"

#include <inttypes.h>

typedef struct {
    const KernelRequest *request;
    const AttentionProblem *problem;
    Candidates *list;
    Error refusal; /* why the smallest tiles are illegal, if they are */
} Search;

TileSizes attention_tile_sizes(Arena *arena, int64_t extent, int64_t unit, int64_t forced,
                               bool is_grid) {
    static const int64_t caps[] = {16, 32, 48, 64, 96, 112, 128, 192, 256, 384, 512, 768, 1024};
    TileSizes sizes = {0};
    for (int i = 0; i < COUNT_OF(caps); i++) {
        int64_t size = round_up(ceil_div(extent, ceil_div(extent, caps[i])), unit);
        bool is_power_of_two = (caps[i] & (caps[i] - 1)) == 0;
        if (is_grid && (!is_power_of_two || (i > 0 && caps[i] / 2 >= extent)))
            continue;
        size = forced > 0 ? forced : is_grid ? caps[i] : size;
        if (sizes.count == 0 || sizes.items[sizes.count - 1] != size)
            vec_push(arena, &sizes, size);
    }
    return sizes;
}

/* Returns the schedule's items, or 0 if it is not legal. */
static int64_t consider(Search *s, Schedule schedule) {
    const Chip *chip = s->request->chip;
    AttentionGeometry g;
    Error later;
    if (!attention_geometry(chip, s->problem, &schedule, &g,
                            s->refusal.message[0] ? &later : &s->refusal))
        return 0;
    if (schedule.cores == 0)
        schedule.cores = ceil_div(g.items, ceil_div(g.items, chip->core_count));
    int64_t cycles = attention_estimate(s->request, s->problem, &schedule, &g) +
                     attention_merge_estimate(chip, &g, schedule.splits);
    vec_push(s->request->scratch, s->list, (Candidate){schedule, cycles});
    return g.items;
}

/* Cores that the queries leave idle, or unevenly loaded, can share the keys. */
static void consider_splits(Search *s, Schedule schedule) {
    int64_t cores = s->request->chip->core_count;
    if (schedule.splits > 0) {
        consider(s, schedule);
        return;
    }
    schedule.splits = 1;
    int64_t items = consider(s, schedule);
    int64_t key_tiles = ceil_div(s->problem->keys, schedule.keys);
    for (int64_t rounds = 1; items > 0 && items < 2 * cores && rounds <= 8; rounds++) {
        int64_t splits = min_i64(rounds * cores / items, key_tiles);
        if (splits <= schedule.splits)
            continue;
        schedule.splits = splits;
        consider(s, schedule);
    }
}

/* Where scores pass through GM, rows of whole L2 lines can beat tiles of equal size. */
static void add_line_sizes(const Search *s, TileSizes *keys) {
    int64_t line = round_up(s->request->chip->l2_line / SUM_BYTES, attention_key_unit(s->problem));
    for (int i = 0, count = keys->count; i < count; i++) {
        int64_t size = round_up(keys->items[i], line);
        bool is_new = keys->items[i] > line && size < s->problem->keys;
        for (int j = 0; j < keys->count; j++)
            is_new &= keys->items[j] != size;
        if (is_new)
            vec_push(s->request->scratch, keys, size);
    }
}

static void list_tiles(Search *s, int64_t buffers, bool is_grid) {
    Schedule schedule = s->request->forced;
    if (schedule.buffers > 0 && buffers == 1)
        return;
    schedule.buffers = schedule.buffers > 0 ? schedule.buffers : buffers;
    TileSizes queries = attention_tile_sizes(s->request->scratch, s->problem->queries, FRACTAL_ROWS,
                                             schedule.queries, is_grid);
    TileSizes keys = attention_tile_sizes(s->request->scratch, s->problem->keys,
                                          attention_key_unit(s->problem), schedule.keys, is_grid);
    if (schedule.keys == 0 && !route_is_direct(s->request->chip, SPACE_L0C, SPACE_UB))
        add_line_sizes(s, &keys);
    s->refusal = (Error){0};
    for (int i = 0; i < queries.count; i++) {
        for (int j = 0; j < keys.count; j++) {
            schedule.queries = queries.items[i];
            schedule.keys = keys.items[j];
            consider_splits(s, schedule);
        }
    }
}

bool attention_candidates(const KernelRequest *request, const AttentionProblem *problem,
                          Candidates *list, Error *error) {
    Search s = {request, problem, list};
    list_tiles(&s, 2, false);
    list_tiles(&s, 1, false);
    candidates_sort(list);
    if (list->count == 0)
        *error = s.refusal;
    return list->count > 0;
}

static int64_t estimate(const KernelRequest *request, const void *problem) {
    AttentionGeometry g;
    attention_geometry(request->chip, problem, &request->forced, &g, &(Error){0});
    return attention_estimate(request, problem, &request->forced, &g);
}

/* The tuner times the kernel alone, so a candidate may not add or drop the merging kernel. */
static void list_alike(const KernelRequest *request, const AttentionProblem *problem, bool is_grid,
                       Candidates *list) {
    Candidates found = {0};
    if (!attention_candidates(request, problem, &found, &(Error){0}))
        return;
    bool merges = found.items[0].schedule.splits > 1;
    if (is_grid) {
        Search s = {request, problem, &found};
        found.count = 0;
        list_tiles(&s, 2, true);
        list_tiles(&s, 1, true);
    }
    for (int i = 0; i < found.count; i++) {
        KernelRequest complete = *request;
        complete.forced = found.items[i].schedule;
        if ((complete.forced.splits > 1) == merges)
            vec_push(request->scratch, list,
                     (Candidate){complete.forced, estimate(&complete, problem)});
    }
}

static void list_own(const KernelRequest *request, const void *problem, Candidates *list) {
    list_alike(request, problem, false, list);
}

static void list_grid(const KernelRequest *request, const void *problem, Candidates *list) {
    list_alike(request, problem, true, list);
}

/* Each core adds to the launch and to the queues for memory, so fewer may be quicker. */
static void vary(const KernelRequest *request, const void *problem, const Schedule *base,
                 Candidates *list) {
    KernelRequest varied = *request;
    varied.forced = *base;
    varied.forced.cores = ceil_div(base->cores, 2);
    /* With more steps for each core, the steps overlap and need more room. */
    AttentionGeometry g;
    if (request->forced.cores == 0 && base->cores > 1 &&
        attention_geometry(request->chip, problem, &varied.forced, &g, &(Error){0}))
        vec_push(request->scratch, list, (Candidate){varied.forced, estimate(&varied, problem)});
}

static void identify(Arena *arena, const void *subject, KernelIdentity *identity) {
    const AttentionProblem *problem = subject;
    int64_t batches = family_batches(problem->batch_rank, problem->batch, NULL);
    Text layout = {arena};
    for (int i = 0; i < ATTENTION_MATRICES; i++)
        text_printf(&layout, "%s,", problem->matrix[i].format == MATRIX_NZ ? "nz" : "nd");
    text_printf(&layout, "%s", problem->result.format == MATRIX_NZ ? "nz" : "nd");
    identity->kind = problem->is_causal ? "causal_attention" : "attention";
    identity->shape = arena_printf(arena, "%" PRId64 "x%" PRId64 "x%" PRId64 "x%" PRId64, batches,
                                   problem->queries, problem->keys, problem->key_features);
    identity->type = dtype_name(problem->type);
    identity->layout = text_string(&layout);
    identity->steps = problem->scores.formula.count > 1 ? "mask" : "";
}

const FamilySearch attention_search = {attention_build, identify, list_own,
                                       list_grid,       estimate, vary};
