/* The vinci program: finds the command, runs its job, and turns the outcome into an exit status. */
#include "cli/command.h"

#include <ctype.h>
#include <errno.h>
#include <signal.h>
#include <sqlite3.h>

enum {
    EXIT_DONE = 0,
    EXIT_CHECK_FAILED = 1,
    EXIT_BAD_INPUT = 2,
};

static VinciContext *_Atomic running;
static volatile sig_atomic_t caught;

/* The first SIGINT or SIGTERM interrupts the job, which keeps what it has finished. The handler
 * then resets itself, so a second signal ends the program at once. */
static void on_signal(int number) {
    caught = number;
    VinciContext *context = running;
    if (context)
        vinci_interrupt(context);
}

static void catch_once(int number) {
    struct sigaction action;
    if (sigaction(number, NULL, &action) != 0 || action.sa_handler == SIG_IGN)
        return;
    action = (struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(number, &action, NULL);
}

static void quote_for_shell(FILE *stream, const char *word) {
    bool is_plain = word[0];
    for (const char *c = word; *c; c++)
        is_plain = is_plain && (isalnum((unsigned char)*c) || strchr("+,-./:=_", *c));
    if (is_plain) {
        fputs(word, stream);
        return;
    }
    fputc('\'', stream);
    for (const char *c = word; *c; c++) {
        if (*c == '\'')
            fputs("'\\'", stream);
        fputc(*c, stream);
    }
    fputc('\'', stream);
}

/* Keeps the command line in a form that can be pasted back into a shell. */
static void keep_command_line(VinciContext *context, char **words) {
    char *line = NULL;
    size_t bytes = 0;
    FILE *stream = open_memstream(&line, &bytes);
    if (!stream)
        return;
    fputs("vinci", stream);
    for (; *words; words++) {
        fputc(' ', stream);
        quote_for_shell(stream, *words);
    }
    if (fclose(stream) == 0)
        vinci_set(context, VINCI_OPTION_COMMAND, line);
    free(line);
}

static void show_assembly(const Invocation *invocation, const char *text) {
    if (!invocation->wants_json) {
        fputs(text, stdout);
        return;
    }
    json_t *object = json_pack("{s:s}", "assembly", text);
    json_dumpf(object, stdout, JSON_COMPACT);
    putchar('\n');
    json_decref(object);
}

static bool show_result(const Command *command, const Invocation *invocation, const char *text) {
    /* Of a run that is printed as JSON, only what comes before its many kernels need be read. */
    const char *kernels = invocation->wants_json && command->print == print_summary
                              ? strstr(text, ",\"kernels\":[")
                              : NULL;
    char *plain = kernels ? strndup(text, (size_t)(kernels + 1 - text)) : strdup(text);
    if (plain && kernels)
        plain[kernels - text] = '}';
    if (plain)
        make_json_plain(plain);
    json_error_t error;
    /* The end of the process frees the result much sooner than json_decref would. */
    static json_t *volatile result;
    result = json_loads(plain, JSON_DECODE_INT_AS_REAL, &error);
    free(plain);
    if (!result) {
        print_error("cannot read the result: %s", error.text);
        return false;
    }
    FOR_EACH (notice, member(result, "notices"))
        print_notice(json_string_value(notice));
    if (invocation->wants_json)
        puts(text);
    else
        command->print(invocation, result);
    return true;
}

static VinciStatus start_job(const Command *command, const Invocation *invocation) {
    if (command->job)
        return command->job(invocation->context);
    if (command->job_to_file)
        return command->job_to_file(invocation->context, invocation->file);
    if (command->job_of_kind)
        return command->job_of_kind(invocation->context, invocation->kind, invocation->file);
    return command->start(invocation);
}

/* These commands work through many items, and can stop between two of them. */
static bool has_many_items(const Command *command) {
    static const char *const names[] = {"tune", "sweep", "sensitivity", "validate", "calibrate"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (strcmp(command->name, names[i]) == 0)
            return true;
    }
    return false;
}

static int run_command(const Command *command, char **words, VinciContext *context) {
    Invocation invocation = {context};
    vinci_set(context, VINCI_OPTION_CACHE, "auto");
    if (!parse_arguments(command, words + 1, &invocation))
        return EXIT_BAD_INPUT;
    if (invocation.wants_help) {
        help_command(command);
        return EXIT_DONE;
    }
    if (invocation.wants_json && !command->print) {
        print_error("--json: %s has no result to print", command->name);
        return EXIT_BAD_INPUT;
    }
    keep_command_line(context, words);
    if (command->print == print_summary && !invocation.wants_json && !invocation.wants_all_rows)
        vinci_set(context, VINCI_OPTION_BRIEF, "on");

    if (command->start != start_debugger) /* its prompt needs the terminal to itself */
        progress_start(context);
    if (has_many_items(command)) {
        running = context;
        catch_once(SIGINT);
        catch_once(SIGTERM);
    }
    VinciStatus status = start_job(command, &invocation);
    running = NULL;
    progress_end();

    const char *result = vinci_result(context);
    if (result && command->gives_assembly && !invocation.file)
        show_assembly(&invocation, result);
    else if (result && !show_result(command, &invocation, result))
        return EXIT_BAD_INPUT;
    if (status == VINCI_OK)
        return EXIT_DONE;
    print_error("%s", vinci_message(context));
    return status == VINCI_CHECK_FAILED ? EXIT_CHECK_FAILED : EXIT_BAD_INPUT;
}

static int dispatch(char **words) {
    if (!words[0]) {
        help_overview(stderr);
        return EXIT_BAD_INPUT;
    }
    if (strcmp(words[0], "--version") == 0) {
        printf("vinci %s\n", vinci_version());
        return EXIT_DONE;
    }
    bool wants_help = strcmp(words[0], "help") == 0 || strcmp(words[0], "--help") == 0 ||
                      strcmp(words[0], "-h") == 0;
    if (wants_help && !words[1]) {
        help_overview(stdout);
        return EXIT_DONE;
    }
    bool wants_page = wants_help && strcmp(words[1], "--man") == 0;
    if (wants_page || (wants_help && strcmp(words[1], "--bash-completion") == 0)) {
        (wants_page ? print_manual_page : print_bash_completion)();
        return EXIT_DONE;
    }
    const Command *command = parse_command(words[wants_help]);
    if (!command)
        return EXIT_BAD_INPUT;
    if (wants_help) {
        help_command(command);
        return EXIT_DONE;
    }

    VinciContext *context = vinci_create();
    if (!context) {
        print_error("the host is out of memory");
        return EXIT_BAD_INPUT;
    }
    int status = run_command(command, words, context);
    vinci_destroy(context);
    return status;
}

int main(int argc, char **argv) {
    /* A write past the limit on file size should fail and be undone, as on a full disk. */
    signal(SIGXFSZ, SIG_IGN);
    /* Otherwise SQLite takes a lock to count each of its allocations. */
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    int status = dispatch(argv + (argc > 0));
    if (fflush(stdout) != 0 || ferror(stdout)) {
        print_error("cannot write to standard output: %s", strerror(errno));
        return EXIT_BAD_INPUT;
    }
    if (caught) /* so that a calling script stops too */
        raise(caught);
    return status;
}
