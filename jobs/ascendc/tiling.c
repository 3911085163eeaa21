/* Finds the struct that `--arg tiling:` fills. It is the one that has the most of the given fields:
 * in the kernel's own source, or else in a header of the operator's host code. If none has any, a
 * struct is made from the fields. */
#include "base/file.h"
#include "jobs/ascendc/launch.h"
#include "jobs/context.h"

#include <math.h>
#include <string.h>

typedef struct {
    const char *type;
    const char *body;        /* its declarations, as text */
    const char *declaration; /* for the prelude, unless the source has the struct */
    int rank;                /* of candidates with as many fields, the highest is taken */
} Candidate;

typedef VEC(Candidate) Candidates;

/* Our own TCubeTiling counts if the kernel names it. A class with functions is the kernel itself,
 * unless its name says otherwise. */
static void list_in_source(Arena *arena, const Survey *survey, Candidates *candidates) {
    bool names_cube_tiling = survey_find(survey, 0, "TCubeTiling", true) >= 0;
    VEC_EACH (const Declared, declared, &survey->structs) {
        bool is_users = survey->tokens.items[declared->first - 1].is_users;
        if (!is_users && !(names_cube_tiling && strcmp(declared->name, "TCubeTiling") == 0))
            continue;
        Text body = {arena};
        for (int i = declared->first; i < declared->end; i++)
            text_printf(&body, "%.*s ", survey->tokens.items[i].length,
                        survey->tokens.items[i].start);
        const char *colon = strrchr(declared->name, ':');
        bool is_named = sounds_like_tiling(colon ? colon : declared->name);
        if (is_named || !strchr(text_string(&body), '('))
            vec_push(arena, candidates,
                     (Candidate){declared->name, text_string(&body), NULL, is_named ? 3 : 0});
    }
}

/* The rest of a host's header needs the toolkit, so only its structs and constants are taken. */
static void list_in_header(const Launch *launch, const char *path, Candidates *candidates) {
    static const char begin[] = "BEGIN_TILING_DATA_DEF(";
    Arena *arena = launch->arena;
    size_t bytes;
    char *rest = file_read(arena, path, &bytes, &(Error){0});
    const char *stem = path_base_name(launch->path);
    bool is_own = strncmp(path_base_name(path), stem, strcspn(stem, ".")) == 0;
    int first = candidates->count;
    Text kept = {arena};
    Text exported = {arena};
    Text body = {arena};
    const char *name = NULL;
    for (char *line; (line = strsep(&rest, "\n"));) {
        const char *start = line + strspn(line, " \t");
        if (text_starts_with(start, begin)) {
            name = text_trimmed(arena, start + strlen(begin), strcspn(start + strlen(begin), ")"));
            body = (Text){arena};
        }
        if (name || (text_starts_with(line, "const") && strchr(line, ';')) ||
            text_starts_with(start, "#define"))
            text_printf(&kept, "%s\n", line);
        text_printf(&body, "%s\n", line);
        if (!name || !strstr(start, "END_TILING_DATA_DEF"))
            continue;
        text_printf(&kept, ";\n");
        text_printf(&exported, "using optiling::%s;\n", name);
        vec_push(arena, candidates, (Candidate){name, text_string(&body), NULL, 1 + is_own});
        name = NULL;
    }
    for (int i = first; i < candidates->count; i++)
        candidates->items[i].declaration = arena_printf(
            arena, "#include <register/tilingdata_base.h>\nnamespace optiling {\n%s}\n%s",
            text_string(&kept), text_string(&exported));
}

/* The member of the struct itself that a field such as "cube.M" or "shape[0]" lies in. */
static const char *member_of(Arena *arena, const NamedNumber *field) {
    return arena_string(arena, field->name, strcspn(field->name, ".["));
}

static const Candidate *find_best(Arena *arena, const Candidates *candidates,
                                  const KernelArgument *argument) {
    const Candidate *best = NULL;
    int best_count = 0;
    VEC_EACH (const Candidate, candidate, candidates) {
        int count = 0;
        VEC_EACH (const NamedNumber, field, &argument->fields)
            count += text_has_name(candidate->body, member_of(arena, field));
        bool has_all = count == argument->fields.count;
        bool suits = candidate->rank > 0 ? count > 0 || has_all : count > 0 && has_all;
        if (suits && (!best || count > best_count ||
                      (count == best_count && candidate->rank > best->rank))) {
            best = candidate;
            best_count = count;
        }
    }
    return best;
}

static const char *declare_struct(Launch *launch, const KernelArgument *argument) {
    Text members = {launch->arena};
    VEC_EACH (const NamedNumber, field, &argument->fields) {
        long double value = field->value;
        const char *type = value != floorl(value)                    ? "float"
                           : value < INT32_MIN || value > UINT32_MAX ? "int64_t"
                           : value < 0                               ? "int32_t"
                                                                     : "uint32_t";
        text_printf(&members, " %s %s;", type, field->name);
    }
    const char *name = arena_printf(launch->arena, "GivenTiling%d", argument->tensor);
    launch->prelude = arena_printf(launch->arena, "%sstruct %s {%s };\n", launch->prelude, name,
                                   text_string(&members));
    launch_notice(launch, "no struct has the tiling's fields, so they are laid out as {%.600s }",
                  text_string(&members));
    return name;
}

static bool find_type(Launch *launch, const Candidates *candidates, KernelArgument *argument) {
    const Candidate *best = find_best(launch->arena, candidates, argument);
    if (!best) {
        argument->tiling_type = declare_struct(launch, argument);
        return true;
    }
    VEC_EACH (const NamedNumber, field, &argument->fields) {
        if (!text_has_name(best->body, member_of(launch->arena, field)))
            return error_set(launch->error, ERROR_INPUT, "the tiling struct %s has no field %.80s",
                             best->type, field->name);
    }
    if (best->declaration && !strstr(launch->prelude, best->declaration))
        launch->prelude = arena_printf(launch->arena, "%s%s", launch->prelude, best->declaration);
    argument->tiling_type = best->type;
    return true;
}

bool tiling_find_types(Launch *launch, const Survey *survey, const char **usual) {
    Candidates candidates = {0};
    list_in_source(launch->arena, survey, &candidates);
    Strings headers = sources_tiling_headers(launch->arena, launch->settings, launch->path);
    for (int i = 0; i < headers.count; i++)
        list_in_header(launch, headers.items[i], &candidates);
    *usual = NULL;
    VEC_EACH (KernelArgument, argument, &launch->arguments) {
        if (argument->kind != ARGUMENT_TILING)
            continue;
        if (!find_type(launch, &candidates, argument))
            return false;
        *usual = argument->tiling_type;
    }
    if (*usual || survey_find(survey, 0, "VINCI_TILING", true) < 0)
        return true;
    /* The tiling data then come as the bytes of an input. */
    KernelArgument no_fields = {ARGUMENT_TILING};
    if (!find_best(launch->arena, &candidates, &no_fields))
        return error_set(launch->error, ERROR_INPUT,
                         "GET_TILING_DATA needs --arg tiling:FIELD=VALUE,...");
    bool is_found = find_type(launch, &candidates, &no_fields);
    *usual = no_fields.tiling_type;
    return is_found;
}
