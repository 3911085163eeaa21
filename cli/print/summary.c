/* Prints the summary of a run, for `run`, `verify` and `report`: the totals, the costliest kernels,
 * advice on the costliest of them, and the outcome of a verification. */
#include "cli/print/printers.h"

enum {
    COSTLIEST_ROWS = 10
};

void print_workload_and_chips(const json_t *document) {
    show(document, "{workload} on {chip}");
    if (member_number(document, "chips") > 1)
        show(document, " x {chips:.0f}, as {parallel}");
}

/* In a brief result, one entry can stand for several kernels. */

static size_t count_of(const json_t *kernel) {
    return has_number(kernel, "count") ? (size_t)member_number(kernel, "count") : 1;
}

static double cycles_of(const json_t *kernel) {
    return member_number(kernel, has_number(kernel, "all_cycles") ? "all_cycles" : "cycles");
}

static const json_t *kernel_at(const json_t *run, size_t index) {
    return json_array_get(member(run, "kernels"), index);
}

/* From 1, as the tables show it. */
static size_t number_at(const json_t *run, size_t index) {
    const json_t *kernel = kernel_at(run, index);
    return has_number(kernel, "number") ? (size_t)member_number(kernel, "number") : index + 1;
}

static size_t count_kernels(const json_t *run) {
    size_t count = 0;
    FOR_EACH (kernel, member(run, "kernels"))
        count += count_of(kernel);
    return count;
}

static void print_totals(const json_t *run) {
    print_workload_and_chips(run);
    if (member_number(run, "run") > 0)
        show(run, ", run {run:.0f}");
    show(run, "\n\n  Time     {time_us:time}, {cycles:count} cycles at %g MHz\n",
         member_number(run, "clock_mhz"));
    show(run,
         "  Compute  {macs:scaled} MACs, {cube_share:.1percent} of cube peak\n"
         "  Memory   {dram_bytes:bytes} to and from DRAM, {dram_share:.1percent} of peak "
         "bandwidth; {workspace_bytes:bytes} of workspace\n"
         "  Energy   {energy_mj:energy} at {power_w:.0f} W, on %s of {area_mm2:.0f} mm2 "
         "(first-order estimates)\n",
         member_number(run, "chips") > 1 ? "all dies, each" : "a die");
    if (member_number(run, "tokens") > 0)
        show(run, "  Tokens   {tokens_per_second:scaled} a second; {tokens:count} in this run\n");
    const json_t *training = member(run, "training");
    if (member_number(training, "samples") > 0)
        show(training,
             "  Training {samples_per_second:scaled} samples a second; the model's own MACs are "
             "%.1f%% of cube peak\n"
             "  Holds    {weight_bytes:bytes} of weights, {gradient_bytes:bytes} of gradients, "
             "{optimizer_bytes:bytes} of optimiser state, {saved_bytes:bytes} of saved "
             "activations\n",
             100 * member_number(training, "model_share"));
    size_t kernels = count_kernels(run);
    bool is_fast = member_is(run, "timing", "fast");
    show(run, "  Program  %zu kernel%s, {instructions:count} instructions%s", kernels,
         kernels == 1 ? "" : "s", is_fast ? "" : " executed");
    if (member_number(member(run, "nodes"), "imported") > 1)
        show(run, "; {nodes.imported:.0f} nodes, {nodes.simplified:.0f} once simplified");
    putchar('\n');
    if (is_fast)
        show(run,
             "  Timing   fast: %.3g%% of the instructions were executed, and the rest repeated\n",
             100 * member_number(run, "executed_share"));
}

static void print_stages(const json_t *run) {
    const char *heading =
        "\nStage  Chips  Computing  Exposed links    Bubbles       Sent  Links busy     Memory\n";
    FOR_EACH (stage, member(run, "stages")) {
        show(stage,
             "%s{stage:5.0f}  {chips:5.0f}  {compute_us:9time}  {exposed_link_us:13time}  "
             "{idle_us:9time}  {link_bytes:9bytes}  %9.1f%%  {memory_bytes:9bytes}\n",
             heading, 100 * member_number(stage, "link_busy"));
        heading = "";
    }
}

/* The time of one chip of each stage together, of which the kernels take their shares. */
static double all_cycles(const json_t *run) {
    return member_number(run, "cycles") * fmax((double)member_length(run, "stages"), 1);
}

/* Kernels that have equal values for a key. */
typedef struct {
    size_t first; /* the index of the earliest kernel */
    size_t count;
    double cycles, own_cycles;
} Group;

static int costliest_first(const void *left, const void *right) {
    const Group *a = left;
    const Group *b = right;
    if (a->own_cycles != b->own_cycles)
        return a->own_cycles < b->own_cycles ? 1 : -1;
    return a->first > b->first ? 1 : -1;
}

/* `groups` has room for one group for each kernel. Returns the number of groups. */
static size_t group_by(const json_t *run, const char *key, Group *groups) {
    size_t count = 0;
    FOR_EACH (kernel, member(run, "kernels")) {
        size_t g = 0;
        while (g < count &&
               !json_equal(member(kernel, key), member(kernel_at(run, groups[g].first), key)))
            g++;
        if (g == count)
            groups[count++] = (Group){kernel_index};
        groups[g].count += count_of(kernel);
        groups[g].cycles += cycles_of(kernel);
        groups[g].own_cycles += member_number(kernel, "own_cycles");
    }
    qsort(groups, count, sizeof *groups, costliest_first);
    return count;
}

static void print_time_by_bound(const json_t *run, Group *groups) {
    size_t count = group_by(run, "bound", groups);
    double idle = 100;
    for (size_t i = 0; i < count; i++) {
        double percent = 100 * groups[i].own_cycles / all_cycles(run);
        idle -= percent;
        if (i == 0 || percent >= 1)
            printf("%s%s %.0f%%", i > 0 ? ", " : "  Bound by ",
                   member_text(kernel_at(run, groups[i].first), "bound"), percent);
    }
    printf(" of the time");
    if (idle >= 1)
        printf("; idle %.0f%%", idle);
    putchar('\n');
}

static void print_row(const json_t *run, const Group *group) {
    const json_t *kernel = kernel_at(run, group->first);
    show(kernel, "%5zu  %5zu  %9s  %5.1f%%  {bound:-8}  {evidence:-24}  ",
         number_at(run, group->first), group->count,
         figure(group->cycles / member_number(run, "clock_mhz"), "time").text,
         100 * group->own_cycles / all_cycles(run));
    print_kernel_name(kernel);
}

static void print_in_order(const json_t *run) {
    FOR_EACH (kernel, member(run, "kernels")) {
        print_row(run, &(Group){kernel_index, 1, member_number(kernel, "cycles"),
                                member_number(kernel, "own_cycles")});
        if (member_text(kernel, "schedule")[0])
            printf("%14s%s\n", "", member_text(kernel, "schedule"));
    }
}

static void print_costliest(const json_t *run, const Group *groups, size_t count) {
    size_t left_out = count_kernels(run);
    for (size_t i = 0; i < count && i < COSTLIEST_ROWS; i++) {
        print_row(run, &groups[i]);
        left_out -= groups[i].count;
    }
    if (left_out > 0)
        printf("%12zu  more, which --all lists\n", left_out);
}

static void print_roles(const json_t *run, Group *groups, bool lists_all) {
    size_t count = group_by(run, "role", groups);
    puts("\n  Kernels       Time   Share  Role");
    for (size_t i = 0; i < count && (lists_all || i < COSTLIEST_ROWS); i++) {
        show(kernel_at(run, groups[i].first), "%9zu  %9s  %5.1f%%  {role}\n", groups[i].count,
             figure(groups[i].cycles / member_number(run, "clock_mhz"), "time").text,
             100 * groups[i].own_cycles / all_cycles(run));
    }
    if (count > COSTLIEST_ROWS && !lists_all)
        printf("  and %zu more, which --all lists\n", count - COSTLIEST_ROWS);
}

static void print_advice(const json_t *run, const Group *group) {
    const json_t *kernel = kernel_at(run, group->first);
    printf("\nKernel %zu", number_at(run, group->first));
    if (group->count > 1)
        printf(", and %zu like it", group->count - 1);
    printf(": %s\n", member_text(kernel, "advice"));
    if (member_text(kernel, "try")[0])
        printf("Try %s\n", member_text(kernel, "try"));
}

static bool has_overlaps(const Group *groups, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (groups[i].own_cycles < groups[i].cycles)
            return true;
    }
    return false;
}

static void print_kernels(const json_t *run, bool lists_all) {
    size_t count = count_kernels(run);
    Group *groups =
        count > 0 && member_number(run, "cycles") > 0 ? calloc(count, sizeof *groups) : NULL;
    if (!groups)
        return;
    if (count > 1)
        print_time_by_bound(run, groups);
    print_stages(run);
    if (member_text(kernel_at(run, 0), "role")[0])
        print_roles(run, groups, lists_all);
    puts("\n    #  Count       Time   Share  Bound     Evidence                  Kernel");
    size_t rows = group_by(run, "group", groups);
    if (count > COSTLIEST_ROWS && !lists_all)
        print_costliest(run, groups, rows);
    else
        print_in_order(run);
    if (has_overlaps(groups, rows))
        puts("Kernels overlap, so a share counts only a kernel's part of each cycle.");
    print_advice(run, &groups[0]);
    free(groups);
}

static void print_aicpu_kernels(const json_t *run) {
    const char *heading = "\nOn the AI CPU, not the AI Core:\n";
    FOR_EACH (kernel, member(run, "kernels")) {
        if (!member_is(kernel, "engine", "aicpu"))
            continue;
        show(kernel, "%s%5zu  {time_us:9time}  ", heading, number_at(run, kernel_index));
        print_kernel_name(kernel);
        heading = "";
    }
}

/* The cases of --edges. A case that passed is only counted, unless `lists_all`. */
static void print_edges(const json_t *edges, bool lists_all) {
    size_t passed = 0;
    double worst = 0;
    if (json_array_size(edges) > 0)
        puts("\n  Edges    Case");
    FOR_EACH (edge, edges) {
        bool has_passed = member_is(edge, "outcome", "passed");
        passed += has_passed;
        worst = has_passed ? fmax(worst, member_number(edge, "rel_l2")) : worst;
        if (!has_passed || lists_all)
            printf("  %-7s  %s\n", member_text(edge, "outcome"), member_text(edge, "case"));
        if (!has_passed)
            printf("%13s%s\n", "", member_text(edge, "problem"));
    }
    printf("  %zu of %zu cases passed, with a relative L2 error of at most %.2e\n", passed,
           json_array_size(edges), worst);
}

static void print_verification(const json_t *run, bool lists_all) {
    puts("\n  Values   Rel. L2  Output");
    FOR_EACH (output, member(run, "outputs")) {
        Numeral error = numeral("%.2e", member_number(output, "rel_l2"));
        printf("  %-6s  %8s  %s\n", member_flag(output, "passed") ? "match" : "DIFFER",
               has_number(output, "rel_l2") ? error.text : "none", member_text(output, "name"));
    }
    if (member(run, "edges"))
        print_edges(member(run, "edges"), lists_all);
    bool has_passed = member_flag(run, "passed");
    putchar('\n');
    print_coloured(stdout, has_passed ? COLOUR_GREEN : COLOUR_RED,
                   has_passed ? "Passed" : "Failed");
    putchar('\n');
}

void print_summary(const Invocation *invocation, const json_t *run) {
    print_totals(run);
    print_kernels(run, invocation->wants_all_rows);
    print_aicpu_kernels(run);
    if (member(run, "outputs"))
        print_verification(run, invocation->wants_all_rows);
}

void print_report(const Invocation *invocation, const json_t *result) {
    if (invocation->file)
        print_run_file(invocation, result);
    else if (member(result, "code"))
        print_kernel_detail(result);
    else
        print_summary(invocation, result);
}
