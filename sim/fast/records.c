/* A launch can repeat a record if it has the same code, blocks and layout of arguments, loads the
 * same scalars, and meets L2 and the prefetch engine in the same state. L2's state is compared
 * through its summary, which must foresee nearly the same misses and write-backs for both launches.
 */
#include "sim/fast/records.h"

#include "configs/memory.h"
#include "isa/table.h"
#include "sim/fast/kernels.h"

#include <math.h>
#include <string.h>

enum {
    MOST_TRIED_RECORDS = 24
};

/* How far two forecasts may differ. The kernel's traffic may differ by a share of itself. An
 * argument's misses may differ by a share of its bytes, or else their latency by a share of the
 * kernel's time. */
#define TRAFFIC_TOLERANCE 0.005
#define ARGUMENT_TOLERANCE 0.02
#define LATENCY_TOLERANCE 0.003

/* A minor launch matters only through the run's totals. It may differ by what DRAM moves in a share
 * of its time, as long as all such differences nearly cancel, to a share of the run's traffic. */
#define MINOR_TOLERANCE 0.03
#define DRIFT_TOLERANCE 0.002
/* Only if it leaves DRAM mostly idle: cores that wait for DRAM can fall into another rhythm. */
#define LIGHT_LOAD 0.25
/* Cores whose vector units are this busy do not wait, so they bear a heavier load. */
#define BUSY_SHARE 0.9
#define HIDDEN_LOAD 0.5

/* ---- Keys ---- */

static uint64_t hash_code(uint64_t hash, const Code *code) {
    VEC_EACH (const Insn, insn, code) {
        int64_t head[] = {insn->opcode, insn->type, insn->dst_type, insn->register_mask};
        hash = hash_bytes(hash_bytes(hash, head, sizeof head), insn->operand, sizeof insn->operand);
    }
    return hash_bytes(hash, &code->count, sizeof code->count);
}

static unsigned sides_of(const Code *code) {
    unsigned sides = 0;
    VEC_EACH (const Insn, insn, code) {
        const Format *format = isa_rows[insn->opcode].format;
        for (const Field *field = format->fields; field < format->fields + format->positional;
             field++) {
            if (field->kind == FIELD_ADDRESS && field->space != SPACE_GM)
                sides |= field->space == SPACE_UB ? REACH_VECTOR : REACH_CUBE;
        }
    }
    return sides;
}

static uint64_t digest_of(Device *device, Matcher *matcher, const Kernel *kernel) {
    uintptr_t address = (uintptr_t)kernel;
    uint64_t *digest = map_get_bytes(&matcher->digests, &address, sizeof address);
    if (digest)
        return *digest;
    unsigned sides = sides_of(&kernel->cube) | sides_of(&kernel->vector);
    if (matcher->chip_hashes[sides] == 0)
        matcher->chip_hashes[sides] = chip_reach_hash(&device->chip, sides);
    digest = arena_new(device->arena, uint64_t);
    *digest = hash_code(hash_code(matcher->chip_hashes[sides], &kernel->cube), &kernel->vector);
    map_put_bytes(device->arena, &matcher->digests, &address, sizeof address, digest);
    return *digest;
}

/* An argument's address matters only within a line, in a scratchpad, and where arguments overlap.
 */
uint64_t records_key(Device *device, Matcher *matcher, const TaskInstance *instance) {
    const Task *task = instance->task;
    uint64_t key =
        digest_of(device, matcher, &instance->report.program->kernels.items[task->kernel]);
    int64_t blocks[] = {task->block_dim, task_most_blocks(instance->report.program, task)};
    key = hash_bytes(key, blocks, sizeof blocks);
    for (int i = 0; i < task->arguments.count; i++) {
        const ArgumentRange *own = &instance->arguments[i];
        int64_t place = own->end > own->start ? own->pointer % device->chip.l2_line : ~own->pointer;
        key = hash_bytes(key, &place, sizeof place);
        for (int k = 0; k < i; k++) {
            const ArgumentRange *other = &instance->arguments[k];
            int64_t overlap[] = {k, own->pointer - other->pointer};
            if (own->start < other->end && other->start < own->end)
                key = hash_bytes(key, overlap, sizeof overlap);
        }
    }
    return key | 1;
}

static bool loads_agree(const Device *device, const Loads *loads, const ArgumentRange *arguments) {
    VEC_EACH (const Load, load, loads) {
        int64_t address = arguments[load->argument].pointer + load->offset;
        if (scalar_peek(device, address, load->type) != load->value)
            return false;
    }
    return true;
}

Work *records_find_work(const KernelRecords *records, const Device *device, uint64_t key,
                        const ArgumentRange *arguments) {
    Work *work = map_get_bytes(&records->works, &key, sizeof key);
    for (int tried = 0; work && tried < MOST_TRIED_RECORDS; tried++, work = work->other) {
        if (footprint_fits(&work->footprint, arguments) &&
            loads_agree(device, &work->loads, arguments))
            return work;
    }
    return NULL;
}

/* ---- Forecasts ---- */

Forecast records_foresee(L2Summary *summary, const TaskInstance *instance,
                         const Footprint *footprint, const Ranges *prefetched, double *missed) {
    int64_t pointers[MOST_FAST_ARGUMENTS];
    for (int i = 0; i < footprint->argument_count; i++)
        pointers[i] = instance->arguments[i].pointer;
    memset(missed, 0, (size_t)footprint->argument_count * sizeof *missed);
    Forecast forecast = {missed};
    VEC_EACH (const Runs, range, prefetched)
        l2_summary_touch(summary, range->address, range->bytes, false, &forecast);
    l2_summary_run(summary, footprint, pointers, &forecast);
    return forecast;
}

bool records_list_prefetches(Device *device, const PrefetchWork *work, Ranges *ranges) {
    const Prefetcher *engine = &device->prefetcher;
    int64_t left = work->has_drained ? INT64_MAX : work->bytes;
    ranges->count = 0;
    for (int i = engine->next; i < engine->ranges.count && left > 0; i++) {
        Runs range = engine->ranges.items[i];
        range.bytes = min_i64(range.bytes, left);
        left -= range.bytes;
        if (range.bytes > 0)
            vec_push(device->arena, ranges, range);
    }
    return work->has_drained || left == 0;
}

static int64_t dram_bytes(const Counters *counters) {
    return counters->dram_read_bytes + counters->dram_write_bytes;
}

/* The cycles that a kernel's cores would wait for this many more bytes from DRAM, at worst. */
static double latency_of(const Chip *chip, const TaskReport *report, double bytes) {
    double in_flight = (double)chip->transfer_requests *
                       (double)max_i64(report->cube_cores, report->vector_cores / 2 + 1);
    return (double)chip->dram_latency * (1 + bytes / (double)chip->l2_line / in_flight);
}

/* How a launch's forecast differs from a record's, in bytes. */
typedef struct {
    double total;
    double net;     /* more DRAM traffic counts as positive */
    double awaited; /* the most misses of an argument that differs by more than its tolerance */
} Difference;

static Difference difference(const Footprint *footprint, const Forecast *known,
                             const Forecast *forecast) {
    double prefetched = forecast->prefetched - known->prefetched;
    double written_back = forecast->written_back - known->written_back;
    Difference found = {fabs(prefetched) + fabs(written_back), prefetched + written_back};
    /* The summary is unsure of just where evictions stop. */
    found.total += fmin(fabs(forecast->next_dirty - known->next_dirty), forecast->filled) / 4;
    for (int i = 0; i < footprint->argument_count; i++) {
        /* A write that misses fetches nothing. */
        double own = footprint->totals[i].is_read ? forecast->missed[i] - known->missed[i] : 0;
        if (fabs(own) > ARGUMENT_TOLERANCE * footprint->totals[i].whole.bytes)
            found.awaited = fmax(found.awaited, fabs(own));
        found.total += fabs(own);
        found.net += own;
    }
    return found;
}

static double cycles_of(const Record *record) {
    return (double)(record->report.end_cycle - record->report.start_cycle);
}

static double mean_rate(const Device *device) {
    return (double)dram_bytes(&device->counters) / (double)max_i64(device->now, 1);
}

static bool waits_alike(const Device *device, const Record *record, Difference found,
                        double tolerance) {
    return found.awaited == 0 || latency_of(&device->chip, &record->report, found.awaited) <=
                                     tolerance * cycles_of(record);
}

/* A kernel with next to no traffic of its own is measured against a tenth of the run's mean rate.
 */
static bool is_close(const Device *device, const Record *record, Difference found) {
    double traffic = fmax((double)dram_bytes(&record->report.counters),
                          mean_rate(device) * cycles_of(record) / 10);
    return found.total <= TRAFFIC_TOLERANCE * traffic &&
           waits_alike(device, record, found, LATENCY_TOLERANCE);
}

static double bearable_load(const TaskReport *report) {
    double room = (double)report->mean_core_cycles * report->unit_cores[PIPE_VECTOR];
    double busy = (double)report->counters.unit_cycles[PIPE_VECTOR][STATE_BUSY];
    return busy > BUSY_SHARE * room ? HIDDEN_LOAD : LIGHT_LOAD;
}

static bool is_close_for_minor(const Device *device, const Matcher *matcher, const Record *record,
                               Difference found, double run_cycles) {
    double dram_room = chip_dram_rate(&device->chip) * cycles_of(record);
    return (double)dram_bytes(&record->report.counters) <=
               bearable_load(&record->report) * dram_room &&
           found.total <= MINOR_TOLERANCE * dram_room &&
           fabs(matcher->drift + found.net) <= DRIFT_TOLERANCE * mean_rate(device) * run_cycles &&
           waits_alike(device, record, found, MINOR_TOLERANCE);
}

const Record *records_find(Device *device, Matcher *matcher, const TaskInstance *instance,
                           const Work *work, bool engine_was_busy) {
    double missed[MOST_FAST_ARGUMENTS];
    Forecast forecast = {0};
    const PrefetchWork *foreseen = NULL;
    const Record *best = NULL;
    double least = INFINITY;
    double drift = 0;
    double run_cycles = fast_run_cycles(device, instance);
    bool is_frequent = fast_is_frequent(device, instance);
    const Record *record = work->latest;
    for (int tried = 0; record && tried < MOST_TRIED_RECORDS && least >= 1;
         tried++, record = record->earlier) {
        const PrefetchWork *prefetch = &record->prefetch;
        if (prefetch->was_busy != engine_was_busy ||
            !records_list_prefetches(device, prefetch, &matcher->ranges))
            continue;
        if (!foreseen || foreseen->has_drained != prefetch->has_drained ||
            (!prefetch->has_drained && foreseen->bytes != prefetch->bytes)) {
            l2_summary_copy(&matcher->trial, &matcher->summary);
            forecast = records_foresee(&matcher->trial, instance, &work->footprint,
                                       &matcher->ranges, missed);
            foreseen = prefetch;
        }
        Difference found = difference(&work->footprint, &record->forecast, &forecast);
        if (found.total >= least)
            continue;
        bool is_minor = is_frequent && cycles_of(record) < MINOR_SHARE * run_cycles &&
                        record->report.counters.instructions >= FEW_INSTRUCTIONS;
        bool is_near = is_close(device, record, found);
        if (is_near ||
            (is_minor && is_close_for_minor(device, matcher, record, found, run_cycles))) {
            best = record;
            least = found.total;
            drift = is_near ? 0 : found.net;
        }
    }
    matcher->drift += drift;
    return best;
}
