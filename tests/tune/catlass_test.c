/* --target catlass and the export for CATLASS. The assertions are stated here a second time, on the
 * exported text alone, so that they witness the compiler's table. */
#include "base/numbers.h"
#include "base/random.h"
#include "tests/support/shell.h"

#include <string.h>

enum {
    KIB = 1024,
    PRODUCTS = 100,
};

static Arena arena;

TestSuite(catlass, .init = sandbox_enter, .fini = sandbox_leave);

typedef struct {
    int l1[3], l0[3];
    int batch, k, size;
    const char *policy, *scheduler, *problem, *schedule;
} Exported;

static bool has(const char *text, const char *part) {
    return strstr(text, part) != NULL;
}

static void read_numbers(const char *text, int *numbers, int count) {
    for (int i = 0; i < count; i++) {
        char *end;
        numbers[i] = (int)strtol(text + strcspn(text, "0123456789"), &end, 10);
        text = end;
    }
}

static Exported read_export(const json_t *kernel, const json_t *catlass) {
    Exported e = {.policy = text_in(catlass, "DispatchPolicy"),
                  text_in(catlass, "BlockScheduler"),
                  text_in(kernel, "problem"),
                  text_in(kernel, "schedule")};
    int extents[4];
    read_numbers(text_in(catlass, "L1TileShape"), e.l1, 3);
    read_numbers(text_in(catlass, "L0TileShape"), e.l0, 3);
    read_numbers(e.problem, extents, 4);
    e.batch = extents[0];
    e.k = extents[3];
    const char *element = text_in(catlass, "ElementA");
    e.size = strcmp(element, "float") == 0 ? 4 : has(element, "8") ? 1 : 2;
    return e;
}

static bool tiles_fit(const Exported *e, bool is_950) {
    /* The stages of L0C, of A and B in L1, and of L0A and L0B. */
    int stages[5] = {1, 2, 2, 2, 2};
    if (has(e->policy, "Arch::"))
        read_numbers(strchr(e->policy, ','), stages, 5);
    int bias = has(e->problem, "bias") ? 4 * e->l1[1] : 0;
    int64_t a = (int64_t)e->l1[0] * e->l1[2] * e->size * stages[1];
    int64_t b = (int64_t)e->l1[1] * e->l1[2] * e->size * stages[2] + bias;
    bool fits = has(e->policy, "FullLoadA")
                    ? max_i64((int64_t)e->l1[0] * e->k * e->size, b) <= INT64_C(256) * KIB
                    : a + b <= INT64_C(512) * KIB;
    for (int side = 0; side < 3; side++)
        fits &= e->l1[side] * e->size % 32 == 0 && e->l0[side] * e->size % 32 == 0;
    for (int side = 0; side < 2; side++)
        fits &= e->l0[side] == e->l1[side] &&
                e->l0[side] * e->l0[2] * e->size * stages[3 + side] <= 64 * KIB;
    return fits && e->l0[2] <= e->l1[2] && bias <= (is_950 ? 4 : 1) * KIB &&
           4 * e->l1[0] * e->l1[1] * stages[0] <= (is_950 ? 256 : 128) * KIB;
}

static bool parts_agree(const Exported *e, const json_t *catlass, bool is_950) {
    bool is_tla = has(e->policy, "Arch::");
    bool splits = number_in(catlass, "splitkFactor") > 1;
    bool streams = has(e->schedule, "streamk=1");
    bool has_unit_flag = has(e->policy, is_tla ? "0, true" : "<true") || has(e->policy, "A2, true");
    bool is_int8 = strcmp(text_in(catlass, "ElementA"), "int8_t") == 0;
    bool is_row_major = has(text_in(catlass, "LayoutC"), "RowMajor");
    return has(e->policy, "AtlasA2") != is_950 && !(is_int8 && has_unit_flag) &&
           (is_row_major || (is_tla && !is_int8)) && has(e->scheduler, "Splitk") == splits &&
           has(e->scheduler, "Streamk") == streams &&
           (is_tla || has(e->policy, "Bias") == has(e->problem, "bias")) &&
           (streams || has(e->policy, "Preload") == has(e->schedule, "preload=1")) &&
           has(e->policy, "FullLoadA") == has(e->schedule, "resident=a") &&
           !has(e->schedule, "resident=b") &&
           has(text_in(catlass, "Kernel"), "Batched") == (e->batch > 1);
}

static int64_t extent(Random *random) {
    int64_t size = random_between(random, 1, INT64_C(1) << random_between(random, 4, 11));
    return random_between(random, 0, 1) ? round_up(size, 64) : size;
}

/* Options for `vinci run`. */
static const char *draw_product(Random *random, const char *chip) {
    static const char *const types[][2] = {{"float16", "fp16"},
                                           {"bfloat16", "bf16"},
                                           {"float32", "fp32"},
                                           {"float32", "hf32"},
                                           {"int8", "fp16"}};
    const char *const *type = types[random_between(random, 0, COUNT_OF(types) - 1)];
    int m = (int)extent(random);
    int n = (int)extent(random);
    int k = (int)(extent(random) << random_between(random, 0, 3));
    int64_t form = random_between(random, 0, 3);
    bool is_int8 = strcmp(type[0], "int8") == 0;
    const char *batch = form == 0 ? "3," : "";
    const char *product = arena_printf(
        &arena, "%s(%s[%s%d,%d], %s%s[%s%d,%d])", is_int8 ? "MatMulInteger" : "MatMul", type[0],
        batch, m, k, random_between(random, 0, 1) ? "const " : "", type[0], batch, k, n);
    if (form == 1)
        product =
            arena_printf(&arena, "Add(%s, const %s[%d])", product, is_int8 ? "int32" : type[0], n);
    if (form == 2 && !is_int8)
        product = arena_printf(&arena, "Relu(%s)", product);
    return arena_printf(&arena, "-e '%s' --precision %s --chip %s --trace kernel", product, type[1],
                        chip);
}

/* Returns how many of the exported products break an assertion. */
static int check_export(const char *options, bool is_950, bool is_targeted) {
    shell_ok("vinci run %s %s --timing fast --disable-pass judge", options,
             is_targeted ? "--target catlass" : "");
    if (shell("vinci export tiling -o tiling.json").status != 0) {
        cr_expect_not(is_targeted, "%s has no product", options);
        return 0;
    }
    json_t *document = json_load_file("tiling.json", 0, NULL);
    const json_t *kernels = json_object_get(document, "kernels");
    int broken = 0;
    for (size_t i = 0; i < json_array_size(kernels); i++) {
        const json_t *kernel = json_array_get(kernels, i);
        const json_t *catlass = json_object_get(kernel, "catlass");
        if (!catlass)
            continue;
        Exported e = read_export(kernel, catlass);
        bool holds = tiles_fit(&e, is_950) && parts_agree(&e, catlass, is_950);
        bool has_gaps = json_array_size(json_object_get(catlass, "no_equivalent")) > 0;
        cr_expect(is_targeted ? holds && !has_gaps : holds || has_gaps, "%s: %s as %s", options,
                  e.schedule, e.policy);
        broken += !holds;
    }
    json_decref(document);
    return broken;
}

Test(catlass, seeded_products_meet_the_assertions_or_say_why_not) {
    static const char *const chips[] = {"ascend910b3", "ascend950pr", "ascend910b1"};
    Random random = {19};
    int broken = 0;
    for (int i = 0; i < PRODUCTS; i++) {
        const char *chip = chips[i % COUNT_OF(chips)];
        const char *options = draw_product(&random, chip);
        check_export(options, has(chip, "950"), true);
        broken += check_export(options, has(chip, "950"), false);
    }
    cr_expect_gt(broken, 0, "the witness objects to nothing");
}

#define BYTES "-e 'MatMulInteger(int8[512,512], int8[512,512])'"

Test(catlass, what_it_cannot_build_is_refused_by_name) {
    assert_contains(shell_refused("vinci run " BYTES " --target catlass --schedule unitflag=1"),
                    "must be off for int8");
    assert_contains(shell_refused("vinci run " BYTES " --target catlass --schedule l1=48x64x64"),
                    "32 bytes");
    assert_contains(shell_refused("vinci run " BYTES " --target catlass --schedule bypass_b=1"),
                    "bypass_b");
    assert_contains(shell_refused("vinci plan " BYTES " --target catlass --chip ascend910a"),
                    "vendor.library");
}

Test(catlass, a_header_has_the_aliases_and_keeps_names_in_comments) {
    sandbox_write_text("m.onnxtxt", "<ir_version: 9, opset_import: [\"\" : 18]>\n"
                                    "g (float16[64,8192] a, float16[8192,64] b) => (float16[64,64] "
                                    "c) { [\"x\\\\\"] c = MatMul(a, b) }\n");
    shell_ok("vinci run m.onnxtxt --target catlass --schedule splitk=4 && "
             "vinci export tiling -o tiling.hpp");
    const char *header = sandbox_read_text("tiling.hpp");
    assert_contains(header, "Gemm::Block::SplitkGemmIdentityBlockSwizzle<1, 0>;");
    assert_contains(header, "using CType = Gemm::GemmType<float, LayoutC>;");
    assert_contains(header, "SplitkMatmul<BlockMmad, void, BlockScheduler, ReduceAdd>;");
    cr_expect_not(has(header, "\\\n") || has(header, "No equivalent"), "%s", header);
}

Test(catlass, its_tuned_schedules_serve_only_its_own_runs) {
    shell_ok("vinci tune " BYTES " --target catlass --budget 8 --bank bank.db && "
             "vinci tune " BYTES " --budget 8 --bank bank.db");
    cr_expect_str_eq(shell_ok("sqlite3 bank.db 'SELECT count(DISTINCT chip_key) FROM schedules'"),
                     "2\n");
}
