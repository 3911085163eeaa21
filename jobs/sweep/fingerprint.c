/* A sweep's fingerprint is a hash of everything that decides its points: the version, the options
 * that options.def marks, the chips, the workloads' bytes and the grid. A sweep resumes, or merges
 * with, any sweep of the same fingerprint. Databases keep fingerprints, so the recipe must not
 * change. */
#include "base/file.h"
#include "jobs/ascendc/ascendc.h"
#include "jobs/sweep/sweep.h"
#include "jobs/workload/workload.h"

#include <inttypes.h>
#include <string.h>

static uint64_t mix(uint64_t hash, const char *text) {
    return hash_bytes(hash, text, strlen(text) + 1);
}

static bool mix_file(Arena *scratch, const char *path, uint64_t *hash, Error *error) {
    ArenaMark mark = arena_mark(scratch);
    size_t bytes;
    const char *contents = file_read(scratch, path, &bytes, error);
    if (contents)
        *hash = hash_bytes(*hash, contents, bytes);
    arena_rewind(scratch, mark);
    return contents != NULL;
}

/* The hashes are added, so the order of different options does not count. The order of one
 * repeated option counts, and so do the contents of a file that an option names. */
static uint64_t mix_options(Arena *scratch, uint64_t hash, const GivenOptions *options) {
    for (int i = 0; i < options->count; i++) {
        const GivenOption *given = &options->items[i];
        if (!(given->option->effect & IN_FINGERPRINT))
            continue;
        uint64_t own = given->option->info.option;
        for (int earlier = 0; earlier < i; earlier++)
            own += (uint64_t)(options->items[earlier].option == given->option) << 32;
        Error ignored;
        if (given->option->is_path && path_is_file(given->text))
            mix_file(scratch, given->text, &own, &ignored);
        hash += mix(own, given->text);
    }
    return hash;
}

bool sweep_take_fingerprint(VinciContext *context, Sweep *sweep) {
    Arena *arena = &context->arena;
    uint64_t hash = mix(sweep->varies_one_at_a_time, VINCI_VERSION);
    hash = mix_options(&context->scratch, hash, &sweep->settings.given);
    for (int i = 0; i < sweep->chip_count; i++)
        hash = mix(hash, chip_text(arena, &sweep->chips[i]));
    VEC_EACH (const SweepWorkload, workload, &sweep->workloads) {
        const char *path = workload_file(arena, workload->source);
        hash = mix(hash, arena_printf(arena, "%s %g %s", workload->name, workload->weight,
                                      path ? "" : workload->source.expression));
        hash = mix_options(&context->scratch, hash, &workload->options);
        if (path && !mix_file(&context->scratch, path, &hash, &context->error))
            return false;
        if (path && workload_kind(workload->source) == WORKLOAD_KERNEL)
            hash += ascendc_hash_sources(&context->scratch, &sweep->settings, path);
    }
    VEC_EACH (const SweepAxis, axis, &sweep->axes) {
        hash = mix(hash, axis->key.name);
        for (int i = 0; i < axis->values.count; i++)
            hash = mix(hash, axis->values.items[i].text);
    }
    VEC_EACH (const Derivation, derivation, &sweep->derivations)
        hash = mix(mix(hash, derivation->key.name), derivation->formula);
    sweep->fingerprint = arena_printf(arena, "%016" PRIx64, hash);
    return true;
}
