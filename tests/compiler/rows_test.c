/* Kernels over rows: several results from one kernel, and rows that are too long for UB. */
#include "base/numbers.h"
#include "tests/compiler/trial.h"
#include "tests/support/sandbox.h"

TestSuite(rows, .init = sandbox_enter, .fini = sandbox_leave);

static const char *const chips[] = {"ascend910b3", "ascend910a",  "ascend310p3", "ascend310",
                                    "ascend950pr", "ascend310b1", "classroom"};

/* The graph may use the sizes M and N, which are written into its text. */
static Trial trial_of(const char *graph, int rows, int columns) {
    const char *text = "<ir_version: 10, opset_import: [\"\" : 23]>\n";
    for (const char *at = graph; *at; at++) {
        bool is_size = (*at == 'M' || *at == 'N') && strchr("[,", at[-1]);
        text = is_size ? sandbox_printf("%s%d", text, *at == 'M' ? rows : columns)
                       : sandbox_printf("%s%c", text, *at);
    }
    sandbox_write_text("graph.onnxtxt", text);
    return (Trial){graph, .path = "graph.onnxtxt"};
}

static Outcome timed(Trial trial) {
    return trial_timed(&sandbox_arena, &trial);
}

static int results_of(const Task *task) {
    int count = 0;
    for (int i = 0; i < task->arguments.count; i++)
        count += task->arguments.items[i].use == USE_WRITE;
    return count;
}

static const struct {
    const char *graph;
    int results;
} several[] = {
    {"g (float16[M,N] x, float16[M,N] r, float16[N] w) => (float16[M,N] y, float16[M,N] h) {"
     " h = Add(x, r) y = RMSNormalization(h, w) }",
     2},
    {"g (float16[M,N] x, float16[N] w) => (float16[M,N] y, float[M,1] m, float[M,1] d) {"
     " y, m, d = LayerNormalization(x, w, w) }",
     3},
    {"g (float16[M,N] x, float16[M,N] u) => (float16[M,N] y, float16[M,1] s) {"
     " t = Sigmoid(x) a = Mul(t, u) b = Abs(a) axes = Constant<value_ints=[1]>()"
     " s = ReduceMax(b, axes) y = Div(a, s) }",
     2},
    {"g (float16[M,N] x, float16[M,N] u) => (float16[M,N] a, float16[M,N] b) {"
     " t = Add(x, u) a = Tanh(t) b = Mul(t, u) }",
     2},
};

Test(rows, one_kernel_stores_several_results) {
    for (int i = 0; i < COUNT_OF(several); i++) {
        for (int columns = 200; columns < 30000; columns *= 11) {
            const Program *program = timed(trial_of(several[i].graph, 80, columns)).program;
            cr_assert_eq(program->tasks.count, 1, "%d columns of %s", columns, several[i].graph);
            cr_expect_eq(results_of(&program->tasks.items[0]), several[i].results);
        }
    }
}

Test(rows, several_results_are_right_whether_or_not_a_row_fits) {
    for (int c = 0; c < COUNT_OF(chips); c++) {
        for (int i = 0; i < 2 * COUNT_OF(several); i++) {
            Trial trial = trial_of(several[i / 2].graph, 9 + 8 * c, i % 2 ? 1601 + c : 37 + c);
            trial.chip = chips[c];
            trial.settings[0] = "ub.size=16KiB";
            expect_correct(&trial);
        }
    }
}

Test(rows, a_residual_sum_leaves_its_product_for_the_norm) {
    Trial trial = trial_of("g (float16[M,N] x, float16[N,N] a, float16[N] w) => (float16[M,N] z) {"
                           " p = MatMul(x, a) h = Add(p, x) y = RMSNormalization(h, w) q = "
                           "MatMul(y, a) z = Add(q, h) }",
                           64, 256);
    cr_expect(
        strstr(timed(trial).log, "moved-epilogue: RMSNormalization 'RMSNormalization_2': fused"));
    expect_correct(&trial);
    trial.schedule = "mixed=1";
    cr_expect(strstr(timed(trial).log, "'RMSNormalization_2': not fused, as --schedule asks"));
}

Test(rows, a_result_that_is_needed_in_between_stays_apart) {
    Trial trial = trial_of("g (float16[M,N] x, float16[N,N] a) => (float16[M,N] z) {"
                           " h = Tanh(x) p = MatMul(h, a) s = Softmax(p) z = Add(s, h) }",
                           32, 64);
    cr_expect_not(strstr(timed(trial).log, "multi-output"));
    expect_correct(&trial);
}

/* A slice's results are joined as soon as they exist, which for the sum is only after the norm. */
Test(rows, several_results_are_right_in_slices) {
    Trial trial = trial_of("g (float16[M,N] x, float16[N] w) => (float16[M,N] z, float16[M,N] h) { "
                           "size = Constant<value_ints=[N,N]>() m = Expand(w, size) a = Softmax(x) "
                           "p = MatMul(a, m) t = Softmax(p) h = Add(t, x) y = RMSNormalization(h, "
                           "w) q = MatMul(y, m) z = RMSNormalization(q, w) }",
                           4096, 256);
    trial.chip = "ascend310b1";
    trial.settings[0] = "l2.size=1MiB";
    const char *log = timed(trial).log;
    cr_expect(strstr(log, "sliced in") && strstr(log, "multi-output"), "%s", log);
    expect_correct(&trial);
}

Test(rows, a_row_that_outgrows_ub_costs_little_more) {
    static const char *const graphs[] = {
        "g (float16[M,N] x, float16[N] w) => (float16[M,N] y) { y = LayerNormalization(x, w, w) }",
        "g (float16[M,N] x, float16[N] w) => (float16[M,N] y) { y = RMSNormalization(x, w) }",
        "g (float16[M,N] x) => (float16[M,N] y) { y = Softmax(x) }"};
    for (int i = 0; i < COUNT_OF(graphs); i++) {
        double before = 0;
        for (int columns = 6144; columns < 50000; columns += columns / 8) {
            Outcome outcome = timed(trial_of(graphs[i], 320, columns));
            double cycles = (double)outcome.run.cycles;
            cr_expect_eq(outcome.program->tasks.count, 1);
            cr_expect(before == 0 || cycles < 1.125 * 1.5 * before, "%d columns of %s", columns,
                      graphs[i]);
            before = cycles;
        }
    }
}

/* These rows are swept, and leave room to keep one value. The centred row replaces the input there.
 */
Test(rows, a_kept_input_is_overwritten_only_after_its_last_use) {
    static const char *const graphs[] = {
        "g (float16[M,N] x, float16[N] w) => (float16[M,N] y) { y = LayerNormalization(x, w, w) }",
        "g (float16[M,N] x) => (float16[M,N] y) { y = Softmax(x) }",
        "g (float16[M,N] x, float16[N] w) => (float16[M,N] y) { t = LayerNormalization(x, w, w)"
        " y = Add(t, x) }",
        "g (float16[M,N] x) => (float16[M,N] y) { f = Cast<to=1>(x) s = Softmax(f)"
        " h = Cast<to=10>(s) y = Mul(h, h) }"};
    for (int i = 0; i < COUNT_OF(graphs) * 3; i++) {
        Trial trial = trial_of(graphs[i / 3], 3, 2501 + 700 * (i % 3));
        trial.chip = chips[i % 3];
        trial.settings[0] = "ub.size=40KiB";
        trial.schedule = "tile=512";
        expect_correct(&trial);
    }
}

Test(rows, a_cast_to_integers_rounds_halves_to_even) {
    expect_correct_everywhere("Cast<to=3>(Round(Mul(Floor(Mul(float[9,70], 40.0)), 0.5)))");
}

Test(rows, sweeps_run_along_any_axes) {
    static const char *const expressions[] = {
        "Softmax<axis=0>(float16[701,40])", "LogSoftmax(float16[5,3001])",
        "InstanceNormalization(float16[2,20,37,41], const float16[20], const float16[20])",
        "ArgMax<axis=1>(float16[9,2500])"};
    for (int i = 0; i < COUNT_OF(chips) * COUNT_OF(expressions); i++)
        expect_correct(&(Trial){expressions[i % COUNT_OF(expressions)],
                                chips[i / COUNT_OF(expressions)],
                                {"ub.size=16KiB"}});
}

Test(rows, a_scaled_sum_overwrites_only_what_has_no_other_use) {
    Trial trial = trial_of(
        "g (float[M,N] x, float[M,N] u) => (float[M,N] y) { k = Constant<value_float=0.5>()"
        " t = Tanh(x) m = Mul(u, k) s = Add(t, m) n = Mul(x, k) v = Add(s, n) y = Mul(v, t) }",
        8, 64);
    const char *code = program_disassemble(&sandbox_arena, timed(trial).program, &(Error){0});
    cr_expect(strstr(code, "vaxpy"));
    expect_correct(&trial);
}

#define MASKED_ATTENTION(mask, masking)                                                            \
    "g (float[M,16] q, float[16,M] k, float[M,16] v) => (float[M,16] z) {"                         \
    " size = Constant<value_ints=[M,M]>() one = Constant<value_int=1>()"                           \
    " low = Constant<value_float=-inf>() " mask " s = MatMul(q, k) t = " masking(                  \
        "s") " p = Softmax(t) y = MatMul(p, v)"                                                    \
             " u = MatMul(y, k) w = " masking("u") " r = Softmax(w) z = MatMul(r, v) }"
#define ADDED(scores) "Add(" scores ", m)"
#define SHOWN(scores) "Where(m, " scores ", low)"

Test(rows, a_computed_causal_mask_is_never_stored) {
    static const char *const graphs[] = {
        MASKED_ATTENTION("o = ConstantOfShape<value=float[1]{-3e38}>(size) m = Trilu(o, one)",
                         ADDED),
        MASKED_ATTENTION("o = ConstantOfShape<value=bool[1]{1}>(size) m = Trilu<upper=0>(o)",
                         SHOWN)};
    for (int i = 0; i < COUNT_OF(graphs); i++) {
        const Program *program = timed(trial_of(graphs[i], 5000, 0)).program;
        cr_expect_eq(program->tasks.count, 2);
        cr_expect(strstr(program->tasks.items[1].problem, "causal_attention"));
    }
}

Test(rows, a_causal_mask_is_taken_out_of_one_for_padding) {
    const char *graph = MASKED_ATTENTION("o = ConstantOfShape<value=bool[1]{1}>(size) c = "
                                         "Trilu<upper=0>(o) axes = Constant<value_ints=[0]>()"
                                         " a = ReduceMax(k, axes) b = ReduceMean(k, axes) d = "
                                         "Sub(a, b) e = Constant<value_float=0.6>()"
                                         " f = Greater(d, e) h = Constant<value_int=0>() n = "
                                         "Size(a) i = Range(h, n, one) j = Equal(i, h)"
                                         " real = Or(f, j) seen = And(c, real) zero = "
                                         "Constant<value_float=0.0>() m = Where(seen, zero, low)",
                                         ADDED);
    Trial trial = trial_of(graph, 150, 0);
    expect_correct(&trial);
    const Program *program = timed(trial_of(graph, 8000, 0)).program;
    cr_expect(strstr(program->tasks.items[program->tasks.count - 1].problem, "causal_attention"));
    cr_expect_lt(program->workspace_bytes, 8000 * 8000 / 2);
}

Test(rows, attention_stays_one_kernel_when_its_rows_outgrow_ub) {
    const char *heads = "float16[1,1,2100,16]";
    for (int cap = 0; cap < 2; cap++) {
        Trial trial = {sandbox_printf("Attention<is_causal=1, softcap=%d.0>(%s, %s, %s)", cap,
                                      heads, heads, heads),
                       .settings = {"ub.size=32KiB"}};
        const Program *program = timed(trial).program;
        cr_expect_eq(program->tasks.count, 1);
        cr_expect(strstr(program->tasks.items[0].problem, "causal_attention"));
    }
}

Test(rows, a_side_result_without_lanes_keeps_to_its_ragged_channels) {
    Trial trial = trial_of("g (float16[2,40,8,7] x, float16[2,40,8,7] r, float16[40,40,1,1] w) =>"
                           " (float16[2,40,8,7] t, float16[2,40,8,7] y, float16[2,40,1,1] m) {"
                           " c = Conv(x, w) s = Add(c, r) t = Tanh(s) y = Mul(t, t)"
                           " axes = Constant<value_ints=[2,3]>() m = ReduceMean(y, axes) }",
                           0, 0);
    trial.chip = "ascend310b1";
    trial.settings[0] = "ub.size=32KiB";
    expect_correct(&trial);
}
