/* Runs the user's C++ compiler, with no shell, in a temporary folder that holds our headers. Of all
 * that the compiler says, only its first error is passed on. */
#include "base/file.h"
#include "jobs/ascendc/launch.h"
#include "jobs/context.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ;

const char *toolchain_path(const Launch *launch, const char *name) {
    return arena_printf(launch->arena, "%s/%s", launch->folder, name);
}

const char *toolchain_program(const Launch *launch, unsigned kind) {
    return toolchain_path(launch, kind == ON_CUBE_CORE ? "cube" : "vector");
}

static bool write_file(const Launch *launch, const char *name, const char *text) {
    const char *path = toolchain_path(launch, name);
    const char *folder = arena_string(launch->arena, path, (size_t)(strrchr(path, '/') - path));
    return path_make_folder(launch->arena, folder, launch->error) &&
           file_write(path, text, strlen(text), launch->error);
}

bool toolchain_open(Launch *launch) {
    const char *parent = getenv("TMPDIR");
    char *folder =
        arena_printf(launch->arena, "%s/vinci-XXXXXX", parent && *parent ? parent : "/tmp");
    if (!mkdtemp(folder))
        return error_set(launch->error, ERROR_SYSTEM, "cannot make %s: %s", folder,
                         strerror(errno));
    launch->folder = folder;
    for (const EmbeddedFile *file = ascendc_files; file->path; file++) {
        if (!write_file(launch, file->path, file->text))
            return false;
    }
    return true;
}

static void remove_tree(Arena *arena, const char *path) {
    if (unlink(path) == 0)
        return;
    Strings paths = {0};
    path_list_folder(arena, path, &paths, &(Error){0});
    for (int i = 0; i < paths.count; i++)
        remove_tree(arena, paths.items[i]);
    rmdir(path);
}

void toolchain_close(Launch *launch) {
    if (launch->folder)
        remove_tree(launch->arena, launch->folder);
}

/* The compiler's messages are read here, so they must be in plain English. */
static char **plain_environment(Arena *arena) {
    VEC(char *) variables = {0};
    vec_push(arena, &variables, "LC_ALL=C");
    for (char **variable = environ; *variable; variable++) {
        if (!text_starts_with(*variable, "LC_ALL="))
            vec_push(arena, &variables, *variable);
    }
    vec_push(arena, &variables, NULL);
    return variables.items;
}

bool toolchain_spawn(Launch *launch, Strings words, const char *output, int socket, pid_t *pid) {
    vec_push(launch->arena, &words, NULL);
    char **variables = plain_environment(launch->arena);
    posix_spawn_file_actions_t actions;
    int cause = posix_spawn_file_actions_init(&actions);
    if (cause == 0) {
        if (socket >= 0)
            posix_spawn_file_actions_adddup2(&actions, socket, WIRE_SOCKET);
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
        posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output,
                                         O_WRONLY | O_CREAT | O_APPEND, 0600);
        posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
        cause = posix_spawnp(pid, words.items[0], &actions, NULL, (char **)words.items, variables);
        posix_spawn_file_actions_destroy(&actions);
    }
    if (cause == ENOENT && socket < 0)
        return error_set(launch->error, ERROR_SYSTEM,
                         "Ascend C needs a C++ compiler, but %s is not on the PATH; install g++, "
                         "or name another in $CXX",
                         words.items[0]);
    return cause == 0 || error_set(launch->error, ERROR_SYSTEM, "cannot start %s: %s",
                                   words.items[0], strerror(cause));
}

static void add_words(Arena *arena, Strings *words, const char *text) {
    char *rest = arena_printf(arena, "%s", text);
    for (char *word; (word = strsep(&rest, " "));) {
        if (word[0])
            vec_push(arena, words, word);
    }
}

static Strings compiler_with(const Launch *launch, const char *flags) {
    Strings words = {0};
    add_words(launch->arena, &words, or_empty(getenv("CXX")));
    if (words.count == 0)
        add_words(launch->arena, &words, "c++");
    add_words(launch->arena, &words, flags);
    return words;
}

/* The name in the first quotes, without its namespaces or its arguments. */
static const char *quoted_name(Arena *arena, const char *text) {
    const char *start = text + strcspn(text, "'");
    start += *start == '\'';
    int depth = 0;
    for (const char *at = start; *at && *at != '\'' && (*at != '(' || depth > 0); at++) {
        depth += (*at == '<') - (*at == '>');
        start = *at == ':' && depth == 0 ? at + 1 : start;
    }
    return arena_string(arena, start, strcspn(start, "'(<"));
}

/* Rewords what gcc and clang say of a name or an overload that our header lacks. */
static const char *reword(Arena *arena, const char *cause) {
    static const struct {
        const char *phrase, *meaning;
        bool name_follows;
    } phrases[] = {
        {"is not a member of 'AscendC", "has no"},
        {"in namespace 'AscendC'", "has no"},
        {"was not declared in this scope", "has no"},
        {"there are no arguments to", "has no"},
        {"use of undeclared identifier", "has no"},
        {"does not name a type", "has no"},
        {"unknown type name", "has no"},
        {"no template named", "has no"},
        {"no matching function for call to", "has no form for these arguments of", true},
        {"no matching member function for call to", "has no form for these arguments of", true},
        {"has no member named", "has no", true},
        {"no member named", "has no", true},
    };
    for (int i = 0; i < COUNT_OF(phrases); i++) {
        const char *at = strstr(cause, phrases[i].phrase);
        if (!at)
            continue;
        const char *name = quoted_name(arena, phrases[i].name_follows ? at : cause);
        if (strstr(cause, "GivenTiling"))
            return arena_printf(arena, "--arg tiling: does not give the field %s", name);
        if (text_starts_with(name, "DTYPE_"))
            return arena_printf(arena, "no parameter gives %s its type; add -D%s=half, or the like",
                                name, name);
        if (!phrases[i].name_follows || strstr(cause, "AscendC::") || i < COUNT_OF(phrases) - 2)
            return arena_printf(arena, "Vinci's Ascend C %s %s", phrases[i].meaning, name);
    }
    return cause;
}

/* An error within our header is blamed on the user's line that led there, which gcc gives first. */
static bool fail_with_first_error(const Launch *launch, char *rest) {
    const char *caller = NULL;
    const char *last = "it gave no reason";
    for (char *line; (line = strsep(&rest, "\n"));) {
        last = line[0] ? line : last;
        char *required = strstr(line, ":   required from here");
        if (required)
            caller = arena_string(launch->arena, line, (size_t)(required - line));
        const char *undefined = strstr(line, "undefined reference to");
        if (undefined)
            return error_set(launch->error, ERROR_INPUT, "%.400s", undefined);
        char *cause = strstr(line, "error: ");
        if (!cause)
            continue;
        char *end = strstr(line, ": fatal error") ? strstr(line, ": fatal error") : cause - 2;
        const char *place = arena_string(launch->arena, line, (size_t)max_i64(end - line, 0));
        if (strstr(place, launch->folder))
            place = caller ? caller : launch->path;
        return error_set(launch->error, ERROR_INPUT, "%s: %.400s", place,
                         reword(launch->arena, cause + strlen("error: ")));
    }
    return error_set(launch->error, ERROR_INPUT, "the C++ compiler failed: %.400s", last);
}

/* Gives all that the compiler printed. */
static char *run_compiler(Launch *launch, Strings words, const char *input, const char *output) {
    const char *log = toolchain_path(launch, "log");
    vec_push(launch->arena, &words, input);
    vec_push(launch->arena, &words, "-o");
    vec_push(launch->arena, &words, output);
    unlink(log);
    pid_t pid;
    if (!toolchain_spawn(launch, words, log, -1, &pid))
        return NULL;
    int status = 0;
    while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    size_t bytes;
    char *said = file_read(launch->arena, log, &bytes, launch->error);
    return said && (status == 0 || fail_with_first_error(launch, said)) ? said : NULL;
}

/* A value from -D or from a sweep would silently lose to the source's own. */
static bool check_macros(const Launch *launch, const char *warnings) {
    for (int i = 0; i < launch->macros.count; i++) {
        const char *macro = launch->macros.items[i];
        int length = (int)strcspn(macro, "=");
        if (strstr(warnings, arena_printf(launch->arena, "\"%.*s\" redefined", length, macro)) ||
            strstr(warnings, arena_printf(launch->arena, "'%.*s' macro redefined", length, macro)))
            return error_set(launch->error, ERROR_INPUT,
                             "defines %.*s itself; put #ifndef around that line, so that %s counts",
                             length, macro, macro);
    }
    return true;
}

bool toolchain_preprocess(Launch *launch, unsigned kind, bool marks_kernels, Survey *survey) {
    Arena *arena = launch->arena;
    Strings words = compiler_with(launch, "-std=c++20 -E -Wfatal-errors -D__CCE_AICORE__=220 "
                                          "-D__NPU_ARCH__=2201 -Dmain=vinci_unused_main");
    add_words(arena, &words, kind & ON_CUBE_CORE ? "-D__DAV_C220_CUBE__" : "");
    add_words(arena, &words, kind & ON_VECTOR_CORE ? "-D__DAV_C220_VEC__" : "");
    add_words(arena, &words, marks_kernels ? "-DVINCI_SURVEY" : "");
    for (int i = 0; i < launch->macros.count; i++)
        vec_push(arena, &words, arena_printf(arena, "-D%s", launch->macros.items[i]));
    vec_push(arena, &words, arena_printf(arena, "-I%s", launch->folder));
    const Strings *folders = &launch->settings->include_folders;
    for (int i = 0; i < folders->count; i++)
        vec_push(arena, &words, arena_printf(arena, "-I%s", folders->items[i]));
    /* The header is not part of the prelude, since a kernel may define ASCENDC_CUBE_ONLY first. */
    vec_push(arena, &words, "-include");
    vec_push(arena, &words, toolchain_path(launch, "prelude.h"));
    const char *prelude = arena_printf(arena, "#include <vinci/launch.h>\n%s", launch->prelude);
    const char *source = launch->path[0] == '-' || launch->path[0] == '@'
                             ? arena_printf(arena, "./%s", launch->path)
                             : launch->path;
    const char *output = toolchain_path(launch, "source.ii");
    add_words(arena, &words, "-x c++");
    const char *warnings = write_file(launch, "prelude.h", prelude)
                               ? run_compiler(launch, words, source, output)
                               : NULL;
    size_t bytes;
    char *text = warnings && check_macros(launch, warnings)
                     ? file_read(arena, output, &bytes, launch->error)
                     : NULL;
    if (text)
        *survey = survey_text(arena, text, launch->folder);
    return text != NULL;
}

/* Unoptimised code compiles soonest, and keeps each of the kernel's accesses to GM. Host code that
 * shares the file is never called, so the linker drops it. */
bool toolchain_build(Launch *launch, unsigned kind, const char *text) {
    const char *object = toolchain_path(launch, "kernel.o");
    Strings compile = compiler_with(
        launch, "-std=c++20 -c -O0 -w -Wfatal-errors -fpermissive -Wno-narrowing -fsanitize=thread "
                "-fno-threadsafe-statics -fsigned-char -fwrapv -ffp-contract=off "
                "-ffunction-sections");
    Strings link = compiler_with(launch, "-O1 -w -fno-builtin -Wl,--gc-sections");
    vec_push(launch->arena, &link, object);
    add_words(launch->arena, &link, "-x c");
    return write_file(launch, "kernel.ii", text) &&
           run_compiler(launch, compile, toolchain_path(launch, "kernel.ii"), object) &&
           run_compiler(launch, link, toolchain_path(launch, "vinci/host.c"),
                        toolchain_program(launch, kind));
}
