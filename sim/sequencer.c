/* Interprets the task list with a stack of the branch and loop bodies that are under way. */

#include "base/numbers.h"
#include "isa/cost.h"
#include "sim/host.h"

#include <inttypes.h>

enum {
    /* Each task gets a report, so an endless loop must be stopped before the host's memory ends. */
    MOST_TASKS = 200000
};

/* A body that is under way. */
typedef struct {
    int decision; /* the task that governs it */
    int end;      /* the task after its last */
    int64_t trip;
} Body;

struct Sequencer {
    Arena *arena;
    Device *device;
    const Program *source;
    Program *unrolled; /* NULL when it would equal the source */
    Needs needs;
    bool values, skips_setup;
    int next;
    VEC(Body) bodies;
    int64_t task_count;
};

static Body *innermost(const Sequencer *sequencer) {
    return sequencer->bodies.count > 0 ? &sequencer->bodies.items[sequencer->bodies.count - 1]
                                       : NULL;
}

static bool is_at_end_of_body(const Sequencer *sequencer) {
    return innermost(sequencer) && innermost(sequencer)->end == sequencer->next;
}

/* Appends the trip number of each enclosing loop, as in "name[3]". */
static const char *name_on_this_trip(const Sequencer *sequencer, const char *name) {
    VEC_EACH (const Body, body, &sequencer->bodies) {
        if (sequencer->source->tasks.items[body->decision].kind == TASK_LOOP)
            name = arena_printf(sequencer->arena, "%s[%" PRId64 "]", name, body->trip);
    }
    return name;
}

static bool is_skipped(const Sequencer *sequencer, const Task *task) {
    return sequencer->skips_setup && task->is_setup;
}

static void submit_with_events(const Sequencer *sequencer) {
    const Program *program = sequencer->source;
    /* By task: its place among those that are submitted. */
    int *places = arena_array(sequencer->arena, int, program->tasks.count);
    for (int at = 0, place = 0, first_ticket = 0; at < program->tasks.count; at++) {
        Task task = program->tasks.items[at];
        if (is_skipped(sequencer, &task))
            continue;
        TaskList waits = {0};
        VEC_EACH (const int, awaited, &task.waits) {
            if (is_skipped(sequencer, &program->tasks.items[*awaited]))
                continue;
            device_wait(sequencer->device, task.stream, first_ticket + places[*awaited]);
            vec_push(sequencer->arena, &waits, places[*awaited]);
        }
        task.waits = waits;
        if (sequencer->unrolled)
            vec_push(sequencer->arena, &sequencer->unrolled->tasks, task);
        places[at] = place++;
        first_ticket =
            device_submit(sequencer->device, program, at, sequencer->needs.tasks[at]) - places[at];
    }
}

static void submit_until_decision(Sequencer *sequencer) {
    for (; sequencer->next < sequencer->source->tasks.count && !is_at_end_of_body(sequencer);
         sequencer->next++) {
        Task task = sequencer->source->tasks.items[sequencer->next];
        if (task_decides(&task))
            return;
        if (is_skipped(sequencer, &task))
            continue;
        task.name = name_on_this_trip(sequencer, task.name);
        vec_push(sequencer->arena, &sequencer->unrolled->tasks, task);
        device_submit(sequencer->device, sequencer->source, sequencer->next,
                      sequencer->needs.tasks[sequencer->next]);
        sequencer->task_count++;
    }
}

Sequencer *sequencer_start(Arena *arena, Device *device, const Program *program, const Needs *needs,
                           bool values, bool skips_setup) {
    Sequencer *sequencer = arena_new(arena, Sequencer);
    *sequencer = (Sequencer){arena, device, program, NULL, *needs, values, skips_setup};
    if (skips_setup || program_has_decisions(program)) {
        sequencer->unrolled = arena_copy(arena, program, sizeof *program);
        sequencer->unrolled->tasks.count = sequencer->unrolled->tasks.capacity = 0;
    }
    if (program_has_decisions(program)) {
        submit_until_decision(sequencer);
    } else {
        submit_with_events(sequencer);
        sequencer->next = program->tasks.count;
    }
    return sequencer;
}

/* An omitted argument leaves `number` as it is. */
static bool read_number(const Sequencer *sequencer, const Task *task, int argument, int64_t *number,
                        Error *error) {
    const ProgramTensor *tensor = task_tensor(sequencer->source, task, argument);
    if (!tensor)
        return true;
    Tensor value;
    if (!stage_out(sequencer->arena, sequencer->device, tensor, &value, error))
        return false;
    *number = tensor_get_int(&value, 0);
    return true;
}

static bool write_trip(const Sequencer *sequencer, const Task *task, int64_t trip, Error *error) {
    int index = task->arguments.items[LOOP_TRIP].tensor;
    if (!sequencer->needs.tensors[index])
        return true;
    const ProgramTensor *tensor = &sequencer->source->tensors.items[index];
    uint8_t *memory = device_memory(sequencer->device, tensor->address, tensor->bytes, error);
    return memory && view_pack(&tensor->view, tensor->storage,
                               &(Tensor){DTYPE_I64, tensor->view.shape, &trip}, memory, error);
}

static bool decide_branch(Sequencer *sequencer, Error *error) {
    int index = sequencer->next;
    const Task *task = &sequencer->source->tasks.items[index];
    const Flow *flow = &task->flow;
    int64_t condition = flow->assumed;
    if (sequencer->values && !read_number(sequencer, task, 0, &condition, error))
        return false;
    if (flow->is_fixed && (condition != 0) != flow->assumed)
        return error_set(error, ERROR_UNSUPPORTED,
                         "'%s' decides a shape and was compiled for a condition that is %s, but "
                         "these inputs make it %s; compile the model with them",
                         task->name, condition ? "false" : "true", condition ? "true" : "false");
    sequencer->next = index + 1 + (condition ? 0 : flow->body_tasks);
    Body body = {index, sequencer->next + (condition ? flow->body_tasks : flow->else_tasks)};
    vec_push(sequencer->arena, &sequencer->bodies, body);
    return true;
}

static bool decide_trip(Sequencer *sequencer, int index, int64_t trip, Error *error) {
    const Task *task = &sequencer->source->tasks.items[index];
    const Flow *flow = &task->flow;
    int64_t condition = 1;
    int64_t limit = sequencer->values ? INT64_MAX : flow->assumed;
    if (sequencer->values && (!read_number(sequencer, task, LOOP_CONDITION, &condition, error) ||
                              !read_number(sequencer, task, LOOP_LIMIT, &limit, error)))
        return false;
    bool goes_on = condition && trip < min_i64(limit, flow->most_trips);
    if (flow->is_fixed && goes_on != (trip < flow->assumed))
        return error_set(error, ERROR_UNSUPPORTED,
                         "'%s' decides a shape and was compiled for %" PRId64
                         " trips, but these inputs take %s; compile the model with them",
                         task->name, flow->assumed, goes_on ? "more" : "fewer");
    if (sequencer->task_count > MOST_TASKS)
        return error_set(error, ERROR_CAPACITY,
                         "'%s' still goes on after %" PRId64
                         " trips, at the limit of %d tasks in a run",
                         task->name, trip, MOST_TASKS);
    int end = index + 1 + flow->body_tasks;
    sequencer->next = goes_on ? index + 1 : end;
    if (!goes_on)
        return true;
    vec_push(sequencer->arena, &sequencer->bodies, (Body){index, end, trip});
    return write_trip(sequencer, task, trip, error);
}

/* Call this when the device is idle at a decision or at the end of a body. */
static bool take_decision(Sequencer *sequencer, Error *error) {
    Body from = {sequencer->next, .trip = -1};
    bool ends_body = is_at_end_of_body(sequencer);
    if (ends_body)
        from = sequencer->bodies.items[--sequencer->bodies.count];
    const Task *task = &sequencer->source->tasks.items[from.decision];
    if (ends_body && task->kind == TASK_BRANCH) {
        sequencer->next = from.decision + 1 + task->flow.body_tasks + task->flow.else_tasks;
        return true;
    }
    sequencer->task_count++;
    device_pause(sequencer->device, isa_event_cycles(&sequencer->source->chip));
    return task->kind == TASK_LOOP ? decide_trip(sequencer, from.decision, from.trip + 1, error)
                                   : decide_branch(sequencer, error);
}

static bool is_done(const Sequencer *sequencer) {
    return sequencer->next == sequencer->source->tasks.count && sequencer->bodies.count == 0;
}

int64_t sequencer_next_event(const Sequencer *sequencer) {
    if (!device_is_idle(sequencer->device))
        return device_next_event(sequencer->device);
    return is_done(sequencer) ? INT64_MAX : device_cycle(sequencer->device);
}

bool sequencer_advance(Sequencer *sequencer, int64_t cycle, Error *error) {
    while (device_advance(sequencer->device, cycle, error)) {
        if (!device_is_idle(sequencer->device) || is_done(sequencer) ||
            device_cycle(sequencer->device) > cycle)
            return true;
        if (!take_decision(sequencer, error))
            return false;
        submit_until_decision(sequencer);
    }
    return false;
}

const Program *sequencer_program(const Sequencer *sequencer) {
    return sequencer->unrolled ? sequencer->unrolled : sequencer->source;
}
