/* The alternatives for a product or a convolution that put a second kernel beside it: padding an
 * operand's pitch, and split-K. Costing a row takes a search of schedules, so
 * these matchers offer a row only where it might pay. */
#include "base/numbers.h"
#include "compiler/kernel/propose/restate.h"
#include "isa/cost.h"
#include "isa/routes.h"

enum {
    /* About the side of a tile that keeps the cube busy. */
    TILE_SIDE = 128,
    /* A copy moves an operand twice, so the product must read it more often than that. */
    LEAST_READS_TO_PAD = 3,
    SHORTEST_SHARE_OF_K = 256,
    MOST_PARTIALS = 1024,
    /* Split-K adds a launch, so a product must be as long as this many launches to gain. */
    LEAST_LAUNCHES_TO_SPLIT = 3,
};

static bool can_keep_partials(const Chip *chip) {
    return route_is_direct(chip, SPACE_L0C, SPACE_UB);
}

/* Whether the vector unit that adds up the shares can also apply the group's epilogue. */
static bool partials_take_epilogue(const Planner *p, const Group *group) {
    return !group->anchor.scale && dtype_bytes(p->storage[group->result->id]) > 1;
}

/* Whether the shares can be added where the anchor's value lies. Each rounds it once more, which a
 * float with fewer digits than float16 cannot afford. */
static bool value_takes_shares(const Planner *p, const Anchor *anchor) {
    DType stored = p->storage[anchor->value->id];
    return !anchor->has_relu && !anchor->scale &&
           (!dtype_is_float(stored) || dtype_digits(stored) >= dtype_digits(DTYPE_F16));
}

/* Whether a mixed kernel could add up the shares, and would save a second kernel by it. */
static bool can_join_partials(const Planner *p, const Match *match) {
    const Chip *chip = p->chip;
    const Group *group = match->group;
    return !can_keep_partials(chip) && chip->has_cross_core_sync && chip->has_nd2nz &&
           optimises(p->options, OPT_MIXED) && match->forced.mixed != SWITCH_OFF &&
           group->anchor.prim->kind == PRIM_MATMUL && partials_take_epilogue(p, group) &&
           (group->members.count > 0 || !value_takes_shares(p, &group->anchor));
}

static bool must_join_partials(const Planner *p, const Match *match) {
    return match->forced.mixed == SWITCH_ON && can_join_partials(p, match);
}

/* Every variant starts from this one, which has only what the user forces. */
Fit match_contraction(const Planner *p, Match *match) {
    if (!group_is_on_cube(match->group))
        return FIT_NONE;
    const Schedule *forced = &match->forced;
    bool splits = forced->splitk > 1 && forced->splitk <= MOST_PARTIALS &&
                  (can_keep_partials(p->chip) || must_join_partials(p, match)) &&
                  !prim_is_grouped(match->group->anchor.prim);
    match->cube =
        (CubeVariant){{forced->pad[CUBE_A] == SWITCH_ON, forced->pad[CUBE_B] == SWITCH_ON},
                      splits ? forced->splitk : 0};
    return FIT_COMPETES;
}

/* Whether the operand is read several times, in rows that straddle the lines of L2 or that fall on
 * few of its slices. */
static bool padding_may_pay(const Planner *p, const Prim *product, int side) {
    if (product->kind != PRIM_MATMUL || prim_is_grouped(product) || !p->chip->has_nd2nz ||
        p->options->target == LIBRARY_CATLASS)
        return false;
    const Prim *operand = product->inputs.items[side];
    int64_t across = product->shape.dim[product->shape.rank - (side == CUBE_A ? 1 : 2)];
    if (operand->kind == PRIM_CONSTANT || across <= (int64_t)(LEAST_READS_TO_PAD - 1) * TILE_SIDE)
        return false;
    /* A view has no copy of its own yet, so either of its last two axes may be the rows. */
    const Copies *copies = place_copies(p, operand);
    int rank = operand->shape.rank;
    const int64_t *pitches = copies->count > 0 ? copies->items[0].view.stride : operand->shape.dim;
    int64_t size = dtype_bytes(p->storage[operand->id]);
    bool is_misaligned = false;
    for (int axis = rank - 2; axis < rank; axis++) {
        int64_t pitch = pitches[axis] * size;
        is_misaligned |= pitch > p->chip->l2_line &&
                         (pitch % p->chip->l2_line != 0 || chip_pitch_conflicts(p->chip, pitch));
    }
    return is_misaligned && (copies->count == 0 || copies->items[0].view.block == 0);
}

Fit match_padded(const Planner *p, Match *match) {
    if (match_contraction(p, match) == FIT_NONE)
        return FIT_NONE;
    for (int side = CUBE_A; side <= CUBE_B; side++) {
        if (!(match->variant >> side & 1))
            continue;
        if (match->forced.pad[side] != 0 || !padding_may_pay(p, match->group->anchor.prim, side))
            return FIT_NONE;
        match->cube.pads[side] = true;
    }
    return FIT_COMPETES;
}

/* The most shares of K that would each have an idle core and enough to do. With
 * `widens_tiles`, a tile of few rows keeps its area, so there are fewer tiles and more shares. */
static int64_t most_useful_shares(const Chip *chip, const Prim *product, bool widens_tiles) {
    if (prim_is_grouped(product))
        return 1;
    const Shape *shape = &product->shape;
    int64_t results = max_i64(shape_elements(shape), 1);
    int64_t n = max_i64(shape->dim[product->kind == PRIM_CONV ? 1 : shape->rank - 1], 1);
    int64_t height =
        widens_tiles ? min_i64(round_up(results / n, FRACTAL_ROWS), TILE_SIDE) : TILE_SIDE;
    int64_t tiles =
        ceil_div(results / n, TILE_SIDE) * ceil_div(n, TILE_SIDE * (TILE_SIDE / height));
    const Shape *b = &product->inputs.items[CUBE_B]->shape;
    int64_t k = product->kind == PRIM_CONV ? shape_elements(b) / n : b->dim[b->rank - 2];
    return min_i64(chip->core_count / max_i64(tiles, 1), k / SHORTEST_SHARE_OF_K);
}

/* These keys were chosen for a kernel that takes all of K, so it is not split unasked. */
static bool forbids_split_k(const Schedule *forced) {
    return forced->splitk != 0 || forced->streamk == SWITCH_ON || forced->l1[TILE_K] != 0 ||
           forced->cores != 0 || forced->block[TILE_M] != 0 || forced->resident > RESIDENT_NONE ||
           forced->unitflag == SWITCH_ON;
}

/* Split-K for what the cube applies to its sums itself, and for coarse types. */
Fit match_bare_sums(const Planner *p, Match *match) {
    const Group *group = match->group;
    const Schedule *forced = &match->forced;
    if (!group_is_on_cube(group) || prim_is_grouped(group->anchor.prim) ||
        !form_is_plain(p, group->anchor.prim) ||
        (forced->splitk > 1 && must_join_partials(p, match)))
        return FIT_NONE;
    bool streams = forced->streamk == SWITCH_ON;
    bool is_needed = can_keep_partials(p->chip) && !streams
                         ? !partials_take_epilogue(p, group)
                         : p->chip->has_cross_core_sync && !value_takes_shares(p, &group->anchor);
    if (!is_needed || forced->splitk > 1 || streams)
        return is_needed ? FIT_DEMANDED : FIT_NONE;
    bool is_short = match->best &&
                    match->best->cycles < LEAST_LAUNCHES_TO_SPLIT * isa_launch_cycles(p->chip, 1);
    bool may_pay = !is_short && !forbids_split_k(forced) &&
                   most_useful_shares(p->chip, group->anchor.prim, false) > 1;
    return may_pay ? restate_fit(p, match, FAMILY_CUBE) : FIT_NONE;
}

/* The cube kernel stores only its 32-bit sums, so it may split K as any plain product may. A vector
 * kernel then converts them and applies the whole epilogue. */
bool propose_bare_sums(Planner *p, const Match *match) {
    const Prim *anchor = match->group->anchor.prim;
    Restatement r = restate_begin(p, match->group);
    PrimGraph *g = &r.graph;
    Prim *operands[] = {restate_operand(&r, CUBE_A), restate_operand(&r, CUBE_B)};
    Prim *sums = anchor->kind == PRIM_CONV ? prim_conv(g, operands[CUBE_A], operands[CUBE_B],
                                                       &anchor->window, anchor->groups)
                                           : prim_matmul(g, operands[CUBE_A], operands[CUBE_B]);
    sums->packed_type = anchor->packed_type;
    sums->is_sparse = anchor->is_sparse;
    if (dtype_is_float(sums->type))
        sums = prim_cast(g, sums, DTYPE_F32);
    sums->ends_kernel = sums->is_wide = true;
    /* Even float32 sums need a step of their own, to be stored as the model's value is. */
    Prim *converted = prim_new(g, PRIM_MAP, anchor->type, &sums->shape, &sums, 1);
    converted->map = MAP_CAST;
    return restate_finish(&r, restate_epilogue(&r, converted, NULL, NULL));
}

Fit match_split_k(const Planner *p, Match *match) {
    if (match_contraction(p, match) == FIT_NONE ||
        !(can_keep_partials(p->chip) || can_join_partials(p, match)) ||
        !partials_take_epilogue(p, match->group) || forbids_split_k(&match->forced))
        return FIT_NONE;
    /* Shares that are added in L2 cost little more for being many. */
    const Prim *product = match->group->anchor.prim;
    bool joins = !can_keep_partials(p->chip);
    if (joins && most_useful_shares(p->chip, product, false) < 2)
        return FIT_NONE;
    int64_t shares = most_useful_shares(p->chip, product, joins) / match->variant;
    const Match *best = match->best;
    if (best) {
        /* Once fewer shares have lost to more, still fewer will lose too. */
        bool is_hopeless =
            best->cube.partials > 0
                ? best->cube.partials / 2 > shares
                : best->cycles < LEAST_LAUNCHES_TO_SPLIT * isa_launch_cycles(p->chip, 1);
        if (is_hopeless)
            return FIT_NONE;
        match->cube = best->cube;
    }
    match->cube.partials = shares;
    return shares > 1 ? FIT_COMPETES : FIT_NONE;
}
