/* Tile IR: a kernel as loops and conditions around whole-tile operations on buffers.
 *
 * This header has the kernel's structure and the functions that build it; operation.h has the
 * operations. A buffer has an element type, a shape, a memory, a scope and a depth, but no address.
 * The passes of compiler/tile/ turn each operation into a group of instructions, give the buffers
 * addresses, and add flags. Only those passes and a user's .tile file make instructions. */
#ifndef COMPILER_SCHEDULE_IR_TILE_H
#define COMPILER_SCHEDULE_IR_TILE_H

#include "base/numbers.h"
#include "compiler/graph/schedule_keys.h"
#include "compiler/schedule/ir/index.h"
#include "isa/program.h"

enum {
    TILE_MAX_RANK = TILE_MAX_DIMS + 1
};

/* Extents, outermost first. */
typedef struct {
    int rank;
    int64_t count[TILE_MAX_RANK];
} TileBox;

#define TILE_BOX(...) ((TileBox){COUNT_OF(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})

/* How a matrix lies in memory. */
typedef enum {
    LAYOUT_DEFAULT, /* NZ in L1, SUMS in L0C, and otherwise ROWS */
    LAYOUT_ROWS,    /* row-major */
    LAYOUT_NZ,      /* groups of columns, each one block wide and row-major inside */
    LAYOUT_SUMS,    /* like NZ, but a group has at least 16 columns, as in L0C */
    LAYOUT_ZZ,      /* bands of 16 rows, each of which is NZ */
} TileLayout;

/* Which of a buffer's slots an operand means. */
typedef enum {
    SLOT_CURRENT,
    SLOT_NEXT,  /* the slot of the next pass, which this pass fills ahead */
    SLOT_FIRST, /* the slot of the first pass, which the kernel's opening fills */
} TileSlot;

/* Where a user's file declares something. It is zeroed in the compiler's own kernels. */
typedef struct {
    const char *location;
    int line;
} TilePlace;

typedef struct TileBlock TileBlock;
typedef struct TileBuffer TileBuffer;
typedef struct TileOp TileOp;

/* A buffer's contents last for one pass through its scope, the block that declares it. Successive
 * passes take its `depth` slots in turn, so that one slot can be filled while another is read. */
struct TileBuffer {
    const char *name;
    int id;
    Space space;
    DType type; /* DTYPE_NONE for a user's buffer of plain bytes */
    TileBox shape;
    TileLayout layout;
    int depth;
    TileBlock *scope;
    TileSlot slot;
    bool is_channel;      /* see tile_channel */
    bool is_filled_ahead; /* an operand means SLOT_NEXT */
    bool is_used;         /* by a statement added so far */
    bool has_unit_flag;   /* the hardware orders the buffer's writer and its reader */
    bool is_explicit;     /* the kernel's own flags do */
    /* For a channel of sums: each vector core reads only its own `share` rows, which UB has room
     * for. With 0, the sums reach separate vector cores through GM. */
    int64_t share;
    TilePlace place;

    int64_t slot_bytes;
    const Index *origin;  /* the address of slot 0 */
    const Index *address; /* the address of `slot` */
    int argument;         /* for a ring in GM: the kernel argument whose tensor holds it */
    int64_t base;         /* where allocation puts it, or where a ring starts in its tensor */
    /* Hints that let allocation avoid UB bank conflicts. */
    TileBuffer *read_with, *made_from;
    /* Sources from which it is made element by element, and which it may therefore overwrite. */
    TileBuffer *may_replace[2];
    const char *printed_name; /* the name that the kernel's first text gave it, which is unique */
};

typedef struct {
    TileBuffer *buffer;
    bool writes;
} TileUse;

/* The operands that the scalar unit computes. NULL leaves an operand as the instruction has it. */
typedef struct {
    const Index *slot[ISA_MAX_OPERANDS];
} TileOperands;

typedef enum {
    STATEMENT_LOOP, /* for `variable` from `from` while below `to` */
    STATEMENT_IF,   /* if `from` is below `to` */
    STATEMENT_OPERATION,
    STATEMENT_GROUP, /* independent instructions on one pipe, with the buffers that they use */
    STATEMENT_INSN,
} StatementKind;

typedef struct {
    StatementKind kind;
    int age; /* how many indices the kernel had when the statement was added */
    TilePlace place;
    const Index *variable; /* a loop's counter, or a number that is loaded */
    const Index *from, *to;
    int64_t step;
    TileBlock *body;
    const TileOp *op;

    /* A group has these. */
    const char *name;
    Pipe pipe;
    VEC(TileUse) uses;
    bool is_disjoint; /* as in TileOp */

    /* An instruction has these. */
    const Insn *insn;
    const TileOperands *operands; /* may be NULL */
    unsigned core; /* for a cross-core signal: the ON_ bit of the core that runs it */
} Statement;

typedef VEC(Statement *) Statements;

struct TileBlock {
    TileBlock *parent;
    int level;              /* how many loops and conditions are around it */
    int open_single_passes; /* open loops and conditions that run exactly once, and got no block */
    Statements statements;
    const Index *slot[TILE_MAX_DEPTH + 1];       /* by depth: counts passes, modulo that depth */
    const Index *final_slot[TILE_MAX_DEPTH + 1]; /* the same counter, once all passes are over */
};

typedef struct TileKernel TileKernel;
struct TileKernel {
    Arena *arena;
    const Chip *chip;
    int64_t block_dim;
    IndexPool indices;
    VEC(TileBuffer *) buffers;
    TileBlock *top;
    const Statement *opening; /* see tile_begin_opening; NULL if there is none */
    bool has_operations;      /* false once the kernel is legalised */
    unsigned loose_inputs;    /* a bit for each input whose loads take more than their tile */
    bool packs_tightly;       /* allocation spends no room on avoiding bank conflicts */
    /* Rings go in this argument's tensor, after the bytes of it that are already taken. */
    int scratch_argument;
    int64_t scratch_bytes;
    /* Between each two pipes, the flags that the kernel sets itself have the ids below this. */
    int ids_taken[PIPE_COUNT][PIPE_COUNT];

    /* The state of the builder. After a pass fails, `place` is the place at fault. */
    TileBlock *block;
    Statement *group;
    TilePlace place;
    const Index *looked_up; /* the row that the latest lookup names */
    bool starts_opening;
    void (*legalize)(TileKernel *k, const TileOp *op); /* if set, takes each operation added */

    /* What the passes find. */
    unsigned cores;         /* the ON_ bits of the kinds of core that the instructions need */
    bool loads_from_buffer; /* an instruction that a user wrote reads a number from a buffer */
    int64_t used_bytes[SPACE_COUNT];
    Code code, vector_code; /* in a mixed kernel, `code` is the cube core's */
};

TileKernel *tile_kernel(Arena *arena, const Chip *chip, int64_t block_dim);

const Index *tile_number(TileKernel *k, int64_t value);
/* The GM address of one of the kernel's arguments. */
const Index *tile_argument(TileKernel *k, int number);
/* The number of the block that is running, and of the vector core within that block. */
const Index *tile_block_index(TileKernel *k);
const Index *tile_subblock_index(TileKernel *k);

int64_t tile_box_size(const TileBox *box);
/* Declares a buffer in the current block. */
TileBuffer *tile_buffer(TileKernel *k, const char *name, Space space, DType type, TileBox shape,
                        int depth);
/* Declares a channel: a matrix on its way from L0C to UB, or from UB to L1. One copy_matrix fills
 * it and another empties it. The route pass decides which memory, if any, the channel needs. */
TileBuffer *tile_channel(TileKernel *k, const char *name, DType type, TileBox shape,
                         TileLayout layout, int depth);
/* For a buffer that is not yet used. */
void tile_set_depth(TileKernel *k, TileBuffer *buffer, int depth);
/* The same buffer, as an operand that means one of its slots. */
TileBuffer *tile_slot(TileKernel *k, const TileBuffer *buffer, TileSlot slot);
void tile_fill_ahead(TileKernel *k, TileBuffer *buffer);

/* A stretch of rows or columns. */
typedef struct {
    const Index *start, *count;
} Span;

/* tile_end closes each of these four. */
const Index *tile_loop(TileKernel *k, const Index *from, const Index *to, int64_t step);
const Index *tile_repeat(TileKernel *k, int64_t count);
/* Loops over the tiles of `size` that cover `count` items. The last tile may be short. */
Span tile_loop_tiles(TileKernel *k, const Index *count, int64_t size);
void tile_if_below(TileKernel *k, const Index *a, const Index *b);
void tile_end(TileKernel *k);

/* The statements that follow are the kernel's opening. They are written last, since they name
 * buffers of its loops, but they run first, to fill the SLOT_FIRST of those buffers. */
void tile_begin_opening(TileKernel *k);
/* Both add a statement to the current block. The second also opens its body, if it has one. */
Statement *tile_push(TileKernel *k, Statement *statement);
Statement *tile_append(TileKernel *k, Statement statement);

static inline bool tile_is_nested(const Statement *statement) {
    return statement->kind == STATEMENT_LOOP || statement->kind == STATEMENT_IF;
}

#endif
