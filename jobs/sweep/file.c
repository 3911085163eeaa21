/* Reads sweep files: INI text with the sections [sweep], [set], [vary], [derive] and [workload
 * NAME]. Paths are relative to the file's folder, and the user's own options override the file. */
#include "base/file.h"
#include "base/ini.h"
#include "jobs/sweep/sweep.h"
#include "jobs/workload/workload.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    FORMAT_VERSION = 1
};

#define WORKLOAD_SECTION "workload"

typedef struct {
    Arena *arena;
    const char *path;
    Sweep *sweep;
    Settings users; /* the user's own, without the file's */
    Strings chip_changes;
    int first_workload;
    Map lines; /* the line on which each key of each section was set */
} SweepFile;

bool sweep_is_file(const char *path) {
    return path_has_suffix(path, ".ini") || path_has_suffix(path, ".sweep");
}

/* A chip's name is a path only if such a file exists; otherwise it names a preset. */
static const char *chip_beside(const SweepFile *file, const char *name) {
    const char *path = path_beside(file->arena, name, file->path);
    return path_is_file(path) ? path : name;
}

static bool refuse_key(Arena *arena, const char *name, Error *error) {
    Text known = {arena};
    for (int i = 0; option_at(i); i++) {
        if (option_at(i)->is_sweep_setting)
            text_printf(&known, "%s, ", option_key(option_at(i)));
    }
    return error_set(error, ERROR_INPUT, "unknown key '%s' in [sweep], which takes %sand format",
                     name, text_string(&known));
}

static bool take_option(SweepFile *file, const char *name, const char *value, Error *error) {
    if (strcasecmp(name, "format") == 0) {
        return strtod(value, NULL) == FORMAT_VERSION ||
               error_set(error, ERROR_UNSUPPORTED,
                         "the file is in format %s, and this Vinci reads format %d; it may be from "
                         "a newer Vinci",
                         value, FORMAT_VERSION);
    }
    const Option *row = option_named(name);
    if (!row || !row->is_sweep_setting)
        return refuse_key(file->arena, name, error);
    VinciOption option = row->info.option;
    if (settings_were_given(&file->users, option))
        return true;
    if (option == VINCI_OPTION_CHIP) {
        value = chip_beside(file, value);
        if (!chip_load(value, &(Chip){0}, error))
            return false;
    }
    return settings_apply(file->arena, &file->sweep->settings, option, value, error) ||
           error_at(error, "%s", name);
}

static bool take_change(SweepFile *file, const char *name, const char *value, Error *error) {
    const char *change = arena_printf(file->arena, "%s=%s", name, value);
    vec_push(file->arena, &file->chip_changes, change);
    return chip_set(&(Chip){0}, change, error);
}

static bool take_axis(SweepFile *file, const char *name, const char *value, Error *error) {
    if (!sweep_add_axis(file->arena, file->sweep, name, value, error))
        return false;
    const SweepAxis *axis = &file->sweep->axes.items[file->sweep->axes.count - 1];
    for (int i = 0; axis->key.kind == KEY_CHIP && i < axis->values.count; i++) {
        axis->values.items[i].text = chip_beside(file, axis->values.items[i].text);
        if (!chip_load(axis->values.items[i].text, &(Chip){0}, error))
            return false;
    }
    return true;
}

static bool take_derivation(SweepFile *file, const IniEntry *entry, const char *name,
                            const char *formula, Error *error) {
    Sweep *sweep = file->sweep;
    if (!sweep_add_derivation(file->arena, sweep, name, formula, error))
        return false;
    sweep->derivations.items[sweep->derivations.count - 1].place =
        arena_printf(file->arena, "%s:%d", file->path, entry->line);
    return true;
}

static SweepWorkload *find_workload(SweepFile *file, const char *name) {
    Sweep *sweep = file->sweep;
    for (int i = file->first_workload; i < sweep->workloads.count; i++) {
        if (strcmp(sweep->workloads.items[i].name, name) == 0)
            return &sweep->workloads.items[i];
    }
    vec_push(file->arena, &sweep->workloads, (SweepWorkload){name, .weight = 1});
    return &sweep->workloads.items[sweep->workloads.count - 1];
}

static bool take_workload(SweepFile *file, const char *title, const IniEntry *entry,
                          const char *value, Error *error) {
    title += strspn(title, " \t.:");
    SweepWorkload *workload = find_workload(file, sweep_trimmed(file->arena, title, strlen(title)));
    bool is_file = strcasecmp(entry->name, "file") == 0;
    if (!is_file && strcasecmp(entry->name, "expression") != 0)
        return sweep_set_for_workload(file->arena, workload, entry->name, value, error);
    if (workload->place)
        return error_set(error, ERROR_INPUT,
                         "[workload %s] already has a file or an expression, at %s", workload->name,
                         workload->place);
    workload->source = is_file ? (Source){.path = path_beside(file->arena, value, file->path)}
                               : (Source){.expression = value};
    workload->place = arena_printf(file->arena, "%s:%d", file->path, entry->line);
    if (workload_kind(workload->source) == WORKLOAD_KERNEL)
        return error_set(error, ERROR_INPUT,
                         "%s is native code, which no file may start; name it on the command line",
                         value);
    return !is_file || path_is_file(workload_file(file->arena, workload->source)) ||
           error_set(error, ERROR_INPUT, "%s: cannot read: there is no such file",
                     workload->source.path);
}

static bool check_not_repeated(SweepFile *file, const IniEntry *entry, Error *error) {
    const char *key = arena_printf(file->arena, "%s\n%s", entry->section, entry->name);
    const int *earlier = map_get(&file->lines, key);
    map_put(file->arena, &file->lines, key, arena_copy(file->arena, &entry->line, sizeof(int)));
    return !earlier || strcasecmp(entry->name, "shape") == 0 ||
           error_set(error, ERROR_INPUT, "%s was already set on line %d", entry->name, *earlier);
}

static bool take_entry(void *user, const IniEntry *entry, Error *error) {
    SweepFile *file = user;
    const char *section = entry->section;
    const char *name = arena_string(file->arena, entry->name, strlen(entry->name));
    const char *value = sweep_trimmed(file->arena, entry->value, strlen(entry->value));
    if (!check_not_repeated(file, entry, error))
        return false;
    if (!*section || strcasecmp(section, "sweep") == 0)
        return take_option(file, name, value, error);
    if (strcasecmp(section, "set") == 0)
        return take_change(file, name, value, error);
    if (strcasecmp(section, "vary") == 0)
        return take_axis(file, name, value, error);
    if (strcasecmp(section, "derive") == 0)
        return take_derivation(file, entry, name, value, error);
    if (strncasecmp(section, WORKLOAD_SECTION, strlen(WORKLOAD_SECTION)) == 0)
        return take_workload(file, section + strlen(WORKLOAD_SECTION), entry, value, error);
    return error_set(error, ERROR_INPUT,
                     "unknown section [%s]; a sweep file has [sweep], [set], [vary], [derive] and "
                     "[workload NAME], and a chip file goes after --chip",
                     section);
}

bool sweep_read_file(Arena *arena, const char *path, Sweep *sweep, Error *error) {
    SweepFile file = {arena, path, sweep, sweep->settings,
                      .first_workload = sweep->workloads.count};
    size_t bytes;
    const char *text = file_read(arena, path, &bytes, error);
    if (!text)
        return false;
    if (strlen(text) != bytes)
        return error_set(error, ERROR_INPUT, "%s: not UTF-8 text; save a sweep file as UTF-8",
                         path);
    if (!ini_read(arena, text, path, take_entry, &file, error))
        return false;

    vec_append(arena, &file.chip_changes, &file.users.chip_changes);
    sweep->settings.chip_changes = file.chip_changes;
    for (int i = file.first_workload; i < sweep->workloads.count; i++) {
        SweepWorkload *workload = &sweep->workloads.items[i];
        const char *source = workload_name(workload->source);
        if (!source) {
            return error_set(error, ERROR_INPUT, "%s: [workload %s] has no file and no expression",
                             path, workload->name);
        }
        workload->name = *workload->name ? workload->name : source;
    }
    return true;
}
