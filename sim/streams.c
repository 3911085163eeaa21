/* Orders tasks. A task starts once the previous task of its stream has ended, and every task that
 * it waits for. Each task counts the predecessors that remain, and is scheduled at zero. */
#include "isa/cost.h"
#include "sim/engine.h"

TaskInstance *instance_of(const Device *device, int ticket) {
    int index = ticket - device->first_ticket;
    return index >= 0 && index < device->instances.count ? device->instances.items[index] : NULL;
}

static Stream *stream_of(Device *device, int id) {
    for (int i = 0; i < device->streams.count; i++) {
        if (device->streams.items[i].id == id)
            return &device->streams.items[i];
    }
    vec_push(device->arena, &device->streams,
             (Stream){.id = id, .last_ticket = -1, .last_launch = -1, .last_keeper = -1});
    return &device->streams.items[device->streams.count - 1];
}

static void schedule_start(Device *device, const TaskInstance *instance) {
    device->tasks_due++;
    links_count_due(device, instance, 1);
    int64_t waiting = isa_event_cycles(&device->chip) * instance->waited_for.count;
    schedule(device, max_i64(instance->ready, device->now) + waiting, EVENT_TASK_START,
             instance->ticket);
}

static void follow(Device *device, TaskInstance *instance, int ticket, bool by_event) {
    TaskInstance *earlier = instance_of(device, ticket);
    if (!earlier || earlier->ended)
        return;
    earlier->records |= by_event;
    vec_push(&device->task_arena, &earlier->followers, instance);
    instance->awaited++;
}

/* Any kernel could overwrite a kept tensor, so a launch that has one keeps its place among the
 * launches of all streams. Every core is then free, and block n runs on core n. */
static void protect_kept_tensors(Device *device, TaskInstance *instance, Stream *own) {
    bool keeps = task_has_kept_tensor(instance->report.program, instance->task);
    for (int i = 0; i < device->streams.count; i++) {
        const Stream *other = &device->streams.items[i];
        if (other != own)
            follow(device, instance, keeps ? other->last_launch : other->last_keeper, false);
    }
    own->last_launch = instance->ticket;
    if (keeps)
        own->last_keeper = instance->ticket;
}

int device_submit(Device *device, const Program *program, int task, bool values) {
    TaskInstance *instance = arena_new(&device->task_arena, TaskInstance);
    instance->ticket = device->first_ticket + device->instances.count;
    instance->task = &program->tasks.items[task];
    instance->values = values;
    instance->report.program = program;
    instance->report.task = task;
    instance->report.ticket = instance->ticket;

    Stream *stream = stream_of(device, instance->task->stream);
    follow(device, instance, stream->last_ticket, false);
    for (int i = 0; i < stream->waits.count; i++) {
        follow(device, instance, stream->waits.items[i], true);
        vec_push(&device->task_arena, &instance->waited_for, stream->waits.items[i]);
    }
    if (instance->task->kind == TASK_LAUNCH)
        protect_kept_tensors(device, instance, stream);
    stream->waits.count = 0;
    stream->last_ticket = instance->ticket;
    vec_push(device->arena, &device->instances, instance);
    if (instance->awaited == 0)
        schedule_start(device, instance);
    return instance->ticket;
}

void device_wait(Device *device, int stream, int ticket) {
    Stream *waiting = stream_of(device, stream);
    if (ticket >= 0 && ticket < device->first_ticket + device->instances.count)
        vec_push(device->arena, &waiting->waits, ticket);
}

void instance_start(Device *device, TaskInstance *instance) {
    instance->report.start_cycle = device->now;
    if (device->observer.task_start)
        device->observer.task_start(device->observer.context, instance->report.task, device->l2);
    const Monitor *monitor = &device->monitor;
    for (int i = 0; monitor->stream_wait && i < instance->waited_for.count; i++)
        monitor->stream_wait(monitor->context, instance->task->stream,
                             instance->waited_for.items[i]);
    if (monitor->task_begin)
        device->failed =
            !monitor->task_begin(monitor->context, instance->ticket, instance->report.program,
                                 instance->report.task, device->error);
    bool engine_was_busy = device->prefetcher.is_busy;
    prefetch_queue(device, instance);
    if (instance->task->kind == TASK_LAUNCH)
        kernel_find_arguments(device, instance);
    if (device->fast && device->fast_hooks->start_task(device, instance, engine_was_busy))
        return;
    if (task_is_on_links(instance->task))
        link_start(device, instance);
    else if (instance->task->kind == TASK_AICPU)
        aicpu_start(device, instance);
    else if (instance->task->kind == TASK_COPY)
        copy_start(device, instance);
    else
        kernel_start(device, instance);
}

void instance_end(Device *device, TaskInstance *instance) {
    if (device->monitor.task_end)
        device->failed =
            !device->monitor.task_end(device->monitor.context, instance->ticket, device->error);
    instance->ended = true;
    instance->report.end_cycle = device->now;
    device->tasks_ended++;
    device->tasks_due--;
    links_count_due(device, instance, -1);
    if (instance->report.repeated_cycles > 0)
        watch_repeat(device, &instance->report, instance->repeated);
    if (device->fast)
        device->fast_hooks->end_task(device, instance);
    counters_add(&device->counters, &instance->report.counters);
    if (device->observer.task)
        device->observer.task(device->observer.context, &instance->report);
    if (device->options.task_ended)
        device->options.task_ended(device->options.owner, &instance->report);
    report_progress(device);
    int64_t released = device->now + (instance->records ? isa_event_cycles(&device->chip) : 0);
    for (int i = 0; i < instance->followers.count; i++) {
        TaskInstance *follower = instance->followers.items[i];
        follower->ready = max_i64(follower->ready, released);
        if (--follower->awaited == 0)
            schedule_start(device, follower);
    }
}
