/* What a family offers to the tuner and to the scheduler: a name for each kernel, lists of
 * candidate schedules, and an estimate of any one schedule. */
#ifndef COMPILER_SCHEDULE_SEARCH_H
#define COMPILER_SCHEDULE_SEARCH_H

#include "compiler/schedule/family.h"

typedef struct {
    Schedule schedule;
    int64_t estimate;
} Candidate;

typedef VEC(Candidate) Candidates;

/* Names a kernel in the same way in every model and on every run. No part has a space. */
typedef struct {
    const char *kind;  /* "matmul", "conv3x3s1", "map", ... */
    const char *shape; /* extents joined by x; for the cube, BATCHxMxNxK */
    const char *type;
    const char *layout;
    const char *steps;   /* the arithmetic of the kernel or its epilogue; may be empty */
    const char *details; /* a hash that tells apart kernels that agree in the other parts */
    const char *traits;  /* those of the details that a reader should see, or NULL */
} KernelIdentity;

/* `problem` is the family's own description of a kernel. */
typedef struct {
    /* Completes the request's schedule, and builds the kernel. */
    bool (*build)(const KernelRequest *request, const void *problem, BuiltKernel *built,
                  Error *error);

    /* The rest may be NULL. `identify` fills in every part but the details. */
    void (*identify)(Arena *arena, const void *problem, KernelIdentity *identity);
    /* A family without lists is searched by varying each key of its default
     * schedule. `list` adds the compiler's own candidates that obey the request. The candidates are
     * complete schedules, but only building one shows that its buffers fit in UB. */
    void (*list)(const KernelRequest *request, const void *problem, Candidates *list);
    /* The same for every power-of-two tiling, order and buffer count. */
    void (*list_grid)(const KernelRequest *request, const void *problem, Candidates *list);
    /* The cycles of the request's schedule, which is complete and legal, under its residency. */
    int64_t (*estimate)(const KernelRequest *request, const void *problem);
    /* Adds schedules that obey the request and differ a little from `base`. An estimate of 0 says
     * that a schedule may be as good as `base`. */
    void (*vary)(const KernelRequest *request, const void *problem, const Schedule *base,
                 Candidates *list);
    /* Cuts the problem until the request's schedule executes about `instructions`, if it can, and
     * returns about how many it then executes. It may give the request a smaller L2 to match. */
    double (*shorten)(KernelRequest *request, void *problem, double instructions);
} FamilySearch;

extern const FamilySearch vector_search, cube_search, chain_search, attention_search;
extern const FamilySearch attention_gradient_search, correlation_search;
extern const FamilySearch gather_search, scatter_search, stack_search, preload_search;
extern const FamilySearch gather_elements_search, scatter_elements_search, sort_search, scan_search;

/* A `vary` for a family whose estimate is too coarse to guide a search. */
void search_vary_keys(const KernelRequest *request, const void *problem, const Schedule *base,
                      Candidates *list);

enum {
    CORE_NEIGHBOURS = 8
};

/* The counts of cores that would take one round more or fewer, if `cores` take from 1 to 5. */
void search_nearby_cores(int64_t cores, int64_t most, int64_t nearby[static CORE_NEIGHBOURS]);

/* Sorts by rising estimate, in an order that is the same on every host. */
void candidates_sort(Candidates *list);

/* Every part but the details, joined by spaces. */
const char *identity_text(Arena *arena, const KernelIdentity *identity);
void cube_identify(Arena *arena, const void *problem, KernelIdentity *identity);
void vector_identify(Arena *arena, const void *problem, KernelIdentity *identity);

#endif
