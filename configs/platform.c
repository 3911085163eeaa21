/* Reads a platform file of the vendor's CANN toolkit, such as Ascend910B3.ini. The file gives
 * counts, clocks and capacities, and the most similar preset gives the rest. The file's data rates
 * are ignored: they have no stated unit, and the 910B's are those of an earlier chip. */
#include "configs/params.h"

#include "base/ini.h"
#include "base/map.h"
#include "base/numbers.h"
#include "base/text.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <strings.h>

/* A preset's distance from the file is the sum of these penalties and of |log(ratio)| over the
 * figures that the file gives. */
enum {
    OTHER_ORGANISATION = 10,
    OTHER_GENERATION = 100,
    OTHER_NAME = 1000,
};

/* Where two rows give one parameter, the later row wins. */
static const struct {
    const char *key;
    int param;
    int scale;
} figures[] = {
    {"SoCInfo.cube_core_cnt", PARAM_core_count, 1},
    {"SoCInfo.ai_core_cnt", PARAM_core_count, 1},
    {"SoCInfo.memory_size", PARAM_dram_size, 1},
    {"SoCInfo.l2_size", PARAM_l2_size, 1},
    {"AICoreSpec.cube_freq", PARAM_clock_mhz, 1},
    {"AICoreSpec.cube_m_size", PARAM_cube_m, 1},
    {"AICoreSpec.cube_k_size", PARAM_cube_k, 1},
    {"AICoreSpec.cube_n_size", PARAM_cube_n, 1},
    {"AICoreSpec.vec_calc_size", PARAM_vector_bytes, 2}, /* float16 lanes */
    {"AICoreSpec.l0_a_size", PARAM_l0a_size, 1},
    {"AICoreSpec.l0_b_size", PARAM_l0b_size, 1},
    {"AICoreSpec.l0_c_size", PARAM_l0c_size, 1},
    {"AICoreSpec.l1_size", PARAM_l1_size, 1},
    {"AICoreSpec.ub_size", PARAM_ub_size, 1},
    {"AICoreSpec.bt_size", PARAM_bt_size, 1},
    {"AICoreSpec.fb0_size", PARAM_fb_size, 1},
};

static const struct {
    const char *arch, *core; /* NpuArch, and how CCEC_AIC_version starts */
    const char *presets;     /* between spaces */
} generations[] = {
    {"", "dav-m100", " ascend310 "},
    {"1001", "dav-c100", " ascend910a "},
    {"2002", "dav-m200", " ascend310p3 "},
    {"3002", "dav-m300", " ascend310b1 ascend310b4 "},
    {"2201", "dav-c220", " ascend910b1 ascend910b2 ascend910b3 ascend910b4 ascend910c "},
    {"3510", "dav-c310", " ascend950pr ascend950dt "},
};

typedef struct {
    Arena *arena;
    const char *origin;
    Map entries; /* by "section.name", in lower case */
    Error *error;

    const char *source[PARAM_COUNT]; /* the key that gave it, or NULL */
    double value[PARAM_COUNT];
} Platform;

static const char *lower_case(Arena *arena, const char *text) {
    char *lowered = arena_printf(arena, "%s", text);
    for (char *at = lowered; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return lowered;
}

static bool is_platform_section(const char *section) {
    return strcasecmp(section, "SoCInfo") == 0 || strcasecmp(section, "AICoreSpec") == 0;
}

static bool find_section(void *user, const IniEntry *entry, Error *error) {
    (void)error;
    *(bool *)user |=
        is_platform_section(entry->section) || strcasecmp(entry->name, "SoC_version") == 0;
    return true;
}

bool platform_recognise(Arena *arena, const char *text) {
    bool is_found = false;
    Error ignored;
    ini_read(arena, text, "", find_section, &is_found, &ignored);
    return is_found;
}

static bool take_entry(void *user, const IniEntry *given, Error *error) {
    (void)error;
    Platform *p = user;
    IniEntry *entry = arena_copy(p->arena, given, sizeof *given);
    const char *value = given->value + strspn(given->value, "\"'");
    entry->value = arena_string(p->arena, value, strcspn(value, "\"'"));
    const char *key = arena_printf(p->arena, "%s.%s", given->section, given->name);
    map_put(p->arena, &p->entries, lower_case(p->arena, key), entry);
    return true;
}

static IniEntry entry_of(const Platform *p, const char *key) {
    const IniEntry *entry = map_get(&p->entries, lower_case(p->arena, key));
    return entry ? *entry : (IniEntry){.value = ""};
}

/* NAN for a key that is absent or empty. */
static bool read_number(const Platform *p, const char *key, double *number) {
    IniEntry entry = entry_of(p, key);
    *number = NAN;
    return !*entry.value || quantity_parse(UNIT_SIZE, entry.value, number, p->error) ||
           error_set(p->error, ERROR_INPUT, "%s:%d: %s is '%.40s', not a whole number", p->origin,
                     entry.line, key, entry.value);
}

static bool take_figure(Platform *p, const char *key, int param, double value) {
    if (!param_parse(param, arena_printf(p->arena, "%.17g", value), &p->value[param], p->error))
        return error_at(p->error, "%s:%d: %s", p->origin, entry_of(p, key).line, key);
    p->source[param] = key;
    return true;
}

static bool read_figures(Platform *p) {
    for (int i = 0; i < COUNT_OF(figures); i++) {
        double number;
        if (!read_number(p, figures[i].key, &number))
            return false;
        bool is_left_open = isnan(number) || (number == 0 && figures[i].param == PARAM_dram_size);
        if (!is_left_open &&
            !take_figure(p, figures[i].key, figures[i].param, number * figures[i].scale))
            return false;
    }
    return p->source[PARAM_core_count] ||
           error_set(p->error, ERROR_INPUT,
                     "%s: a CANN platform file needs ai_core_cnt under [SoCInfo]", p->origin);
}

/* The presets of the file's generation, or NULL. */
static const char *generation_of(const Platform *p) {
    const char *arch = entry_of(p, "version.NpuArch").value;
    const char *core = entry_of(p, "version.CCEC_AIC_version").value;
    for (int i = 0; i < COUNT_OF(generations); i++) {
        if ((*arch && strcmp(arch, generations[i].arch) == 0) ||
            strncasecmp(core, generations[i].core, strlen(generations[i].core)) == 0)
            return generations[i].presets;
    }
    return NULL;
}

static double distance_to(const Platform *p, const Chip *preset) {
    const char *generation = generation_of(p);
    const char *combination = entry_of(p, "SoCInfo.cube_vector_combine").value;
    bool is_separated = strcasecmp(combination, "split") == 0;
    double distance = 0;
    if (strcasecmp(entry_of(p, "version.SoC_version").value, preset->name) != 0)
        distance += OTHER_NAME;
    if (generation && !strstr(generation, arena_printf(p->arena, " %s ", preset->name)))
        distance += OTHER_GENERATION;
    if (is_separated != (preset->vector_cores > 0))
        distance += OTHER_ORGANISATION;
    for (int param = 0; param < PARAM_COUNT; param++) {
        if (p->source[param])
            distance += fabs(log((p->value[param] + 1) / (chip_value(preset, param) + 1)));
    }
    return distance;
}

static bool describe_nearest(const Platform *p, ChipListing *nearest) {
    double least = INFINITY;
    for (int i = 0; i < chip_preset_count; i++) {
        ChipListing preset;
        if (!chip_describe(p->arena, chip_presets[i].name, &preset, p->error))
            return false;
        bool is_real = text_starts_with(preset.chip.name, "ascend");
        if (is_real && distance_to(p, &preset.chip) < least) {
            least = distance_to(p, &preset.chip);
            *nearest = preset;
        }
    }
    return true;
}

/* On a coupled chip this key counts vector-only cores. The 310B's file counts the vector units of
 * its own cores here, so the key is read only if the preset has such cores. */
static bool read_vector_cores(Platform *p, const Chip *preset) {
    const char *key = "SoCInfo.vector_core_cnt";
    double count;
    if (!read_number(p, key, &count))
        return false;
    if (isnan(count))
        return true;
    if (preset->vector_cores == 0)
        return preset->vector_only_cores == 0 ||
               take_figure(p, key, PARAM_vector_only_cores, count);
    double cube_cores = p->value[PARAM_core_count];
    if (fmod(count, cube_cores) != 0)
        return error_set(p->error, ERROR_UNSUPPORTED,
                         "%s:%d: %.0f vector cores cannot be shared evenly among %.0f cube cores",
                         p->origin, entry_of(p, key).line, count, cube_cores);
    return take_figure(p, key, PARAM_vector_cores, count / cube_cores);
}

bool platform_load(Arena *arena, const char *text, const char *origin, ChipListing *listing,
                   Error *error) {
    Platform *p = arena_new(arena, Platform);
    *p = (Platform){arena, origin, .error = error};
    if (!ini_read(arena, text, origin, take_entry, p, error) || !read_figures(p) ||
        !describe_nearest(p, listing) || !read_vector_cores(p, &listing->chip))
        return false;

    Chip *chip = &listing->chip;
    if (p->source[PARAM_vector_cores])
        chip_reorganise(chip, (int64_t)p->value[PARAM_vector_cores]);
    Text taken = {arena};
    for (int param = 0; param < PARAM_COUNT; param++) {
        const char **basis = &listing->basis[param];
        if (!p->source[param]) {
            *basis = arena_printf(arena, "preset %s: %s", chip->name, *basis);
            continue;
        }
        param_store(chip, param, p->value[param]);
        *basis = arena_printf(arena, "file: %s", p->source[param]);
        text_printf(&taken, "%s%s", taken.length > 0 ? ", " : "", chip_params[param].key);
    }
    listing->about = arena_printf(arena, "a CANN platform file, over the preset %s", chip->name);
    listing->notice = arena_printf(arena,
                                   "%s gives %s; the rest is from the preset %s, including "
                                   "dram.bandwidth (%s) and l2.bandwidth (%s)",
                                   origin, text_string(&taken), chip->name,
                                   chip_value_text(arena, chip, PARAM_dram_bandwidth),
                                   chip_value_text(arena, chip, PARAM_l2_bandwidth));
    return true;
}
