/* Prints what `vinci llm` found: the times, the energy and the memory, and the simulated steps. */
#include "cli/print/printers.h"

static Numeral duration_of(const json_t *object, const char *milliseconds) {
    return figure(1e3 * member_number(object, milliseconds), "time");
}

static void print_splits(const json_t *request) {
    if (!member(request, "splits"))
        return;
    Table table = {0};
    table_add(&table, NULL, "<Split\t>First token\t>Each later\t>Tokens/s\t>Largest batch\t\n");
    FOR_EACH (split, member(request, "splits")) {
        if (member(split, "error"))
            table_add(&table, split, "<{parallel}\t>-\t>-\t>-\t>does not fit\t\n");
        else
            table_add(&table, split,
                      "<{parallel}\t>%s\t>%s\t>{tokens_per_second:scaled}\t>{max_batch:count}\t\n",
                      duration_of(split, "ttft_ms").text, duration_of(split, "tpot_ms").text);
    }
    table_print(&table);
    putchar('\n');
}

void print_request(const Invocation *invocation, const json_t *request) {
    (void)invocation;
    print_splits(request);
    print_workload_and_chips(request);
    show(request, ": {parameters:scaled} parameters, in {precision}\n"
                  "A batch of {batch:count}, each with a prompt of {prompt:count} and "
                  "{generate:count} token{generate:plural} to generate\n\n");
    printf("  First token  %s\n", duration_of(request, "ttft_ms").text);
    printf("  Each later   %s\n", duration_of(request, "tpot_ms").text);
    show(request,
         "  Throughput   {tokens_per_second:scaled} tokens a second; "
         "{decode_tokens_per_second:scaled} while decoding\n"
         "  Energy       %s a token (a first-order estimate)\n"
         "  Memory       {weight_bytes:bytes} of weights, {kv_bytes:bytes} of cache, "
         "{workspace_bytes:bytes} of workspace%s\n"
         "  Capacity     a batch of about {max_batch:count} fits in {dram_size:bytes}\n\n",
         figure(1e3 * member_number(request, "joules_per_token"), "energy").text,
         member_number(request, "chips") > 1 ? ", on each chip" : "");
    Table table = {0};
    table_add(&table, NULL, ">Run\t<Step\t>Batch\t>Sequence\t>Past\t>Time\t>Stands for\t\n");
    FOR_EACH (step, member(request, "steps")) {
        table_add(&table, step,
                  ">{run:.0f?}\t<{phase}\t>{batch:count}\t>{sequence:count}\t>{past_sequence:count}"
                  "\t>%s\t>%.15g\t\n",
                  duration_of(step, "time_ms").text, member_number(step, "count"));
    }
    table_print(&table);
    show(request,
         "\nThese steps were simulated with {timing} timing, and any others interpolated.\n");
}
