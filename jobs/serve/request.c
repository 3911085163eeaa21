/* The prefill takes as many whole prompts in a step as the chunk allows, or else one chunk of one
 * prompt. It gives each sequence's first token, and a step of decoding gives each later one. Steps
 * that differ only in their past are sampled at the first, the middle and the last, and those
 * between are interpolated linearly. */
#include "jobs/serve/serve.h"

#include "compiler/front/llm/config.h"
#include "traces/diagnosis/diagnosis.h"

#include <inttypes.h>

enum {
    DEFAULT_PROMPT = 512,
    DEFAULT_GENERATED = 128,
};

bool serve_is_asked_for(const Settings *settings) {
    return settings->prompt > 0 || settings->generated > 0 || settings->max_ttft_ms > 0 ||
           settings->max_tpot_ms > 0 || settings->max_joules > 0 || settings->min_tokens > 0 ||
           settings_were_given(settings, VINCI_OPTION_CHUNK);
}

/* A server frees what has left the window, so a longer past costs no more. */
static void add_step(Arena *arena, Request *request, ServedStep step) {
    if (request->window > 0)
        step.past = min_i64(step.past, request->window - 1);
    ServedStep *previous =
        request->steps.count > 0 ? &request->steps.items[request->steps.count - 1] : NULL;
    if (previous && previous->is_decode == step.is_decode && previous->batch == step.batch &&
        previous->sequence == step.sequence && previous->past == step.past)
        previous->count += step.count;
    else
        vec_push(arena, &request->steps, step);
}

/* Adds `length` steps like `first`, each of which follows the one before. By the trapezoid rule, a
 * sample stands for itself and for half of the steps between it and each neighbour. */
static void add_series(Arena *arena, Request *request, ServedStep first, int64_t length) {
    int64_t samples[] = {0, (length - 1) / 2, length - 1};
    for (int i = 0; i < COUNT_OF(samples); i++) {
        int64_t before = i > 0 ? samples[i] - samples[i - 1] : 1;
        int64_t after = i + 1 < COUNT_OF(samples) ? samples[i + 1] - samples[i] : 1;
        ServedStep step = first;
        step.past += samples[i] * first.sequence;
        step.count *= (double)(before + after) / 2;
        add_step(arena, request, step);
    }
}

/* The steps are listed for one replica, whose prompts go in whole micro-batches. */
static void list_steps(Arena *arena, Request *request, int64_t micro_batch) {
    int64_t batch = request->batch / request->replicas;
    int64_t prompt = request->prompt;
    int64_t chunk = request->chunk;
    if (prompt <= chunk) {
        int64_t together = min_i64(batch, chunk / prompt);
        together -= together > micro_batch ? together % micro_batch : 0;
        int64_t full_steps = batch / together;
        add_step(arena, request, (ServedStep){false, together, prompt, 0, (double)full_steps});
        if (batch % together > 0)
            add_step(arena, request, (ServedStep){false, batch % together, prompt, 0, 1});
    } else {
        int64_t rest = prompt % chunk;
        add_series(arena, request, (ServedStep){false, 1, chunk, 0, (double)batch}, prompt / chunk);
        if (rest > 0)
            add_step(arena, request, (ServedStep){false, 1, rest, prompt - rest, (double)batch});
    }
    /* A request for one token has no decoding. One step still shows what the next would take. */
    add_series(arena, request, (ServedStep){true, batch, 1, prompt, 1},
               max_i64(request->generated - 1, 1));
    VEC_EACH (ServedStep, step, &request->steps)
        step->batch *= request->replicas;
}

static int64_t common_window(const LlmConfig *config) {
    int64_t longest = 0;
    for (int i = 0; i < config->layer_count; i++) {
        if (config->layers[i].window == 0)
            return 0;
        longest = max_i64(longest, config->layers[i].window);
    }
    return longest;
}

/* Loading one step binds the batch, and finds any mistake in the config or the weights. */
static bool read_model(VinciContext *context, const char *path, Request *request) {
    LlmConfig config;
    LoadOptions options = workload_load_options(&context->settings, context->settings.workload);
    const Model *model = model_load(&context->scratch, &options, &context->error);
    if (!model || !llm_config_read(&context->scratch, path, &config, &context->error))
        return false;
    const Dimension *step = model->dimensions.items;
    if (step[1].extent != 1 || step[2].extent != 0)
        return error_set(&context->error, ERROR_INPUT,
                         "sequence and past_sequence describe one step; for whole requests, give "
                         "--prompt and --generate instead");
    request->batch = step[0].extent;
    request->parameters = model->parameters;
    request->window = common_window(&config);
    return true;
}

bool serve_plan(VinciContext *context, Request *request) {
    const Settings *settings = &context->settings;
    const char *name = workload_name(settings->workload);
    const char *path = llm_config_path(&context->arena, settings->workload.path);
    if (!name)
        return error_set(&context->error, ERROR_INPUT, "no workload; name a config.json");
    if (!path || settings->workload.message)
        return error_set(&context->error, ERROR_INPUT,
                         "%s: whole requests need a language model's config.json, or its folder",
                         name);
    if (context_computes_values(context))
        return error_set(&context->error, ERROR_INPUT,
                         "whole requests are only timed; `vinci run` computes one step's values");
    *request = (Request){
        .prompt = settings->prompt > 0 ? settings->prompt : DEFAULT_PROMPT,
        .generated = settings->generated > 0 ? settings->generated : DEFAULT_GENERATED,
        .chunk = settings->prefill_chunk,
        .replicas = parallelism_filled(settings->compile.parallelism).dp,
    };
    ArenaMark mark = arena_mark(&context->scratch);
    bool is_read = read_model(context, path, request);
    arena_rewind(&context->scratch, mark);
    if (!is_read)
        return false;
    if (request->batch % request->replicas != 0)
        return error_set(&context->error, ERROR_INPUT,
                         "%s: a batch of %" PRId64 " does not divide among %" PRId64 " replicas",
                         name, request->batch, request->replicas);
    list_steps(&context->arena, request, max_i64(settings->micro_batch, 1));
    return true;
}

static bool set_step(VinciContext *context, const Settings *users, const ServedStep *step) {
    Arena *arena = &context->arena;
    Settings *settings = &context->settings;
    *settings = settings_copy(users);
    if (!settings_were_given(users, VINCI_OPTION_TRACE))
        settings->trace.level = TRACE_KERNEL;
    const char *dims[] = {arena_printf(arena, "batch=%" PRId64, step->batch),
                          arena_printf(arena, "sequence=%" PRId64, step->sequence),
                          arena_printf(arena, "past_sequence=%" PRId64, step->past)};
    for (int i = 0; i < COUNT_OF(dims); i++) {
        if (!settings_apply(arena, settings, VINCI_OPTION_DIM, dims[i], &context->error))
            return false;
    }
    bool says_sampling = settings_were_given(users, VINCI_OPTION_SAMPLING) ||
                         users->sampling.top_k > 0 || users->sampling.top_p > 0;
    if (!says_sampling &&
        !settings_apply(arena, settings, VINCI_OPTION_SAMPLING, "greedy", &context->error))
        return false;
    return settings_were_given(users, VINCI_OPTION_TIMING) ||
           settings_apply(arena, settings, VINCI_OPTION_TIMING, "fast", &context->error);
}

static bool run_step(VinciContext *context, Request *request, ServedStep *step, bool records,
                     Run *run) {
    if (!(records ? run_prepare : run_compile)(context, run) ||
        !serve_measure_memory(context, request, step, run->workload.program) ||
        !run_simulate(run, false))
        return false;
    const Chip *chip = &run->workload.program->chip;
    step->time_ms = (double)run->result.cycles / chip->clock_mhz / 1e3;
    step->energy_mj = run_energy(run).total_mj;
    if (!records)
        return true;
    if (!run_record(run))
        return false;
    step->run = context->database.path ? run->id : 0;
    database_close(&context->database);
    context->result = NULL;
    return true;
}

static void add_up(Request *request) {
    double decode_ms = 0;
    double energy_mj = 0;
    VEC_EACH (const ServedStep, step, &request->steps) {
        *(step->is_decode ? &decode_ms : &request->ttft_ms) += step->count * step->time_ms;
        if (!step->is_decode || request->generated > 1)
            energy_mj += step->count * step->energy_mj;
    }
    request->tpot_ms = decode_ms / (double)max_i64(request->generated - 1, 1);
    double tokens = (double)request->batch * (double)request->generated;
    double total_ms = request->ttft_ms + (double)(request->generated - 1) * request->tpot_ms;
    request->tokens_per_second = 1e3 * tokens / total_ms;
    request->joules_per_token = energy_mj / 1e3 / tokens;
}

bool serve_simulate(VinciContext *context, Request *request, bool records, Run *last) {
    Settings users = context->settings;
    /* Each step's memory is freed before the next, so the notices wait in an arena of their own. */
    Arena kept = arena_beside(&context->arena);
    bool has_run = true;
    for (int i = 0; i < request->steps.count && has_run; i++) {
        ArenaMark mark = arena_mark(&context->arena);
        ArenaMark scratch_mark = arena_mark(&context->scratch);
        ServedStep *step = &request->steps.items[i];
        has_run =
            set_step(context, &users, step) && run_step(context, request, step, records, last);
        if (has_run)
            notices_merge(&kept, &request->notices, &last->workload.notices);
        if (has_run && i + 1 < request->steps.count) {
            context->settings = users;
            arena_rewind(&context->arena, mark);
            arena_rewind(&context->scratch, scratch_mark);
        }
    }
    Names notices = request->notices;
    request->notices = (Names){0};
    notices_merge(&context->arena, &request->notices, &notices);
    arena_free(&kept);
    if (has_run)
        add_up(request);
    return has_run;
}
