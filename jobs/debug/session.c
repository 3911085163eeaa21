/* The debugger's table of commands, and the job that reads commands from a console and runs them.
 * Each command's output is collected and written in one piece. */
#include "jobs/debug/session.h"

#include "jobs/workload/workload.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    const char *name;
    const char *short_name;
    const char *usage;
    const char *help;
    DebugAction *run;
    int direction; /* 1 or -1 for a move that an empty line repeats, and otherwise 0 */
} DebugCommand;

static bool debug_help(Session *session);

static bool debug_quit(Session *session) {
    session->has_quit = true;
    return true;
}

static bool debug_check(Session *session) {
    RunOptions options = session->recording.options;
    options.check = true;
    RunResult result;
    Error finding;
    bool is_clean = run_program(session->scratch, session->program, &options, &result, &finding);
    say(session, "%s\n", is_clean ? "no finding" : session_plain(session, finding.message));
    return true;
}

static const DebugCommand commands[] = {
    {"step", "s", "[N] [PIPE]", "go on until an instruction starts", debug_step, 1},
    {"next", "n", "[N] [PIPE]", "step, but skip scalar work and flags", debug_next, 1},
    {"back", NULL, "[N] [PIPE]", "go back to the start of an instruction", debug_step, -1},
    {"finish", "f", "", "go on until this instruction is complete", debug_finish},
    {"cycle", NULL, "[N]", "go on by cycles, or back if N is negative", debug_cycle, 1},
    {"goto", "g", "CYCLE|end", "go to a cycle", debug_goto},
    {"continue", "c", "", "go on to the next breakpoint", debug_continue, 1},
    {"reverse", "rc", "", "go back to the last breakpoint", debug_continue, -1},
    {"kernel", NULL, "NAME|NUMBER", "go to a kernel's start, on its first core", debug_kernel},
    {"core", NULL, "NAME", "follow another core, such as aiv3", debug_core},

    {"break", "b", "[line] N", "stop when an instruction of that line starts", debug_break},
    {"break", NULL, "pc N", "stop when the instruction at that pc starts", debug_break},
    {"break", NULL, "cycle N", "stop at a cycle", debug_break},
    {"break", NULL, "flag [FROM TO [ID]]", "stop when a flag goes up or down", debug_break},
    {"break", NULL, "write PLACE [BYTES]", "stop when a write to the place is complete",
     debug_break},
    {"break", NULL, "... if CONDITION", "stop there only if the condition holds", debug_break},
    {"break", NULL, "", "list the breakpoints", debug_break},
    {"watch", NULL, "PLACE [BYTES]", "the same as break write", debug_watch},
    {"delete", "d", "[N]", "delete a breakpoint, or all", debug_delete},

    {"where", "w", "", "show the cycle, the kernel and the core", debug_where},
    {"list", "l", "[all]", "show the code", debug_list},
    {"pipes", "queues", "[PIPE]", "show what each pipe runs, and its queue", debug_pipes},
    {"flags", NULL, "", "show the flags that are up", debug_flags},
    {"registers", "regs", "", "show the registers that are not 0", debug_registers},
    {"print", "p", "SPACE ADDRESS [TYPE] [COUNT]", "show memory as numbers", debug_print},
    {"print", NULL, "TENSOR [INDEX [COUNT]]", "show a tensor's elements, in order", debug_print},
    {"matrix", "m", "SPACE ADDRESS [TYPE] RxC [LAYOUT]", "show a matrix", debug_matrix},
    {"matrix", NULL, "TENSOR [RxC [LAYOUT]]", "show a whole tensor by its last axis, or a part",
     debug_matrix},
    {"kernels", NULL, "", "list the kernels, with their cycles", debug_kernels},
    {"tensors", NULL, "", "list the tensors, with their addresses", debug_tensors},
    {"buffers", NULL, "", "list this kernel's buffers, with their addresses", debug_buffers},
    {"check", NULL, "", "run the race checker", debug_check},

    {"help", "h", "[COMMAND]", "list the commands", debug_help},
    {"quit", "q", "", "end the session", debug_quit},
};

static const DebugCommand *read_command(Session *session) {
    const DebugCommand *nearest = commands;
    const char *word = word_peek(session);
    for (const DebugCommand *each = commands; each < commands + COUNT_OF(commands); each++) {
        if (word_is(session, each->name) ||
            (each->short_name && word_is(session, each->short_name)))
            return each;
        if (text_distance(word, each->name) < text_distance(word, nearest->name))
            nearest = each;
    }
    if (text_distance(word, nearest->name) <= 2)
        (void)refuse(session, "no command '%.100s'; did you mean %s?", word, nearest->name);
    else
        (void)refuse(session, "no command '%.100s'; `help` lists them", word);
    return NULL;
}

static bool debug_help(Session *session) {
    const DebugCommand *chosen = NULL;
    if (word_peek(session)) {
        chosen = read_command(session);
        if (!chosen)
            return false;
    }
    for (const DebugCommand *each = commands; each < commands + COUNT_OF(commands); each++) {
        if (chosen && strcmp(chosen->name, each->name) != 0)
            continue;
        say(session, "  %-40s  %s",
            arena_printf(session->scratch, "%s %s", each->name, each->usage), each->help);
        say(session, "%s\n",
            each->short_name ? arena_printf(session->scratch, " (%s)", each->short_name) : "");
    }
    if (!chosen) {
        say(session,
            "A SPACE is GM, L1, L0A, L0B, L0C, UB, BT or FB, and a PLACE a tensor or SPACE "
            "ADDRESS.\n"
            "A buffer's name serves as a TENSOR, and NAME.1 is its slot 1.\n"
            "A LAYOUT is nd, nz, a (as in L0A) or b (as in L0B). A register serves as a number.\n");
    }
    return true;
}

const char *session_plain(const Session *session, const char *text) {
    char *plain = arena_printf(session->scratch, "%s", text);
    for (char *c = plain; *c; c++) {
        if ((unsigned char)*c < ' ' || *c == 0x7f)
            *c = ' ';
    }
    return plain;
}

static void flush_output(Session *session, const VinciConsole *console) {
    if (session->output.length > 0)
        console->write(console->user, text_string(&session->output), false);
    arena_free(session->scratch);
    session->output = (Text){session->scratch};
}

/* Sets `repeated` to the line that a following empty line will run. */
static bool run_line(Session *session, const char *line, const char **repeated) {
    if (!words_split(session, line))
        return false;
    if (session->words.count == 0)
        return true;
    const DebugCommand *command = read_command(session);
    if (line != *repeated)
        *repeated = command && command->direction ? arena_printf(session->arena, "%s", line) : "";
    session->direction = command ? command->direction : 0;
    /* A command with an empty usage takes no arguments. `quit` must work whatever follows. */
    return command && (command->usage[0] || command->run == debug_quit || words_end(session)) &&
           command->run(session);
}

static bool run_commands(Session *session, const VinciConsole *console, Error *error) {
    const char *repeated = "";
    int mistakes = 0;
    for (int number = 1; !session->has_quit; number++) {
        flush_output(session, console);
        const char *line = console->read(console->user);
        if (!line)
            break;
        bool repeats = console->is_interactive && !line[strspn(line, " \t\r\n")];
        if (run_line(session, repeats ? repeated : line, &repeated))
            continue;
        if (!console->is_interactive) {
            error_format_place(&session->error, "line %d of the script", number);
            mistakes++;
        }
        console->write(console->user, session_plain(session, session->error.message), true);
    }
    flush_output(session, console);
    if (mistakes > 0)
        return error_set(error, ERROR_INPUT, "%d of the script's commands failed", mistakes);
    if (session->has_seen_failure && !console->is_interactive)
        return error_set(error, ERROR_CHECK, "the script reached a failure of the program");
    return true;
}

/* Records the run, and selects the first core that has anything to do. */
static bool start(Session *session, const Workload *workload) {
    if (!session_follow(session, 0, 0))
        return false;
    const Recording *recording = &session->recording;
    if (recording->moments.count > 0 &&
        replay_follows(recording, recording->moments.items[0].entry->core))
        session->core = recording->moments.items[0].entry->core;
    session->moment = -1;
    for (int i = 0; i < workload->notices.count; i++)
        say(session, "note: %s\n", session_plain(session, workload->notices.items[i]));
    const char *ending = recording->failure.kind != ERROR_NONE ? "fails after" : "takes";
    say(session, "%s on %s %s %" PRId64 " cycles. `help` lists the commands.\n",
        session_plain(session, workload->name), session_plain(session, session->program->chip.name),
        recording->is_cut_short ? "takes over" : ending, recording->last_cycle);
    return true;
}

typedef struct {
    JobArguments common;
    const VinciConsole *console;
    Arena recording_arena;
} DebugArguments;

static bool debug_job(VinciContext *context, const JobArguments *common) {
    DebugArguments *arguments = (DebugArguments *)common;
    const Settings *settings = &context->settings;
    const VinciConsole *console = arguments->console;
    if (!console || console->size < sizeof *console || !console->read || !console->write)
        return error_set(&context->error, ERROR_INPUT,
                         "the console needs its size, read and write");
    if (workload_kind(settings->workload) == WORKLOAD_ROWS) {
        return error_set(&context->error, ERROR_INPUT,
                         "%s: the debugger needs one model or program, not a table",
                         workload_name(settings->workload));
    }
    Workload workload;
    if (!workload_prepare_with_tiles(context, &workload))
        return false;
    if (program_is_spread(workload.program))
        return error_set(&context->error, ERROR_UNSUPPORTED,
                         "%s: the debugger needs a program for one chip", workload.name);
    if (settings->is_synchronous)
        program_serialise(&context->arena, workload.program);
    arena_free(&context->scratch);

    Session *session = arena_new(&context->arena, Session);
    *session = (Session){&context->arena, &context->scratch, &arguments->recording_arena,
                         workload.program, .output = {&context->scratch}};
    session->recording.options = timing_options(&settings->run, workload.inputs);
    if (!start(session, &workload)) {
        context->error = session->error;
        return error_at(&context->error, "%s", workload.name);
    }
    context->result = "";
    return run_commands(session, console, &context->error);
}

VinciStatus vinci_debug(VinciContext *context, const VinciConsole *console) {
    DebugArguments arguments = {.console = console,
                                .recording_arena = arena_beside(&context->arena)};
    VinciStatus status = context_run_job(context, debug_job, &arguments.common);
    arena_free(&arguments.recording_arena);
    context->result = NULL;
    return status;
}
