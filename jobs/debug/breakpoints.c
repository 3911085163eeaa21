/* Setting and matching breakpoints. A breakpoint is a test on a moment of the recorded trace, so it
 * works in both directions. */
#include "jobs/debug/session.h"

#include "sim/check/check.h"

#include <inttypes.h>
#include <strings.h>

static bool writes_extent(const TraceEntry *entry, Extent extent) {
    Opcode opcode = entry->insn->opcode;
    if ((opcode <= OP_WAIT_FLAG_DEV && opcode != OP_ST_UB && opcode != OP_ST_GM) ||
        (extent.space != SPACE_GM && entry->core != extent.core))
        return false;
    Access watched = {extent.space, ACCESS_READ, extent.address, extent.bytes, {{1}, {1}, {1}}};
    Access accesses[ISA_MAX_ACCESSES];
    for (int i = isa_accesses(entry->insn, accesses) - 1; i >= 0; i--) {
        if (accesses[i].kind != ACCESS_READ && accesses[i].space == extent.space &&
            accesses_overlap(&accesses[i], &watched))
            return true;
    }
    return false;
}

static bool changes_flag(const TraceEntry *entry, const Breakpoint *breakpoint) {
    const int64_t *operand = entry->insn->operand;
    return isa_is_flag(entry->insn->opcode) &&
           (breakpoint->from == PIPE_ALL || operand[FLAG_FROM] == breakpoint->from) &&
           (breakpoint->to == PIPE_ALL || operand[FLAG_TO] == breakpoint->to) &&
           (breakpoint->number < 0 || operand[FLAG_ID] == breakpoint->number);
}

static bool is_reached(const Session *session, const Breakpoint *breakpoint, const Moment *moment) {
    const TraceEntry *entry = moment->entry;
    bool starts_here = !moment->is_end && replay_follows(&session->recording, entry->core);
    if (!breakpoint->description)
        return false;
    switch (breakpoint->kind) {
    case BREAK_LINE:
        return starts_here && entry->code->items[entry->index].line == breakpoint->number;
    case BREAK_PC:
        return starts_here && entry->index == breakpoint->number;
    case BREAK_FLAG:
        return moment->is_end && changes_flag(entry, breakpoint);
    case BREAK_WRITE:
        return moment->is_end && writes_extent(entry, breakpoint->extent);
    default:
        return false;
    }
}

/* A condition that cannot be computed stops the run too, so that no stop is missed unseen. */
bool breakpoint_matches(Session *session, const Breakpoint *breakpoint, const Moment *moment) {
    bool holds = is_reached(session, breakpoint, moment);
    if (!holds || !breakpoint->condition ||
        condition_evaluate(session, breakpoint->condition, moment, &holds))
        return holds;
    say(session, "the condition fails: %s\n", session_plain(session, session->error.message));
    return true;
}

static bool has_argument(const Session *session) {
    return word_peek(session) && strcasecmp(word_peek(session), "if") != 0;
}

static bool read_condition(Session *session, Breakpoint *breakpoint) {
    if (breakpoint->kind == BREAK_CYCLE)
        return refuse(session, "a breakpoint at a cycle takes no condition");
    Text condition = {session->arena};
    for (; word_peek(session); session->next_word++)
        text_printf(&condition, " %s", word_peek(session));
    breakpoint->condition = text_string(&condition);
    breakpoint->description = arena_printf(session->arena, "%s if%s", breakpoint->description,
                                           session_plain(session, breakpoint->condition));
    return condition_evaluate(session, breakpoint->condition, NULL, &(bool){false});
}

static bool add(Session *session, Breakpoint breakpoint) {
    if (word_is(session, "if") ? !read_condition(session, &breakpoint) : !words_end(session))
        return false;
    vec_push(session->arena, &session->breakpoints, breakpoint);
    say(session, "breakpoint %d: %s\n", session->breakpoints.count, breakpoint.description);
    return true;
}

static bool code_has_line(const Code *code, int64_t line) {
    for (int i = 0; i < code->count; i++) {
        if (code->items[i].line == line)
            return true;
    }
    return false;
}

static bool program_has_line(const Program *program, int64_t line) {
    VEC_EACH (const Kernel, kernel, &program->kernels) {
        if (code_has_line(&kernel->cube, line) || code_has_line(&kernel->vector, line))
            return true;
    }
    return false;
}

static bool break_at_number(Session *session, BreakKind kind, const char *name) {
    Breakpoint breakpoint = {kind};
    if (!word_number(session, "a number", kind == BREAK_LINE, INT64_C(1) << 52, &breakpoint.number))
        return false;
    if (kind == BREAK_LINE && !program_has_line(session->program, breakpoint.number)) {
        return refuse(session,
                      "no instruction comes from line %" PRId64
                      "; `list` shows lines, and `break pc N` serves code that has none",
                      breakpoint.number);
    }
    breakpoint.description = arena_printf(session->arena, "%s %" PRId64, name, breakpoint.number);
    return add(session, breakpoint);
}

static bool break_at_flag(Session *session) {
    Breakpoint breakpoint = {BREAK_FLAG, .number = -1, .from = PIPE_ALL, .to = PIPE_ALL};
    Text description = {session->arena};
    text_printf(&description, has_argument(session) ? "flag" : "any flag");
    if (has_argument(session)) {
        if (!word_pipe(session, &breakpoint.from) || !word_pipe(session, &breakpoint.to))
            return word_expected(session, "two pipes, such as mte2 vector");
        text_printf(&description, " %s to %s", isa_pipe_name(breakpoint.from),
                    isa_pipe_name(breakpoint.to));
    }
    if (has_argument(session)) {
        if (!word_number(session, "a flag's id", 0, session->program->chip.flag_ids - 1,
                         &breakpoint.number))
            return false;
        text_printf(&description, " %" PRId64, breakpoint.number);
    }
    breakpoint.description = text_string(&description);
    return add(session, breakpoint);
}

bool debug_watch(Session *session) {
    Place place;
    if (!word_place(session, &place))
        return false;
    Extent extent = place.extent;
    extent.bytes = place.tensor ? extent.bytes : 1;
    if (has_argument(session) &&
        !word_number(session, "a count of bytes", 1, place.extent.bytes, &extent.bytes))
        return false;
    const char *description = arena_printf(
        session->arena, "a write to bytes %" PRId64 " to %" PRId64 " of %s", extent.address,
        extent.address + extent.bytes - 1, isa_space_name(extent.space));
    return add(session, (Breakpoint){BREAK_WRITE, description, .extent = extent});
}

static bool list_breakpoints(Session *session) {
    for (int i = 0; i < session->breakpoints.count; i++) {
        if (session->breakpoints.items[i].description)
            say(session, "breakpoint %d: %s\n", i + 1, session->breakpoints.items[i].description);
    }
    if (session->output.length == 0)
        say(session, "no breakpoints\n");
    return true;
}

bool debug_break(Session *session) {
    if (!word_peek(session))
        return list_breakpoints(session);
    if (word_is(session, "line") || word_is_number(session))
        return break_at_number(session, BREAK_LINE, "line");
    if (word_is(session, "pc"))
        return break_at_number(session, BREAK_PC, "pc");
    if (word_is(session, "cycle"))
        return break_at_number(session, BREAK_CYCLE, "cycle");
    if (word_is(session, "flag"))
        return break_at_flag(session);
    if (word_is(session, "write"))
        return debug_watch(session);
    return word_expected(session, "line, pc, cycle, flag or write");
}

bool debug_delete(Session *session) {
    int64_t number = 0;
    if (word_peek(session) && session->breakpoints.count == 0)
        return refuse(session, "there are no breakpoints");
    if ((word_peek(session) &&
         !word_number(session, "a breakpoint's number", 1, session->breakpoints.count, &number)) ||
        !words_end(session))
        return false;
    for (int i = 0; i < session->breakpoints.count; i++) {
        if (number == 0 || number == i + 1)
            session->breakpoints.items[i].description = NULL;
    }
    return true;
}
