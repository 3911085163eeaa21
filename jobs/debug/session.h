/* The state of a debugging session, and its commands. A command reads its own arguments with the
 * word_ functions, writes its answer with `say`, and fails with `refuse`. */
#ifndef JOBS_DEBUG_SESSION_H
#define JOBS_DEBUG_SESSION_H

#include "base/text.h"
#include "jobs/debug/replay.h"

typedef enum {
    BREAK_LINE,
    BREAK_PC,
    BREAK_CYCLE,
    BREAK_FLAG,
    BREAK_WRITE,
} BreakKind;

typedef struct {
    BreakKind kind;
    const char *description; /* NULL once it is deleted */
    int64_t number;          /* the line, the pc, the cycle, or the flag's id (-1 for any) */
    Pipe from, to;           /* PIPE_ALL for any */
    Extent extent;
    const char *condition; /* or NULL */
} Breakpoint;

typedef struct {
    Arena *arena;           /* lasts for the session */
    Arena *scratch;         /* freed after each command */
    Arena *recording_arena; /* freed when the run is recorded again */
    const Program *program;
    Recording recording;
    VEC(Breakpoint) breakpoints; /* numbered from 1 */

    int64_t cycle;
    int moment;             /* the index of the last moment that has happened, or -1 */
    const TraceEntry *stop; /* the instruction that the last move stopped at, or NULL */
    int core;               /* which of the followed cores the commands show */
    bool has_seen_failure, has_quit;

    VEC(const char *) words;
    int next_word;
    int direction; /* of the command: 1 forwards, or -1 backwards */
    Text output;
    Error error;
} Session;

typedef bool DebugAction(Session *session);

#define say(session, ...) text_printf(&(session)->output, __VA_ARGS__)
#define refuse(session, ...) error_set(&(session)->error, ERROR_INPUT, __VA_ARGS__)

static inline bool has_started(const Session *session, const TraceEntry *entry) {
    return entry->start_moment <= session->moment;
}

static inline bool has_ended(const Session *session, const TraceEntry *entry) {
    return entry->end_moment <= session->moment;
}

/* For users' text: control characters, which could command a terminal, become spaces. */
const char *session_plain(const Session *session, const char *text);

/* words.c */

/* Splits at spaces and commas outside double quotes, and drops a comment. */
bool words_split(Session *session, const char *line);
/* The next word, or NULL after the last. */
const char *word_peek(const Session *session);
/* These two consume the next word only if it matches. */
bool word_is(Session *session, const char *keyword);
bool word_pipe(Session *session, Pipe *pipe);
bool word_is_number(const Session *session);
/* A number, or a register's value. */
bool word_number(Session *session, const char *what, int64_t low, int64_t high, int64_t *value);
/* Fails, saying that the next word is not `what`. */
bool word_expected(Session *session, const char *what);
/* Fails if a word is left. */
bool words_end(Session *session);

typedef struct {
    Extent extent;               /* up to the end of its tensor or its scratchpad */
    const ProgramTensor *tensor; /* NULL unless the place was given by a name */
} Place;

/* Reads "TENSOR" or "SPACE [ADDRESS]". */
bool word_place(Session *session, Place *place);

/* places.c */

/* Finds a tensor, or a buffer of the entry's kernel; without an entry, of the present kernel. */
bool session_find_place(const Session *session, const char *name, const TraceEntry *entry,
                        Place *place);
DebugAction debug_buffers;

/* condition.c */

/* Without a moment, this only checks the condition. */
bool condition_evaluate(Session *session, const char *text, const Moment *moment, bool *holds);

/* motion.c */

/* Records the run again, following `core` and its cube or vector partner. */
bool session_follow(Session *session, int core, int64_t first_cycle);
DebugAction debug_step, debug_next, debug_finish, debug_cycle, debug_goto, debug_continue,
    debug_kernel, debug_core, debug_where;

/* breakpoints.c */

bool breakpoint_matches(Session *session, const Breakpoint *breakpoint, const Moment *moment);
DebugAction debug_break, debug_watch, debug_delete;

/* inspect.c */

const char *session_core_name(const Session *session, int core);
/* "line 7: vadd.f16 0, 0, 2048" */
const char *entry_text(const Session *session, const TraceEntry *entry);
void session_registers(const Session *session, int64_t registers[static ISA_REGISTERS]);
DebugAction debug_pipes, debug_flags, debug_registers, debug_list, debug_kernels, debug_tensors;

/* memory.c */

DType space_usual_type(Space space);
bool session_read_tensor(Session *session, const Place *place, int64_t cycle, Tensor *value);
DebugAction debug_print, debug_matrix;

#endif
