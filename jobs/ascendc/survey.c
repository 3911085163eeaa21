/* Reads just enough of a preprocessed C++ source to find its kernels and its structs. It splits the
 * text into words and single marks, and follows namespaces by their braces. */
#include "jobs/ascendc/launch.h"

#include <ctype.h>
#include <string.h>

static const char *end_of_token(const char *at) {
    if (text_is_name_part(*at)) {
        bool is_number = isdigit((unsigned char)*at);
        while (text_is_name_part(*at) || (is_number && *at == '\''))
            at++;
        return at;
    }
    if (*at != '"' && *at != '\'')
        return at + 1;
    char quote = *at++;
    while (*at && *at != quote && *at != '\n')
        at += at[0] == '\\' && at[1] ? 2 : 1;
    return at + (*at == quote);
}

/* A line marker is `# LINE "FILE" FLAGS`, where the flag 3 marks a system header. */
static void read_marker(Arena *arena, const char *start, size_t length, const char *own_folder,
                        bool *is_users) {
    ArenaMark mark = arena_mark(arena);
    const char *line = arena_string(arena, start, length);
    const char *last_quote = strrchr(line, '"');
    if (last_quote && isdigit((unsigned char)line[strspn(line, "# ")]))
        *is_users = !strchr(last_quote, '3') && !strstr(line, own_folder);
    arena_rewind(arena, mark);
}

static void split_tokens(Arena *arena, Survey *survey, const char *own_folder) {
    bool is_users = false;
    for (const char *at = survey->text; *at;) {
        if (*at == '#' && (at == survey->text || at[-1] == '\n')) {
            size_t length = strcspn(at, "\n");
            read_marker(arena, at, length, own_folder, &is_users);
            at += length;
        } else if (isspace((unsigned char)*at)) {
            at++;
        } else {
            const char *end = end_of_token(at);
            vec_push(arena, &survey->tokens, (SourceToken){at, (int)(end - at), is_users});
            at = end;
        }
    }
}

bool token_is(const Survey *survey, int index, const char *word) {
    if (index < 0 || index >= survey->tokens.count)
        return false;
    const SourceToken *token = &survey->tokens.items[index];
    return strncmp(token->start, word, (size_t)token->length) == 0 && !word[token->length];
}

static bool is_word(const Survey *survey, int index) {
    return index < survey->tokens.count && text_is_name_part(survey->tokens.items[index].start[0]);
}

static const char *token_text(Arena *arena, const Survey *survey, int index) {
    const SourceToken *token = &survey->tokens.items[index];
    return arena_string(arena, token->start, (size_t)token->length);
}

/* The bracket that closes the one at `open`, or the last token. */
static int closing(const Survey *survey, int open) {
    int depth = 0;
    for (int i = open; i < survey->tokens.count; i++) {
        char c = survey->tokens.items[i].start[0];
        depth += (c == '(' || c == '{') - (c == ')' || c == '}');
        if (depth == 0)
            return i;
    }
    return survey->tokens.count - 1;
}

static void add_kernel(Arena *arena, Survey *survey, int mark, const char *scope) {
    int open = mark;
    while (open < survey->tokens.count && !token_is(survey, open, "("))
        open = token_is(survey, open, "__attribute__") ? closing(survey, open + 1) + 1 : open + 1;
    if (open >= survey->tokens.count || !token_is(survey, closing(survey, open) + 1, "{"))
        return;
    const char *name = arena_printf(arena, "%s%s", scope, token_text(arena, survey, open - 1));
    vec_push(arena, &survey->kernels,
             (Declared){name, open + 1, closing(survey, open), token_is(survey, mark - 1, ">")});
}

static void add_struct(Arena *arena, Survey *survey, int keyword, const char *scope) {
    int name = keyword + 1;
    while (token_is(survey, name + 1, "(")) /* alignas, or an attribute */
        name = closing(survey, name + 1) + 1;
    bool is_unnamed = token_is(survey, name, "{");
    int open = is_unnamed ? name : name + 1;
    if (token_is(survey, keyword - 1, ">") || token_is(survey, keyword - 1, "enum") ||
        !token_is(survey, open, "{"))
        return;
    int end = closing(survey, open);
    name = is_unnamed ? end + 1 : name;
    if (is_word(survey, name))
        vec_push(arena, &survey->structs,
                 (Declared){arena_printf(arena, "%s%s", scope, token_text(arena, survey, name)),
                            open + 1, end});
}

/* Looks at the declarations from `first` to below `end`, and into their namespaces. */
static void read_scope(Arena *arena, Survey *survey, int first, int end, const char *scope,
                       int depth) {
    for (int i = first; i < end; i++) {
        if (token_is(survey, i, "vinci_kernel_mark"))
            add_kernel(arena, survey, i, scope);
        if (token_is(survey, i, "struct") || token_is(survey, i, "class"))
            add_struct(arena, survey, i, scope);
        if (!token_is(survey, i, "{"))
            continue;
        int start = i - 1;
        while (start > first && !token_is(survey, start, "namespace") &&
               (is_word(survey, start) || token_is(survey, start, ":")))
            start--;
        bool is_namespace = token_is(survey, start, "namespace");
        Text inner = {arena};
        text_printf(&inner, "%s", scope);
        for (int part = start + 1; is_namespace && part < i; part++)
            text_printf(&inner, "%s%s", token_text(arena, survey, part), part == i - 1 ? "::" : "");
        int close = closing(survey, i);
        if ((is_namespace || token_is(survey, i - 2, "extern")) && depth < DEEPEST_NESTING)
            read_scope(arena, survey, i + 1, close, text_string(&inner), depth + 1);
        i = close;
    }
}

Survey survey_text(Arena *arena, char *text, const char *own_folder) {
    Survey survey = {text};
    split_tokens(arena, &survey, own_folder);
    read_scope(arena, &survey, 0, survey.tokens.count, "", 0);
    return survey;
}

int survey_find(const Survey *survey, int first, const char *prefix, bool is_whole) {
    for (int i = first; i < survey->tokens.count; i++) {
        const SourceToken *token = &survey->tokens.items[i];
        if (token->is_users &&
            (is_whole ? token_is(survey, i, prefix) : text_starts_with(token->start, prefix)))
            return i;
    }
    return -1;
}

int survey_parameters(Arena *arena, const Survey *survey, const Declared *kernel,
                      Parameter **parameters) {
    VEC(Parameter) found = {0};
    Parameter next = {""};
    int depth = 0;
    bool is_empty = kernel->first + token_is(survey, kernel->first, "void") == kernel->end;
    for (int i = kernel->first; i <= kernel->end && !is_empty; i++) {
        char c = survey->tokens.items[i].start[0];
        if (i == kernel->end || (c == ',' && depth == 0)) {
            vec_push(arena, &found, next);
            next = (Parameter){""};
        }
        depth += (c == '<' || c == '(') - (c == '>' || c == ')');
        next.is_pointer |= c == '*';
        if (is_word(survey, i) && depth == 0)
            next.name = token_text(arena, survey, i);
    }
    *parameters = found.items;
    return found.count;
}

static bool is_triple(const Survey *survey, int index, const char *mark) {
    return token_is(survey, index, mark) && token_is(survey, index + 1, mark) &&
           token_is(survey, index + 2, mark);
}

static void blank(const Survey *survey, int first, int last) {
    for (int i = first; i <= last && i < survey->tokens.count; i++) {
        const SourceToken *token = &survey->tokens.items[i];
        memset(survey->text + (token->start - survey->text), ' ', (size_t)token->length);
    }
}

void survey_blank_extensions(const Survey *survey) {
    for (int i = 1; i < survey->tokens.count; i++) {
        if (token_is(survey, i, "aicore") && token_is(survey, i - 1, "[") &&
            token_is(survey, i + 1, "]"))
            blank(survey, i - 1, i + 1);
        if (!is_triple(survey, i, "<") || token_is(survey, i - 1, "operator"))
            continue;
        int close = i;
        while (close < survey->tokens.count &&
               !(is_triple(survey, close, ">") && token_is(survey, close + 3, "(")))
            close++;
        if (close < survey->tokens.count)
            blank(survey, i, close + 2);
    }
}
