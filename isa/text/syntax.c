/* The tables of the .vasm format, and the printers of numbers, names and single instructions. Each
 * prints the shortest text that reads back exactly. */
#include "isa/text/syntax.h"

#include "base/float_bits.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

const Dialect assembly_dialect = {
    .comment_marks = {";", "#", "//"},
    .has_lines = true,
    .has_dotted_words = true,
    .ignores_case = true,
    .has_trailing_commas = true,
    .has_hex_escapes = true,
    .constants = "exactly one .define or tensor above",
};

const char *const role_words[] = {"input", "output", "constant", "temporary", "in_l1", "in_ub"};
const char *const attr_kind_words[] = {"int",    "float",   "string", "ints",
                                       "floats", "strings", "tensor"};

const ReportOption origin_options[] = {
    {"workload", REPORT_NAME, offsetof(Program, origin.workload)},
    {"precision", REPORT_NAME, offsetof(Program, origin.precision)},
    {"hash", REPORT_HASH, offsetof(Program, origin.model_hash)},
    {"macs", REPORT_INT64, offsetof(Program, origin.macs)},
    {"imported", REPORT_INT, offsetof(Program, origin.imported_nodes)},
    {"simplified", REPORT_INT, offsetof(Program, origin.simplified_nodes)},
    {"tokens", REPORT_INT64, offsetof(Program, origin.tokens)},
    {"dims", REPORT_OPTIONAL_NAME, offsetof(Program, origin.dims)},
    {"workspace", REPORT_INT64, offsetof(Program, workspace_bytes)},
    {"tp", REPORT_INT, offsetof(Program, parallelism.tp)},
    {"pp", REPORT_INT, offsetof(Program, parallelism.pp)},
    {"dp", REPORT_INT, offsetof(Program, parallelism.dp)},
    {"ep", REPORT_INT, offsetof(Program, parallelism.ep)},
    {"micro_batches", REPORT_INT, offsetof(Program, parallelism.micro_batches)},
    {0},
};

const ReportOption task_options[] = {
    {"recorded", REPORT_INT64, offsetof(Task, recorded_size)},
    {"setup", REPORT_INT, offsetof(Task, is_setup)},
    {"stage", REPORT_INT, offsetof(Task, stage)},
    {"nodes", REPORT_NAMES, offsetof(Task, nodes)},
    {"ops", REPORT_NAMES, offsetof(Task, ops)},
    {"macs", REPORT_INT64, offsetof(Task, macs)},
    {"problem", REPORT_OPTIONAL_NAME, offsetof(Task, problem)},
    {"schedule", REPORT_OPTIONAL_NAME, offsetof(Task, schedule)},
    {"ub", REPORT_INT64, offsetof(Task, ub_bytes)},
    {"l1", REPORT_INT64, offsetof(Task, l1_bytes)},
    {"estimate", REPORT_INT64, offsetof(Task, estimated_cycles)},
    {"dram", REPORT_INT64, offsetof(Task, estimated_dram_bytes)},
    {0},
};

void print_integer(Text *text, int64_t value) {
    if (value == INT64_MIN) /* in decimal, its magnitude would not read back as an int64 */
        text_printf(text, "0x%" PRIx64, (uint64_t)value);
    else
        text_printf(text, "%" PRId64, value);
}

void print_float_bits(Text *text, uint32_t bits) {
    float value = f32_from_bits(bits);
    if (isnan(value)) {
        text_printf(text, "0x%08" PRIx32, bits);
        return;
    }
    char shortest[32];
    for (int digits = FLT_DIG; digits <= FLT_DECIMAL_DIG; digits++) {
        snprintf(shortest, sizeof shortest, "%.*g", digits, value);
        if (f32_bits((float)strtod(shortest, NULL)) == bits)
            break;
    }
    text_printf(text, "%s", shortest);
}

static void print_operand(Text *text, const Insn *insn, const Field *field, bool labels) {
    int64_t value = insn->operand[field->slot];
    bool in_range = value >= field->low && value <= field->high;
    if (insn->register_mask >> field->slot & 1U)
        text_printf(text, "x%" PRId64, value);
    else if (field->kind == FIELD_LABEL && labels)
        text_printf(text, "L%" PRId64, value);
    else if (field->kind == FIELD_PIPE && in_range)
        text_printf(text, "%s", isa_pipe_name((Pipe)value));
    else if (field->kind == FIELD_CHOICE && in_range)
        text_printf(text, "%s", field->choices[value]);
    else if (field->kind == FIELD_BITS && value != 0)
        text_printf(text, "0x%" PRIx64, (uint64_t)value);
    else if (field_holds_float(field, insn))
        print_float_bits(text, (uint32_t)value);
    else
        print_integer(text, value);
}

void print_insn(Text *text, const Insn *insn, bool labels, const char *const *operands) {
    const InsnRow *row = &isa_rows[insn->opcode];
    Insn plain = isa_make(insn->opcode, insn->type, insn->dst_type);
    text_printf(text, "%s", row->mnemonic);
    if (plain.type != DTYPE_NONE)
        text_printf(text, ".%s", dtype_short_name(plain.type));
    if (plain.dst_type != DTYPE_NONE)
        text_printf(text, ".%s", dtype_short_name(plain.dst_type));

    for (int i = 0; i < row->format->field_count; i++) {
        const Field *field = &row->format->fields[i];
        bool is_default = !field->required && !(insn->register_mask >> field->slot & 1U) &&
                          insn->operand[field->slot] == plain.operand[field->slot];
        const char *given = operands ? operands[field->slot] : NULL;
        if (is_default && !given)
            continue;
        text_printf(text, i == 0 ? " " : ", ");
        if (i >= row->format->positional)
            text_printf(text, "%s=", field->name);
        if (given)
            text_printf(text, "%s", given);
        else
            print_operand(text, insn, field, labels);
    }
}

void print_quoted(Text *text, const char *name) {
    text_printf(text, "\"");
    for (const char *c = name; *c; c++) {
        if (*c == '"' || *c == '\\')
            text_printf(text, "\\%c", *c);
        else if ((unsigned char)*c < ' ' || *c == '\x7f')
            text_printf(text, "\\x%02x", (unsigned)*c);
        else
            text_append(text, c, 1);
    }
    text_printf(text, "\"");
}

const char *insn_text(Arena *arena, const Insn *insn) {
    Text text = {arena};
    print_insn(&text, insn, false, NULL);
    return text_string(&text);
}
