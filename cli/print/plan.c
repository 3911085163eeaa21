/* Prints `vinci plan`: each kernel with the compiler's estimates, and then the totals. */
#include "cli/print/printers.h"

#define INDENT "          "

static Numeral bytes_or_dash(const json_t *kernel, const char *key) {
    return member_number(kernel, key) > 0 ? figure(member_number(kernel, key), "bytes")
                                          : (Numeral){"-"};
}

/* "20+40" is 20 cube or coupled cores, and 40 separate vector cores. */
static Numeral cores_of(const json_t *kernel) {
    double cube = member_number(member(kernel, "cores"), "cube");
    double vector = member_number(member(kernel, "cores"), "vector");
    if (vector > 0)
        return numeral("%.0f+%.0f", cube, vector);
    if (cube > 0)
        return numeral("%.0f", cube);
    return member_is(kernel, "engine", "dvpp") ? (Numeral){"DVPP"} : (Numeral){"AI CPU"};
}

static void print_kernel(const json_t *plan, const json_t *kernel, size_t number) {
    show(kernel, "%4zu {estimated_time_us:9time} {macs:8scaled} %7s %10s %10s %10s  ", number,
         cores_of(kernel).text, bytes_or_dash(kernel, "ub_bytes").text,
         bytes_or_dash(kernel, "l1_bytes").text,
         bytes_or_dash(kernel, "estimated_dram_bytes").text);
    print_kernel_name(kernel);
    if (member_length(kernel, "nodes") > 1) {
        FOR_EACH (node, member(kernel, "nodes"))
            printf("%s%s", node_index > 0 ? ", " : INDENT "nodes ", json_string_value(node));
        putchar('\n');
    }
    if (member_text(kernel, "schedule")[0])
        printf(INDENT "%s\n", member_text(kernel, "schedule"));
    if (member_number(kernel, "runs") != 1)
        printf(INDENT "assumed to run %.0f times\n", member_number(kernel, "runs"));
    if (member_number(plan, "streams") > 1) {
        printf(INDENT "stream %.0f", member_number(kernel, "stream"));
        FOR_EACH (wait, member(kernel, "waits"))
            printf("%s#%.0f", wait_index > 0 ? ", " : ", waits for ", json_number_value(wait));
        putchar('\n');
    }
}

void print_plan(const Invocation *invocation, const json_t *plan) {
    (void)invocation;
    print_workload_and_chips(plan);
    puts("\n");
    puts("   #      Time     MACs   Cores         UB         L1       DRAM  Kernel");
    double stage = 0;
    FOR_EACH (kernel, member(plan, "kernels")) {
        if (member_number(kernel, "stage") != stage)
            show(kernel, "\nStage {stage:.0f}\n");
        stage = member_number(kernel, "stage");
        print_kernel(plan, kernel, kernel_index + 1);
    }

    show(plan, "\n  Estimated time     {estimated_time_us:time}, {estimated_cycles:count} cycles, "
               "on {streams:.0f} stream{streams:plural}\n"
               "  Estimated traffic  {estimated_dram_bytes:bytes} to and from DRAM\n"
               "  Workspace          {workspace_bytes:bytes}, for at most {live_bytes:bytes} of "
               "live tensors\n");
}
