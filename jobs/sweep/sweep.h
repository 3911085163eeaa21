/* A sweep runs workloads on a grid of designs. An axis is one key with its values, a design takes
 * one value from each axis, and a point is one design on one workload. Designs and points are
 * numbered, so that any part of a sweep can run on any machine. */
#ifndef JOBS_SWEEP_SWEEP_H
#define JOBS_SWEEP_SWEEP_H

#include "configs/params.h"
#include "jobs/context.h"

typedef enum {
    KEY_PARAMETER, /* of the chip */
    KEY_CHIP,
    KEY_OPTION, /* such as the precision */
    KEY_DIM,
    KEY_TILING,   /* a tiling field, a parameter or a macro of an Ascend C kernel */
    KEY_VARIABLE, /* only formulas read it */
} KeyKind;

typedef struct {
    const char *name; /* a dimension's may start with "dim." */
    KeyKind kind;
    int index;    /* of the chip parameter, or else the VinciOption */
    bool is_time; /* its values are times that stand for cycles */
} SweepKey;

typedef struct {
    const char *text;
    double number; /* in the key's unit; NaN for a name */
} SweepValue;

typedef struct {
    SweepKey key;
    VEC(SweepValue) values;
} SweepAxis;

/* A key whose value a formula gives. */
typedef struct {
    SweepKey key;
    const char *formula;
    const char *place; /* the file and line of the formula, or NULL */
} Derivation;

typedef struct {
    const char *name;
    Source source;
    double weight;
    GivenOptions options; /* its own dimensions, precision and so on */
    const char *place;    /* the sweep file and line that name its source, or NULL */
} SweepWorkload;

typedef struct {
    int first, end;
} DesignRange;

typedef struct SweepSearch SweepSearch;

typedef struct {
    Settings settings; /* what all points share */
    VEC(SweepWorkload) workloads;
    VEC(SweepAxis) axes;
    VEC(Derivation) derivations;
    /* Replaces the grid. The first design has every axis at its first value, and each later design
     * changes one axis. */
    bool varies_one_at_a_time;

    /* Set by sweep_complete. */
    Chip *chips; /* with --set applied: one for each value of the chip axis, or else just one */
    int chip_count;
    int64_t grid_size;
    int design_count;
    int64_t *sample; /* each design's index in the grid; NULL if the whole grid runs */
    const char *fingerprint;
    bool serves;

    /* Set by sweep_execute. */
    int64_t id, first_run; /* in the database */
    int resumed_count;     /* points that the database already had */
    DesignRange round;     /* the designs that ran last; only a search has several rounds */
    SweepSearch *search;
} Sweep;

static inline int64_t sweep_place(const Sweep *sweep, int design) {
    return sweep->sample ? sweep->sample[design] : design;
}

typedef struct {
    SweepKey key;
    SweepValue value;
} Assignment;

typedef struct {
    int *coordinates;            /* an index into each axis */
    VEC(Assignment) assignments; /* the varied keys, then the derived ones */
    int varied_count;
    Chip chip;
} Design;

/* keys.c */
bool sweep_find_key(const char *name, SweepKey *key, Error *error);
const char *sweep_dim_name(const SweepKey *key);
/* "batch" and "dim.batch" are the same key. */
bool sweep_same_key(const SweepKey *a, const SweepKey *b);
/* Each takes the two sides of "KEY=...", and replaces any earlier axis or formula of that key. */
bool sweep_add_axis(Arena *arena, Sweep *sweep, const char *name, const char *values, Error *error);
bool sweep_add_derivation(Arena *arena, Sweep *sweep, const char *name, const char *formula,
                          Error *error);
/* Sets a property of one workload: "weight", "shape", an option that is a sweep key, or else a
 * dimension. */
bool sweep_set_for_workload(Arena *arena, SweepWorkload *workload, const char *name,
                            const char *value, Error *error);
SweepValue sweep_value(Arena *arena, Unit unit, double number);
/* A copy without the spaces, or the quotes, around the text. */
const char *sweep_trimmed(Arena *arena, const char *text, size_t length);

/* formula.c: arithmetic over names and over numbers with units, as in
 * "max(64KiB, 2 * cube.m * cube.k)". The caller says what the names stand for. */
typedef struct {
    void *user;
    bool (*look_up)(void *user, const char *name, double *value, Error *error);
    /* Gives fit(AREA): the largest value of the derived key that keeps the chip within the area. */
    bool (*fit)(void *user, double area_mm2, double *value, Error *error);
} FormulaScope;

bool formula_evaluate(Arena *arena, const char *formula, const FormulaScope *scope, double *value,
                      Error *error);
/* A number with any unit that a chip key takes. Moves `text` past it. */
bool formula_read_number(const char **text, double *value);

/* file.c */
bool sweep_is_file(const char *path);
bool sweep_read_file(Arena *arena, const char *path, Sweep *sweep, Error *error);

/* plan.c */
bool sweep_from_settings(VinciContext *context, Sweep *sweep);
bool sweep_load_chips(VinciContext *context, Sweep *sweep);
/* Checks a sweep that has its workloads and axes, and chooses its designs. */
bool sweep_complete(VinciContext *context, Sweep *sweep);

/* fingerprint.c */
bool sweep_take_fingerprint(VinciContext *context, Sweep *sweep);

/* design.c */
/* Makes the design at an index of the grid. If the design is illegal or too large, this fails, but
 * still fills in as much of the design as it could. */
bool design_make(Arena *arena, const Sweep *sweep, int64_t index, Design *design, Error *error);
/* Whether the points are whole requests to language models, and not single runs. */
bool sweep_serves(const Sweep *sweep);
/* The values of its dimensions, or of a request's lengths. Designs that differ in them do not
 * compete. */
const char *design_dims(Arena *arena, const Sweep *sweep, const Design *design);
/* The settings with which one workload runs on the design. */
bool design_settings(Arena *arena, const Sweep *sweep, const Design *design,
                     const SweepWorkload *workload, Settings *settings, Error *error);

/* models.c */
typedef struct SharedModels SharedModels;
SharedModels *shared_models_create(Arena *arena);
void shared_models_destroy(SharedModels *shared);
/* On any thread. `point` has the design's settings. NULL if it must prepare its own workload. */
const struct PreparedModel *shared_models_find(SharedModels *shared, VinciContext *point,
                                               const Sweep *sweep, const Design *design,
                                               const SweepWorkload *workload);

/* lenders.c */
typedef struct Lenders Lenders;
Lenders *lenders_create(Arena *arena, SharedModels *models);
void lenders_destroy(Lenders *lenders);
/* On any thread: the records that the design at this place of the grid may repeat, or NULL. */
const struct KernelRecords *lenders_find(Lenders *lenders, Arena *scratch, const Sweep *sweep,
                                         int64_t place, const Design *design,
                                         const SweepWorkload *workload);

/* rounds.c */
/* Makes the first round that lacks points the sweep's own, and puts its designs in the sample. It
 * is not new if it is the round that has just run, or if the search is over. */
bool sweep_next_round(VinciContext *context, Sweep *sweep, bool *is_new);
/* How many rounds the search's first `designs` take. */
int sweep_round_count(const Sweep *sweep, int designs);

/* execute.c: runs and records the points that the database lacks, and leaves it open. */
bool sweep_execute(VinciContext *context, Sweep *sweep);

/* results.c */
/* Makes the job's document from the database, with the points of one shard. */
bool sweep_describe(VinciContext *context, int64_t sweep, const Shard *shard);
/* Saves the points of that document. */
bool sweep_save_csv(VinciContext *context, const char *path);

#endif
