/* L2 is a list of byte ranges with least-recently-used replacement and write-back. A kernel streams
 * through all its arguments side by side, once. What it reads again within itself is a matter of
 * its schedule, and so of its family's estimate. */
#include "compiler/kernel/plan/residency.h"

#include "base/numbers.h"

#include <string.h>

enum {
    WORKSPACE = -2,
    TRACKED_ARGUMENTS = 32,
    /* A kernel advances in steps smaller than L2, so that a long argument evicts its own start. */
    STEPS_IN_L2 = 4,
    MOST_STEPS = 16,
    /* An input with at most one part in this many of its kernel's bytes is in use throughout, and
     * never bypasses L2. */
    SMALL_INPUT_SHARE = 16,
    /* Every use scans the list, so older ranges than these are dropped. */
    MOST_RANGES = 1024,
    SPARE_RANGES = 32,
};

void residency_keep_until(ResidencyModel *model, int tensor, int position) {
    while (model->live_until.count <= tensor)
        vec_push(model->arena, &model->live_until, 0);
    if (tensor != NO_TENSOR && position > model->live_until.items[tensor])
        model->live_until.items[tensor] = position;
}

void residency_keep_as_planned(ResidencyModel *model, const Plan *plan) {
    for (int at = 0; at < plan->kernels.count; at++) {
        VEC_EACH (const Argument, argument, &plan->kernels.items[at].task.arguments)
            residency_keep_until(model, argument->tensor, at);
    }
}

/* ---- The list of ranges ---- */

static int64_t shared_bytes(const HeldRange *a, const HeldRange *b) {
    return a->tensor == b->tensor ? min_i64(a->end, b->end) - max_i64(a->start, b->start) : 0;
}

int64_t residency_held_bytes(const ResidencyModel *model, HeldRange range) {
    int64_t bytes = 0;
    for (int at = 0; at < model->ranges.count; at++) {
        if (model->ranges.items[at].tensor == range.tensor)
            bytes += max_i64(shared_bytes(&model->ranges.items[at], &range), 0);
    }
    return bytes;
}

/* Takes the bytes of `gap` out of one range. The parts on either side keep their age. */
static void cut_out(ResidencyModel *model, int at, HeldRange gap) {
    HeldRange range = model->ranges.items[at];
    size_t later_bytes = (size_t)(model->ranges.count - at - 1) * sizeof range;
    int parts = (range.start < gap.start) + (range.end > gap.end);
    vec_push(model->arena, &model->ranges, range);
    HeldRange *place = &model->ranges.items[at];
    memmove(place + parts, place + 1, later_bytes);
    model->ranges.count += parts - 2;
    model->held -= shared_bytes(&range, &gap);
    if (range.start < gap.start)
        place++->end = gap.start;
    if (range.end > gap.end) {
        *place = range;
        place->start = gap.end;
    }
}

/* Drops at most this many bytes from the start of one range, and returns how many it dropped. */
static int64_t drop(ResidencyModel *model, int at, int64_t bytes) {
    HeldRange *range = &model->ranges.items[at];
    bytes = min_i64(range->end - range->start, bytes);
    model->held -= bytes;
    range->start += bytes;
    if (range->start == range->end)
        memmove(range, range + 1, (size_t)(--model->ranges.count - at) * sizeof *range);
    return bytes;
}

/* L2 holds at most `found` bytes of the range already. */
static int64_t hold(ResidencyModel *model, HeldRange range, int64_t found) {
    int64_t dirty = 0;
    for (int at = model->ranges.count - 1; at >= 0 && found > 0; at--) {
        int64_t shared = shared_bytes(&model->ranges.items[at], &range);
        if (shared <= 0)
            continue;
        dirty += model->ranges.items[at].is_dirty ? shared : 0;
        found -= shared;
        cut_out(model, at, range);
    }
    range.is_dirty |= 2 * dirty > range.end - range.start;
    range.used_at = model->now;
    if (range.end > range.start)
        vec_push(model->arena, &model->ranges, range);
    model->held += range.end - range.start;

    int64_t written_back = 0;
    while (model->held > model->capacity || model->ranges.count > MOST_RANGES) {
        bool is_dirty = model->ranges.items[0].is_dirty;
        int64_t excess = model->held - model->capacity;
        int64_t dropped = drop(model, 0, excess > 0 ? excess : INT64_MAX);
        written_back += is_dirty ? dropped : 0;
        model->has_evicted |= excess > 0;
    }
    return written_back;
}

int64_t residency_hold(ResidencyModel *model, HeldRange range) {
    return hold(model, range, range.end - range.start);
}

/* ---- Running a kernel ---- */

typedef struct {
    ResidencyModel *model;
    const Plan *plan;
    const PlanKernel *kernel;
    int64_t bytes; /* of all its arguments */
    int64_t steps;
    int64_t found[TRACKED_ARGUMENTS];
    int64_t fetched, overwritten, evicted, written_back;
    bool has_no_dead; /* all the dead ranges have been overwritten */
} Pass;

static bool lies_in_gm(const Plan *plan, const Argument *argument) {
    return argument->tensor != NO_TENSOR && !tensor_is_kept(plan_tensor(plan, argument->tensor));
}

static bool is_dead(const Pass *pass, const HeldRange *range) {
    const ResidencyModel *model = pass->model;
    int tensor = range->tensor;
    return range->used_at < model->now &&
           (tensor >= model->live_until.count || model->live_until.items[tensor] < model->now) &&
           plan_tensor(pass->plan, tensor)->role == TENSOR_TEMPORARY &&
           !task_uses(&pass->kernel->task, tensor);
}

/* The memory plan will give a new temporary the room of dead ones, whose lines are then
 * overwritten and never written back. */
static void overwrite_dead(Pass *pass, int64_t bytes) {
    ResidencyModel *model = pass->model;
    for (int at = model->ranges.count - 1; at >= 0 && bytes > 0; at--) {
        int64_t dropped = is_dead(pass, &model->ranges.items[at]) ? drop(model, at, bytes) : 0;
        pass->overwritten += dropped;
        bytes -= dropped;
    }
    pass->has_no_dead = bytes > 0;
}

/* Returns how many of the piece's bytes L2 held. */
static int64_t use_piece(Pass *pass, const Argument *argument, HeldRange piece, bool bypasses) {
    ResidencyModel *model = pass->model;
    TensorRole role = plan_tensor(pass->plan, argument->tensor)->role;
    int64_t found = residency_held_bytes(model, piece);
    int64_t missed = piece.end - piece.start - found;
    bool starts_warm = model->warm_roles >> role & 1U && !model->has_evicted &&
                       model->held + missed <= model->capacity;
    /* A kernel writes its scratch before it reads it. */
    bool writes_temporary = argument->use & USE_WRITE && role == TENSOR_TEMPORARY;
    bool fetches = argument->use & USE_READ && !writes_temporary;
    pass->fetched += fetches && !starts_warm ? missed : 0;
    pass->overwritten += fetches ? 0 : found;
    if (writes_temporary && !model->has_addresses && !pass->has_no_dead)
        overwrite_dead(pass, missed);
    if (!bypasses) {
        int64_t unbounded = model->held + missed;
        pass->written_back += hold(model, piece, found);
        pass->evicted += unbounded - model->held;
    }
    return starts_warm ? piece.end - piece.start : found;
}

static HeldRange range_of(const Pass *pass, const Argument *argument) {
    const ProgramTensor *tensor = plan_tensor(pass->plan, argument->tensor);
    bool is_placed = pass->model->has_addresses && tensor->role == TENSOR_TEMPORARY;
    int64_t start = (is_placed ? tensor->address : 0) + argument->offset + argument->touched_shift;
    return (HeldRange){is_placed ? WORKSPACE : argument->tensor, .start = start,
                       .end = start + argument->touched_bytes,
                       .is_dirty = argument->use & USE_WRITE};
}

static void use_argument(Pass *pass, int index, int64_t step) {
    const Argument *argument = &pass->kernel->task.arguments.items[index];
    int64_t bytes = argument->touched_bytes;
    int64_t length = ceil_div(bytes, pass->steps);
    HeldRange piece = range_of(pass, argument);
    bool is_small = argument->use == USE_READ && bytes <= pass->bytes / SMALL_INPUT_SHARE &&
                    bytes <= pass->model->capacity / STEPS_IN_L2;
    if (!is_small) {
        piece.end = piece.start + min_i64((step + 1) * length, bytes);
        piece.start += min_i64(step * length, bytes);
    }
    if (is_small && step > 0) {
        pass->written_back += residency_hold(pass->model, piece);
        return;
    }
    bool bypasses = pass->kernel->bypasses_l2 && argument->use == USE_READ && !is_small;
    int64_t found = use_piece(pass, argument, piece, bypasses);
    if (index < TRACKED_ARGUMENTS)
        pass->found[index] += found;
}

/* What L2 holds before a kernel that overflows it. */
typedef struct {
    int64_t dirty_bytes;
    int64_t input_bytes[REMNANT_ARGUMENTS];
} Contents;

static Contents contents_before(const Pass *pass) {
    const Task *task = &pass->kernel->task;
    Contents contents = {0};
    VEC_EACH (const HeldRange, range, &pass->model->ranges)
        contents.dirty_bytes += range->is_dirty ? range->end - range->start : 0;
    for (int i = 0; i < min_i64(task->arguments.count, REMNANT_ARGUMENTS); i++) {
        const Argument *argument = &task->arguments.items[i];
        if (argument->use == USE_READ && lies_in_gm(pass->plan, argument))
            contents.input_bytes[i] = residency_held_bytes(pass->model, range_of(pass, argument));
    }
    return contents;
}

Residency residency_run(ResidencyModel *model, const Plan *plan, const PlanKernel *kernel) {
    const Task *task = &kernel->task;
    Pass pass = {model, plan, kernel};
    VEC_EACH (const Argument, argument, &task->arguments)
        pass.bytes += lies_in_gm(plan, argument) ? argument->touched_bytes : 0;
    int64_t step_bytes = max_i64(model->capacity / STEPS_IN_L2, 1);
    pass.steps = min_i64(pass.bytes / step_bytes + 1, model->capacity > 0 ? MOST_STEPS : 1);
    VEC_EACH (const Prefetch, range, &task->prefetches) {
        HeldRange piece = {range->tensor, .start = range->offset,
                           .end = range->offset + range->bytes};
        use_piece(&pass, &(Argument){range->tensor, .use = USE_READ}, piece, false);
    }
    int64_t held = model->held;
    bool overflows = pass.bytes > model->capacity;
    Contents before = overflows ? contents_before(&pass) : (Contents){0};
    for (int64_t step = 0; step < pass.steps; step++) {
        for (int i = 0; i < task->arguments.count; i++) {
            if (lies_in_gm(plan, &task->arguments.items[i]))
                use_argument(&pass, i, step);
        }
    }
    Residency residency = {
        .taken_bytes = max_i64(held - pass.overwritten, 0),
        .steady_dirty_share = (double)pass.written_back / (double)max_i64(pass.evicted, 1),
        .dram_bytes = pass.fetched + pass.written_back,
    };
    /* Once the earlier lines are all gone, the kernel displaces its own. */
    residency.dirty_share = residency.steady_dirty_share;
    if (overflows && residency.taken_bytes > 0 && pass.evicted > residency.taken_bytes)
        residency.dirty_share = (double)max_i64(before.dirty_bytes - pass.overwritten, 0) /
                                (double)residency.taken_bytes;
    for (int i = 0; i < min_i64(task->arguments.count, TRACKED_ARGUMENTS); i++) {
        const Argument *argument = &task->arguments.items[i];
        if (2 * pass.found[i] > argument->touched_bytes)
            residency.arguments |= 1U << i;
        else if (i < REMNANT_ARGUMENTS)
            residency.remnant_bytes[i] = max_i64(before.input_bytes[i] - pass.found[i], 0);
        if (argument->use == USE_WRITE && lies_in_gm(plan, argument) &&
            2 * residency_held_bytes(model, range_of(&pass, argument)) > argument->touched_bytes)
            residency.absorbed |= 1U << i;
    }
    return residency;
}

static void run_proposed(ResidencyModel *model, const Plan *proposal) {
    if (!proposal->base)
        return;
    run_proposed(model, proposal->base);
    VEC_EACH (const PlanKernel, kernel, &proposal->kernels)
        residency_run(model, proposal, kernel);
}

Residency residency_at(const ResidencyModel *model, Arena *scratch, const Plan *proposal,
                       const PlanKernel *kernel) {
    ArenaMark mark = arena_mark(scratch);
    ResidencyModel copy = *model;
    copy.arena = scratch;
    /* With room to spare, the list seldom has to grow. */
    copy.ranges.capacity = model->ranges.count + SPARE_RANGES;
    copy.ranges.items = arena_array(scratch, HeldRange, copy.ranges.capacity);
    if (model->ranges.count > 0)
        memcpy(copy.ranges.items, model->ranges.items,
               (size_t)model->ranges.count * sizeof(HeldRange));
    run_proposed(&copy, proposal);
    Residency residency = residency_run(&copy, proposal, kernel);
    arena_rewind(scratch, mark);
    return residency;
}

bool residency_survives(Arena *scratch, const Plan *plan, int64_t capacity) {
    ResidencyModel model = {scratch, capacity};
    residency_keep_as_planned(&model, plan);
    for (; model.now < plan->kernels.count; model.now++)
        residency_run(&model, plan, &plan->kernels.items[model.now]);
    return !model.has_evicted;
}
