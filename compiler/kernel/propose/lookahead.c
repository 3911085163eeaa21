/* Looks ahead from a result to its consumers, to find a place for it that saves a copy.
 *
 * A result that reaches an output or a concatenation through reshapes and transposes alone can be
 * written straight there: the destination's view is pulled back through those views. A
 * concatenation gets its tensor when its first part is planned, and may lie inside a larger one. */
#include "base/numbers.h"
#include "compiler/kernel/propose/planner.h"
#include "isa/cost.h"

#include <string.h>

enum {
    MOST_VIEWS = 8,
    /* Roughly what a core spends on loading and storing one short row. */
    BURST_CYCLES = 4,
};

/* Reshapes and transposes, each the only use of the one before. */
typedef struct {
    int count;
    const Prim *step[MOST_VIEWS];
    int free_steps; /* how many of them the natural layout passes without a copy */
    const Prim *end;
    const Prim *next; /* the only use of the end, or NULL */
    View view;        /* the natural view after the free steps */
} ViewPath;

/* The only use of a prim outside the group, or NULL. */
static const Prim *sole_use_beyond(const Planner *p, const Group *group, const Prim *prim) {
    const Prims *uses = &p->fusion.consumers[prim->id];
    const Prim *found = NULL;
    int count = p->fusion.is_output[prim->id] ? 2 : 0;
    for (int i = 0; i < uses->count && count < 2; i++) {
        if (!prims_contain(&group->members, uses->items[i])) {
            found = uses->items[i];
            count++;
        }
    }
    return count == 1 ? found : NULL;
}

static ViewPath follow(const Planner *p, const Group *group, const Prim *prim,
                       const View *natural) {
    ViewPath path = {.end = prim, .view = *natural};
    for (;;) {
        const Prim *next = path.next = sole_use_beyond(p, group, path.end);
        if (!next || (next->kind != PRIM_RESHAPE && next->kind != PRIM_TRANSPOSE) ||
            path.count == MOST_VIEWS)
            return path;
        if (path.free_steps == path.count && view_through(&path.view, next))
            path.free_steps++;
        path.end = path.step[path.count++] = next;
    }
}

static bool pull_back(const ViewPath *path, int steps, Target *target) {
    target->padding = steps > 0 ? 0 : target->padding;
    for (int i = steps - 1; i >= 0; i--) {
        if (!view_back_through(&target->place.view, path->step[i]))
            return false;
    }
    return true;
}

/* Whether the parts' runs along the concatenated axis are all multiples of `unit` elements. */
static bool parts_align(const Prim *concat, int64_t unit, int64_t inner, bool even_the_last) {
    for (int i = 0; i < concat->inputs.count - !even_the_last; i++) {
        if (concat->inputs.items[i]->shape.dim[concat->axis] * inner % unit != 0)
            return false;
    }
    return true;
}

/* Whether to lay a concatenation's axis outermost. Its rows would otherwise be short, and each
 * part would write each row in a burst of its own. It takes one more pass to interleave the parts,
 * which must cost less than those bursts. */
static bool is_better_in_planes(const Planner *p, const Prim *concat, int64_t shortest) {
    const Chip *chip = p->chip;
    const Shape *shape = &concat->shape;
    int64_t size = dtype_bytes(p->storage[concat->id]);
    int64_t rows = shape_extent(shape, 0, concat->axis);
    if (!optimises(p->options, OPT_STRIPS) || shortest * size >= BLOCK_BYTES || size > 4 ||
        rows < BLOCK_BYTES || shape_elements(shape) / rows * size > chip->l2_line)
        return false;
    int64_t bursts = rows * concat->inputs.count * BURST_CYCLES / chip_vector_units(chip);
    return !chip->has_aligned_copy || bursts > isa_launch_cycles(chip, 1) + chip->dram_latency;
}

/* The fewest elements that a part has side by side in a dense concatenation. */
static int64_t shortest_run(const Prim *concat) {
    int64_t shortest = INT64_MAX;
    for (int i = 0; i < concat->inputs.count; i++)
        shortest = min_i64(shortest, concat->inputs.items[i]->shape.dim[concat->axis]);
    return shortest * shape_extent(&concat->shape, concat->axis + 1, concat->shape.rank);
}

/* Whether the concatenation stacks whole rows of matrices, such as the states of a recurrence. */
static bool stacks_rows(const Prim *concat) {
    return concat->shape.rank == 2 && concat->axis == 0;
}

/* A load runs on to the end of a block. If a kernel reads one ragged part while it writes the next,
 * as a recurrence does, it would read bytes that another core is writing. */
static bool needs_gaps(const Planner *p, const Prim *concat) {
    if (!stacks_rows(concat) || concat->shape.dim[1] % block_elements(p->storage[concat->id]) == 0)
        return false;
    for (int i = 0; i < concat->inputs.count - 1; i++) {
        const Prim *part = concat->inputs.items[i];
        if (part->kind != PRIM_INPUT && p->fusion.consumers[part->id].count > 1)
            return true;
    }
    return false;
}

static Target choose_concat_target(const Planner *p, const Prim *concat, const View *example) {
    const Shape *shape = &concat->shape;
    DType storage = p->storage[concat->id];
    int64_t unit = block_elements(storage);
    int64_t inner = shape_extent(shape, concat->axis + 1, shape->rank);
    int64_t shortest = shortest_run(concat);
    bool has_gaps = needs_gaps(p, concat);
    bool in_planes = !has_gaps && is_better_in_planes(p, concat, shortest);
    bool can_be_dense = p->chip->has_aligned_copy || parts_align(concat, unit, inner, true);
    /* Ragged runs cost such a chip two stores each, which is worth it only to save a copy. */
    can_be_dense |= shortest >= unit &&
                    (port_is_dense_output(p, concat) || shape_extent(shape, 0, concat->axis) == 1);
    can_be_dense &= !has_gaps;
    if (can_be_dense && !in_planes && port_is_dense_output(p, concat))
        return target_of_output(p, concat);
    if (example && example->block > 0 && example->block % unit == 0 &&
        (example->blocked_axis != concat->axis || parts_align(concat, example->block, 1, false)))
        return target_with_layout(layout_of(example), shape, storage);
    Layout layout = layout_row_major(shape->rank);
    for (int axis = 0; in_planes && axis < shape->rank; axis++) {
        if (axis != concat->axis)
            layout_move_last(&layout, shape->rank, axis);
    }
    if (can_be_dense || in_planes)
        return target_with_layout(layout, shape, storage);

    /* Each part's store may overrun its row. The next part overwrites the excess, and the last part
     * needs a spare block. */
    int last = last_long_axis(shape);
    layout_move_last(&layout, shape->rank, last);
    layout.padding = round_up(shape->dim[last], unit) + (inner == 1 || has_gaps ? unit : 0);
    Target target = target_with_layout(layout, shape, storage);
    target.padding = unit;
    return target;
}

/* Whether storing one part leaves all the others as they are. */
static bool parts_keep_apart(const Prim *concat, const Target *part) {
    return part->padding == 0 ||
           shape_extent(&concat->shape, concat->axis + 1, concat->shape.rank) > 1;
}

/* Whether the concatenation joins feature maps by whole blocks of the view's channels. */
static bool joins_whole_blocks(const Prim *concat, const View *view) {
    return view->shape.rank == 4 && concat->axis == 1 && view->block > 0 &&
           view->blocked_axis == 1 && parts_align(concat, view->block, 1, true);
}

static bool can_hold(const Planner *p, const Prim *concat, const Prim *part, const View *view) {
    return concat->kind == PRIM_CONCAT &&
           (joins_whole_blocks(concat, view) || stacks_rows(concat)) &&
           !p->fusion.is_output[concat->id] && p->storage[concat->id] == p->storage[part->id];
}

/* A concatenation that can hold a value with other uses too, such as a skip connection; or NULL.
 * The other uses read the value where it lies. */
static const Prim *concat_around(const Planner *p, const Prim *prim, const View *view) {
    const Prims *consumers = &p->fusion.consumers[prim->id];
    for (int i = 0; i < consumers->count && optimises(p->options, OPT_LAYOUT); i++) {
        if (can_hold(p, consumers->items[i], prim, view))
            return consumers->items[i];
    }
    return NULL;
}

/* The longest concatenation that starts with all of this one's parts, as in a DenseNet; or NULL. */
static const Prim *concat_extending(const Planner *p, const Prim *concat, const View *view) {
    const Prims *parts = &concat->inputs;
    const Prims *rivals = &p->fusion.consumers[parts->items[0]->id];
    const Prim *longest = concat;
    for (int i = 0; i < rivals->count && optimises(p->options, OPT_LAYOUT); i++) {
        const Prim *rival = rivals->items[i];
        if (rival->inputs.count > longest->inputs.count && can_hold(p, rival, concat, view) &&
            memcmp(rival->inputs.items, parts->items, (size_t)parts->count * sizeof(Prim *)) == 0)
            longest = rival;
    }
    return longest == concat ? NULL : longest;
}

/* The bands of one part of the batch are joined where that part will lie. */
static bool nest_bands(Planner *p, const Prim *concat, Target *whole) {
    const Prim *outer = fusion_sole_consumer(&p->fusion, concat);
    if (concat->slice == 0 || !outer || outer->kind != PRIM_CONCAT || outer->slice > 0 ||
        p->storage[outer->id] != p->storage[concat->id])
        return false;
    const View *view = &whole->place.view;
    Target room = target_of_concat_part(p, outer, prims_find(&outer->inputs, concat), view);
    bool is_alike = view->block > 0 && room.place.view.block == view->block &&
                    room.place.view.blocked_axis == view->blocked_axis;
    bool is_way_out = port_is_dense_output(p, outer) &&
                      room.place.tensor == p->output_tensor[outer->id] &&
                      shortest_run(concat) >= block_elements(room.place.storage);
    if (!is_alike && !is_way_out)
        return false;
    *whole = room;
    return true;
}

/* Places a concatenation inside a larger concatenation that will hold all of it. */
static void nest_concat(Planner *p, const Prim *concat, Target *whole) {
    const View *view = &whole->place.view;
    if (nest_bands(p, concat, whole) || !joins_whole_blocks(concat, view) ||
        p->fusion.is_output[concat->id])
        return;
    const Prim *longer = concat_extending(p, concat, view);
    const Prim *outer = longer ? longer : concat_around(p, concat, view);
    if (!outer)
        return;
    Target room =
        target_of_concat_part(p, outer, longer ? 0 : prims_find(&outer->inputs, concat), view);
    room.place.view.shape = concat->shape;
    if (room.place.view.block == view->block && room.place.view.blocked_axis == 1)
        *whole = room;
}

/* The first proposal to ask decides, so that its rivals are costed on the same destination. */
static const Target *concat_layout(Planner *p, const Prim *concat, const View *example) {
    Map *layouts = &p->state->concat_layouts;
    Target *layout = map_get_bytes(layouts, &concat, sizeof(Prim *));
    if (!layout) {
        layout = arena_new(p->arena, Target);
        *layout = choose_concat_target(p, concat, example);
        map_put_bytes(p->arena, layouts, &concat, sizeof(Prim *), layout);
    }
    return layout;
}

/* The tensor that holds a concatenation. */
typedef struct {
    Target whole;
    const int64_t *starts; /* of each part, along the axis */
} ConcatTarget;

static const ConcatTarget *concat_target(Planner *p, const Prim *concat, const View *example) {
    const ConcatTarget *known = proposal_get(p->proposal, TABLE_CONCATS, &concat, sizeof(Prim *));
    if (known)
        return known;
    int64_t *starts = arena_array(p->arena, int64_t, concat->inputs.count);
    for (int i = 1; i < concat->inputs.count; i++)
        starts[i] = starts[i - 1] + concat->inputs.items[i - 1]->shape.dim[concat->axis];
    ConcatTarget made = {*concat_layout(p, concat, example), starts};
    nest_concat(p, concat, &made.whole);
    target_allocate(p, concat, &made.whole);
    return proposal_put(p->arena, p->proposal, TABLE_CONCATS, &concat, sizeof(Prim *), &made,
                        sizeof made);
}

Target target_of_concat(Planner *p, const Prim *concat, const View *example) {
    return concat_target(p, concat, example)->whole;
}

Target target_of_concat_part(Planner *p, const Prim *concat, int part, const View *example) {
    const ConcatTarget *room = concat_target(p, concat, example);
    Target target = room->whole;
    int64_t start = room->starts[part];
    target.owns_end = false;
    view_slice(&target.place.view, concat->axis, start,
               concat->inputs.items[part]->shape.dim[concat->axis], 1);
    const Placement *place = &target.place;
    if (parts_keep_apart(concat, &target))
        vec_push(p->proposal->arena, &p->proposal->plan.parts,
                 (Part){place->tensor, place->view.offset * dtype_bytes(place->storage)});
    return target;
}

static bool into_concat(Planner *p, const ViewPath *path, Target *target) {
    const Prim *concat = path->next;
    bool has_other_uses = !concat && path->count == 0;
    if (has_other_uses)
        concat = concat_around(p, path->end, &path->view);
    if (!concat || concat->kind != PRIM_CONCAT)
        return false;
    int part = prims_find(&concat->inputs, path->end);
    bool is_reached = path->free_steps == path->count;
    *target = target_of_concat_part(p, concat, part, is_reached ? &path->view : NULL);
    if (has_other_uses && !stacks_rows(concat) && target->place.view.block != path->view.block)
        return false;
    /* Parts that are written out of turn may not overrun into one another. */
    return parts_keep_apart(concat, target) &&
           !(path->count > 0 && view_is_ragged(&target->place.view));
}

bool target_preferred(Planner *p, const Prim *prim, const Target *natural, Target *preferred) {
    return target_preferred_beyond(p, &(Group){0}, prim, natural, preferred);
}

bool target_preferred_beyond(Planner *p, const Group *group, const Prim *prim,
                             const Target *natural, Target *preferred) {
    const View *view = &natural->place.view;
    ViewPath path = follow(p, group, prim, view);
    if (p->fusion.is_output[path.end->id]) {
        *preferred = target_of_output(p, path.end);
        return pull_back(&path, path.count, preferred);
    }
    Target at_end = target_dense(&path.end->shape, natural->place.storage);
    if (path.free_steps == path.count)
        at_end.place.view = path.view;
    if (restate_destination(p, path.end, &at_end, preferred) || into_concat(p, &path, preferred))
        return pull_back(&path, path.count, preferred);
    if (path.free_steps == path.count)
        return false;

    const Shape *shape = &path.step[path.free_steps]->shape;
    bool stays_nz = view->block > 0 && view->blocked_axis == view->shape.rank - 1 &&
                    shape->rank > 1 && shape->dim[shape->rank - 1] % view->block == 0;
    Layout layout = stays_nz ? layout_nz(shape->rank, shape->rank - 1, view->block)
                             : layout_row_major(shape->rank);
    *preferred = target_with_layout(layout, shape, natural->place.storage);
    return pull_back(&path, path.free_steps + 1, preferred);
}
