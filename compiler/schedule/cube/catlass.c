/* Picks a kernel from catlass.def by its features, and then checks that kernel's assertions. */
#include "compiler/schedule/cube/catlass.h"

#include "base/numbers.h"
#include "compiler/schedule/cube/cube.h"

#define HAS CATLASS_BIT

enum {
    /* The policies that are not on TLA have this many stages in L1 and in L0. */
    FIXED_STAGES = 2,
    /* A stage of L1 takes one of the eight ids that a pair of pipes has, and so does a bias. */
    EVENT_IDS = 8,
    FEATURES = 2 * HAS(BIAS) - 1,
};

static const CatlassArch archs[] = {
#define ARCH(...) {__VA_ARGS__},
#include "compiler/schedule/cube/catlass.def"
};

static const CatlassKernel kernels[] = {
#define KERNEL(...) {__VA_ARGS__},
#include "compiler/schedule/cube/catlass.def"
};

static const struct {
    bool is_avoidable;
    const char *text;
} gaps[CATLASS_GAP_COUNT] = {
#define GAP(name, ...) {__VA_ARGS__},
#include "compiler/schedule/cube/catlass.def"
};

/* A chip that CATLASS does not serve is held against the oldest that it does. */
static const CatlassArch *arch_of(const Chip *chip) {
    for (int i = 0; i < COUNT_OF(archs); i++) {
        if (archs[i].library == chip->vendor_library)
            return &archs[i];
    }
    return archs;
}

bool catlass_serves(const Chip *chip) {
    return arch_of(chip)->library == chip->vendor_library && chip->vector_cores > 0 &&
           chip->has_nd2nz;
}

Chip catlass_room(const Chip *chip) {
    const CatlassArch *arch = arch_of(chip);
    Chip room = *chip;
    room.l1_size = min_i64(chip->l1_size, arch->l1);
    room.l0a_size = min_i64(chip->l0a_size, arch->l0);
    room.l0b_size = min_i64(chip->l0b_size, arch->l0);
    room.l0c_size = min_i64(chip->l0c_size, arch->l0c);
    return room;
}

static unsigned bit_if(bool holds, unsigned bit) {
    return holds ? bit : 0;
}

static unsigned features_of(const CatlassProduct *product, const Schedule *s) {
    bool is_resident = s->resident == RESIDENT_A;
    bool has_two_stages = (is_resident || schedule_l1_depth(s, CUBE_A) == FIXED_STAGES) &&
                          schedule_l1_depth(s, CUBE_B) == FIXED_STAGES &&
                          s->buffers >= FIXED_STAGES;
    return (product->traits & FEATURES) | bit_if(!has_two_stages, HAS(STAGES)) |
           bit_if(s->stagger == SWITCH_ON, HAS(STAGGER)) |
           bit_if(s->preload == SWITCH_ON, HAS(PRELOAD)) | bit_if(is_resident, HAS(RESIDENT_A)) |
           bit_if(s->streamk == SWITCH_ON, HAS(STREAMK)) | bit_if(s->splitk > 1, HAS(SPLITK));
}

static void choose_kernel(unsigned features, CatlassMatch *match) {
    match->gaps = UINT32_MAX;
    for (int i = 0; i < COUNT_OF(kernels); i++) {
        const CatlassKernel *kernel = &kernels[i];
        unsigned lacking = features & ~(kernel->needs | kernel->may_have);
        if (kernel->library == match->arch->library && !(kernel->needs & ~features) &&
            lacking < match->gaps) {
            match->kernel = kernel;
            match->gaps = lacking;
        }
    }
}

static void set_stages(const Schedule *s, CatlassMatch *match) {
    bool is_free = catlass_is_on_tla(match->kernel);
    for (int side = CUBE_A; side <= CUBE_B; side++)
        match->l1_stages[side] = is_free ? schedule_l1_depth(s, side) : FIXED_STAGES;
    if (match->kernel->needs & HAS(RESIDENT_A))
        match->l1_stages[CUBE_A] = 1;
    match->l0_stages = is_free ? min_i64(s->buffers, 2) : FIXED_STAGES;
    int64_t sum_bytes = s->l1[TILE_M] * s->l1[TILE_N] * SUM_BYTES;
    match->l0c_stages = is_free ? cube_l0c_depth(s, sum_bytes, match->arch->l0c) : 1;
}

static unsigned room_gaps(const CatlassProduct *product, const Schedule *s,
                          const CatlassMatch *match) {
    const CatlassArch *arch = match->arch;
    int64_t size = dtype_bytes(product->type);
    int64_t bias = product->traits & HAS(BIAS) ? s->l1[TILE_N] * SUM_BYTES : 0;
    int64_t a = s->l1[TILE_M] * s->l1[TILE_K] * size * match->l1_stages[CUBE_A];
    int64_t b = s->l1[TILE_N] * s->l1[TILE_K] * size * match->l1_stages[CUBE_B] + bias;
    int64_t panel = s->l1[TILE_M] * round_up(product->k, BLOCK_BYTES) * size;
    int64_t l0 = max_i64(s->l0[TILE_M], s->l0[TILE_N]) * s->l0[TILE_K] * size * match->l0_stages;
    int64_t events = match->l1_stages[CUBE_A] + match->l1_stages[CUBE_B] + (bias > 0);
    bool keeps_a = match->kernel->needs & HAS(RESIDENT_A);
    return bit_if(keeps_a && max_i64(panel, b) > arch->l1 / 2, HAS(PANEL)) |
           bit_if((!keeps_a && a + b > arch->l1) || events > EVENT_IDS, HAS(L1)) |
           bit_if(l0 > arch->l0, HAS(L0)) |
           bit_if(s->l1[TILE_M] * s->l1[TILE_N] * SUM_BYTES > arch->l0c, HAS(L0C)) |
           bit_if(bias > arch->bt, HAS(BT));
}

static unsigned tile_gaps(const CatlassProduct *product, const Schedule *s) {
    int64_t size = dtype_bytes(product->type);
    bool is_aligned = true;
    for (int side = TILE_M; side <= TILE_K; side++)
        is_aligned &= (s->l1[side] * size | s->l0[side] * size) % BLOCK_BYTES == 0;
    return bit_if(!is_aligned, HAS(ALIGNMENT)) |
           bit_if(s->l0[TILE_M] != s->l1[TILE_M] || s->l0[TILE_N] != s->l1[TILE_N], HAS(L0_SIDES)) |
           bit_if(s->unitflag == SWITCH_ON && product->type == DTYPE_I8, HAS(UNIT_FLAG)) |
           bit_if(s->resident == RESIDENT_B, HAS(RESIDENT_B)) |
           bit_if(s->block[TILE_M] > 0, HAS(BLOCK)) |
           bit_if(s->bypasses[CUBE_A] == SWITCH_ON || s->bypasses[CUBE_B] == SWITCH_ON,
                  HAS(BYPASS)) |
           bit_if(s->pad[CUBE_A] == SWITCH_ON || s->pad[CUBE_B] == SWITCH_ON, HAS(PADDING));
}

static bool has_sums(const CatlassArch *arch, DType type) {
    if (type == DTYPE_F8E4M3 || type == DTYPE_F8E5M2)
        return arch != archs;
    return type == DTYPE_F16 || type == DTYPE_BF16 || type == DTYPE_F32 || type == DTYPE_I8;
}

CatlassMatch catlass_match(const Chip *chip, const CatlassProduct *product,
                           const Schedule *schedule) {
    CatlassMatch match = {arch_of(chip)};
    unsigned features = features_of(product, schedule);
    choose_kernel(features, &match);
    set_stages(schedule, &match);
    /* Even on TLA, integer results must be row-major. */
    match.gaps |= dtype_is_float(product->type) ? 0 : features & HAS(NZ_RESULT);
    match.gaps |= (product->traits & ~(unsigned)FEATURES) | tile_gaps(product, schedule) |
                  room_gaps(product, schedule, &match) | bit_if(!catlass_serves(chip), HAS(CHIP)) |
                  bit_if(!has_sums(match.arch, product->type), HAS(TYPE));
    return match;
}

const char *catlass_objection(const CatlassMatch *match) {
    for (int gap = 0; gap < CATLASS_GAP_COUNT; gap++) {
        if ((match->gaps >> gap & 1U) && gaps[gap].is_avoidable)
            return gaps[gap].text;
    }
    return NULL;
}

const char *catlass_gap_text(CatlassGap gap) {
    return gaps[gap].text;
}
