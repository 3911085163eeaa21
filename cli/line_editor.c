/* Reads a line from the terminal with libedit, which gives it editing keys and a history. */
#include "cli/command.h"

#include <editline/readline.h>

char *line_edit(const char *prompt) {
    char *line = readline(prompt);
    if (!line)
        putchar('\n');
    else if (line[0])
        add_history(line);
    return line;
}
