/* Tile IR as text: written by hand, printed by the compiler, and refused. */
#include "base/numbers.h"
#include "tests/language/kernels.h"

#include <math.h>

TestSuite(tile, .init = sandbox_enter, .fini = sandbox_leave);

/* The body starts on line 4. */
static void write_tiles(int blocks, const char *body) {
    sandbox_write_text("k.tile", sandbox_printf(".input x f16[4096]\n.output y f16[4096]\n"
                                                ".kernel k blocks=%d\n%s\n",
                                                blocks, body));
}

static void assert_computes(const char *expression) {
    for (int i = 0; i < COUNT_OF(both_chips); i++)
        shell_ok("vinci verify k.tile --check --chip %s --against '%s'", both_chips[i], expression);
}

static double cycles_of(const char *workload) {
    return number_in(shell_json("vinci run --trace off %s", workload), "cycles");
}

Test(tile, the_examples_verify_without_races) {
    shell_ok("sed 's/N 1000000/N 150000/' '%s' > k.tile", example("add_relu.tile"));
    assert_computes("Relu(Add(float16[150000], float16[150000]))");
    shell_ok("vinci verify '%s' --check --against 'MatMul(float16[512,768], float16[768,256])'",
             example("matmul.tile"));
}

Test(tile, a_second_slot_overlaps_copies_with_work) {
    shell_ok("cp '%s' two.tile && sed s/depth=2/depth=1/ two.tile > one.tile",
             example("add_relu.tile"));
    cr_assert_lt(cycles_of("two.tile"), 0.9 * cycles_of("one.tile"));
}

Test(tile, loops_that_some_blocks_skip_leave_no_flag_up) {
    write_tiles(5, "for i from block below 3 step blocks {\n"
                   "buffer t ub[3072] depth=3\n"
                   "let n = min(1536, 4096 - 1536*i)\n"
                   "copy_gm_to_ubuf t, x + 3072*i, length=n/16\n"
                   "if i != 1 {\n vabs.f16 t, t, repeat=n/128\n }\n"
                   "if i == 1 {\n vabs.f16 t, t, repeat=12\n }\n"
                   "copy_ubuf_to_gm y + 3072*i, t, length=n/16\n}");
    assert_computes("Abs(float16[4096])");
}

Test(tile, copies_that_overlap_on_one_pipe_are_ordered) {
    write_tiles(1,
                "buffer t ub[8192]\n"
                "copy_gm_to_ubuf t, x + 32, length=100\n"
                "for i from 0 below 3 {\n copy_gm_to_ubuf t + 2048*i, x + 2048*i, length=128\n}\n"
                "vmuls.f16 t, t, -1, repeat=32\n"
                "copy_ubuf_to_gm y, t, length=256");
    assert_computes("Neg(float16[4096])");
}

/* `t` has the kernel's flags, and `u` gets other ids between the same two pipes. */
Test(tile, explicit_flags_stand_beside_automatic_ones_and_read_back) {
    write_tiles(1, "set_flag vector, mte2, 0\nset_flag vector, mte2, 1\n"
                   "for i from 0 below 4 {\n"
                   "buffer t ub f16[1024] depth=2 flags=explicit\n"
                   "buffer u ub f16[1024] depth=2\n"
                   "wait_flag vector, mte2, slot(t)\n"
                   "copy t, x + 2048*i, run=2048\n"
                   "set_flag mte2, vector, slot(t)\n"
                   "copy u, x + 2048*i, run=2048\n"
                   "vabs.f16 u, u, repeat=8\n"
                   "buffer v ub f16[1024] depth=2\n"
                   "wait_flag mte2, vector, slot(t)\n"
                   "vmin.f16 v, t, u, repeat=8\n"
                   "set_flag vector, mte2, slot(t)\n"
                   "copy y + 2048*i, v, run=2048\n}\n"
                   "wait_flag vector, mte2, 0\nwait_flag vector, mte2, 1");
    assert_computes("Identity(float16[4096])");
    shell_ok("vinci compile k.tile -o again.tile");
    cr_assert_eq(cycles_of("again.tile"), cycles_of("k.tile"));
    shell_ok("sed -i 's/^.*_flag vector, mte2.*//' k.tile");
    assert_contains(shell("vinci run k.tile --check").err, "race on");
}

Test(tile, a_loaded_number_steers_a_copy) {
    sandbox_write_text("k.tile",
                       ".input x f16[4, 16]\n.constant rows i32[8] values=[3,0,0,0,0,0,0,1]\n"
                       ".output y f16[2, 16]\nbuffer r ub[32]\nbuffer t ub[64]\n"
                       "copy_gm_to_ubuf r, rows, length=1\n"
                       "ld_gm.i32 top, rows\nld_ub.i32 bottom, r + 28\n"
                       "copy_gm_to_ubuf t, x + 32*top, length=1\n"
                       "copy_gm_to_ubuf t + 32, x + 32*bottom, length=1\n"
                       "copy_ubuf_to_gm y, t, length=2\n");
    assert_computes("Gather(float16[4,16], [3,1])");
    shell_ok("vinci compile k.tile -o printed.tile && mv printed.tile k.tile");
    assert_computes("Gather(float16[4,16], [3,1])");
}

Test(tile, small_products_into_one_tile_get_their_barriers) {
    shell_ok("sed -e 's/T 128/T 16/' -e 's/M 512/M 32/' -e 's/K 768/K 64/' -e 's/N 256/N 48/' '%s' "
             "> k.tile",
             example("matmul.tile"));
    shell_ok("vinci verify k.tile --check --against 'MatMul(float16[32,64], float16[64,48])'");
}

Test(tile, changes_to_the_chip_come_before_flags_and_addresses) {
    shell_ok("sed 's/N 1000000/N 150000/' '%s' > k.tile", example("add_relu.tile"));
    shell_ok("vinci run k.tile --check --set core.flag_ids=2");
    assert_contains(shell_refused("vinci run k.tile --set ub.size=64KiB"),
                    "k.tile:12:16: the tile needs 98816 bytes of UB but the core has 65536");
}

static void expect_reads_back(const char *model, const char *suffix) {
    shell_ok("s=%s; vinci compile %s -o a$s && vinci compile a$s -o b$s && cmp a$s b$s && "
             "mv b$s c.tile",
             suffix, model);
    double cycles = cycles_of(sandbox_printf("%s --outputs model", model));
    cr_assert_leq(fabs(cycles_of("c.tile --check-races --outputs tiles") - cycles), 0.005 * cycles,
                  "%s", model);
    shell_ok("cmp model/output_0.npy tiles/output_0.npy");
}

Test(tile, what_the_compiler_prints_reads_back) {
    static const char *const workloads[] = {
        "-e 'Gelu(Add(MatMul(float16[200,96], const float16[96,80]), const float16[80]))'",
        "-e 'MatMul(float16[96,512], float16[512,64])' --schedule 'l1=32x32x128 preload=1 cores=2'",
        "-e 'MaxPool<kernel_shape=[2,2]>(Conv(float16[1,20,9,8], const float16[24,20,3,3]))'",
        "-e 'Softmax(Gather(const float[50,70], int64[9]))'",
        "-e 'Attention<is_causal=1>(float16[1,2,150,32],float16[1,2,150,32],float16[1,2,150,32])'",
        "-e 'Relu(Conv<pads=[1,1,1,1]>(float16[1,3,19,58], const float16[48,3,3,3]))'",
        "-e 'MatMul(float16[4,256], const float16[256,64])' --weights int4",
        "-e 'MatMul(float16[4,512], const float16[512,64])' --weights int8 --schedule splitk=2",
        "-e 'TopK(float16[3,5001], [9])'",
        "-e 'TopK(float16[3,9001], [5000])'",
        "-e 'ScatterElements<axis=1, reduction=add>(float16[40,70], int32[40,9], float16[40,9])'",
        "-e 'GatherElements<axis=1>(float16[40,70], int32[40,90])'",
        "-e 'ScatterND<reduction=max>(float16[9,64], int64[30,1], float16[30,64])'",
        "-e 'ArgMax<axis=1>(CumSum(float[1,40001], 1))'",
    };
    for (int i = 0; i < 4 * COUNT_OF(workloads); i++) {
        const char *model = sandbox_printf("%s --chip %s", workloads[i / 4], both_chips[i % 2]);
        expect_reads_back(model, i % 4 < 2 ? ".tile" : ".ops.tile");
    }
}

Test(tile, channels_between_cores_and_hf32_read_back) {
    static const char *const workloads[] = {
        "-e 'Attention(float[1,2,150,32],float[1,2,150,32],float[1,2,150,32])' --precision hf32",
        "-e 'Tanh(Conv(float16[1,32,20,20], const float16[48,32,3,3]))' --schedule mixed=1",
    };
    for (int i = 0; i < 2 * COUNT_OF(workloads); i++) {
        expect_reads_back(
            sandbox_printf("%s --chip ascend950pr --set core.count=2", workloads[i / 2]),
            i % 2 ? ".tile" : ".ops.tile");
        shell_ok("grep -q 'share=' c.tile");
    }
}

Test(tile, one_kernel_of_operations_is_routed_for_either_kind_of_core) {
    shell_ok("cp '%s' k.tile", sandbox_project_path("tests/fuzz/seeds/operations.tile"));
    assert_computes("Exp(Mul(MatMul(float16[96,64], float16[64,48]), 0.125))");
    shell_ok("vinci disasm k.tile --chip ascend910b3 > apart && grep -q wait_flag_dev apart");
    shell_ok("vinci disasm k.tile --chip ascend910a > together && grep -q cc_to_ubuf together && "
             "! grep -qE 'wait_flag_dev|cc_to_gm' together");
}

Test(tile, a_channel_that_cannot_be_coalesced_is_refused) {
    write_tiles(1, "buffer s channel f32[16, 32] argument=0\nbuffer c l0c f32[16, 16]\n"
                   "for i from 0 below 32 step 16 {\n"
                   "copy_matrix s {column=i}, c, rows=16, columns=16\n}");
    assert_contains(shell_refused("vinci run k.tile --chip ascend910a"),
                    "7:1: c cannot share the memory of s");
    write_tiles(1, "buffer c l0c i32[16, 16]\nbuffer s channel i8[16, 32] argument=0\n"
                   "copy_matrix s, c, rows=16, columns=16, zero_point=3");
    assert_contains(shell_refused("vinci run k.tile --chip ascend910a"), "6:1: s cannot share");
}

Test(tile, operations_and_instructions_share_a_kernel) {
    write_tiles(1, "for i from 0 below 4 {\nbuffer t ub f16[1024] depth=2\n"
                   "copy t, x + 2048*i, run=2048\nvabs.f16 t, t, repeat=8\n"
                   "map t {stride=[1]}, t {stride=[1]}, function=mul, scalar=-1, box=[64]\n"
                   "copy_ubuf_to_gm y + 2048*i, t, length=64\n}");
    assert_computes("Neg(Abs(float16[4096]))");
}

Test(tile, a_dump_has_the_kernels_before_and_after_legalising) {
    shell_ok("vinci compile -e 'Gelu(MatMul(float16[200,96], float16[96,80]))' --schedule mixed=1 "
             "-o k.vom --dump d");
    shell_ok("grep -q '^ *product ' d/operations.txt && grep -q ' channel ' d/operations.txt && "
             "! grep -qE 'mad[.]|barrier' d/operations.txt");
    shell_ok("grep -q 'mad[.]f16' d/tiles.txt && ! grep -qE ' channel |product ' d/tiles.txt");
}

Test(tile, broken_operations_are_refused) {
    static const char *const cases[][2] = {
        /* By the verifier. */
        {"copy t", "7:1: copy: it needs run="},
        {"convert t, count=8", "7:1: convert: operand 2 is missing"},
        {"convert t, m, count=8", "7:1: convert: operand 2 cannot be in L1"},
        {"convert t, t, count=8, from=f32", "it takes t as f32, but that buffer holds f16"},
        {"copy t + 32, x, run=256", "7:1: copy: it writes up to byte 287 of t, which has only 256"},
        {"map t {stride=[1]}, t {stride=[2]}, box=[8]", "it reads up to byte 479 of t"},
        {"map t {stride=[1]}, t + 192 {stride=[-1]}, box=[8]", "reach before the start of t"},
        {"map t {stride=[5, 1, 1]}, box=[2, 2, 2]", "7:1: map: the strides of its result overlap"},
        {"transpose t, t {stride=[0, 1]}, box=[1, 16, 1]", "up to byte 511 of t"},
        {"copy_matrix m {row=8}, x {pitch=16}, rows=16, columns=16", "writes up to byte 767 of m"},
        {"copy y, t, run=32, counts=[1000000], gm_strides=[0x1000000000000]", "limit of 2^58"},
        {"buffer s channel f16[16, 16] argument=0\ncopy t, s, run=32", "only copy_matrix can use"},
        {"opening {\ncopy t, x, run=32\n}", "8:1: copy: t is used outside the block"},
        /* By the other passes. */
        {"copy_matrix t, c, rows=1, columns=16", "7:1: the chip has no path from L0C to UB; go"},
        {"copy t, x, run=8, counts=[2], gm_strides=[64], strides=[48]", "must be whole blocks"},
        {"map t, t, function=div, box=[1]", "7:1: map: the function takes another number"},
        {"copy_matrix y, t, rows=1, columns=16, relu=1", "only sums from L0C can be"},
        {"for i from 0 below 2 {\ncopy t, x, run=32\nmap t, box=[1]\n}", "9:1: t changes pipes"},
        /* By the reader. */
        {"copy t, x, runs=32", "7:12: "},
        {"copy t, x, run=32, run=64", "run is given twice"},
        {"copy t, x, run=0x20000000", "the limit of a count"},
        {"buffer u ub f17[4]", "'f17' is no element type"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        write_tiles(1, sandbox_printf("buffer t ub f16[128]\nbuffer m l1 f16[16, 16]\n"
                                      "buffer c l0c f32[16, 16]\n%s",
                                      cases[i][0]));
        assert_contains(shell_refused("vinci run k.tile"), cases[i][1]);
    }
}

Test(tile, faults_are_named_by_line_column_and_numbers) {
    static const char *const cases[][2] = {
        {"buffer t ub[256]\nvabs.f16 t + 48, t",
         "5:10: vabs: dst is 48, which is misaligned: 16 past"},
        {"buffer t ub[256]\ncopy_gm_to_ubuf t, x, length=9",
         "5:17: copy_gm_to_ubuf writes bytes 0 to 287 of t, which has only 256"},
        {"buffer t l1[512]\nvabs.f16 t, t", "5:10: dst must be in UB, but t is in L1"},
        {"vabs.f16 0, 0", "4:10: dst must be in a buffer of UB"},
        {"buffer t ub[256]\nvabs.f16 2*t, t", "5:11: an address in a buffer can only"},
        {"buffer t ub[256]\nfor i from 0 below 2 {\ncopy_gm_to_ubuf t, x, length=1\nvabs.f16 t, "
         "t\n}",
         "7:10: t passes from mte2 to vector inside a 'for' or an 'if'"},
        {"buffer t ub[256]\nop {\nvabs.f16 t, t\ncopy_ubuf_to_gm y, t, length=1\n}",
         "7:1: an op keeps to one pipe"},
        {"for i from 0 below 2 {\nbuffer t ub[256]\n}\nvabs.f16 t, t", "7:10: 't' is no buffer"},
        {"op set_flag mte2, vector, 0", "4:4: set_flag cannot be part of an op"},
        {"for i from 0 below 2 {", "4:1: this block has no '}'"},
        {"}", "4:1: this '}' closes nothing"},
        {"let n = 4 / (2 - 2)", "4:11: a divisor must be positive"},
        {"let n = arg(0) * arg(1)", "4:16: this may pass 2^60"},
        {"buffer t ub[block]", "4:13: this must be a constant, but varies from 0 to 1"},
        {"trap 0, 0\n.launch k blocks=3", "its own count of blocks"},
        {".version 99", "4:10: this is version 99"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        write_tiles(2, cases[i][0]);
        assert_contains(shell_refused("vinci run k.tile"), cases[i][1]);
    }
}

Test(tile, a_fault_in_a_later_pass_names_its_line) {
    write_tiles(1, "for i from 0 below 2 {\nbuffer t ub[512]\nvabs.f16 t + 8*i, t\n}");
    Outcome outcome = shell("vinci run k.tile");
    cr_assert_eq(outcome.status, 1);
    assert_contains(outcome.err, "line 6");
    assert_contains(outcome.err, "8 past a multiple of 32");
}
