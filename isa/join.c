/* A task refers to its kernel, its tensors and the tasks that it awaits by their indices. Each
 * index moves up by what the whole already holds, in lists that the part does not share. */
#include "isa/join.h"

#include "base/numbers.h"

void program_append_tasks(Arena *arena, Program *whole, const Program *part, int first_tensor) {
    int first_task = whole->tasks.count;
    VEC_EACH (const Task, original, &part->tasks) {
        Task task = *original;
        task.kernel += task.kind == TASK_LAUNCH ? whole->kernels.count : 0;
        vec_unshare(arena, &task.waits);
        VEC_EACH (int, awaited, &task.waits)
            *awaited += first_task;
        vec_unshare(arena, &task.prefetches);
        VEC_EACH (Prefetch, range, &task.prefetches)
            range->tensor += first_tensor;
        vec_unshare(arena, &task.arguments);
        VEC_EACH (Argument, argument, &task.arguments)
            argument->tensor += argument->tensor >= 0 ? first_tensor : 0;
        vec_push(arena, &whole->tasks, task);
    }
    vec_append(arena, &whole->kernels, &part->kernels);
    whole->workspace_bytes = max_i64(whole->workspace_bytes, part->workspace_bytes);
}
