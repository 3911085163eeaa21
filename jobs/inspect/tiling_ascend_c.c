/* A recorded product as the fields of Ascend C's TCubeTiling. */
#include "jobs/inspect/tiling.h"

#include "base/numbers.h"
#include "compiler/schedule/cube/cube.h"

/* What the Matmul object lacks as CATLASS does. */
static json_t *shared_gaps(const RecordedProduct *p) {
    static const CatlassGap shared[] = {CATLASS_IMG2COL, CATLASS_WEIGHTS, CATLASS_EPILOGUE,
                                        CATLASS_PADDING, CATLASS_L0_SIDES};
    unsigned gaps = catlass_match(p->chip, &p->product, &p->schedule).gaps;
    gaps |= p->has_relu ? CATLASS_BIT(EPILOGUE) : 0;
    json_t *notes = json_array();
    for (int i = 0; i < COUNT_OF(shared); i++)
        tiling_note_if(notes, gaps >> shared[i] & 1U, catlass_gap_text(shared[i]));
    tiling_note_if(notes, p->schedule.streamk == SWITCH_ON,
                   "streamk: there the cores take whole tiles");
    return notes;
}

static void set_number(json_t *object, const char *key, int64_t value) {
    json_object_set_new(object, key, json_integer(value));
}

static void set_l1_fields(json_t *tiling, const RecordedProduct *p) {
    static const char *const keys[][3] = {{"stepM", "stepKa", "depthA1"},
                                          {"stepN", "stepKb", "depthB1"}};
    const Schedule *s = &p->schedule;
    for (int side = 0; side < 2; side++) {
        bool is_resident = s->resident == RESIDENT_A + side;
        int64_t along_side = ceil_div(s->l1[side], s->l0[side]);
        int64_t along_k = ceil_div(is_resident ? p->product.k : s->l1[TILE_K], s->l0[TILE_K]);
        int64_t copies = is_resident ? 1 : min_i64(schedule_l1_depth(s, side), 2);
        set_number(tiling, keys[side][0], along_side);
        set_number(tiling, keys[side][1], along_k);
        set_number(tiling, keys[side][2], along_side * along_k * copies);
    }
}

json_t *tiling_for_ascend_c(const RecordedProduct *p) {
    const Schedule *s = &p->schedule;
    int64_t slices = ceil_div(ceil_div(p->product.k, s->l1[TILE_K]), max_i64(s->splitk, 1));
    const int64_t *block = s->block[TILE_M] > 0 ? s->block : s->l1;
    int64_t sum_bytes = round_up(s->l1[TILE_M], FRACTAL_ROWS) * s->l1[TILE_N] * SUM_BYTES;
    json_t *tiling = JSON_OBJECT({
        FIELD("usedCoreNum", s->cores),
        FIELD("M", p->m),
        FIELD("N", p->n),
        FIELD("Ka", p->product.k),
        FIELD("Kb", p->product.k),
        FIELD("singleCoreM", min_i64(block[TILE_M], p->m)),
        FIELD("singleCoreN", min_i64(block[TILE_N], p->n)),
        FIELD("singleCoreK", min_i64(slices * s->l1[TILE_K], p->product.k)),
        FIELD("baseM", s->l0[TILE_M]),
        FIELD("baseN", s->l0[TILE_N]),
        FIELD("baseK", s->l0[TILE_K]),
        FIELD("isBias", (int)((p->product.traits & CATLASS_BIT(BIAS)) != 0)),
        FIELD("iterateOrder", s->order == ORDER_MN),
        FIELD("dbL0A", min_i64(s->buffers, 2)),
        FIELD("dbL0B", min_i64(s->buffers, 2)),
        FIELD("dbL0C", cube_l0c_depth(s, sum_bytes, p->chip->l0c_size)),
    });
    set_l1_fields(tiling, p);

    json_t *gaps = shared_gaps(p);
    int64_t blocks = ceil_div(p->m, block[TILE_M]) * ceil_div(p->n, block[TILE_N]);
    tiling_note_if(gaps, p->batch > 1 || blocks > s->cores || s->swizzle > 1,
                   "order and swizzle across cores: the kernel's own loop must deal out the "
                   "singleCoreM x singleCoreN blocks");
    tiling_note_if(gaps, schedule_l1_depth(s, 0) > 2 || schedule_l1_depth(s, 1) > 2,
                   "more than two buffers in L1");
    tiling_note_if(gaps, s->unitflag == SWITCH_ON, "unitflag, which is part of MatmulConfig");
    tiling_note_if(gaps, s->preload == SWITCH_ON, "preload");
    tiling_note_if(gaps, s->stagger == SWITCH_ON, "stagger");
    tiling_note_if(gaps, s->bypasses[0] == SWITCH_ON || s->bypasses[1] == SWITCH_ON,
                   "bypass_a and bypass_b, which are SetL2CacheHint on the operand");
    json_object_set_new(tiling, "no_equivalent", gaps);
    return tiling;
}
