/* Holds the layers of the design against the #include lines of every source file. */
#include "base/numbers.h"

#include <criterion/criterion.h>
#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

enum {
    MAX_DEPENDENCIES = 5
};

/* A folder may include its own headers, its dependencies', and whatever those may. A dependency
 * that names one header brings nothing else with it, unless that header has a row too. The first
 * row that matches a file is its own. */
typedef struct {
    const char *folder;
    const char *dependencies[MAX_DEPENDENCIES];
} Layer;

static const Layer layers[] = {
    {"base/", {NULL}},
    {"configs/", {"base/"}},
    {"isa/", {"configs/"}},
    {"memhier/", {"configs/"}},
    {"sim/", {"isa/", "memhier/"}},
    {"compiler/options.h", {"isa/", "compiler/optimisations.def"}},
    {"compiler/vendor/", {"compiler/options.h", "compiler/optimisations.def"}},
    {"compiler/graph/", {"compiler/vendor/"}},
    {"compiler/front/", {"compiler/graph/"}},
    {"compiler/kernel/", {"compiler/graph/"}},
    {"compiler/schedule/", {"compiler/kernel/"}},
    {"compiler/tile/", {"compiler/schedule/"}},
    {"compiler/", {"isa/"}},
    {"traces/", {"isa/", "sim/observer.h"}},
    {"jobs/", {"compiler/", "sim/", "traces/", "api/vinci.h", "api/ascendc/vinci/wire.h"}},
    {"api/", {"jobs/"}},
    {"cli/", {"api/vinci.h"}},
    {"web/", {"cli/", "traces/"}},
};

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool folder_reaches(const char *folder, const char *header) {
    if (starts_with(header, folder))
        return true;
    for (int i = 0; i < COUNT_OF(layers); i++) {
        if (strcmp(layers[i].folder, folder) != 0)
            continue;
        for (int d = 0; d < MAX_DEPENDENCIES && layers[i].dependencies[d]; d++) {
            if (folder_reaches(layers[i].dependencies[d], header))
                return true;
        }
    }
    return false;
}

static bool may_include(const char *file, const char *header) {
    if (strcmp(file, "api/vinci.h") == 0) /* it is installed alone, with the rows written out */
        return strcmp(header, "../jobs/options.def") == 0;
    if (starts_with(file, "api/ascendc/")) /* so is this folder, for users' kernels */
        return !strchr(header, '/') || starts_with(header, "vinci/");
    if (strstr(header, ".."))
        return false;
    if (starts_with(file, "base/") && starts_with(header, "base/hostops/"))
        return starts_with(file, "base/hostops/");
    for (int i = 0; i < COUNT_OF(layers); i++) {
        if (starts_with(file, layers[i].folder))
            return folder_reaches(layers[i].folder, header);
    }
    return false;
}

static int check_file(const char *path) {
    FILE *file = fopen(path, "r");
    cr_assert_not_null(file, "cannot read %s", path);
    int includes = 0;
    char line[512];
    char header[256];
    while (fgets(line, sizeof line, file)) {
        if (sscanf(line, " # include \"%255[^\"]\"", header) != 1)
            continue;
        cr_expect(may_include(path, header), "%s may not include %s", path, header);
        includes++;
    }
    fclose(file);
    return includes;
}

/* Returns how many #include lines it checked. */
static int check_folder(const char *folder) {
    DIR *entries = opendir(folder);
    cr_assert_not_null(entries, "cannot list %s", folder);
    int includes = 0;
    for (const struct dirent *entry = readdir(entries); entry; entry = readdir(entries)) {
        if (entry->d_name[0] == '.')
            continue;
        char path[PATH_MAX];
        int length = snprintf(path, sizeof path - 1, "%s%s", folder, entry->d_name);
        struct stat status;
        cr_assert_eq(stat(path, &status), 0);
        if (S_ISDIR(status.st_mode)) {
            memcpy(path + length, "/", 2);
            includes += check_folder(path);
        } else {
            includes += check_file(path);
        }
    }
    closedir(entries);
    return includes;
}

Test(includes, follow_the_layers) {
    int includes = 0;
    for (int i = 0; i < COUNT_OF(layers); i++) {
        bool is_at_top = strchr(layers[i].folder, '/')[1] == '\0';
        includes += is_at_top ? check_folder(layers[i].folder) : 0;
    }
    cr_assert_gt(includes, 0);
}

Test(includes, the_rule_keeps_the_halves_apart) {
    cr_assert(may_include("sim/core.c", "base/arena.h"));
    cr_assert(may_include("traces/record.c", "sim/observer.h"));
    cr_assert_not(may_include("traces/record.c", "sim/device.h"));
    cr_assert_not(may_include("compiler/tile/emit/emit.c", "sim/device.h"));
    cr_assert_not(may_include("sim/core.c", "compiler/compiler.h"));
    cr_assert_not(may_include("sim/core.c", "sim/../compiler/compiler.h"));
    cr_assert(may_include("compiler/tile/route.c", "compiler/kernel/plan/plan.h"));
    cr_assert_not(may_include("compiler/kernel/propose/map.c", "compiler/schedule/family.h"));
    cr_assert_not(may_include("compiler/schedule/family.c", "compiler/tile/passes.h"));
    cr_assert_not(may_include("compiler/kernel/propose/map.c", "compiler/front/frontend.h"));
    cr_assert_not(may_include("compiler/front/load.c", "compiler/kernel/plan/plan.h"));
    cr_assert_not(may_include("compiler/graph/edit.c", "compiler/compiler.h"));
    cr_assert_not(may_include("cli/run.c", "base/arena.h"));
    cr_assert_not(may_include("base/text.c", "base/hostops/hostops.h"));
}
