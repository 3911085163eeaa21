/* Turns a process's messages into what the builder takes. */
#include "compiler/schedule/cube/cube.h"
#include "jobs/ascendc/launch.h"

#include <string.h>

typedef struct {
    WireField items[WIRE_MOST_FIELDS];
    int count;
} WireFields;

static void read_fields(const Message *message, WireFields *fields) {
    fields->items[0] = (WireField){""};
    fields->count = (int)min_i64(message->head.bytes / (int)sizeof(WireField), WIRE_MOST_FIELDS);
    memcpy(fields->items, message->payload, (size_t)fields->count * sizeof(WireField));
    for (int i = 0; i < fields->count; i++)
        fields->items[i].name[WIRE_NAME_BYTES - 1] = '\0';
}

int64_t message_address(const Launch *launch, int tensor) {
    return tensor * launch->setup.slot_bytes + launch->setup.slot_bytes / 4;
}

/* Changes an address into an offset in its tensor. */
static bool locate(const Launch *launch, int64_t *address, int *tensor) {
    int64_t slot = *address / launch->setup.slot_bytes;
    if (*address < 0 || slot >= launch->builder.tensors.count)
        return error_set(launch->error, ERROR_CHECK,
                         "an address in GM is in none of the arguments");
    *tensor = (int)slot;
    *address -= message_address(launch, *tensor);
    return true;
}

bool message_instruction(const Launch *launch, const Process *process, const Message *message,
                         Recorded *recorded) {
    const WireHead *head = &message->head;
    WireFields fields;
    read_fields(message, &fields);
    *recorded = (Recorded){.tensor = -1, .polls = head->kind == WIRE_POLL};
    Insn *insn = &recorded->insn;
    if (!builder_start_insn(fields.items[0].name, (DType)head->type, (DType)head->dst_type, insn,
                            launch->error))
        return false;
    insn->line = (int32_t)max_i64(head->line, 0);
    insn->file = process->file;
    if (recorded->polls && fields.count > 1)
        insn->operand[SCALAR_B] = fields.items[--fields.count].value;
    for (const WireField *given = fields.items + 1; given < fields.items + fields.count; given++) {
        const Field *field = builder_find_operand(insn, given->name, launch->error);
        if (!field)
            return false;
        insn->operand[field->slot] = given->value;
        if (field->kind == FIELD_PIPE && (given->value < 0 || given->value > PIPE_ALL))
            return isa_check_field(insn, field, launch->error);
    }
    const Field *in_gm = layout_gm_field(insn);
    return !in_gm || locate(launch, &insn->operand[in_gm->slot], &recorded->tensor);
}

static int64_t value_of(const WireFields *fields, const char *name) {
    for (int i = 1; i < fields->count; i++) {
        if (strcmp(fields->items[i].name, name) == 0)
            return fields->items[i].value;
    }
    return 0;
}

bool message_buffer(const Launch *launch, const Message *message, KernelBuffer *buffer) {
    WireFields fields;
    read_fields(message, &fields);
    int64_t space = value_of(&fields, "space");
    if (space <= SPACE_GM || space >= SPACE_COUNT)
        return false;
    bool has_type = message->head.type > 0 && message->head.type <= DTYPE_BF16;
    *buffer = (KernelBuffer){NULL,
                             (Space)space,
                             has_type ? (DType)message->head.type : DTYPE_NONE,
                             value_of(&fields, "address"),
                             value_of(&fields, "bytes"),
                             (uint8_t)value_of(&fields, "slots")};
    int64_t size = isa_space_bytes(&launch->builder.chip, buffer->space);
    return (has_type || message->head.type == 0) && buffer->address >= 0 && buffer->slots > 0 &&
           buffer->slot_bytes > 0 && buffer->slot_bytes <= (size - buffer->address) / buffer->slots;
}

/* A tile that is larger than the product is cut to it. */
static int64_t tile_side(int64_t base, int64_t extent, int64_t unit) {
    return base > 0 ? min_i64(base, round_up(extent, unit)) : 0;
}

/* The base tile is the L0 tile, and L1 takes the lesser of the two steps along K at a time. */
static Schedule schedule_of(const WireFields *fields, const CubeProblem *problem) {
    Schedule schedule = {.order = value_of(fields, "n_is_inner") ? ORDER_MN : ORDER_NM,
                         .swizzle = 1,
                         .resident = RESIDENT_NONE,
                         .splitk = 1,
                         .streamk = SWITCH_OFF,
                         .buffers = max_i64(min_i64(value_of(fields, "buffers"), 2), 0),
                         .cores = 1};
    int64_t l0[] = {tile_side(value_of(fields, "base_m"), problem->m, FRACTAL_ROWS),
                    tile_side(value_of(fields, "base_n"), problem->n, cube_n_unit(problem)),
                    tile_side(value_of(fields, "base_k"), problem->k, cube_l0_k_unit(problem))};
    memcpy(schedule.l0, l0, sizeof l0);
    memcpy(schedule.l1, l0, TILE_K * sizeof *l0);
    int64_t step = min_i64(value_of(fields, "step_a"), value_of(fields, "step_b"));
    if (step <= 0 || l0[TILE_K] == 0)
        return schedule;
    schedule.l1[TILE_K] = min_i64(step * l0[TILE_K], round_up(problem->k, l0[TILE_K]));
    for (int side = CUBE_A; side <= CUBE_B; side++) {
        int64_t tiles = value_of(fields, side == CUBE_A ? "depth_a" : "depth_b");
        schedule.depth[side] = max_i64(min_i64(tiles / step, TILE_MAX_DEPTH), 0);
    }
    return schedule;
}

static Matrix matrix_from(const WireFields *fields, const char *is_nz, const char *has_k_as_rows,
                          const char *pitch) {
    return (Matrix){value_of(fields, is_nz) ? MATRIX_NZ : MATRIX_ROW_MAJOR,
                    value_of(fields, has_k_as_rows) != 0, value_of(fields, pitch)};
}

bool message_product(const Launch *launch, const Process *process, const Message *message,
                     BuilderProduct *product) {
    WireFields fields;
    read_fields(message, &fields);
    memset(product, 0, sizeof *product);
    product->file = process->file;
    product->line = message->head.line;
    CubeProblem *problem = &product->shape.problem;
    problem->type = (DType)message->head.type;
    problem->m = value_of(&fields, "m");
    problem->n = value_of(&fields, "n");
    problem->k = value_of(&fields, "k");
    problem->a = matrix_from(&fields, "a_is_nz", "a_has_k_as_rows", "a_pitch");
    problem->b = matrix_from(&fields, "b_is_nz", "b_has_k_as_rows", "b_pitch");
    problem->c.pitch = value_of(&fields, "c_pitch");
    problem->has_bias = problem->uses_bias_table = value_of(&fields, "bias") >= 0;
    problem->is_hf32 = value_of(&fields, "is_hf32") && chip_has_hf32(&launch->builder.chip);
    DType stored = (DType)message->head.dst_type;
    problem->epilogue.output.storage = stored;
    problem->epilogue.work_type = DTYPE_F32;
    problem->epilogue.domain.split_outer = NO_DIM;
    problem->epilogue.first_argument = CUBE_BIAS + problem->has_bias;
    if (!isa_supports(&launch->builder.chip, OP_MAD, problem->type, DTYPE_NONE) ||
        !isa_takes_types(&isa_rows[OP_COPY_MATRIX_CC_TO_GM], cube_sum_type(problem), stored))
        return error_set(launch->error, ERROR_UNSUPPORTED, "%s has no Matmul from %s to %s",
                         launch->builder.chip.name, dtype_name(problem->type), dtype_name(stored));
    if (min_i64(min_i64(problem->a.pitch, problem->b.pitch), problem->c.pitch) <= 0 ||
        min_i64(problem->m, problem->n) <= 0)
        return error_set(launch->error, ERROR_INPUT,
                         "Matmul needs the TCubeTiling's M, N, Ka, singleCoreM and singleCoreN");
    product->shape.schedule = schedule_of(&fields, problem);
    product->shape.l1_taken = value_of(&fields, "l1_taken");
    product->shape.accumulates = value_of(&fields, "accumulates") != 0;

    const char *const names[] = {"a", "b", problem->has_bias ? "bias" : "c", "c"};
    for (int i = 0; i < COUNT_OF(names); i++) {
        product->offset[i] = value_of(&fields, names[i]);
        if (!locate(launch, &product->offset[i], &product->tensor[i]))
            return false;
    }
    return true;
}
