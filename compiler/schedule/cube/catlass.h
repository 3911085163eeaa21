/* Holds a cube schedule against the tables of catlass.def. `--target catlass` uses this to narrow
 * the search, and `vinci export tiling` to name a kernel and to say what has no equivalent. */
#ifndef COMPILER_SCHEDULE_CUBE_CATLASS_H
#define COMPILER_SCHEDULE_CUBE_CATLASS_H

#include "base/dtype.h"
#include "compiler/graph/schedule_keys.h"
#include "configs/chip.h"

typedef enum {
#define GAP(name, ...) CATLASS_##name,
#include "compiler/schedule/cube/catlass.def"
    CATLASS_GAP_COUNT
} CatlassGap;

#define CATLASS_BIT(name) (1U << CATLASS_##name)

typedef struct {
    int64_t library;
    const char *tag;
    int64_t l1, l0, l0c, bt, ub;
} CatlassArch;

typedef struct {
    int64_t library;
    const char *policy, *scheduler, *name, *header;
    unsigned needs, may_have;
} CatlassKernel;

typedef struct {
    DType type;
    int64_t k;
    unsigned traits; /* a bit for each CatlassGap that the product has under any schedule */
} CatlassProduct;

typedef struct {
    const CatlassArch *arch;
    const CatlassKernel *kernel;
    int64_t l1_stages[2], l0_stages, l0c_stages; /* as the kernel's policy has them */
    unsigned gaps;                               /* a bit for each CatlassGap */
} CatlassMatch;

bool catlass_serves(const Chip *chip);
/* The chip, with no buffer larger than CATLASS takes it to be. */
Chip catlass_room(const Chip *chip);
/* The kernel that comes nearest to a complete schedule. */
CatlassMatch catlass_match(const Chip *chip, const CatlassProduct *product,
                           const Schedule *schedule);
/* The first of the gaps that another schedule could avoid, or NULL. */
const char *catlass_objection(const CatlassMatch *match);
const char *catlass_gap_text(CatlassGap gap);

static inline bool catlass_is_on_tla(const CatlassKernel *kernel) {
    return kernel->may_have & CATLASS_BIT(STAGES);
}

#endif
