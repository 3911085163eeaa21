/* In fast timing, a point repeats the kernels of the sweep's first design, where the keys that
 * differ cannot reach them. That design runs once more for each workload, when a point first needs
 * it, and only it lends. So no result depends on the order of the points, or on threads and shards.
 */
#include "configs/reach.h"
#include "jobs/run/run.h"
#include "jobs/sweep/sweep.h"

#include <pthread.h>

enum {
    MOST_LENDERS = 8 /* the first workloads; this bounds the memory */
};

struct Lenders {
    pthread_mutex_t lock;
    SharedModels *models;
    VinciContext *contexts[MOST_LENDERS];
    const struct KernelRecords *records[MOST_LENDERS];
};

Lenders *lenders_create(Arena *arena, SharedModels *models) {
    Lenders *lenders = arena_new(arena, Lenders);
    *lenders = (Lenders){PTHREAD_MUTEX_INITIALIZER, models};
    return lenders;
}

void lenders_destroy(Lenders *lenders) {
    for (int i = 0; i < MOST_LENDERS; i++)
        vinci_destroy(lenders->contexts[i]);
    pthread_mutex_destroy(&lenders->lock);
}

/* Whether the two have a kernel's timing in common: they differ only in the chip, on one side. */
static bool can_share(const Sweep *sweep, const Design *first, const Design *design) {
    for (int i = 0; i < sweep->axes.count; i++) {
        KeyKind kind = sweep->axes.items[i].key.kind;
        if ((kind == KEY_DIM || kind == KEY_TILING || kind == KEY_OPTION) &&
            design->coordinates[i] != 0)
            return false;
    }
    return chip_reach_hash(&first->chip, REACH_CUBE) ==
               chip_reach_hash(&design->chip, REACH_CUBE) ||
           chip_reach_hash(&first->chip, REACH_VECTOR) ==
               chip_reach_hash(&design->chip, REACH_VECTOR);
}

static const struct KernelRecords *run_first(VinciContext *own, SharedModels *models,
                                             const Sweep *sweep, const Design *first,
                                             const SweepWorkload *workload) {
    if (setjmp(own->on_exhausted))
        return NULL;
    if (!design_settings(&own->arena, sweep, first, workload, &own->settings, &own->error))
        return NULL;
    own->shared_model = shared_models_find(models, own, sweep, first, workload);
    own->settings.jobs = 1;
    own->settings.trace = (TraceOptions){TRACE_OFF};
    own->settings.run.keeps_records = true;
    Run run;
    return run_compile(own, &run) && run_simulate(&run, false) ? run.result.records : NULL;
}

const struct KernelRecords *lenders_find(Lenders *lenders, Arena *scratch, const Sweep *sweep,
                                         int64_t place, const Design *design,
                                         const SweepWorkload *workload) {
    ptrdiff_t index = workload - sweep->workloads.items;
    Design first;
    Error ignored;
    if (place == 0 || index >= MOST_LENDERS || !design_make(scratch, sweep, 0, &first, &ignored) ||
        !can_share(sweep, &first, design))
        return NULL;
    pthread_mutex_lock(&lenders->lock);
    if (!lenders->contexts[index]) {
        VinciContext *own = lenders->contexts[index] = vinci_create();
        if (own)
            lenders->records[index] = run_first(own, lenders->models, sweep, &first, workload);
    }
    const struct KernelRecords *records = lenders->records[index];
    pthread_mutex_unlock(&lenders->lock);
    return records;
}
