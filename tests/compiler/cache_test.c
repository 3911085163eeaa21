/* Attention over a cache that has lengths, pages or bytes; updating it in place; and sampling. */
#include "base/numbers.h"
#include "base/text.h"
#include "tests/compiler/trial.h"
#include "tests/support/sandbox.h"

#include <inttypes.h>

TestSuite(kv_cache, .init = sandbox_enter, .fini = sandbox_leave);

static const char *const chips[] = {"ascend910b3", "ascend950pr", "ascend310b1", "ascend910a"};

typedef struct {
    int batch, shared, heads, queries, features;
    int pages, page_keys; /* of a sequence */
    bool is_paged, has_keys_first, has_bytes, is_causal;
    const char *lengths; /* a list of `batch` numbers, or NULL */
    bool has_fp8;        /* its bytes are floats */
} Cache;

/* The keys name the table first, which makes it x2. */
static const char *cached(const Cache *c, bool is_keys) {
    const char *type = c->has_fp8 ? "float8e4m3fn" : c->has_bytes ? "int8" : "float32";
    const char *shape =
        sandbox_printf("%d,%d,%d,%d", c->batch, c->shared, c->pages * c->page_keys, c->features);
    const char *cache = sandbox_printf("%s[%s]", type, shape);
    if (c->is_paged)
        cache = sandbox_printf("Reshape(Transpose<perm=[%s]>(Gather(%s[%d,%d,%d,%d], %s)), [%s])",
                               c->has_keys_first ? "0,3,1,2,4" : "0,2,1,3,4", type,
                               c->batch * c->pages, c->has_keys_first ? c->page_keys : c->shared,
                               c->has_keys_first ? c->shared : c->page_keys, c->features,
                               is_keys ? sandbox_printf("int64[%d,%d]", c->batch, c->pages) : "x2",
                               shape);
    return c->has_bytes ? sandbox_printf("DequantizeLinear(%s, float32[1]{0.03})", cache) : cache;
}

static Trial attending(const Cache *c) {
    const char *lengths =
        c->lengths ? sandbox_printf(", , , , int64[%d]{%s}", c->batch, c->lengths) : "";
    return (Trial){sandbox_printf("Attention<is_causal=%d>(float32[%d,%d,%d,%d], %s, %s%s)",
                                  c->is_causal, c->batch, c->heads, c->queries, c->features,
                                  cached(c, true), cached(c, false), lengths)};
}

static Cache random_cache(Random *random) {
    Cache c = {(int)random_between(random, 1, 5)};
    c.shared = (int)random_between(random, 1, 2);
    c.heads = c.shared * (int)random_between(random, 1, 4);
    c.queries = random_between(random, 0, 1) ? 1 : (int)awkward_size(random, 40);
    c.features = 32 * (int)random_between(random, 1, 2);
    c.pages = (int)random_between(random, 2, 6);
    c.page_keys = random_between(random, 0, 1) ? 16 : (int)random_between(random, 17, 70);
    c.is_paged = random_between(random, 0, 2);
    c.has_keys_first = random_between(random, 0, 1);
    c.has_bytes = random_between(random, 0, 2) == 0;
    c.is_causal = c.queries > 1 && random_between(random, 0, 1);
    Text lengths = {&sandbox_arena};
    for (int i = 0; i < c.batch; i++)
        text_printf(&lengths, "%s%" PRId64, i > 0 ? "," : "",
                    random_between(random, 1, c.pages * c.page_keys + 3));
    c.lengths = random_between(random, 0, 3) ? text_string(&lengths) : NULL;
    return c;
}

Test(kv_cache, every_kind_of_cache_gives_the_reference_under_any_schedule) {
    Random random = {17};
    for (int i = 0; i < trial_count(80); i++) {
        Cache c = random_cache(&random);
        c.has_fp8 = i % (2 * COUNT_OF(chips)) == 1;
        c.has_bytes |= c.has_fp8;
        Trial trial = attending(&c);
        trial.chip = chips[i % COUNT_OF(chips)];
        trial.integer_limit = (int64_t)c.batch * c.pages;
        int64_t keys = 32 * random_between(&random, 1, 2);
        int64_t splits =
            min_i64(random_between(&random, 1, 3), ceil_div((int64_t)c.pages * c.page_keys, keys));
        int64_t buffers = random_between(&random, 0, 3) ? 2 : 1;
        if (i % 5 > 0)
            trial.schedule = sandbox_printf("queries=16 keys=%" PRId64 " splits=%" PRId64
                                            " buffers=%" PRId64 "%s",
                                            keys, splits, buffers, i % 3 ? " cores=1" : "");
        expect_correct(&trial);
    }
}

Test(kv_cache, wide_heads_whose_values_lie_in_their_keys_give_the_reference) {
    static const char *const schedules[] = {"queries=16 keys=32 cores=1", "queries=48 keys=400",
                                            "queries=32 keys=48 splits=2 cores=2"};
    for (int i = 0; i < 2 * COUNT_OF(schedules); i++) {
        const char *keys = i % 2 ? "Reshape(Gather(float16[20,48,352], int64[2,10]), [2,1,480,352])"
                                 : "float16[2,1,480,352]";
        const char *again = i % 2 ? "Reshape(Gather(x1, x2), [2,1,480,352])" : "x1";
        Trial trial = {
            sandbox_printf("Attention(float16[2,40,1,352], %s, Slice(%s, [0], [288], [3]), "
                           ", , , int64[2]{451,70})",
                           keys, again),
            .schedule = schedules[i / 2], .integer_limit = 20};
        expect_correct(&trial);
    }
}

Test(kv_cache, values_that_lie_in_their_keys_are_loaded_once) {
    Trial trial = {
        "Attention(float16[4,16,1,576], float16[4,1,1024,576], Slice(x1, [0], [512], [3]))",
        .settings = {"l2.size=0"}, .schedule = "keys=128 splits=1"};
    int64_t read = trial_timed(&sandbox_arena, &trial).run.counters.dram_read_bytes;
    cr_expect_lt(read, 4 * 1024 * 576 * 2 * 3 / 2);
}

static RunResult timed(Cache c) {
    Trial trial = attending(&c);
    return trial_timed(&sandbox_arena, &trial).run;
}

Test(kv_cache, only_valid_keys_are_read) {
    Cache c = {4, 2, 8, 1, 128, 32, 128, .lengths = "4096,4096,4096,4096"};
    int64_t whole = timed(c).counters.dram_read_bytes;
    c.lengths = "128,1,255,128";
    cr_expect_lt(timed(c).counters.dram_read_bytes, whole / 25);
}

Test(kv_cache, pages_are_read_where_they_lie) {
    for (int order = 0; order < 2; order++) {
        RunResult run = timed((Cache){20, 2, 8, 1, 64, 8, 16, true, order});
        cr_expect_eq(run.program->tasks.count, 1);
    }
}

Test(kv_cache, bytes_are_read_in_about_half_the_time) {
    Cache c = {20, 4, 32, 1, 128, 32, 128};
    int64_t halves = timed(c).cycles;
    c.has_bytes = true;
    cr_expect_lt(timed(c).cycles * 3, halves * 2);
}

Test(kv_cache, tensor_scatter_writes_only_the_new_rows) {
    Outcome outcome = trial_timed(
        &sandbox_arena,
        &(Trial){"TensorScatter(float16[4,4,4096,128], float16[4,4,1,128], int64[4]{0,9,4095,7})"});
    cr_expect_lt(outcome.run.counters.dram_read_bytes, 16 << 10);
    expect_correct_everywhere("TensorScatter(float16[3,2,40,32], float16[3,2,2,32], int64[3])");
    expect_correct_everywhere("TensorScatter(float16[3,2,40,20], float16[3,2,2,20], int64[3])");
}

Test(kv_cache, sampling_runs_on_the_cores_and_draws_as_the_reference_does) {
    static const char expression[] = "Multinomial<sample_size=3, seed=5.0>(float16[4,3000])";
    expect_correct_everywhere(expression);
    Outcome outcome = trial_timed(&sandbox_arena, &(Trial){expression});
    VEC_EACH (const Task, task, &outcome.program->tasks)
        cr_expect_neq(task->kind, TASK_AICPU);
}
