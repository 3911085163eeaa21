/* What the vinci program needs of its host, for a browser, which has no terminal, no threads and no
 * child processes. worker.js supplies the functions of `Module` that are called here. */
#include "cli/command.h"
#include "traces/plots/figure.h"

#include <emscripten.h>
#include <errno.h>
#include <spawn.h>

/* clang-format off */
EM_JS(void, post_progress, (const char *stage, int done, int count), {
    Module.onProgress(UTF8ToString(stage), done, count);
});

/* Gives the picture, from malloc, or NULL. */
EM_JS(char *, run_gnuplot, (const char *script), {
    const picture = Module.plot(UTF8ToString(script));
    return picture ? allocateUTF8(picture) : 0;
});
/* clang-format on */

static void report_progress(void *user, const VinciProgress *progress) {
    (void)user;
    if (progress->item_count > 0)
        post_progress(progress->stage, progress->items_done, progress->item_count);
    else
        post_progress(progress->stage, progress->kernels_done, progress->kernel_count);
}

void progress_start(VinciContext *context) {
    vinci_on_progress(context, report_progress, NULL);
}

void progress_end(void) {
}

/* The debugger's commands always come as a script. */
char *line_edit(const char *prompt) {
    (void)prompt;
    return NULL;
}

/* gnuplot is a second WebAssembly module. */
bool gnuplot_render(const Text *script, Text *picture, Error *error) {
    char *drawn = run_gnuplot(text_string(script));
    if (!drawn)
        return error_set(error, ERROR_SYSTEM, "gnuplot failed");
    text_printf(picture, "%s", drawn);
    free(drawn);
    return true;
}

/* Only Ascend C comes here, for its C++ compiler. */
int posix_spawnp(pid_t *restrict child, const char *restrict program,
                 const posix_spawn_file_actions_t *actions,
                 const posix_spawnattr_t *restrict attributes, char *const *restrict arguments,
                 char *const *restrict variables) {
    (void)child, (void)program, (void)actions, (void)attributes, (void)arguments, (void)variables;
    return ENOSYS;
}
