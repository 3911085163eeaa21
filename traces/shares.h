/* How a run's time is shared among its kernels, and which kernels are alike. The summary, the
 * report and the roofline all take both from here, so that they agree. */
#ifndef TRACES_SHARES_H
#define TRACES_SHARES_H

#include "traces/store/database.h"

typedef struct {
    int64_t cycles;
    /* Its cycles, where a cycle in which several kernels of a chip run is split evenly among them.
     * A task on the links owns only cycles in which nothing computes. */
    int64_t own_cycles;
    /* The number of the first kernel that does equal work by the same schedule. */
    int64_t group;
    /* The first of that group that has its role too. On the AI CPU, the kernel itself. */
    int64_t first_in_role;
} KernelShare;

typedef struct {
    KernelShare *kernels; /* by number, from 1 */
    int64_t count;
    int64_t all_cycles; /* of one chip of each stage together; at least 1 */
} Shares;

/* The result lives in the database's arena. A failure is left for database_check. */
Shares shares_of_run(Database *database, int64_t run);

#endif
