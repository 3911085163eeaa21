/* A recorded product in CATLASS's terms: as fields of JSON, and as C++ type aliases. */
#include "jobs/inspect/tiling.h"

#include "compiler/schedule/cube/cube.h"

#include <inttypes.h>
#include <string.h>

static const char *element_name(DType type) {
    static const char *const names[DTYPE_LIMIT] = {
        [DTYPE_F16] = "half",
        [DTYPE_BF16] = "bfloat16_t",
        [DTYPE_F32] = "float",
        [DTYPE_I8] = "int8_t",
        [DTYPE_I32] = "int32_t",
        [DTYPE_F8E4M3] = "float8_e4m3_t",
        [DTYPE_F8E5M2] = "float8_e5m2_t",
    };
    return names[type] ? names[type] : "void";
}

static const char *sum_name(const RecordedProduct *p) {
    return element_name(dtype_is_float(p->product.type) ? DTYPE_F32 : DTYPE_I32);
}

/* NULL for an image. */
static const char *layout_name(const char *layout) {
    static const char *const names[][2] = {{"nd", "layout::RowMajor"},
                                           {"nd_t", "layout::ColumnMajor"},
                                           {"nz", "layout::zN"},
                                           {"nz_t", "layout::nZ"}};
    for (int i = 0; i < COUNT_OF(names); i++) {
        if (strcmp(layout, names[i][0]) == 0)
            return names[i][1];
    }
    return NULL;
}

static const char *truth(bool value) {
    return value ? "true" : "false";
}

static const char *gemm_shape(const RecordedProduct *p, const int64_t *tile) {
    return arena_printf(p->arena, "GemmShape<%" PRId64 ", %" PRId64 ", %" PRId64 ">", tile[TILE_M],
                        tile[TILE_N], tile[TILE_K]);
}

static const char *tla_shape(const RecordedProduct *p, const int64_t *tile) {
    return arena_printf(
        p->arena, "tla::Shape<tla::Int<%" PRId64 ">, tla::Int<%" PRId64 ">, tla::Int<%" PRId64 ">>",
        tile[TILE_M], tile[TILE_N], tile[TILE_K]);
}

static const char *policy(const RecordedProduct *p, const CatlassMatch *match) {
    const CatlassKernel *kernel = match->kernel;
    const char *unit_flag = truth(p->schedule.unitflag == SWITCH_ON);
    if (catlass_is_on_tla(kernel)) {
        return arena_printf(p->arena, "%s<Arch::%s, %s, %s, %d, false, %d, %d, %d, %d>",
                            kernel->policy, match->arch->tag, unit_flag,
                            truth(p->product.traits & CATLASS_BIT(HF32)), (int)match->l0c_stages,
                            (int)match->l1_stages[0], (int)match->l1_stages[1],
                            (int)match->l0_stages, (int)match->l0_stages);
    }
    if (kernel->may_have & CATLASS_BIT(STAGGER)) {
        return arena_printf(p->arena, "%s<%s, %s>", kernel->policy, unit_flag,
                            truth(p->schedule.stagger == SWITCH_ON));
    }
    return arena_printf(p->arena, "%s<%s>", kernel->policy, unit_flag);
}

static const char *scheduler(const RecordedProduct *p, const CatlassMatch *match) {
    return arena_printf(p->arena, "%s<%" PRId64 ", %d>", match->kernel->scheduler,
                        p->schedule.swizzle, p->schedule.order == ORDER_NM);
}

static json_t *gap_list(const CatlassMatch *match) {
    json_t *list = json_array();
    for (CatlassGap gap = 0; gap < CATLASS_GAP_COUNT; gap++)
        tiling_note_if(list, match->gaps >> gap & 1U, catlass_gap_text(gap));
    return list;
}

/* Where the kernel can be built, but does not work quite as the simulated one did. */
static json_t *differences(const RecordedProduct *p, const CatlassMatch *match) {
    const Schedule *s = &p->schedule;
    unsigned needs = match->kernel->needs;
    json_t *list = json_array();
    tiling_note_if(
        list, needs & CATLASS_BIT(SPLITK),
        "splitk: there the kernel picks its own factor, and vector cores add the shares");
    tiling_note_if(
        list, needs & CATLASS_BIT(STREAMK),
        "streamk: there only the last tiles are shared, and vector cores add the shares");
    int64_t sum_bytes = s->l1[TILE_M] * s->l1[TILE_N] * SUM_BYTES;
    tiling_note_if(list, match->l0c_stages < cube_l0c_depth(s, sum_bytes, p->chip->l0c_size),
                   "L0C has one stage there, and two here");
    return list;
}

json_t *tiling_for_catlass(const RecordedProduct *p) {
    const Schedule *s = &p->schedule;
    CatlassMatch match = catlass_match(p->chip, &p->product, s);
    return JSON_OBJECT({
        FIELD("ArchTag", arena_printf(p->arena, "Arch::%s", match.arch->tag)),
        FIELD("Kernel", match.kernel->name),
        FIELD("L1TileShape", gemm_shape(p, s->l1)),
        FIELD("L0TileShape", gemm_shape(p, s->l0)),
        FIELD("BlockScheduler", scheduler(p, &match)),
        FIELD("DispatchPolicy", policy(p, &match)),
        FIELD("ElementA", element_name(p->product.type)),
        FIELD("ElementB", element_name(p->product.type)),
        FIELD("ElementC", element_name(p->result)),
        FIELD("LayoutA", layout_name(p->layout[0])),
        FIELD("LayoutB", layout_name(p->layout[1])),
        FIELD("LayoutC", layout_name(p->layout[2])),
        FIELD("splitkFactor", s->splitk),
        FIELD("blockDim", s->cores),
        FIELD("no_equivalent", gap_list(&match)),
        FIELD("differences", differences(p, &match)),
    });
}

/* ---- Type aliases ---- */

static void alias(Text *source, const char *name, const char *type) {
    text_printf(source, "using %s = %s;\n", name, type);
}

static void write_comments(Text *source, const char *label, json_t *list) {
    for (size_t i = 0; i < json_array_size(list); i++)
        text_printf(source, "// %s %s\n", label, json_string_value(json_array_get(list, i)));
    json_decref(list);
}

static bool takes_bias(const RecordedProduct *p, const CatlassMatch *match) {
    return p->product.traits & ~match->gaps & CATLASS_BIT(BIAS);
}

static void write_tla_block(const RecordedProduct *p, const CatlassMatch *match, Text *source) {
    alias(source, "L1TileShape", tla_shape(p, p->schedule.l1));
    alias(source, "L0TileShape", tla_shape(p, p->schedule.l0));
    alias(source, "ElementBias", takes_bias(p, match) ? sum_name(p) : "void");
    text_printf(source,
                "using TileCopy = Gemm::Tile::PackedTileCopyTla<ArchTag, ElementA, LayoutA, "
                "ElementB, LayoutB,\n    ElementC, LayoutC, ElementBias, %s>;\n",
                truth(p->has_relu));
    alias(source, "BlockMmad",
          "Gemm::Block::BlockMmadTla<DispatchPolicy, L1TileShape, L0TileShape, ElementA,\n"
          "    ElementB, ElementC, ElementBias, TileCopy>");
}

static void write_block(const RecordedProduct *p, const CatlassMatch *match, Text *source) {
    alias(source, "L1TileShape", gemm_shape(p, p->schedule.l1));
    alias(source, "L0TileShape", gemm_shape(p, p->schedule.l0));
    alias(source, "AType", "Gemm::GemmType<ElementA, LayoutA>");
    alias(source, "BType", "Gemm::GemmType<ElementB, LayoutB>");
    /* Under split-K the cube stores its sums, and the reduction converts them. */
    text_printf(source, "using CType = Gemm::GemmType<%s, LayoutC>;\n",
                match->kernel->needs & CATLASS_BIT(SPLITK) ? sum_name(p) : "ElementC");
    alias(source, "BiasType",
          takes_bias(p, match)
              ? arena_printf(p->arena, "Gemm::GemmType<%s, layout::VectorLayout>", sum_name(p))
              : "void");
    text_printf(
        source,
        "using TileCopy = Gemm::Tile::%sTileCopy<ArchTag, AType, BType, CType, BiasType>;\n",
        p->has_relu ? "Relu" : "");
    alias(source, "BlockMmad",
          "Gemm::Block::BlockMmad<DispatchPolicy, L1TileShape, L0TileShape, AType, BType,\n"
          "    CType, BiasType, TileCopy>");
}

/* Returns whether the kernel takes a reduction, which adds up the shares of K. */
static bool write_reduction(const RecordedProduct *p, const CatlassMatch *match, Text *source) {
    unsigned needs = catlass_is_on_tla(match->kernel) ? 0 : match->kernel->needs;
    int length = (int)(match->arch->ub / (int64_t)sizeof(float));
    if (needs & CATLASS_BIT(SPLITK)) {
        text_printf(source,
                    "using ReduceAdd = Gemm::Kernel::SplitkReduceAdd<ArchTag, %s, ElementC, 1, "
                    "%d>;\n",
                    sum_name(p), length);
    } else if (needs & CATLASS_BIT(STREAMK)) {
        text_printf(source,
                    "using ReduceAdd = Gemm::Kernel::StreamkReduceAdd<ArchTag, BlockScheduler, %s, "
                    "ElementC, %d>;\n",
                    sum_name(p), length);
    }
    return needs & (CATLASS_BIT(SPLITK) | CATLASS_BIT(STREAMK));
}

void tiling_write_aliases(const RecordedProduct *p, const char *name, Text *source) {
    CatlassMatch match = catlass_match(p->chip, &p->product, &p->schedule);
    write_comments(source, "No equivalent for", gap_list(&match));
    if (match.gaps & CATLASS_BIT(IMG2COL))
        return;
    write_comments(source, "It differs in", differences(p, &match));
    text_printf(source, "#include \"catlass/gemm/kernel/%s.hpp\"\n", match.kernel->header);
    text_printf(source, "namespace %s {\nusing namespace Catlass;\n", name);
    text_printf(source, "using ArchTag = Arch::%s;\n", match.arch->tag);
    for (int i = 0; i < COUNT_OF(p->layout); i++) {
        text_printf(source, "using Element%c = %s;\n", 'A' + i,
                    element_name(i < 2 ? p->product.type : p->result));
        text_printf(source, "using Layout%c = %s;\n", 'A' + i, or_empty(layout_name(p->layout[i])));
    }
    text_printf(source, "using DispatchPolicy = Gemm::%s;\n", policy(p, &match));
    (catlass_is_on_tla(match.kernel) ? write_tla_block : write_block)(p, &match, source);
    text_printf(source, "using BlockScheduler = Gemm::Block::%s;\n", scheduler(p, &match));
    bool reduces = write_reduction(p, &match, source);
    text_printf(source,
                "using MatmulKernel = Gemm::Kernel::%s<BlockMmad, void, BlockScheduler%s>;\n",
                match.kernel->name, reduces ? ", ReduceAdd" : "");
    text_printf(source, "constexpr uint32_t blockDim = %" PRId64 ";\n} // namespace %s\n",
                p->schedule.cores, name);
}
