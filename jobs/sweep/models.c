/* The models that a sweep's points share. Preparing a model depends on the chip only through the
 * default precision, so the first point that needs a model prepares it, and the others read it. */
#include "jobs/sweep/sweep.h"
#include "jobs/workload/workload.h"

#include <pthread.h>
#include <string.h>

enum {
    /* This bounds the memory. Points with yet other dimensions or options read their own models. */
    MOST_MODELS = 8
};

typedef struct {
    const SweepWorkload *workload;
    const char *variant; /* the dimensions and the options that the design sets */
    Precision precision;
    VinciContext *context;  /* owns the rest */
    PreparedModel prepared; /* has no model if it failed; each point then meets the error itself */
} SharedModel;

struct SharedModels {
    pthread_mutex_t lock;
    int count;
    SharedModel models[MOST_MODELS];
};

SharedModels *shared_models_create(Arena *arena) {
    SharedModels *shared = arena_new(arena, SharedModels);
    *shared = (SharedModels){PTHREAD_MUTEX_INITIALIZER};
    return shared;
}

void shared_models_destroy(SharedModels *shared) {
    for (int i = 0; i < shared->count; i++)
        vinci_destroy(shared->models[i].context);
    pthread_mutex_destroy(&shared->lock);
}

static const char *variant_of(Arena *arena, const Design *design) {
    Text variant = {arena};
    VEC_EACH (const Assignment, assignment, &design->assignments) {
        if (assignment->key.kind == KEY_DIM || assignment->key.kind == KEY_OPTION)
            text_printf(&variant, "%s=%s\n", assignment->key.name, assignment->value.text);
    }
    return text_string(&variant);
}

static void prepare(SharedModel *model, const Sweep *sweep, const Design *design) {
    VinciContext *own = model->context;
    if (setjmp(own->on_exhausted))
        return;
    model->variant = variant_of(&own->arena, design);
    GivenInputs given = {0};
    PreparedModel prepared;
    if (design_settings(&own->arena, sweep, design, model->workload, &own->settings, &own->error) &&
        tensors_read_given(&own->arena, &own->settings, &given, &own->error) &&
        workload_prepare_model(own, &given, &prepared))
        model->prepared = prepared;
}

const PreparedModel *shared_models_find(SharedModels *shared, VinciContext *point,
                                        const Sweep *sweep, const Design *design,
                                        const SweepWorkload *workload) {
    if (workload_kind(workload->source) != WORKLOAD_MODEL)
        return NULL;
    const char *variant = variant_of(&point->arena, design);
    Precision precision = point->settings.compile.precision;
    pthread_mutex_lock(&shared->lock);
    SharedModel *found = NULL;
    for (SharedModel *model = shared->models; model < shared->models + shared->count; model++) {
        if (model->workload == workload && model->precision == precision &&
            strcmp(model->variant, variant) == 0)
            found = model;
    }
    VinciContext *own = !found && shared->count < MOST_MODELS ? vinci_create() : NULL;
    if (own) {
        found = &shared->models[shared->count++];
        *found = (SharedModel){workload, "", precision, own};
        prepare(found, sweep, design);
    }
    pthread_mutex_unlock(&shared->lock);
    return found && found->prepared.model ? &found->prepared : NULL;
}
