/* The assembler reads a .tile file's directives, and hands each line of a kernel to this reader. At
 * a kernel's end the passes run, and the assembler gets the kernel back as instructions. */
#include "compiler/tile/text/reader.h"

/* Allocation and flags depend on the chip, so the changes cannot wait until the end. */
static void change_chip(TileReader *r, Chip *chip) {
    const Names *changes = &r->source->chip_changes;
    bool is_valid = true;
    for (int i = 0; i < changes->count && is_valid; i++)
        is_valid = chip_set(chip, changes->items[i], r->scan->error);
    if (!is_valid || !chip_validate(chip, r->scan->error)) {
        error_format_place(r->scan->error, "--set");
        r->scan->failed = true;
    }
    r->has_changed_chip = true;
}

static void parse_statement(void *reader, Assembler *assembler) {
    TileReader *r = reader;
    r->assembler = assembler;
    r->scan = &assembler->scan;
    if (!r->kernel.k) {
        const Chip *chip = assembler_chip(assembler);
        r->kernel.k = tile_kernel(
            r->arena, chip, assembler->kernel_blocks.items[assembler->kernel_blocks.count - 1]);
    }
    if (!r->has_changed_chip && !r->scan->failed)
        change_chip(r, &assembler->program->chip);
    if (!r->scan->failed)
        read_statement(r);
}

static void compile_into(TileReader *r, Kernel *kernel) {
    TileKernel *k = r->kernel.k;
    KernelRequest request = {r->arena, r->arena, k->chip, .wants_text = r->source->keeps_tiles};
    BuiltKernel built = {0};
    k->place = (TilePlace){0};
    if (!tile_compile(&request, k, &built, r->scan->error)) {
        scan_blame(r->scan, k->place.location ? k->place.location : r->scan->token);
        return;
    }
    bool is_mixed = built.vector_code.count > 0;
    /* The assembler knows which kind of core runs a lone code. */
    *(is_mixed ? &kernel->cube : &r->assembler->section.code) = built.code;
    kernel->vector = built.vector_code;
    kernel->operations = built.operations;
    kernel->tiles = built.text;
    kernel->buffers = built.buffers;
}

static void end_kernel(void *reader, Assembler *assembler) {
    TileReader *r = reader;
    if (!r->kernel.k)
        return;
    if (r->kernel.braces.count > 0) {
        scan_fail_at(r->scan, r->kernel.braces.items[r->kernel.braces.count - 1].place,
                     "this block has no '}'");
    }
    Program *program = assembler->program;
    if (!r->scan->failed)
        compile_into(r, &program->kernels.items[program->kernels.count - 1]);
    r->kernel = (struct KernelState){0};
}

Program *tile_assemble(Arena *arena, const char *text, const TileSource *source, Error *error) {
    TileReader reader = {source, .arena = arena};
    KernelParser kernel_parser = {&reader, parse_statement, read_instruction_operand, end_kernel};
    return assemble_with_parser(arena, text, source->origin, source->chip, &kernel_parser, error);
}
