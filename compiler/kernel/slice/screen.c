/* Finds the stretches that are worth planning in slices, and a first count of slices for each.
 *
 * The graph is cut into layers, between which no kernel would be fused. The whole plan is replayed
 * through the residency model with ever smaller activations, which gives each layer's spills at
 * each size. Dynamic programming then partitions the layers. Its cost is a roofline that knows
 * launches, halos, reloaded weights, and the tensors that pass through DRAM between stretches. */
#include "base/numbers.h"
#include "compiler/kernel/slice/slice.h"
#include "isa/cost.h"

#include <math.h>

enum {
    MOST_SLICES = 1024,
    MOST_LAYERS_IN_STRETCH = 256,
    /* Activations shrink by a factor of two for every two scales. */
    SCALES = 21,
    /* Kernels take about this many times as long as their roofline. */
    ROOFLINE_SLACK = 2,
    DOUBT_COUNT = 2,
};

/* The share of the rough time that slicing must promise to save. */
#define LEAST_PROMISE 0.02
/* A roofline hides spills behind work better than kernels do, and misses what a product reads
 * twice. If it finds nothing, it looks again with spills this many times as dear, and the planner
 * decides. */
static const double DOUBTS[DOUBT_COUNT] = {1, 3};

/* The cheapest way to run all the layers before some layer, and the stretch that it ends with. */
typedef struct {
    double cycles;
    int from;
    int64_t parts[SPLIT_KINDS];
} Way;

typedef struct {
    int first; /* prim */
    int earliest[SPLIT_KINDS];
    int kernels;
    double work;     /* cycles, if nothing comes from DRAM */
    double halo;     /* the share of an image's rows that its windows add to a band */
    double weights;  /* bytes, like all that follow */
    double inputs;   /* of the model, which come from DRAM in any case */
    double live;     /* the most activations at once */
    double entering; /* the activations that are live before it */
    double spilled[SCALES];
    Way ways[DOUBT_COUNT];
} Layer;

typedef struct {
    Arena *arena;
    const Splits *splits;
    const Chip *chip;
    const Plan *plan;
    int64_t batch;
    VEC(Layer) layers; /* the last is empty, and marks the end */
    int *layer_of;     /* by prim */
    double dram_rate, launch_cycles, l2_capacity;
} Screen;

/* ---- Counts of slices ---- */

/* 1, 2, 3, 4, 6, 8, 12 and so on. */
static int64_t next_step(int64_t count) {
    return count + (count & (count - 1) ? count / 3 : max_i64(count / 2, 1));
}

/* A count that divides the batch is worth a few more slices, since the slices are then all alike.
 */
static int64_t parts_of_batch(int64_t batch, int64_t wanted) {
    for (int64_t parts = wanted; parts <= next_step(wanted); parts++) {
        if (batch % parts == 0)
            return parts;
    }
    return ceil_div(batch, ceil_div(batch, wanted));
}

/* Halos cost work, so the batch is cut all the way before the rows are. */
static bool refine(int64_t batch, int64_t parts[static SPLIT_KINDS]) {
    int64_t before = parts[BY_BATCH];
    for (int64_t wanted = 2; before < batch && parts[BY_BATCH] == before;
         wanted = next_step(wanted))
        parts[BY_BATCH] = max_i64(parts_of_batch(batch, wanted), before);
    if (before >= batch)
        parts[BY_ROWS] = next_step(parts[BY_ROWS]);
    return parts[BY_BATCH] * parts[BY_ROWS] <= MOST_SLICES;
}

Stretch stretch_neighbour(int64_t batch, Stretch stretch, int step) {
    bool is_banded_alone = stretch.parts[BY_BATCH] == 1 && stretch.parts[BY_ROWS] > 1;
    batch = is_banded_alone ? 1 : batch;
    Stretch other = stretch;
    if (step > 0)
        return refine(batch, other.parts) ? other : stretch;
    Stretch next = {stretch.first, stretch.end, {1, 1}};
    while (step < 0 && refine(batch, next.parts) &&
           stretch_slices(&next) < stretch_slices(&stretch))
        other = next;
    return other;
}

/* ---- The layers ---- */

static void find_layers(Screen *s) {
    const PrimGraph *g = s->splits->graph;
    bool *ends_kernel = arena_array(s->arena, bool, g->prims.count);
    VEC_EACH (const PlanKernel, kernel, &s->plan->kernels)
        ends_kernel[kernel->position] = true;
    const Node *node = NULL;
    bool has_kernel = false;
    for (int id = 0, due = -1; id < g->prims.count; id++) {
        const Prim *prim = g->prims.items[id];
        bool computes = s->splits->fusion.is_live[id] && prim->inputs.count > 0;
        if (id == 0 || (has_kernel && computes && prim->node != node && id > due)) {
            vec_push(s->arena, &s->layers, (Layer){id});
            has_kernel = false;
        }
        has_kernel |= ends_kernel[id];
        s->layer_of[id] = s->layers.count - 1;
        Layer *layer = &s->layers.items[s->layers.count - 1];
        for (SplitKind kind = 0; kind < SPLIT_KINDS; kind++)
            layer->earliest[kind] =
                (int)max_i64(layer->earliest[kind], s->splits[kind].earliest[id]);
        if (!computes)
            continue;
        node = prim->node;
        due = (int)max_i64(due, fusion_due_at(&s->splits->fusion, prim));
        if (split_slides(prim, s->splits[BY_ROWS].of[id])) {
            int64_t rows = max_i64(window_reach(&prim->window, 0) - prim->window.stride[0], 0);
            layer->halo += (double)rows / (double)prim->inputs.items[0]->shape.dim[2];
        }
    }
    vec_push(s->arena, &s->layers, (Layer){g->prims.count});
}

/* A weight is read whole by every slice. The model's inputs are the plan's first tensors. */
static bool is_weight(const Screen *s, int tensor) {
    TensorRole role = plan_tensor(s->plan, tensor)->role;
    if (role != TENSOR_INPUT)
        return role == TENSOR_CONSTANT;
    int id = s->splits->graph->inputs.items[tensor]->id;
    return s->splits[BY_BATCH].of[id].extent == 0 && s->splits[BY_ROWS].of[id].extent == 0;
}

static Layer *layer_with(const Screen *s, const PlanKernel *kernel) {
    return &s->layers.items[s->layer_of[kernel->position]];
}

static void measure_kernels(const Screen *s) {
    const Chip *chip = s->chip;
    double peak_macs = (double)(chip->core_count * chip->cube_m * chip->cube_k * chip->cube_n);
    double l2_rate = chip->l2_bandwidth / (chip->clock_mhz * 1e6);
    VEC_EACH (const PlanKernel, kernel, &s->plan->kernels) {
        Layer *layer = layer_with(s, kernel);
        double bytes = 0;
        VEC_EACH (const Argument, argument, &kernel->task.arguments) {
            double touched = argument->tensor == NO_TENSOR ? 0 : (double)argument->touched_bytes;
            bytes += touched;
            if (touched > 0 && is_weight(s, argument->tensor))
                layer->weights += touched;
            else if (touched > 0 && plan_tensor(s->plan, argument->tensor)->role == TENSOR_INPUT)
                layer->inputs += touched;
        }
        layer->kernels++;
        layer->work +=
            ROOFLINE_SLACK * fmax((double)kernel->task.macs / peak_macs, bytes / l2_rate);
    }
}

static void measure_live_bytes(const Screen *s) {
    int count = s->plan->tensors.count;
    Layer **first = arena_array(s->arena, Layer *, count);
    Layer **last = arena_array(s->arena, Layer *, count);
    VEC_EACH (const PlanKernel, kernel, &s->plan->kernels) {
        VEC_EACH (const Argument, argument, &kernel->task.arguments) {
            if (argument->tensor == NO_TENSOR || is_weight(s, argument->tensor))
                continue;
            last[argument->tensor] = layer_with(s, kernel);
            if (!first[argument->tensor])
                first[argument->tensor] = last[argument->tensor];
        }
    }
    for (int i = 0; i < count; i++) {
        const ProgramTensor *tensor = &s->plan->tensors.items[i];
        for (Layer *layer = first[i]; layer && layer <= last[i]; layer++) {
            layer->live += (double)tensor->bytes;
            layer->entering += layer > first[i] ? (double)tensor->bytes : 0;
        }
        if (last[i] && tensor->role == TENSOR_OUTPUT)
            last[i][1].entering += (double)tensor->bytes;
    }
}

static double share_at(int scale) {
    return (scale % 2 ? 2.0 / 3 : 1) / (double)(1 << scale / 2);
}

/* The first scale whose activations are no larger than this share, within rounding. */
static int scale_for(double share) {
    int scale = 0;
    while (scale + 1 < SCALES && share_at(scale + 1) > 0.85 * share)
        scale++;
    return scale;
}

/* What the activations cost DRAM at one scale, counted as for the whole of them. */
static void measure_spills(void *screen, int scale, Arena *scratch) {
    const Screen *s = screen;
    double share = share_at(scale);
    ResidencyModel model = {scratch, chip_l2_capacity(s->chip)};
    residency_keep_as_planned(&model, s->plan);
    VEC_EACH (const PlanKernel, whole, &s->plan->kernels) {
        PlanKernel kernel = {whole->task};
        vec_unshare(scratch, &kernel.task.arguments);
        int64_t weights = 0;
        VEC_EACH (Argument, argument, &kernel.task.arguments) {
            if (argument->tensor == NO_TENSOR || is_weight(s, argument->tensor)) {
                weights += argument->touched_bytes;
                continue;
            }
            argument->offset =
                (int64_t)(share * (double)(argument->offset + argument->touched_shift));
            argument->touched_shift = 0;
            argument->touched_bytes = (int64_t)(share * (double)argument->touched_bytes);
        }
        int64_t spilled = residency_run(&model, s->plan, &kernel).dram_bytes - weights;
        layer_with(s, whole)->spilled[scale] += (double)max_i64(spilled, 0) / share;
        model.now++;
    }
}

/* ---- The partition ---- */

/* Computing and fetching overlap, but not perfectly. */
static double layer_cycles(const Screen *s, const Layer *layer, double slices, double repeated,
                           double dram_bytes) {
    double work = layer->work * repeated;
    double fetching = dram_bytes / s->dram_rate;
    return slices * layer->kernels * s->launch_cycles + sqrt(work * work + fetching * fetching);
}

static double whole_cycles(const Screen *s, const Layer *layer, double doubt) {
    double doubted = (doubt - 1) * fmax(layer->spilled[0] - layer->inputs, 0);
    return layer_cycles(s, layer, 1, 1, layer->weights + layer->spilled[0] + doubted);
}

static void offer(Way *way, int from, double cycles, const int64_t parts[static SPLIT_KINDS]) {
    if (cycles < way->cycles)
        *way = (Way){cycles, from, {[BY_BATCH] = parts[BY_BATCH], [BY_ROWS] = parts[BY_ROWS]}};
}

/* Offers each stretch that ends before layer `end`, growing it backwards. */
static void offer_stretches(const Screen *s, int end, const int64_t parts[static SPLIT_KINDS]) {
    Layer *layers = s->layers.items;
    double slices = (double)(parts[BY_BATCH] * parts[BY_ROWS]);
    double halo = 0;
    double weights = 0;
    double live = 0;
    int scale = scale_for(1 / slices);
    bool is_crowded = false;
    double if_resident = 0; /* if the weights stay in L2 from slice to slice */
    double if_reloaded = 0;
    int64_t earliest[SPLIT_KINDS] = {0};
    for (int at = end - 1; at >= 0 && end - at <= MOST_LAYERS_IN_STRETCH; at--) {
        const Layer *layer = &layers[at];
        for (SplitKind kind = 0; kind < SPLIT_KINDS; kind++) {
            earliest[kind] = max_i64(earliest[kind], layer->earliest[kind]);
            if (parts[kind] > 1 && earliest[kind] > layer->first)
                return;
        }
        double repeated = 1 + (double)(parts[BY_ROWS] - 1) * halo;
        double share = repeated / slices;
        scale = halo > 0 ? scale_for(share) : scale;
        halo += layer->halo;
        weights += layer->weights;
        live = fmax(live, share * layer->live);
        /* The room of a dead activation is overwritten about two layers later. */
        is_crowded |= 2 * layer->live > s->l2_capacity;
        if_resident += layer_cycles(s, layer, slices, repeated, layer->weights + layer->inputs);
        if_reloaded += layer_cycles(s, layer, slices, repeated,
                                    slices * layer->weights + repeated * layer->spilled[scale]);
        /* A tensor between two stretches is whole. Unless it fits beside a stretch's own bytes,
         * that stretch pays for one of its two trips through DRAM. */
        double ends = layer->entering + layers[end].entering;
        double crossing = weights + live + ends <= s->l2_capacity ? 0 : ends / s->dram_rate;
        bool is_resident = weights + live + ends / slices <= s->l2_capacity;
        bool spares_batch =
            parts[BY_BATCH] < s->batch && parts[BY_ROWS] > 1 && earliest[BY_BATCH] <= layer->first;
        if (!is_crowded || spares_batch || (at + 1 == end && layer->kernels <= 1))
            continue;
        double within = is_resident ? if_resident : if_reloaded;
        for (int i = 0; i < DOUBT_COUNT; i++)
            offer(&layers[end].ways[i], at, layer->ways[i].cycles + crossing + within, parts);
    }
}

/* Returns the first doubt whose best partition promises enough, or -1. A stretch costs the same
 * under every doubt, so one pass serves them all. */
static int partition(const Screen *s) {
    double unsliced[DOUBT_COUNT] = {0};
    for (int end = 1; end < s->layers.count; end++) {
        Layer *layer = &s->layers.items[end];
        for (int i = 0; i < DOUBT_COUNT; i++) {
            double whole = whole_cycles(s, layer - 1, DOUBTS[i]);
            unsliced[i] += whole;
            layer->ways[i] = (Way){layer[-1].ways[i].cycles + whole, end - 1, {1, 1}};
        }
        for (int64_t parts[] = {1, 1}; refine(s->batch, parts);)
            offer_stretches(s, end, parts);
        for (int64_t parts[] = {1, 1}; s->batch > 1 && refine(1, parts);)
            offer_stretches(s, end, parts);
    }
    for (int i = 0; i < DOUBT_COUNT; i++) {
        if (s->layers.items[s->layers.count - 1].ways[i].cycles < (1 - LEAST_PROMISE) * unsliced[i])
            return i;
    }
    return -1;
}

Stretches slices_screen(Arena *arena, const Splits *splits, const PlanRequest *request,
                        const Plan *whole) {
    const Chip *chip = request->chip;
    Screen s = {
        arena, splits, chip, whole, splits_batch(splits->graph), .dram_rate = chip_dram_rate(chip)};
    s.layer_of = arena_array(arena, int, splits->graph->prims.count);
    s.launch_cycles = (double)(isa_launch_cycles(chip, chip->core_count) + 2 * chip->dram_latency);
    s.l2_capacity = (double)chip_l2_capacity(chip);
    find_layers(&s);
    measure_kernels(&s);
    measure_live_bytes(&s);
    run_in_parallel(request->options, arena, SCALES, measure_spills, &s);
    int doubt = partition(&s);
    const Layer *end = &s.layers.items[s.layers.count - 1];
    Stretches backwards = {0};
    for (; doubt >= 0 && end > s.layers.items; end = &s.layers.items[end->ways[doubt].from]) {
        const Way *way = &end->ways[doubt];
        Stretch stretch = {s.layers.items[way->from].first,
                           end->first,
                           {way->parts[BY_BATCH], way->parts[BY_ROWS]}};
        if (stretch_slices(&stretch) > 1)
            vec_push(arena, &backwards, stretch);
    }
    Stretches stretches = {0};
    for (int i = backwards.count - 1; i >= 0; i--)
        vec_push(arena, &stretches, backwards.items[i]);
    return stretches;
}
