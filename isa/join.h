/* Joins programs that were compiled apart, such as the stages of a pipeline. */
#ifndef ISA_JOIN_H
#define ISA_JOIN_H

#include "isa/program.h"

/* Appends the part's tasks and kernels, and renumbers what the tasks refer to. The caller puts the
 * part's tensors in `whole`, from `first_tensor` on. The parts share one workspace. */
void program_append_tasks(Arena *arena, Program *whole, const Program *part, int first_tensor);

#endif
