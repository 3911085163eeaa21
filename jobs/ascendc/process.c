/* The kernel's processes. Each runs one core at a time, and is kept for the next. A core that waits
 * for another keeps its process, so there are as many processes as cores that run together. */
#include "base/file.h"
#include "jobs/ascendc/launch.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    MOST_PRINTED_LINES = 100,
    MOST_NOTES = 20,
    GRACE_SECONDS = 2, /* in which a process that is over its time can still say where it is */
};

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static Strings printed_lines(const Launch *launch) {
    Strings lines = {0};
    size_t bytes;
    char *rest = file_read(launch->arena, toolchain_path(launch, "printed"), &bytes, &(Error){0});
    for (char *line; (line = strsep(&rest, "\n"));) {
        if (line[0])
            vec_push(launch->arena, &lines, line);
    }
    return lines;
}

void processes_note_output(Launch *launch) {
    Strings lines = printed_lines(launch);
    for (int i = 0; i < min_i64(lines.count, MOST_PRINTED_LINES); i++)
        launch_notice(launch, "printed: %.400s", lines.items[i]);
    if (lines.count > MOST_PRINTED_LINES)
        launch_notice(launch, "printed: %d more lines", lines.count - MOST_PRINTED_LINES);
}

static const char *source_of(const Launch *launch, const Process *process) {
    return process->file ? process->file : launch->path;
}

bool process_blame(const Launch *launch, const Process *process, const Message *message) {
    if (message->head.line <= 0)
        return false;
    return error_at(launch->error, "%s:%d", source_of(launch, process), message->head.line);
}

static bool fail_over_time(const Launch *launch) {
    return error_set(launch->error, ERROR_CAPACITY,
                     "the kernel passed its limit of %" PRId64 " seconds on the host; look for an "
                     "endless loop, or raise --max-host-seconds",
                     launch->setup.seconds);
}

/* `signal_number` is 0 for a process that has just gone. */
static bool fail_crashed(const Launch *launch, int signal_number, bool has_line) {
    if (signal_number == SIGXCPU)
        return fail_over_time(launch);
    Strings lines = printed_lines(launch);
    for (int i = 0; signal_number == SIGABRT && i < lines.count; i++) {
        if (strstr(lines.items[i], "bad_alloc"))
            return error_set(launch->error, ERROR_CAPACITY,
                             "the kernel passed its limit of %" PRId64
                             " MiB on the host; raise --max-host-memory",
                             launch->setup.memory_bytes >> 20);
    }
    Text text = {launch->arena};
    if (signal_number == 0)
        text_printf(&text, "the kernel's process ended before the kernel did");
    else
        text_printf(&text, "the kernel crashed on the host%s: %s",
                    has_line ? ", after its call on this line" : "", strsignal(signal_number));
    if (lines.count > 0)
        text_printf(&text, "; it last printed '%.400s'", lines.items[lines.count - 1]);
    return error_set(launch->error, ERROR_CHECK, "%s", text_string(&text));
}

/* A process that has gone is noticed when its answer is read. */
bool process_send(Launch *launch, const Process *process, const void *data, size_t bytes) {
    return send(process->socket, data, bytes, MSG_NOSIGNAL) == (ssize_t)bytes || errno == EPIPE ||
           error_set(launch->error, ERROR_SYSTEM, "cannot write to the kernel's process: %s",
                     strerror(errno));
}

/* Waits until the inbox holds this many bytes. Past the deadline, the process is first asked to
 * report its place. */
static bool fill_inbox(Launch *launch, Process *process, size_t bytes) {
    if (process->end - process->start >= bytes)
        return true;
    memmove(process->inbox, process->inbox + process->start, process->end - process->start);
    process->end -= process->start;
    process->start = 0;
    while (process->end < bytes) {
        double left = launch->deadline - now();
        if (left < -GRACE_SECONDS)
            return fail_over_time(launch);
        if (left <= 0)
            kill(process->pid, SIGXCPU);
        struct pollfd waiting = {process->socket, POLLIN};
        if (poll(&waiting, 1, 1 + (int)(1000 * (left > 0 ? fmin(left, 1) : GRACE_SECONDS))) <= 0)
            continue;
        ssize_t count = read(process->socket, process->inbox + process->end,
                             sizeof process->inbox - process->end);
        if (count <= 0 && !(count < 0 && errno == EINTR))
            return left <= 0 ? fail_over_time(launch) : fail_crashed(launch, 0, false);
        process->end += (size_t)max_i64(count, 0);
    }
    return true;
}

static void take_file(Launch *launch, Process *process, const char *name) {
    if (!map_get(&launch->files, name))
        map_put(launch->arena, &launch->files, name, (void *)name);
    bool is_workload = !name[0] || strcmp(name, launch->path) == 0;
    process->file = is_workload ? NULL : map_get(&launch->files, name);
}

/* Each note is given once, with its first place. */
static void take_note(Launch *launch, const Process *process, int line, const char *text) {
    if (map_get(&launch->notes, text) || launch->notes.count == MOST_NOTES)
        return;
    map_put(launch->arena, &launch->notes, text, launch);
    launch_notice(launch, "%s (%s:%d)", text, source_of(launch, process), line);
}

static void take_tiling(Launch *launch, const Message *message) {
    VEC_EACH (const KernelArgument, argument, &launch->arguments) {
        if (argument->kind != ARGUMENT_TILING || argument->tensor != message->head.type)
            continue;
        BuilderTensor *tensor = &launch->builder.tensors.items[argument->tensor];
        if (tensor->recipe)
            return;
        tensor->shape = (Shape){1, {message->head.bytes}};
        void *bytes = arena_copy(launch->kept, message->payload, (size_t)message->head.bytes);
        tensor->recipe = recipe_of_tensor(launch->kept, &(Tensor){DTYPE_U8, tensor->shape, bytes});
    }
}

static bool read_message(Launch *launch, Process *process, Message *message) {
    WireHead *head = &message->head;
    if (!fill_inbox(launch, process, sizeof *head))
        return false;
    memcpy(head, process->inbox + process->start, sizeof *head);
    if (head->bytes < 0 || head->bytes > WIRE_MOST_BYTES || head->calls < 0 ||
        (unsigned)head->kind > WIRE_END)
        return error_set(launch->error, ERROR_CHECK,
                         "the kernel has overwritten the host's memory around it");
    if (!fill_inbox(launch, process, sizeof *head + (size_t)head->bytes))
        return false;
    message->payload = process->inbox + process->start + sizeof *head;
    process->start += sizeof *head + (size_t)head->bytes;
    return true;
}

bool process_receive(Launch *launch, Process *process, Message *message) {
    for (int32_t calls = 0; read_message(launch, process, message);) {
        WireHead *head = &message->head;
        calls = head->calls = (int32_t)min_i64((int64_t)calls + head->calls, INT32_MAX);
        if (head->kind <= WIRE_POLL || head->kind == WIRE_END)
            return true;
        const char *text =
            arena_string(launch->arena, (const char *)message->payload, (size_t)head->bytes);
        if (head->kind == WIRE_FILE) {
            take_file(launch, process, text);
        } else if (head->kind == WIRE_NOTE) {
            take_note(launch, process, head->line, text);
        } else if (head->kind == WIRE_TILING) {
            take_tiling(launch, message);
        } else if (head->kind == WIRE_BUFFER) {
            KernelBuffer buffer;
            if (message_buffer(launch, message, &buffer))
                sources_name_buffer(launch, buffer, source_of(launch, process), head->line);
        } else {
            if (head->kind == WIRE_CRASH)
                fail_crashed(launch, head->type, head->line > 0);
            else
                error_format(launch->error, ERROR_INPUT, "%s", text);
            return process_blame(launch, process, message);
        }
    }
    return false;
}

static bool start_process(Launch *launch, Process *process) {
    Strings words = {0};
    vec_push(launch->arena, &words, toolchain_program(launch, process->kind));
    const char *printed = toolchain_path(launch, "printed");
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_set(launch->error, ERROR_SYSTEM, "cannot make a socket: %s", strerror(errno));
    process->socket = ends[0];
    bool has_started = toolchain_spawn(launch, words, printed, ends[1], &process->pid);
    close(ends[1]);
    if (!has_started)
        process->pid = 0;
    Message ready;
    return has_started && process_send(launch, process, &launch->setup, sizeof launch->setup) &&
           process_receive(launch, process, &ready) &&
           (ready.head.kind == WIRE_END ||
            error_set(launch->error, ERROR_INPUT, "a global's constructor calls Ascend C"));
}

Process *process_take(Launch *launch, unsigned kind) {
    if (launch->processes.count == 0)
        launch->deadline = now() + (double)launch->setup.seconds;
    for (int i = 0; i < launch->processes.count; i++) {
        Process *process = launch->processes.items[i];
        if (process->kind == kind && !process->is_busy) {
            process->is_busy = true;
            return process;
        }
    }
    Process *process = arena_new(launch->arena, Process);
    process->socket = -1;
    process->kind = kind;
    process->is_busy = true;
    vec_push(launch->arena, &launch->processes, process);
    return start_process(launch, process) ? process : NULL;
}

void processes_stop(Launch *launch) {
    for (int i = 0; i < launch->processes.count; i++) {
        const Process *process = launch->processes.items[i];
        if (process->socket >= 0)
            close(process->socket);
        if (process->pid <= 0)
            continue;
        kill(process->pid, SIGKILL);
        while (waitpid(process->pid, NULL, 0) < 0 && errno == EINTR)
            continue;
    }
}
