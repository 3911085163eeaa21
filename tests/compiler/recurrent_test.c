/* RNN, GRU and LSTM: their values, and the kernels that each further time step adds. */
#include "base/numbers.h"
#include "base/text.h"
#include "tests/compiler/trial.h"

#include <criterion/criterion.h>
#include <string.h>

static Arena arena;

typedef struct {
    const char *op, *attributes;
    int gates, kernels;
    bool has_lengths, has_peepholes;
} Form;

static const Form forms[] = {
    {"RNN", "", 1, 1, true},
    {"GRU", "", 3, 2, true},
    {"GRU", ", linear_before_reset=1", 3, 2},
    {"LSTM", "", 4, 2},
    {"LSTM", ", direction=reverse", 4, 2, true, true},
};

static const char *const chips[] = {"ascend910b3", "ascend910a", "ascend310p3", "ascend950pr"};

static const char *expression(const Form *form, int steps, int batch, int hidden) {
    int columns = form->gates * hidden;
    Text text = {&arena};
    text_printf(&text, "%s<hidden_size=%d%s>(float[%d,%d,24], ", form->op, hidden, form->attributes,
                steps, batch);
    text_printf(&text, "const float[1,%d,24], const float[1,%d,%d], const float[1,%d]", columns,
                columns, hidden, 2 * columns);
    if (form->has_lengths)
        text_printf(&text, ", int32[%d], float[1,%d,%d]", batch, batch, hidden);
    if (form->has_peepholes)
        text_printf(&text, ", float[1,%d,%d], const float[1,%d]", batch, hidden, 3 * hidden);
    text_printf(&text, ")");
    return text_string(&text);
}

static int kernel_count(const char *text, const char *chip) {
    Outcome outcome = {0};
    cr_assert(trial_compile(&arena, &(Trial){text, chip}, &outcome), "%s", outcome.error.message);
    int count = 0;
    /* Weights that stay in L1 are loaded once, which only a longer sequence repays. */
    VEC_EACH (const Task, task, &outcome.program->tasks)
        count += !strstr(task->name, "/Preload");
    return count;
}

Test(recurrent, a_step_takes_at_most_two_kernels) {
    for (int i = 0; i < COUNT_OF(forms); i++) {
        for (int j = 0; j < COUNT_OF(chips); j++) {
            int batch = j % 2 ? 7 : 16;
            int hidden = (i + j) % 2 ? 90 : 128;
            const char *longer = expression(&forms[i], 7, batch, hidden);
            int added = kernel_count(longer, chips[j]) -
                        kernel_count(expression(&forms[i], 3, batch, hidden), chips[j]);
            cr_expect_leq(added, 4 * forms[i].kernels, "%s on %s", longer, chips[j]);
        }
    }
}

/* On a small chip, a kernel for each part of a large step would have longer tiles. */
Test(recurrent, a_large_step_is_not_cut_either) {
    static const char *const small[] = {"ascend310", "ascend310b1", "classroom"};
    for (int i = 0; i < COUNT_OF(forms) * COUNT_OF(small); i++) {
        const Form *form = &forms[i / COUNT_OF(small)];
        const char *chip = small[i % COUNT_OF(small)];
        const char *longer = expression(form, 4, 64, 512);
        int added = kernel_count(longer, chip) - kernel_count(expression(form, 3, 64, 512), chip);
        cr_expect_leq(added, form->kernels, "%s on %s", longer, chip);
    }
}

/* A load of one ragged state runs on past its end, while another core writes the next state. */
Test(recurrent, a_ragged_state_is_not_read_where_the_next_is_written) {
    const char *gru = "GRU<hidden_size=33>(float[%d,%d,4], const float[1,99,4], "
                      "const float[1,99,33], const float[1,198])";
    expect_correct(&(Trial){arena_printf(&arena, gru, 3, 1), "ascend910b3", .schedule = "cores=2"});
    expect_correct(&(Trial){
        arena_printf(&arena, gru, 7, 63), "ascend910b3", {"isa.aligned_copy=no"}, PRECISION_FP32});
}

Test(recurrent, ragged_states_are_right) {
    for (int i = 0; i < COUNT_OF(forms); i++)
        expect_correct_everywhere(expression(&forms[i], 3, 5, 37));
}
