/* The commands that move through the run. A move only changes the session's position in the trace,
 * unless it needs another core or a later part of the run, which are then recorded. */
#include "jobs/debug/session.h"

#include "base/numbers.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

static const Moment *moment_at(const Session *session, int index) {
    return &session->recording.moments.items[index];
}

static bool is_moment(const Session *session, int index) {
    return index >= 0 && index < session->recording.moments.count;
}

static void go_to_cycle(Session *session, int64_t cycle) {
    const Recording *recording = &session->recording;
    session->cycle = min_i64(max_i64(cycle, recording->first_cycle), recording->last_cycle);
    session->stop = NULL;
    session->moment = -1;
    while (is_moment(session, session->moment + 1) &&
           moment_at(session, session->moment + 1)->cycle <= session->cycle)
        session->moment++;
}

static void go_to_moment(Session *session, int index) {
    session->moment = index;
    session->cycle = moment_at(session, index)->cycle;
    session->stop = moment_at(session, index)->entry;
    if (replay_follows(&session->recording, session->stop->core))
        session->core = session->stop->core;
}

bool session_follow(Session *session, int core, int64_t first_cycle) {
    const Chip *chip = &session->program->chip;
    Recording *recording = &session->recording;
    *recording = (Recording){session->program, recording->options, {core, core}, first_cycle};
    if (core >= chip->core_count && chip->vector_cores > 0)
        recording->cores[0] = (int)((core - chip->core_count) / chip->vector_cores);
    else if (chip->vector_cores > 0)
        recording->cores[1] = (int)(chip->core_count + core * chip->vector_cores);
    arena_free(session->recording_arena);
    session->core = core;
    bool is_recorded = replay_record(session->recording_arena, recording, &session->error);
    go_to_cycle(session, session->cycle);
    session->has_quit |= !is_recorded;
    return is_recorded;
}

static void say_end(Session *session) {
    const Recording *recording = &session->recording;
    if (recording->is_cut_short) {
        say(session,
            "the record ends here, after %d instructions; `kernel NUMBER` starts it later\n",
            MOST_ENTRIES);
    } else if (recording->failure.kind != ERROR_NONE) {
        say(session, "the run fails: %s\n", session_plain(session, recording->failure.message));
        session->has_seen_failure = true;
    } else {
        say(session, "the run has ended\n");
    }
}

static void say_cycle(Session *session) {
    const Recording *recording = &session->recording;
    const TraceEntry *stop = session->stop;
    say(session, "cycle %" PRId64, session->cycle);
    if (stop) {
        say(session, ": %s %s %s %s\n", session_core_name(session, stop->core),
            isa_pipe_name(stop->pipe), has_ended(session, stop) ? "completes" : "starts",
            entry_text(session, stop));
    } else if (session->cycle == recording->last_cycle) {
        say(session, ": ");
        say_end(session);
    } else if (session->cycle == recording->first_cycle) {
        say(session, ": the start of the %s\n", session->cycle == 0 ? "run" : "record");
    } else {
        say(session, "\n");
    }
}

static bool go_to_edge(Session *session, int direction) {
    go_to_cycle(session, direction > 0 ? INT64_MAX : 0);
    if (direction < 0)
        session->moment = -1;
    say_cycle(session);
    return true;
}

/* Takes a count and a pipe, in either order. `work_only` skips scalar instructions and flags. */
static bool move_by_instructions(Session *session, bool work_only) {
    int direction = session->direction;
    int64_t count = 1;
    Pipe pipe = PIPE_ALL;
    bool has_pipe = word_pipe(session, &pipe);
    if (word_is_number(session) && !word_number(session, "a count", 1, INT_MAX, &count))
        return false;
    if (!has_pipe)
        word_pipe(session, &pipe);
    if (word_peek(session))
        return word_expected(session, "a count or a pipe");

    int first = session->moment + (direction > 0 || session->stop ? direction : 0);
    for (int i = first; is_moment(session, i); i += direction) {
        const TraceEntry *entry = moment_at(session, i)->entry;
        if (moment_at(session, i)->is_end || !replay_follows(&session->recording, entry->core) ||
            (pipe != PIPE_ALL && entry->pipe != pipe) ||
            (work_only && entry->insn->opcode <= OP_WAIT_FLAG_DEV) || --count > 0)
            continue;
        go_to_moment(session, i);
        say_cycle(session);
        return true;
    }
    return go_to_edge(session, direction);
}

bool debug_step(Session *session) {
    return move_by_instructions(session, false);
}

bool debug_next(Session *session) {
    return move_by_instructions(session, true);
}

bool debug_finish(Session *session) {
    if (!session->stop)
        return refuse(session, "no instruction is selected; `step` to one first");
    if (!is_moment(session, session->stop->end_moment))
        return go_to_edge(session, 1);
    go_to_moment(session, session->stop->end_moment);
    say_cycle(session);
    return true;
}

bool debug_cycle(Session *session) {
    const int64_t most = INT64_C(1) << 52;
    int64_t count = 1;
    if ((word_peek(session) && !word_number(session, "a count", -most, most, &count)) ||
        !words_end(session))
        return false;
    go_to_cycle(session, session->cycle + count);
    say_cycle(session);
    return true;
}

bool debug_goto(Session *session) {
    int64_t cycle = INT64_MAX;
    if ((!word_is(session, "end") && !word_number(session, "a cycle", 0, INT64_MAX, &cycle)) ||
        !words_end(session))
        return false;
    go_to_cycle(session, cycle);
    say_cycle(session);
    return true;
}

/* This function and the next return a breakpoint's index, or -1. */
static int breakpoint_at(Session *session, const Moment *moment) {
    for (int i = 0; i < session->breakpoints.count; i++) {
        if (breakpoint_matches(session, &session->breakpoints.items[i], moment))
            return i;
    }
    return -1;
}

static int nearest_cycle_breakpoint(const Session *session, int direction, int64_t limit) {
    int nearest = -1;
    for (int i = 0; i < session->breakpoints.count; i++) {
        const Breakpoint *breakpoint = &session->breakpoints.items[i];
        if (breakpoint->description && breakpoint->kind == BREAK_CYCLE &&
            (breakpoint->number - session->cycle) * direction > 0 &&
            (limit - breakpoint->number) * direction > 0) {
            nearest = i;
            limit = breakpoint->number;
        }
    }
    return nearest;
}

bool debug_continue(Session *session) {
    int direction = session->direction;
    int at = session->moment + (direction > 0 || session->stop ? direction : 0);
    int matched = -1;
    for (; is_moment(session, at); at += direction) {
        matched = breakpoint_at(session, moment_at(session, at));
        if (matched >= 0)
            break;
    }
    /* A breakpoint at a cycle stops after all the moments of that cycle. */
    int64_t limit = direction > 0 ? session->recording.last_cycle + 1 : -1;
    if (is_moment(session, at))
        limit = moment_at(session, at)->cycle - (direction < 0);

    int found = nearest_cycle_breakpoint(session, direction, limit);
    if (found >= 0) {
        go_to_cycle(session, session->breakpoints.items[found].number);
    } else if (is_moment(session, at)) {
        found = matched;
        go_to_moment(session, at);
    } else {
        return go_to_edge(session, direction);
    }
    say(session, "breakpoint %d, ", found + 1);
    say_cycle(session);
    return true;
}

/* A trace that was cut short lacks the later tasks. A trace that follows no core lists them all. */
static bool read_task_run(Session *session, TaskRun *task_run) {
    const Recording *recording = &session->recording;
    Recording empty = {session->program, recording->options, .first_cycle = NEVER};
    if (recording->is_cut_short) {
        if (!replay_record(session->scratch, &empty, &session->error))
            return false;
        recording = &empty;
    }
    int64_t number = 0;
    for (int i = recording->task_runs.count - 1; word_peek(session) && i >= 0; i--) {
        if (strcmp(recording->task_runs.items[i].name, word_peek(session)) == 0)
            number = i + 1;
    }
    if (number > 0)
        session->next_word++;
    else if (!word_number(session, "a kernel's name or number", 1, recording->task_runs.count,
                          &number))
        return false;
    *task_run = recording->task_runs.items[number - 1];
    return task_run->start_cycle != NEVER ||
           refuse(session, "the run never reaches kernel %" PRId64, number);
}

bool debug_kernel(Session *session) {
    const Recording *recording = &session->recording;
    TaskRun task_run;
    if (!read_task_run(session, &task_run) || !words_end(session))
        return false;
    int core = task_run.first_core >= 0 ? task_run.first_core : session->core;
    bool is_partial = recording->is_cut_short || recording->first_cycle > 0;
    if ((is_partial || !replay_follows(recording, core)) &&
        !session_follow(session, core, is_partial ? task_run.start_cycle : 0))
        return false;
    session->core = core;
    go_to_cycle(session, task_run.start_cycle);
    return debug_where(session);
}

bool debug_core(Session *session) {
    const Chip *chip = &session->program->chip;
    for (int core = 0; core < core_total(chip); core++) {
        if (!word_is(session, session_core_name(session, core)))
            continue;
        if (!words_end(session) || (!replay_follows(&session->recording, core) &&
                                    !session_follow(session, core, session->recording.first_cycle)))
            return false;
        session->core = core;
        session->stop = NULL;
        return debug_where(session);
    }
    return word_expected(session, arena_printf(session->scratch, "a core, from aic0 to %s",
                                               session_core_name(session, core_total(chip) - 1)));
}

bool debug_where(Session *session) {
    say_cycle(session);
    for (int i = 0; i < session->recording.task_runs.count; i++) {
        const TaskRun *task_run = &session->recording.task_runs.items[i];
        if (task_run->start_cycle <= session->cycle && session->cycle < task_run->end_cycle)
            say(session, "  in kernel %d, %s\n", i + 1, session_plain(session, task_run->name));
    }
    say(session, "  showing core %s\n", session_core_name(session, session->core));
    return true;
}
