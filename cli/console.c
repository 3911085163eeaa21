/* The console of `vinci debug`. It reads commands through a line editor from a terminal, and
 * otherwise as a script from standard input. */
#include "cli/command.h"

#include <unistd.h>

#define PROMPT "(vinci) "

typedef struct {
    char *line;
    size_t capacity;
    char *rest; /* the rest of `line`, if a carriage return ended the last command */
} Input;

static const char *read_typed(void *user) {
    Input *input = user;
    free(input->line);
    input->line = line_edit(PROMPT);
    return input->line;
}

/* Each command is echoed, so that the output reads as a session would. */
static const char *read_scripted(void *user) {
    Input *input = user;
    char *command = input->rest;
    if (!command) {
        if (getline(&input->line, &input->capacity, stdin) < 0)
            return NULL;
        command = input->line;
    }
    char *end = command + strcspn(command, "\r\n");
    input->rest = end[0] == '\r' && end[1] && end[1] != '\n' ? end + 1 : NULL;
    *end = '\0';
    if (command[strspn(command, " \t")]) {
        fputs(PROMPT, stdout);
        print_plain(stdout, command);
        putchar('\n');
    }
    return command;
}

static void write_text(void *user, const char *text, int is_error) {
    (void)user;
    if (!is_error)
        fputs(text, stdout);
    fflush(stdout);
    if (is_error)
        print_error("%s", text);
}

VinciStatus start_debugger(const Invocation *invocation) {
    Input input = {0};
    bool is_interactive = isatty(STDIN_FILENO);
    VinciConsole console = {sizeof console, &input, is_interactive ? read_typed : read_scripted,
                            write_text, is_interactive};
    VinciStatus status = vinci_debug(invocation->context, &console);
    free(input.line);
    return status;
}
