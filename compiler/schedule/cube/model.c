/* What the estimates of a cube kernel know before they know its schedule, and two quick lower
 * bounds with which the chooser prunes its search. */
#include "compiler/schedule/cube/estimate.h"
#include "isa/cost.h"

#include <math.h>

enum {
    SAMPLE_ELEMENTS = 1 << 16
};

static void model_epilogue(CubeModel *model) {
    const Chip *chip = model->chip;
    const CubeProblem *problem = model->problem;
    const VectorProblem *epilogue = &problem->epilogue;
    if (epilogue->formula.count > 1) {
        model->vector_per_chunk = vector_cycles(chip, epilogue, 0);
        model->vector_per_element =
            (vector_cycles(chip, epilogue, SAMPLE_ELEMENTS) - model->vector_per_chunk) /
            SAMPLE_ELEMENTS;
    }
    double element_bytes = vector_bytes_per_element(epilogue, 2);
    if (problem->ring_type)
        element_bytes += 2 * dtype_bytes(problem->ring_type);
    model->chunk_elements = (double)chip->ub_size / element_bytes;
    for (int i = 0; i < epilogue->input_count; i++) {
        double bytes = vector_operand_bytes(&epilogue->domain, &epilogue->input[i]);
        model->addend_bytes += bytes;
        bool is_own = cube_joins_partials(problem) && i == epilogue->input_count - 1;
        if (!is_own && !residency_has(model->residency, epilogue->first_argument + i))
            model->cold_addend_bytes += bytes;
    }
}

CubeModel cube_model(const Chip *chip, const CubeProblem *problem, Residency residency) {
    CubeModel model = {chip, problem, residency, family_memory(chip)};
    model.batches = (double)family_batches(problem->batch_rank, problem->batch, NULL);
    double size = dtype_bytes(problem->type);
    double k = (double)problem->k;
    double a = (double)problem->m * k;
    if (problem->a.format == MATRIX_IMAGE) {
        const Image *image = &problem->image;
        a = (double)(image->height * image->width) * k /
            (double)(image->window.size[0] * image->window.size[1]);
    }
    model.matrices[CUBE_A] =
        (double)family_batches(problem->batch_rank, problem->batch, problem->a.batch_stride);
    model.matrices[CUBE_B] =
        (double)family_batches(problem->batch_rank, problem->batch, problem->b.batch_stride);
    model.bytes[CUBE_A] = size * a * model.matrices[CUBE_A];
    model.bytes[CUBE_B] =
        size * k * (double)problem->n * model.matrices[CUBE_B] * cube_stored_share(problem, CUBE_B);
    DType stored = problem->epilogue.output.storage;
    double results = model.batches * (double)problem->m * (double)problem->n;
    model.result_bytes = results * dtype_bytes(stored);
    model.steps_per_result =
        (double)isa_cube_work(chip, problem->type, problem->is_hf32, 1,
                              mad_stored_terms(problem->weights.form, problem->k), 1)
            .steps /
        (double)(chip->cube_m * chip->cube_n);
    model.copies = cube_copy_samples(
        problem->type, problem->ring_type ? problem->ring_type : stored, problem->c.format);
    if (cube_uses_vector_unit(problem))
        model_epilogue(&model);
    return model;
}

int64_t cube_least_cycles(const CubeModel *model, const Schedule *schedule) {
    const Chip *chip = model->chip;
    const CubeProblem *problem = model->problem;
    double m_tiles = (double)ceil_div(problem->m, schedule->l1[TILE_M]);
    double n_tiles = (double)ceil_div(problem->n, schedule->l1[TILE_N]);
    double cores = (double)chip->core_count;
    if (!cube_can_split_k(chip, problem))
        cores = lesser(cores,
                       model->batches * m_tiles * n_tiles * greater((double)problem->partials, 1));
    double results = model->batches * (double)problem->m * (double)problem->n;
    double cube = results * model->steps_per_result;
    double depth = model->batches * (double)(problem->k * dtype_bytes(problem->type));
    double n = (double)mad_stored_terms(problem->weights.form, problem->n);
    double mte1 = depth * ((double)problem->m * n_tiles / (double)chip->path_l1_to_l0a +
                           n * m_tiles / (double)chip->path_l1_to_l0b);
    double mte2 = 0;
    if (problem->a.format != MATRIX_IMAGE)
        mte2 =
            depth * lesser((double)problem->m * n_tiles, n * m_tiles) / (double)chip->path_gm_to_l1;
    double work = greater(greater(cube, mte1), mte2);
    /* Each further core takes longer to start. */
    const Memory *memory = &model->memory;
    cores = greater(lesser(cores, sqrt(work / greater(memory->core_start, 1))), 1);
    return (int64_t)(memory->launch + cores * memory->core_start + memory->l2_latency +
                     memory->write_latency + work / cores);
}

int64_t cube_quick_cycles(const CubeModel *model, const Schedule *schedule, const CubeGeometry *g) {
    const CubeProblem *problem = model->problem;
    const Memory *memory = &model->memory;
    double results = model->batches * (double)problem->m * (double)problem->n;
    double share = (double)ceil_div(g->dealt_items, schedule->cores) / (double)g->dealt_items;
    if (schedule->streamk == SWITCH_ON)
        share = 1 / (double)schedule->cores;
    double size = dtype_bytes(problem->type);
    double loaded = 0;
    if (schedule->resident != RESIDENT_A && problem->a.format != MATRIX_IMAGE)
        loaded += (double)(problem->m * g->n_tiles);
    if (schedule->resident != RESIDENT_B)
        loaded += (double)(mad_stored_terms(problem->weights.form, problem->n) * g->m_tiles);
    loaded *= model->batches * (double)problem->k * size;
    double own = share * greater(results * model->steps_per_result,
                                 loaded / (double)model->chip->path_gm_to_l1);
    return (int64_t)(memory->launch + (double)schedule->cores * memory->core_start +
                     memory->l2_latency + memory->write_latency +
                     greater(own, loaded / memory->l2_rate));
}
