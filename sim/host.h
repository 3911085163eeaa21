/* The host's part in a run, which costs no cycles. It finds the values that the run needs, moves
 * tensors to and from the device, and feeds the device its tasks. */
#ifndef SIM_HOST_H
#define SIM_HOST_H

#include "sim/device.h"

/* Gives memory to the tensors that `wanted` marks, and fills the inputs and constants among them.
 * `inputs` is as in RunOptions. `scratch` is left as it was. */
bool stage_in(Arena *scratch, Device *device, const Program *program, const bool *wanted,
              const Tensor *const *inputs, Error *error);

/* Call this before stage_in. If the program writes the output in the model's own type and layout,
 * it gets memory in `arena` and needs no copy. Otherwise the result is NULL. */
void *stage_in_place(Arena *arena, Device *device, const Program *program, int output);

/* The bytes of a tensor. Those of a kept tensor are the first core's that has its scratchpad. */
const uint8_t *stage_memory(Device *device, const ProgramTensor *tensor, Error *error);
/* A tensor of the program, in the model's type. */
bool stage_out(Arena *arena, Device *device, const ProgramTensor *tensor, Tensor *value,
               Error *error);

/* A copy of the kept tensors that a program's setup launches have written, on every core. */
typedef struct KeptBytes KeptBytes;
const KeptBytes *stage_save_kept(Arena *arena, const Device *device, const Program *program);
bool stage_restore_kept(Device *device, const KeptBytes *saved, Error *error);

/* Even a timing-only run needs the data that decide an address or a branch. */
typedef struct {
    bool *tensors; /* by index: it must hold its values */
    bool *tasks;   /* by index: its instructions must be applied */
} Needs;

/* With `values`, everything is needed. Without, only what can reach a scalar load is. */
Needs needs_find(Arena *arena, const Program *program, bool values);

/* At a branch or a loop (a decision) a Sequencer waits for the earlier tasks to end, and then
 * chooses the tasks that follow. */
typedef struct Sequencer Sequencer;

/* Submits the tasks up to the first decision. The program's tensors must be staged as `needs` says.
 * With `values` the data decide; without, the program's assumptions do. */
Sequencer *sequencer_start(Arena *arena, Device *device, const Program *program, const Needs *needs,
                           bool values, bool skips_setup);
/* As device_advance. A decision's own cycles may take the clock past `cycle`. */
bool sequencer_advance(Sequencer *sequencer, int64_t cycle, Error *error);

/* The cycle at which it next has something to do, or INT64_MAX. */
int64_t sequencer_next_event(const Sequencer *sequencer);

/* The program as it has run so far. If it has decisions or skips its setup, this is an unrolled
 * copy in the sequencer's arena, with one task for each submission. */
const Program *sequencer_program(const Sequencer *sequencer);

#endif
