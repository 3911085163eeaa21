/* What a command is, and the calls between the parts of the program. The program uses only the
 * public header: it sets options on a context, starts one job, and prints the job's JSON result. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include "cli/print/printers.h"

/* The arguments of a command that are not options. Each is set on the context. */
typedef struct {
    const char *name; /* for messages */
    int least, most;
    VinciOption first, later; /* the options that the first operand and the later ones set */
} Operands;

typedef struct {
    const char *name;
    const char *usage; /* what follows the name */
    const char *summary;
    const char *details;
    const char *examples; /* a line each, without the leading "vinci" */
    const Operands *operands;
    Printer *print; /* NULL if the job has no result */

    /* One of these four starts the job. `path` is the value of -o. */
    VinciStatus (*job)(VinciContext *context);
    VinciStatus (*job_to_file)(VinciContext *context, const char *path);
    VinciStatus (*job_of_kind)(VinciContext *context, const char *kind, const char *path);
    VinciStatus (*start)(const Invocation *invocation);
    bool gives_assembly; /* without -o, the result is assembly text and not JSON */
} Command;

/* commands.c: a NULL name ends the table. */
extern const Command commands[];

/* parse.c */

/* The library's flags, and then the program's own. An entry with a NULL `flag` ends the array. */
const VinciOptionInfo *all_flags(void);
bool command_takes(const Command *command, const VinciOptionInfo *flag);
/* These two print what is wrong, with the nearest known name. */
const Command *parse_command(const char *name);
/* `words` follow the command's name, and a NULL ends them. */
bool parse_arguments(const Command *command, char **words, Invocation *invocation);

/* help.c */

void help_overview(FILE *stream);
void help_command(const Command *command);
void print_manual_page(void);
void print_bash_completion(void);

/* console.c */

VinciStatus start_debugger(const Invocation *invocation);

/* line_editor.c: a line that the user types, which the caller frees, or NULL after the last. */

char *line_edit(const char *prompt);

/* progress.c */

void progress_start(VinciContext *context);
void progress_end(void);

#endif
