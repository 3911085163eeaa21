/* The names of places in memory: the program's tensors, and the buffers of a kernel's tile IR. A
 * buffer is described as a tensor, so that every command that takes one takes the other. */
#include "jobs/debug/session.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The kernel of the entry, or else the one that is running or comes next. NULL if there is none. */
static const Kernel *kernel_at(const Session *session, const TraceEntry *entry) {
    const Recording *recording = &session->recording;
    entry = entry ? entry : session->stop;
    int kernel = entry ? recording->task_runs.items[entry->task_run].kernel : -1;
    for (int i = 0; !entry && i < recording->task_runs.count; i++) {
        const TaskRun *task_run = &recording->task_runs.items[i];
        kernel = task_run->first_core >= 0 ? task_run->kernel : kernel;
        if (task_run->first_core >= 0 && task_run->end_cycle > session->cycle)
            break;
    }
    return kernel >= 0 ? &session->program->kernels.items[kernel] : NULL;
}

static Place place_of(const Session *session, const ProgramTensor *tensor, Space space) {
    int core = space == SPACE_GM ? 0 : session->recording.cores[space == SPACE_UB];
    return (Place){{space, core, tensor->address, tensor->bytes}, tensor};
}

static DType type_of(const KernelBuffer *buffer) {
    return buffer->type ? buffer->type : space_usual_type(buffer->space);
}

/* `slot` is -1 for all the slots, as one row each. */
static Place buffer_place(const Session *session, const KernelBuffer *buffer, int64_t slot) {
    DType type = type_of(buffer);
    int64_t slots = slot < 0 ? buffer->slots : 1;
    Shape shape = {2, {slots, buffer->slot_bytes / dtype_bytes(type)}};
    ProgramTensor *tensor = arena_new(session->scratch, ProgramTensor);
    *tensor = (ProgramTensor){buffer->name, .storage = type, view_dense(&shape),
                              buffer->address + (slot < 0 ? 0 : slot * buffer->slot_bytes),
                              slots * buffer->slot_bytes};
    return place_of(session, tensor, buffer->space);
}

/* "a.1" is slot 1 of the buffer a. */
static bool find_buffer(const Session *session, const Kernel *kernel, const char *name,
                        Place *place) {
    VEC_EACH (const KernelBuffer, buffer, &kernel->buffers) {
        if (!text_starts_with(name, buffer->name))
            continue;
        const char *rest = name + strlen(buffer->name);
        char *end = NULL;
        int64_t slot = *rest == '.' ? strtoll(rest + 1, &end, 10) : -1;
        if (end ? end > rest + 1 && !*end && slot >= 0 && slot < buffer->slots : !*rest) {
            *place = buffer_place(session, buffer, slot);
            return true;
        }
    }
    return false;
}

bool session_find_place(const Session *session, const char *name, const TraceEntry *entry,
                        Place *place) {
    VEC_EACH (const ProgramTensor, tensor, &session->program->tensors) {
        if (strcmp(tensor->name, name) == 0) {
            *place = place_of(session, tensor, tensor_space(tensor));
            return true;
        }
    }
    const Kernel *kernel = kernel_at(session, entry);
    return kernel && find_buffer(session, kernel, name, place);
}

bool debug_buffers(Session *session) {
    const Kernel *kernel = kernel_at(session, NULL);
    if (!kernel || kernel->buffers.count == 0) {
        say(session, "this kernel has no named buffers; use SPACE ADDRESS\n");
        return true;
    }
    say(session, "  space  address  slots  bytes of each  buffer\n");
    VEC_EACH (const KernelBuffer, buffer, &kernel->buffers) {
        say(session, "  %-5s %8" PRId64 " %6d %14" PRId64 "  %s %s\n",
            isa_space_name(buffer->space), buffer->address, buffer->slots, buffer->slot_bytes,
            session_plain(session, buffer->name), dtype_short_name(type_of(buffer)));
    }
    return true;
}
