/* Writes each kernel's code, and what its profile says of instructions, buffers and paths. */
#include "traces/store/database.h"
#include "traces/store/store.h"

#include <stdlib.h>

static const char *flag_pipes(Arena *arena, const Insn *insn) {
    if (!isa_is_flag(insn->opcode))
        return NULL;
    return arena_printf(arena, "%s to %s", isa_pipe_name((Pipe)insn->operand[FLAG_FROM]),
                        isa_pipe_name((Pipe)insn->operand[FLAG_TO]));
}

/* Returns the id of the first row. */
static int64_t store_code(Database *database, const Chip *chip, const Code *code) {
    Arena *arena = database->arena;
    int64_t last_id = 0;
    for (int pc = 0; pc < code->count; pc++) {
        const Insn *insn = &code->items[pc];
        last_id = INSERT_ROW(database, "listing", INT_CELL("pc", pc), INT_CELL("line", insn->line),
                             TEXT_CELL("unit", isa_pipe_name(isa_pipe(chip, insn))),
                             TEXT_CELL("mnemonic", isa_mnemonic(insn->opcode)),
                             TEXT_CELL("text", insn_text(arena, insn)),
                             TEXT_CELL("flag_pipes", flag_pipes(arena, insn)),
                             TEXT_CELL("path", insn_path(arena, insn)));
    }
    return last_id - code->count + 1;
}

ListingIds *store_listings(Database *database, const Program *program) {
    ListingIds *ids = arena_array(database->arena, ListingIds, program->kernels.count);
    for (int i = 0; i < program->kernels.count; i++) {
        const Kernel *kernel = &program->kernels.items[i];
        ids[i].first[SIDE_CUBE] = store_code(database, &program->chip, &kernel->cube);
        ids[i].first[SIDE_VECTOR] = store_code(database, &program->chip, &kernel->vector);
    }
    return ids;
}

/* The task whose profile is being stored. */
typedef struct {
    Database *database;
    int64_t run;
    const Program *program;
    int task;
    const KernelProfile *profile;
    int64_t sampled_cycles;
} StoredTask;

static void store_tallies(const StoredTask *stored, int side, int64_t first_listing,
                          Bulk *tallies) {
    const CodeProfile *code = &stored->profile->codes[side];
    int count = code_of_side(stored->program, stored->task, side)->count;
    char core[CORE_NAME_BYTES];
    INSERT_ROW(stored->database, "profiles", TASK_CELLS(stored->run, stored->task),
               TEXT_CELL("core", core_name(&stored->program->chip, code->core, core)),
               INT_CELL("sampled_cycles", stored->sampled_cycles),
               INT_CELL("first_listing", first_listing), INT_CELL("first_tally", tallies->next_id),
               INT_CELL("last_tally", tallies->next_id + count - 1));
    for (int pc = 0; pc < count; pc++) {
        bulk_add(tallies, (int64_t[]){code->insns[pc].count, code->insns[pc].cycles,
                                      stored->profile->critical.insn_cycles[side][pc]});
    }
}

static void store_critical_path(const StoredTask *stored) {
    for (int part = 0; part < CRITICAL_PART_COUNT; part++) {
        int64_t cycles = stored->profile->critical.part_cycles[part];
        if (cycles > 0)
            INSERT_ROW(stored->database, "critical_path", TASK_CELLS(stored->run, stored->task),
                       TEXT_CELL("part", critical_part_name(part)), INT_CELL("cycles", cycles));
    }
}

typedef struct {
    Space space;
    int64_t start, end;
    int pc; /* of its first writer */
    Opcode writer;
} Buffer;

static int by_place(const void *left, const void *right) {
    const Buffer *a = left;
    const Buffer *b = right;
    if (a->space != b->space)
        return a->space < b->space ? -1 : 1;
    return a->start != b->start ? (a->start < b->start ? -1 : 1) : a->pc - b->pc;
}

typedef VEC(Buffer) Buffers;

static void list_writes(const StoredTask *stored, int side, Buffers *writes) {
    const Code *code = code_of_side(stored->program, stored->task, side);
    const InsnProfile *insns = stored->profile->codes[side].insns;
    for (int pc = 0; pc < code->count; pc++) {
        if (insns[pc].end > 0 && insns[pc].destination != SPACE_GM)
            vec_push(stored->database->arena, writes,
                     (Buffer){insns[pc].destination, insns[pc].start, insns[pc].end, pc,
                              code->items[pc].opcode});
    }
}

/* A buffer is what some instructions write, joined wherever their ranges overlap. They may be of
 * both kinds of core. */
static void store_buffers(const StoredTask *stored, Buffers writes) {
    Buffer *buffers = writes.items;
    int count = writes.count;
    if (count > 0)
        qsort(buffers, (size_t)count, sizeof *buffers, by_place);
    for (int i = 0; i < count;) {
        Buffer joined = buffers[i++];
        for (; i < count && buffers[i].space == joined.space && buffers[i].start < joined.end;
             i++) {
            joined.end = max_i64(joined.end, buffers[i].end);
            if (buffers[i].pc < joined.pc) {
                joined.pc = buffers[i].pc;
                joined.writer = buffers[i].writer;
            }
        }
        INSERT_ROW(stored->database, "kernel_buffers", TASK_CELLS(stored->run, stored->task),
                   TEXT_CELL("space", isa_space_name(joined.space)),
                   INT_CELL("address", joined.start), INT_CELL("bytes", joined.end - joined.start),
                   INT_CELL("capacity", isa_space_bytes(&stored->program->chip, joined.space)),
                   INT_CELL("pc", joined.pc), TEXT_CELL("writer", isa_mnemonic(joined.writer)));
    }
}

void store_profiles(Database *database, int64_t run, const RunRecord *record,
                    const ListingIds *listings) {
    Bulk *tallies = arena_new(database->arena, Bulk);
    bulk_start(tallies, database, "tallies", 3);
    for (int task = 0; task < record->program->tasks.count; task++) {
        StoredTask stored = {database, run, record->program, task,
                             profiler_find(&record->recorder->profiler, task)};
        if (!stored.profile)
            continue;
        int64_t until_dropped =
            record->recorder->first_dropped_cycle - record->tasks[task].start_cycle;
        stored.sampled_cycles = min_i64(stored.profile->sampled_cycles, max_i64(until_dropped, 0));
        store_critical_path(&stored);
        const ListingIds *ids = &listings[record->program->tasks.items[task].kernel];
        Buffers writes = {0};
        for (int side = 0; side < SIDE_COUNT; side++) {
            if (!stored.profile->codes[side].insns)
                continue;
            store_tallies(&stored, side, ids->first[side], tallies);
            list_writes(&stored, side, &writes);
        }
        store_buffers(&stored, writes);
    }
    bulk_flush(tallies);
}
