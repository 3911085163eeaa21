/* How the chips of a run form groups, and how they share out a tensor. */
#ifndef BASE_HOSTOPS_CHIPS_H
#define BASE_HOSTOPS_CHIPS_H

#include "base/hostops/recipe.h"

/* docs/limits.md states these. */
enum {
    MOST_CHIPS = 4096,
    MOST_CHIPS_WITH_VALUES = 256,
    MOST_MICRO_BATCHES = 256,
};

/* `size` chips whose numbers are `stride` apart. Such groups lie side by side, and cover all chips.
 */
typedef struct {
    int size, stride;
} ChipGroup;

static inline int group_member(ChipGroup group, int chip) {
    return chip / group.stride % group.size;
}

/* The chip that is this member of the group to which `chip` belongs. */
static inline int group_chip(ChipGroup group, int chip, int member) {
    return chip + (member - group_member(group, chip)) * group.stride;
}

/* The group that a collective's attributes name. Each figure is held within 1 to MOST_CHIPS + 1. */
ChipGroup collective_group(const HostOp *op);

/* Checks that a collective has the `algorithm` that its attribute demands. */
bool collective_check_algorithm(const HostOp *op, Error *error);

/* The stride of a AxisCut whose pieces go to one chip's micro-batches, and not to several chips. */
enum {
    BY_MICRO_BATCH = 0
};

/* Divides one axis among the members of a group. The axis is read as [outer, group.size, rest], and
 * a member's piece has its own index in the middle. */
typedef struct {
    int axis;
    int64_t outer;
    ChipGroup group;
    bool is_padded; /* zeros extend the axis until it divides; only for weights */
} AxisCut;

/* A stored cut does not say whether it is padded, so any that can be is taken to be. */
static inline AxisCut cut_with_padding(AxisCut cut) {
    cut.is_padded = cut.outer == 1;
    return cut;
}

/* The piece that a chip holds for one of its micro-batches. */
int cut_piece(AxisCut cut, int chip, int micro_batch);
bool cut_divides(AxisCut cut, const Shape *whole);
/* The shape of a piece. */
Shape cut_shape(AxisCut cut, Shape whole);
/* Where an index of a piece lies along the whole axis. `extent` is the piece's. */
int64_t cut_index(AxisCut cut, int piece, int64_t extent, int64_t index);

/* A recipe for the piece that each chip holds. It cannot be evaluated until it is bound to a chip,
 * so the compiler cannot mistake one chip's values for those of all. */
const Recipe *recipe_cut(Arena *arena, const Recipe *whole, AxisCut cut);
/* These bind the cuts of one kind. A recipe that has none is returned as it is. */
const Recipe *recipe_for_chip(Arena *arena, const Recipe *recipe, int chip);
const Recipe *recipe_for_micro_batch(Arena *arena, const Recipe *recipe, int micro_batch);

#endif
