/* Plans a sort, as rounds of a merge sort on the vector cores or as a task of the AI CPU.
 *
 * The first round sorts windows of each line. Where few keys are kept, each further round merges as
 * many of those lists as a window holds, until one is left.
 *
 * Where many are kept, a window holds too few of those lists, or none. Rounds then merge the lists
 * in pairs, a tile of the result at a time, and a last one takes the records apart. */
#include "base/numbers.h"
#include "compiler/kernel/propose/alternatives.h"

enum {
    RECORDS_IN_BLOCK = BLOCK_BYTES / RECORD_BYTES,
    RECORD_WORDS = RECORD_BYTES / sizeof(int32_t),
    SHORTEST_SHARED_WINDOW = 2048, /* a shorter one is sorted in less time than a launch takes */
};

typedef struct {
    Planner *p;
    const Prim *sort;
    SortProblem round;
    Placement source;
    Placement positions;
} Sorting;

const Prim *sort_positions(const Planner *p, const Prim *sort) {
    const Prims *consumers = &p->fusion.consumers[sort->id];
    for (int i = 0; i < consumers->count; i++) {
        if (consumers->items[i]->kind == PRIM_POSITIONS)
            return consumers->items[i];
    }
    return NULL;
}

static Placement temporary(Planner *p, const char *name, DType type, Target target) {
    target_add_tensor(p, arena_printf(p->arena, "%s/%s", p->node->name, name), TENSOR_TEMPORARY,
                      type, &target);
    return target.place;
}

/* Adds the positions to a launch's results, in the layout of `target`, even if nothing uses them.
 */
static Placement add_positions(Planner *p, Launch *launch, const Prim *sort, Target target) {
    const Prim *positions = sort_positions(p, sort);
    if (positions) {
        launch_add_result(p, launch, positions, &target);
    } else {
        target.place = temporary(p, "positions", DTYPE_I64, target);
        place_pass(p, &launch->kernel.task, &target.place, USE_WRITE);
    }
    return target.place;
}

static Launch begin_round(Sorting *s) {
    s->round.source_stride = s->source.view.stride[1] * dtype_bytes(s->source.storage);
    Launch launch = {PROBLEM_SORT, &s->round};
    place_pass(s->p, &launch.kernel.task, &s->source, USE_READ);
    place_pass(s->p, &launch.kernel.task,
               s->round.sorted || s->round.run ? &s->source : &s->positions, USE_READ);
    return launch;
}

/* The result becomes the source of the next round. */
static bool round_to_records(Sorting *s, Placement records) {
    Launch launch = begin_round(s);
    s->round.gives_records = true;
    s->round.result_length = records.view.shape.dim[2] / RECORD_WORDS;
    s->round.result_stride[0] = records.view.stride[1] * (int64_t)sizeof(int32_t);
    place_pass(s->p, &launch.kernel.task, &records, USE_WRITE);
    place_pass(s->p, &launch.kernel.task, &records, USE_WRITE);
    s->source = records;
    return propose_launch(s->p, &launch);
}

static Placement new_records(const Sorting *s, int64_t length) {
    Shape shape = {3, {1, s->round.lines, length * RECORD_WORDS}};
    return temporary(s->p, "records", DTYPE_I32, target_dense(&shape, DTYPE_I32));
}

static bool round_to_lists(Sorting *s) {
    SortProblem *round = &s->round;
    int64_t length = ceil_div(round->length, round->window) * round->kept;
    if (!round_to_records(s, new_records(s, length)))
        return false;
    round->length = length;
    round->sorted = round->kept;
    return true;
}

static bool last_round(Sorting *s) {
    Planner *p = s->p;
    const Prim *sort = s->sort;
    const Prim *positions = sort_positions(p, sort);
    Launch launch = begin_round(s);
    Target keys = target_for_rows(p, sort, target_rows(p, &sort->shape, s->round.type));
    launch_add_result(p, &launch, sort, &keys);
    Target rows = target_rows(p, &sort->shape,
                              s->round.run && s->round.type == DTYPE_F16 ? DTYPE_I16 : DTYPE_I32);
    Placement numbers =
        add_positions(p, &launch, sort, positions ? target_for_rows(p, positions, rows) : rows);
    s->round.gives_records = false;
    s->round.result_length = sort->shape.dim[2];
    s->round.result_stride[0] = keys.place.view.stride[1] * dtype_bytes(s->round.type);
    s->round.result_stride[1] = numbers.view.stride[1] * dtype_bytes(numbers.storage);
    s->round.stores_exactly = p->chip->has_aligned_copy;
    return propose_launch(p, &launch);
}

/* Merges each line's lists down to one, which the last round can then take in any windows. */
static bool merge_in_pairs(Sorting *s, int64_t kept) {
    SortProblem *round = &s->round;
    round->merges_pairs = true;
    while (round->sorted < round->length) {
        round->window = 2 * round->sorted;
        round->kept = min_i64(kept, min_i64(round->window, round->length));
        int64_t length = round->length / round->window * round->kept +
                         min_i64(round->length % round->window, round->kept);
        if (!round_to_records(s, new_records(s, length)))
            return false;
        round->length = length;
        round->sorted = round->kept;
    }
    round->merges_pairs = false;
    int64_t windows = max_i64(ceil_div(round->length, sort_longest_window(s->p->chip)),
                              chip_vector_units(s->p->chip) / round->lines);
    round->sorted = round->kept = round->window =
        round_up(ceil_div(round->length, windows), SORTED_GROUP);
    return true;
}

/* A line is cut into as many windows as UB needs, or as give idle cores work. */
static int64_t first_window(const Chip *chip, int64_t lines, int64_t length, int64_t kept) {
    int64_t longest = sort_longest_window(chip);
    if (length > longest)
        longest = min_i64(longest, sort_longest_list(chip));
    int64_t windows = ceil_div(length, longest);
    if (2 * kept <= longest) {
        int64_t worthwhile = length / max_i64(SHORTEST_SHARED_WINDOW, MERGED_LISTS * kept);
        windows = max_i64(windows, min_i64(chip_vector_units(chip) / lines, worthwhile));
    }
    return round_up(ceil_div(length, windows), windows == 1 ? SORTED_GROUP : 2 * SORTED_GROUP);
}

/* bfloat16 keys are sorted as float32. */
static DType key_type(const Planner *p, const Prim *sort) {
    return p->storage[sort->id] == DTYPE_F16 ? DTYPE_F16 : DTYPE_F32;
}

static int64_t kept_records(const Prim *sort) {
    return round_up(sort->shape.dim[2], RECORDS_IN_BLOCK);
}

bool sort_suits_vector_unit(const Planner *p, const Prim *sort) {
    return isa_has(p->chip, OP_VBITSORT, key_type(p, sort)) &&
           isa_has(p->chip, OP_VMRGSORT4, key_type(p, sort)) &&
           sort_longest_window(p->chip) > SORTED_GROUP &&
           sort->inputs.items[0]->shape.dim[2] <= ELEMENTS_MOST;
}

/* The longest window in which every step merges a full four lists. */
static int64_t fullest_window(const Chip *chip) {
    int64_t window = SORTED_GROUP;
    while (window * MERGED_LISTS <= sort_longest_window(chip))
        window *= MERGED_LISTS;
    return window;
}

static int64_t first_window_of(const Planner *p, const Match *match) {
    const Shape *keys = &match->prim->inputs.items[0]->shape;
    int64_t window = first_window(p->chip, keys->dim[1], keys->dim[2], kept_records(match->prim));
    return match->variant & SORT_SHORT_WINDOWS ? min_i64(window, fullest_window(p->chip)) : window;
}

/* The variant has bits of SortForm. Pairs take more rounds, and their timing depends a little on
 * the keys, so they are offered only for lists that nearly fill a window. */
Fit match_merge_sort(const Planner *p, Match *match) {
    const Prim *sort = match->prim;
    if (!sort_suits_vector_unit(p, sort))
        return FIT_NONE;
    int64_t kept = kept_records(sort);
    int64_t window = first_window_of(p, match);
    bool is_cut = window < sort->inputs.items[0]->shape.dim[2];
    int64_t longest = sort_longest_window(p->chip);
    bool suits = match->variant & SORT_IN_PAIRS ? is_cut && 3 * kept > 2 * longest
                                                : !is_cut || kept <= sort_longest_list(p->chip);
    /* With few keys kept, the last step of a longer window costs next to nothing. */
    if (match->variant & SORT_SHORT_WINDOWS)
        suits &= is_cut && MERGED_LISTS * kept > window && window == fullest_window(p->chip);
    return suits ? FIT_COMPETES : FIT_NONE;
}

static Placement place_positions(Planner *p, int64_t count) {
    const Recipe *bounds[3];
    for (int i = 0; i < COUNT_OF(bounds); i++)
        bounds[i] = recipe_of_ints(p->arena, &(int64_t[]){0, count, 1}[i], 1);
    Shape shape = {1, {count}};
    Target table = target_dense(&shape, DTYPE_I32);
    return place_constant(p,
                          recipe_of_op(p->arena, hostop_make(OP_Range, PRIM_OPSET), bounds,
                                       COUNT_OF(bounds), DTYPE_I64, &shape),
                          &table);
}

bool propose_merge_sort(Planner *p, const Match *match) {
    const Prim *sort = match->prim;
    const Prim *keys = sort->inputs.items[0];
    int64_t kept = kept_records(sort);
    Sorting s = {p,
                 sort,
                 {keys->shape.dim[1], keys->shape.dim[2], .type = key_type(p, sort),
                  .negates = sort->is_reversed}};
    SortProblem *round = &s.round;
    round->window = first_window_of(p, match);
    round->kept = min_i64(kept, round->window);
    if (!place_as_rows(p, keys, round->type, &s.source))
        return false;
    s.positions = place_positions(p, round_up(round->length, round->window));
    if (match->variant & SORT_IN_PAIRS)
        return round_to_lists(&s) && merge_in_pairs(&s, kept) && last_round(&s);
    while (round->window < round->length) {
        if (!round_to_lists(&s))
            return false;
        int64_t lists = round->length / round->sorted;
        int64_t most =
            max_i64(sort_longest_window(p->chip) / round->sorted,
                    min_i64(2 * sort_longest_list(p->chip) / round->sorted, MERGED_LISTS));
        round->window = ceil_div(lists, ceil_div(lists, most)) * round->sorted;
        round->kept = min_i64(kept, round->window);
    }
    return last_round(&s);
}

/* A window's results are whole blocks, unless it is the only one of its line. */
bool propose_extremes(Planner *p, const Prim *prim) {
    const Prim *keys = prim->inputs.items[0];
    Placement found = {.storage = p->storage[keys->id]};
    if (keys->kind != PRIM_CONSTANT && !place_find(p, keys, &found))
        return false;
    Sorting s = {p,
                 prim,
                 {keys->shape.dim[1], keys->shape.dim[2],
                  .type = found.storage == DTYPE_F16 ? DTYPE_F16 : DTYPE_F32,
                  .negates = prim->is_reversed, .run = prim_extremes_run(prim->type)}};
    SortProblem *round = &s.round;
    int64_t runs = prim->shape.dim[2];
    int64_t unit = block_elements(round->type);
    int64_t most = extremes_longest_window(p->chip, round->type) / round->run / unit * unit;
    int64_t windows = max_i64(ceil_div(runs, most), chip_vector_units(p->chip) / round->lines);
    round->kept = min_i64(round_up(ceil_div(runs, windows), unit), runs);
    round->window = round->kept * round->run;
    return place_as_rows(p, keys, round->type, &s.source) && last_round(&s);
}

bool propose_sort_on_host(Planner *p, const Match *match) {
    const Prim *sort = match->prim;
    Launch launch = {.kernel.task = {TASK_AICPU, .host = hostop_make(OP_TopK, 1)}};
    attr_set_int(p->arena, &launch.kernel.task.host.attrs, "k", sort->shape.dim[2]);
    attr_set_int(p->arena, &launch.kernel.task.host.attrs, "largest", !sort->is_reversed);
    Placement source;
    if (!place_as_tensor(p, sort->inputs.items[0], &source))
        return false;
    place_pass(p, &launch.kernel.task, &source, USE_READ);
    Target keys = target_dense(&sort->shape, p->storage[sort->id]);
    launch_add_result(p, &launch, sort, &keys);
    add_positions(p, &launch, sort, target_dense(&sort->shape, DTYPE_I32));
    propose_host_launch(p, &launch);
    return true;
}
