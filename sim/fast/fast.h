/* Fast timing. It only ever repeats what was executed: a whole kernel (kernels.c), or waves of a
 * kernel's main loop (waves.c). Both need a kernel that runs alone. */
#ifndef SIM_FAST_FAST_H
#define SIM_FAST_FAST_H

#include "sim/device.h"

/* Gives fast timing to a new device that has no monitor. Its programs must outlive it. Returns the
 * records that it will keep in `arena`. */
const struct KernelRecords *fast_attach(Device *device, Arena *arena);
/* Has a device that has yet to run use and add to the records of another. */
void fast_share_records(Device *device, const Device *keeper);

/* Repeated kernels do not touch L2. This makes L2 hold what they would have left in it, and returns
 * a copy of its summary for RunOptions. */
const struct L2Summary *fast_settle_l2(Arena *arena, Device *device);

#endif
