/* Tasks on the links between chips. link_transit.c times them, link_chunks.c moves the values of
 * collectives, and link_parcels.c carries messages between stages. */
#ifndef SIM_LINKS_H
#define SIM_LINKS_H

#include "isa/collective.h"
#include "sim/engine.h"

/* One chip's part in a collective that is under way. */
struct Transit {
    Device *device;
    TaskInstance *instance;
    CollectivePlan plan;
    int phase, step; /* the step under way; `step` is -1 before a phase's first */
    int64_t slices, slices_sent;
    int channels_busy; /* with the latest slice */
    int64_t slice_end;
    int64_t read_offset, written_offset; /* how far it has come through its tensors */
    bool is_ending;

    Arena arena;
    Tensor buffer; /* the staging buffer, with a chunk for each member; it has data with values */
};

/* The members of one group, as they arrive at a step. */
typedef struct {
    int arrived;
    int64_t latest;
    Transit *members[];
} Rendezvous;

static inline const ProgramTensor *transit_tensor(const Transit *transit, int argument) {
    return task_tensor(transit->instance->report.program, transit->instance->task, argument);
}

static inline void transit_resume_at(const Transit *transit, int64_t cycle) {
    schedule(transit->device, cycle, EVENT_LINK, transit->instance->ticket);
}

/* Fills the staging buffer from the operand, and empties it into the result. */
bool chunks_load(Transit *transit, Error *error);
bool chunks_store(Transit *transit, Error *error);
/* For a timing-only run that needs the result: takes every member to hold this chip's operand. */
bool chunks_stand_in(Transit *transit, Error *error);
/* Writes these elements to the task's last tensor. */
bool chunks_store_result(const Transit *transit, DType type, void *elements, Error *error);
/* Moves the chunks of the step that all these members have reached. */
void chunks_move(Transit *const *members);

/* For a Send whose bytes have left. */
bool parcel_post(Transit *send, Error *error);
/* Resumes a Receive once its parcel has arrived. */
void parcel_await(Transit *receive);
bool parcel_unpack(Transit *receive, Error *error);

#endif
