/* Loads a chip from INI text: a preset, a file, or the text within a saved program. A file's keys
 * are read first. Its base is then loaded, recursively, and the file's keys are applied over the
 * base. */
#include "base/file.h"
#include "base/ini.h"
#include "base/text.h"
#include "configs/params.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum {
    FORMAT_VERSION = 2, /* which lets a time stand for cycles, and reads version 1 as it is */
    MAX_BASES = 8,
    NEAR_PRESET = 3, /* characters by which a mistyped name may differ */
};

/* What one file says, before its base is read. */
typedef struct {
    Arena *arena;
    Error *error;
    bool is_on_disk; /* only a file on disk may name another file as its base */

    const char *base, *name, *about;
    int base_line;
    struct {
        int line; /* 0 when the key is absent */
        Unit unit;
        double value;
        const char *comment;
    } given[PARAM_COUNT];
} ChipFile;

static bool load_named(Arena *arena, const char *name, const char *beside, int depth,
                       ChipListing *listing, Error *error);

static const char *unquoted(Arena *arena, const char *text) {
    size_t length = strlen(text);
    if (length >= 2 && strchr("\"'", text[0]) && text[length - 1] == text[0])
        return arena_string(arena, text + 1, length - 2);
    return arena_string(arena, text, length);
}

static bool is_known_format(const char *text) {
    double version = strtod(text, NULL);
    return version == 1 || version == FORMAT_VERSION;
}

static bool take_heading(ChipFile *file, const char *name, const char *value, int line) {
    if (strcasecmp(name, "base") == 0) {
        file->base = unquoted(file->arena, value);
        file->base_line = line;
    } else if (strcasecmp(name, "name") == 0) {
        file->name = unquoted(file->arena, value);
    } else if (strcasecmp(name, "about") == 0) {
        file->about = unquoted(file->arena, value);
    } else if (strcasecmp(name, "format") != 0) {
        return error_set(file->error, ERROR_INPUT,
                         "unknown key '%s' in [chip], which takes base, name, about and format",
                         name);
    } else if (!is_known_format(unquoted(file->arena, value))) {
        return error_set(
            file->error, ERROR_UNSUPPORTED,
            "the file is in format %s, and this Vinci reads up to format %d; it may be "
            "from a newer Vinci",
            value, FORMAT_VERSION);
    }
    return true;
}

static bool take_param(ChipFile *file, const char *key, const IniEntry *entry) {
    int index = chip_find_key(key, file->error);
    if (index < 0)
        return false;
    if (file->given[index].line)
        return error_set(file->error, ERROR_INPUT, "%s was already set on line %d", key,
                         file->given[index].line);
    file->given[index].line = entry->line;
    file->given[index].comment = entry->comment;
    file->given[index].unit = quantity_unit(chip_params[index].unit, entry->value);
    return param_parse(index, entry->value, &file->given[index].value, file->error);
}

static bool take_entry(void *user, const IniEntry *entry, Error *error) {
    (void)error; /* the same as file->error */
    ChipFile *file = user;
    if (strchr(entry->name, '.'))
        return take_param(file, entry->name, entry);
    if (!*entry->section || strcasecmp(entry->section, "chip") == 0)
        return take_heading(file, entry->name, entry->value, entry->line);
    return take_param(file, arena_printf(file->arena, "%s.%s", entry->section, entry->name), entry);
}

/* Replaces the characters that chip_text could not write back. */
static void set_name(Chip *chip, const char *name, size_t length) {
    memset(chip->name, 0, sizeof chip->name);
    if (length >= sizeof chip->name) {
        length = sizeof chip->name - 1;
        while (length > 0 && (name[length] & 0xC0) == 0x80) /* inside a UTF-8 character */
            length--;
    }
    for (size_t i = 0; i < length; i++) {
        bool unsafe = iscntrl((unsigned char)name[i]) || name[i] == ';' || name[i] == '#';
        chip->name[i] = (char)(unsafe ? '_' : name[i]);
    }
}

static void name_after_file(Chip *chip, const char *path) {
    const char *stem = path_base_name(path);
    const char *dot = strrchr(stem, '.');
    set_name(chip, stem, dot && dot != stem ? (size_t)(dot - stem) : strlen(stem));
}

/* core.vector_cores is applied first, since it changes other keys that the file may set too. */
static void apply(const ChipFile *file, ChipListing *listing) {
    if (file->base && file->given[PARAM_vector_cores].line) {
        Chip before = listing->chip;
        chip_reorganise(&listing->chip, (int64_t)file->given[PARAM_vector_cores].value);
        for (int i = 0; i < PARAM_COUNT; i++) {
            if (chip_value(&before, i) != chip_value(&listing->chip, i))
                listing->basis[i] = "assumed: follows from core.vector_cores";
        }
    }
    for (int i = 0; i < PARAM_COUNT; i++) {
        if (file->given[i].line) {
            param_store_as(&listing->chip, i, file->given[i].unit, file->given[i].value);
            listing->basis[i] = file->given[i].comment;
        }
    }
    listing->about = file->about ? file->about : "";
}

static const Preset *find_preset(const char *name) {
    for (const Preset *preset = chip_presets; preset < chip_presets + chip_preset_count; preset++) {
        const char *number = preset->name + strcspn(preset->name, "0123456789");
        if (strcasecmp(name, preset->name) == 0 || (*number && strcasecmp(name, number) == 0))
            return preset;
    }
    return NULL;
}

static bool refuse_name(Arena *arena, const char *name, Error *error) {
    Text names = {arena};
    const char *nearest = NULL;
    int least = NEAR_PRESET + 1;
    for (const Preset *preset = chip_presets; preset < chip_presets + chip_preset_count; preset++) {
        text_printf(&names, "%s%s", preset == chip_presets ? "" : ", ", preset->name);
        int distance = text_distance(name, preset->name);
        if (distance < least) {
            least = distance;
            nearest = preset->name;
        }
    }
    return error_set(error, ERROR_INPUT, "'%.200s' is neither a chip file nor a preset%s (%s)",
                     name, nearest ? arena_printf(arena, "; the nearest is %s", nearest) : "",
                     text_string(&names));
}

static ChipFile *read_defaults(Arena *arena, Error *error) {
    ChipFile *defaults = arena_new(arena, ChipFile);
    *defaults = (ChipFile){arena, error};
    return ini_read(arena, chip_defaults, "defaults.ini", take_entry, defaults, error) ? defaults
                                                                                       : NULL;
}

/* A file without a base must set every key that defaults.ini does not, except the sets, which
 * start whole. */
static bool load_defaults(const ChipFile *file, const char *origin, ChipListing *listing) {
    const ChipFile *defaults = read_defaults(file->arena, file->error);
    if (!defaults)
        return false;
    apply(defaults, listing);
    for (int i = 0; i < PARAM_COUNT; i++) {
        if (unit_whole_set(chip_params[i].unit))
            listing->basis[i] = "assumed: the default, which is all";
        else if (!file->given[i].line && !defaults->given[i].line)
            return error_set(file->error, ERROR_INPUT,
                             "%s: %s is not set; set every key, or inherit the rest with "
                             "'base = %s' under [chip]",
                             origin, chip_params[i].key, CHIP_DEFAULT);
    }
    return true;
}

static bool load_base(const ChipFile *file, const char *origin, int depth, ChipListing *listing) {
    if (!file->base)
        return load_defaults(file, origin, listing);
    if (!file->is_on_disk && !find_preset(file->base)) {
        refuse_name(file->arena, file->base, file->error);
        return error_at(file->error, "%s:%d: here the base must be a preset", origin,
                        file->base_line);
    }
    if (depth == MAX_BASES)
        return error_set(file->error, ERROR_INPUT,
                         "%s:%d: the chain of bases is circular, or longer than %d", origin,
                         file->base_line, MAX_BASES);
    if (load_named(file->arena, file->base, origin, depth + 1, listing, file->error))
        return true;
    return depth == 0 && error_at(file->error, "%s:%d", origin, file->base_line);
}

static bool load_text(Arena *arena, const char *text, const char *origin, bool is_on_disk,
                      int depth, ChipListing *listing, Error *error) {
    ChipFile *file = arena_new(arena, ChipFile);
    *file = (ChipFile){arena, error, is_on_disk};
    if (!ini_read(arena, text, origin, take_entry, file, error) ||
        !load_base(file, origin, depth, listing))
        return false;
    apply(file, listing);
    if (file->name)
        set_name(&listing->chip, file->name, strlen(file->name));
    else
        name_after_file(&listing->chip, origin);
    return chip_validate(&listing->chip, error) || error_at(error, "%s", origin);
}

static bool load_named(Arena *arena, const char *name, const char *beside, int depth,
                       ChipListing *listing, Error *error) {
    const Preset *preset = find_preset(name);
    if (preset)
        return load_text(arena, preset->text, preset->name, false, depth, listing, error);

    const char *path = path_beside(arena, name, beside);
    if (!strpbrk(name, "./") && access(path, F_OK) != 0)
        return refuse_name(arena, name, error);
    size_t bytes;
    const char *text = file_read(arena, path, &bytes, error);
    if (!text)
        return false;
    if (strlen(text) != bytes)
        return error_set(error, ERROR_INPUT, "%s: not UTF-8 text; save a chip file as UTF-8", path);
    if (!platform_recognise(arena, text))
        return load_text(arena, text, path, true, depth, listing, error);
    if (!platform_load(arena, text, path, listing, error))
        return false;
    name_after_file(&listing->chip, path);
    return chip_validate(&listing->chip, error) || error_at(error, "%s", path);
}

static void start_listing(Arena *arena, ChipListing *listing) {
    memset(listing, 0, sizeof *listing);
    listing->basis = arena_array(arena, const char *, PARAM_COUNT);
}

bool chip_load_defaults(Arena *arena, Chip *chip, Error *error) {
    const ChipFile *defaults = read_defaults(arena, error);
    if (!defaults)
        return false;
    ChipListing listing;
    start_listing(arena, &listing);
    apply(defaults, &listing);
    *chip = listing.chip;
    return true;
}

bool chip_describe(Arena *arena, const char *name, ChipListing *listing, Error *error) {
    start_listing(arena, listing);
    return load_named(arena, name, "", 0, listing, error);
}

/* Loads `text`. If `text` is NULL, it loads the preset or file that `origin` names. */
static bool load_in(Arena *arena, const char *text, const char *origin, Chip *chip, Error *error) {
    jmp_buf exhausted;
    arena->on_exhausted = &exhausted;
    if (setjmp(exhausted))
        return error_set(error, ERROR_SYSTEM, "%s: out of memory", origin);
    ChipListing listing;
    start_listing(arena, &listing);
    if (text ? !load_text(arena, text, origin, false, 0, &listing, error)
             : !load_named(arena, origin, "", 0, &listing, error))
        return false;
    memcpy(chip, &listing.chip, sizeof *chip);
    return true;
}

bool chip_parse(const char *text, const char *origin, Chip *chip, Error *error) {
    Arena arena = {0};
    bool loaded = load_in(&arena, text, origin, chip, error);
    arena_free(&arena);
    return loaded;
}

bool chip_load(const char *name, Chip *chip, Error *error) {
    return chip_parse(NULL, name, chip, error);
}

const char *chip_text(Arena *arena, const Chip *chip) {
    Text text = {arena};
    text_printf(&text, "[chip]\nformat = %d\nname = \"%s\"\n", FORMAT_VERSION, chip->name);
    const char *previous = "";
    for (int i = 0; i < PARAM_COUNT; i++) {
        const char *key = chip_params[i].key;
        size_t section = strcspn(key, ".");
        if (strncmp(key, previous, section + 1) != 0)
            text_printf(&text, "\n[%.*s]\n", (int)section, key);
        text_printf(&text, "%s = %s\n", key + section + 1, chip_value_text(arena, chip, i));
        previous = key;
    }
    return text_string(&text);
}
