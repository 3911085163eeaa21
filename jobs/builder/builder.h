/* The kernel builder makes a program of one kernel from calls, and is behind vinci.h's VinciBuilder
 * and the Ascend C header. A kernel has tensors in GM, and a body of one of two forms.
 *
 * Statements are tile IR: loops that stay loops, around buffers that have no addresses yet.
 * A recording is what each core of each block does, instruction by instruction. Its loads give real
 * values, so whoever records it can branch on data. */
#ifndef JOBS_BUILDER_BUILDER_H
#define JOBS_BUILDER_BUILDER_H

#include "compiler/kernel/problem/cube.h"
#include "isa/access.h"
#include "isa/table.h"
#include "isa/verify.h"
#include "sim/values/values.h"

#include <inttypes.h>

enum {
    /* Each has a register of its own in a recording. */
    BUILDER_MOST_TENSORS = 56
};

typedef struct {
    const char *name;
    const char *result_name; /* if an input is also an output; or NULL */
    TensorRole role;
    DType type;
    Shape shape;
    const Recipe *recipe; /* of an input or a constant */

    /* What a recording has done with it. */
    uint8_t *data;
    bool is_stale; /* a write to it has not been applied to `data` yet */
    bool is_written, is_overrun, is_loaded, is_polled;
} BuilderTensor;

/* An instruction whose address in GM, if it has one, is an offset into `tensor`. */
typedef struct {
    Insn insn;
    int tensor;
    bool polls; /* a load that is repeated until it gives its operand SCALAR_B */
} Recorded;

typedef struct Ordering Ordering;

/* What only a running core needs. Later cores take it over. */
typedef struct {
    Memories memories;
    Ordering *ordering;
} CoreRoom;

/* One core of one block. */
typedef struct {
    int64_t block, subblock;
    unsigned kind; /* ON_ bits; a coupled core has both */
    CoreRoom *room;
    int64_t owed_cycles; /* of the scalar unit, which the next instruction pays */
    int64_t paid_trips;
    int size; /* of its code */
    int index;
} BuilderCore;

typedef struct {
    Recorded recorded;
    BuilderCore *core;
    CoreRoom *room;
    int64_t trips; /* unless 0, a loop runs first, until its counter is this */
} Entry;

enum {
    CHUNK_ENTRIES = 512
};

typedef struct {
    const char *text;
    int line;
} BuilderStatement;

typedef struct KernelBuilder {
    Arena *arena;
    Chip chip;
    const char *name;
    int64_t blocks;
    VEC(BuilderTensor) tensors;

    VEC(BuilderStatement) statements;

    /* The entries of all cores, in the order of recording. */
    VEC(Entry *) chunks;
    int entry_count, applied_count;
    int64_t most_entries;
    VEC(BuilderCore *) cores;
    VEC(CoreRoom *) spare_rooms;
    ValueEngine *engine;
    Map sites;           /* the places in the source that have recorded something */
    int64_t source_size; /* an estimate of the instructions that the source would compile to */
    int64_t site_size;   /* what each new site adds to that */
    bool has_loaded;
    int64_t macs, used_bytes[SPACE_COUNT];
    Map products;
    KernelBuffers buffers; /* for the debugger; they must outlast the program */
} KernelBuilder;

static inline Entry *builder_entry(const KernelBuilder *b, int index) {
    return &b->chunks.items[index / CHUNK_ENTRIES][index % CHUNK_ENTRIES];
}

/* ---- builder.c ---- */

/* Returns the tensor's number, or -1. Its names and its recipe must outlast the program. */
int builder_add_tensor(KernelBuilder *b, BuilderTensor tensor, Error *error);
/* Seeded values for an input. */
Recipe *builder_stand_in(Arena *arena, const BuilderTensor *tensor, uint64_t seed);
int64_t builder_data_bytes(const BuilderTensor *tensor);
/* With the padding that an allocation has on the chip. */
int64_t builder_padded_bytes(const BuilderTensor *tensor);
/* The program, in `arena`, for this chip. It is not verified yet. */
Program *builder_finish(Arena *arena, const KernelBuilder *b, const Chip *chip, bool keeps_tiles,
                        Error *error);

/* ---- statements.c ---- */

Program *statements_compile(Arena *arena, const KernelBuilder *b, const Chip *chip,
                            bool keeps_tiles, Error *error);

/* ---- record.c ---- */

/* `number` counts a block's vector cores, and is -1 for its cube core or a coupled core. */
BuilderCore *builder_begin_core(KernelBuilder *b, int64_t block, int64_t number);
void builder_end_core(KernelBuilder *b, BuilderCore *core);

/* An instruction with its defaults, and one of its operands, by their names in docs/isa.md. */
bool builder_start_insn(const char *mnemonic, DType type, DType dst_type, Insn *insn, Error *error);
const Field *builder_find_operand(const Insn *insn, const char *name, Error *error);

/* Checks an instruction and appends it, after the ordering that the vendor's compiler would add. A
 * load sets `loaded`, which may otherwise be NULL. */
bool builder_record(KernelBuilder *b, BuilderCore *core, Recorded recorded, int64_t *loaded,
                    Error *error);
/* The value that a load would give now. */
bool builder_peek(KernelBuilder *b, const BuilderCore *core, const Recorded *load, int64_t *value,
                  Error *error);

/* ---- layout.c ---- */

/* How many instructions an entry becomes. */
int layout_entry_size(const Entry *entry);
/* The code for the cores of one kind: a search for the running core, and then each core's own. */
Code layout_code(Arena *arena, const KernelBuilder *b, unsigned kind);
/* The field of the instruction that is an address in GM, or NULL. */
const Field *layout_gm_field(const Insn *insn);

/* ---- ordering.c: the ordering that the vendor's compiler adds ---- */

Ordering *ordering_create(Arena *arena, const Chip *chip);
void ordering_reset(Ordering *ordering);
/* A bit for each pipe whose earlier work this instruction must wait for, and does not yet. */
unsigned ordering_needs(const Ordering *ordering, const Recorded *next, const Access *accesses,
                        int count);
void ordering_note(Ordering *ordering, const Recorded *next, const Access *accesses, int count);

/* ---- replay.c: the values that loads see ---- */

/* Applies the entries that a load depends on, and then reads. */
bool replay_load(KernelBuilder *b, CoreRoom *room, const Recorded *load, int64_t *value,
                 Error *error);

/* ---- product.c ---- */

/* A product of matrices in GM, as the cube family takes it. Zeros leave keys of `schedule` open. */
typedef struct {
    CubeProblem problem;
    Schedule schedule;
    int64_t l1_taken; /* the first bytes of L1, which it must leave alone */
    int64_t accumulates;
} ProductShape;

typedef struct {
    ProductShape shape;
    /* By argument: A, B, any bias, and C. */
    int tensor[4];
    int64_t offset[4];
    const char *file;
    int line;
} BuilderProduct;

bool builder_record_product(KernelBuilder *b, BuilderCore *core, const BuilderProduct *product,
                            Error *error);

#endif
