/* What a kernel's process and Vinci say to each other over their socket. Vinci sends a WireSetup,
 * and then a WireStart for each core that the process is to run. The process sends messages: a
 * WireHead, and then its payload. Only a load is answered, with the int64 that it read.
 *
 * An address in GM is a slot's number times `slot_bytes`, plus an offset in that slot. Each tensor
 * starts a quarter of the way into a slot of its own, so a stray address can still be named. */
#ifndef VINCI_WIRE_H
#define VINCI_WIRE_H

#include <stdint.h>

enum {
    WIRE_SOCKET = 3, /* the process's file descriptor */
    WIRE_NAME_BYTES = 32,
    WIRE_MOST_FIELDS = 32,
    WIRE_MOST_BYTES = 1 << 16, /* of a payload */
    WIRE_MEMORIES = 8,
};

typedef struct {
    int64_t seconds, memory_bytes; /* the process's limits */
    int64_t slot_bytes, slots;
    int64_t sizes[WIRE_MEMORIES]; /* in the order GM, L1, L0A, L0B, L0C, UB, BT, FB */
    int64_t flag_ids, has_fixpipe;
    int64_t blocks, vector_cores; /* how many of those run in each block; at least 1 */
    int64_t workspace;            /* the address of the last workspace */
    int64_t staging_bytes;        /* of each of the three matrices that Matmul can stage in GM */
} WireSetup;

typedef struct {
    int64_t block, subblock;
    int64_t staging; /* this core's address for those matrices */
} WireStart;

typedef enum {
    /* Their payload is WireFields, of which the first holds only the mnemonic. */
    WIRE_INSTRUCTION,
    WIRE_PRODUCT,
    WIRE_POLL,   /* a load that is repeated until it gives `value` */
    WIRE_BUFFER, /* that InitBuffer gives; or with a type, the first use of one */
    /* Their payload is text. */
    WIRE_FILE, /* that has the lines of later messages */
    WIRE_NOTE,
    WIRE_FAILURE,

    WIRE_TILING, /* the bytes of the tiling data in slot `type` */
    WIRE_CRASH,  /* by the signal `type` */
    WIRE_END,    /* of the preparation, or of a core */
} WireKind;

typedef struct {
    int32_t kind, bytes;
    int32_t line;
    int32_t calls; /* since the last message */
    int32_t type, dst_type;
} WireHead;

typedef struct {
    char name[WIRE_NAME_BYTES];
    int64_t value;
} WireField;

#endif
