/* Compiles an expression, runs it under the race checker, and holds it against the reference. */
#ifndef TESTS_COMPILER_TRIAL_H
#define TESTS_COMPILER_TRIAL_H

#include "base/random.h"
#include "compiler/compiler.h"
#include "compiler/graph/precision/narrow.h"
#include "sim/run.h"

typedef struct {
    const char *expression;
    const char *chip;
    const char *settings[8]; /* KEY=VALUE */
    Precision precision;
    const char *schedule;
    const char *nz_input;
    bool no_fusion;
    NarrowOptions narrow;
    bool no_attention;
    const char *path; /* a model to take in place of the expression, which then only names it */
    bool no_forms;
    bool no_keep;
    int repeats;
    int64_t integer_limit; /* if set, integer inputs are drawn from -limit to limit - 1 */
} Trial;

typedef struct {
    Program *program;
    RunResult run;
    double worst_error; /* of any element, as a share of the largest expected magnitude */
    Error error;
    const char *log; /* the compiler's, a line for each fusion */
} Outcome;

bool trial_compile(Arena *arena, const Trial *trial, Outcome *outcome);
bool trial_run(Arena *arena, const Trial *trial, Outcome *outcome);
/* Fails the test unless it compiles and runs, for its cycles alone. */
Outcome trial_timed(Arena *arena, const Trial *trial);
/* The first task whose schedule has this in it, or NULL. */
const Task *trial_task_with(const Program *program, const char *setting);
/* Fails the test unless the values are right. */
void expect_correct(const Trial *trial);
/* On a separated chip, a coupled one, and a coupled one with few instructions. */
void expect_correct_everywhere(const char *expression);

/* How many random cases to try: `usual`, times VINCI_TRIALS if that is set. */
long trial_count(long usual);
/* An extent of at most `most`, favouring those around a block or a fractal. */
int64_t awkward_size(Random *random, int64_t most);
/* Cycles through chips of both organisations, some with small buffers or odd core counts. */
Trial trial_on_some_chip(Random *random, const char *expression);

#endif
