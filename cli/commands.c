/* The table of commands: the help of each, its operands, its job and its printer. The rows of
 * jobs/options.def say which options each command takes. */
#include "cli/command.h"

#include <limits.h>

static const Operands workload = {"WORKLOAD", 1, 1, VINCI_OPTION_WORKLOAD};
static const Operands model = {"MODEL", 1, 1, VINCI_OPTION_WORKLOAD};
static const Operands profile = {"PROFILE.csv", 1, 1, VINCI_OPTION_WORKLOAD};
static const Operands recorded_run = {"RUN", 0, 1, VINCI_OPTION_RUN};
static const Operands none = {NULL};

static VinciStatus start_chips(const Invocation *invocation) {
    if (invocation->operand_count > 0 || invocation->changes_chip || invocation->file)
        return vinci_describe_chip(invocation->context, invocation->file);
    return vinci_list_chips(invocation->context);
}

static VinciStatus start_report(VinciContext *context, const char *path) {
    return path ? vinci_write_report(context, path) : vinci_report(context);
}

/* clang-format off */
const Command commands[] = {
    {"run", "WORKLOAD", "compile, simulate, record and summarise a workload",
     "Compiles a workload, simulates it, adds the run to the database and prints a\n"
     "summary. WORKLOAD is a model, a kernel, a program, a table, or -e EXPRESSION.",
     "run examples/resnet50.onnx --dim batch=1\n"
     "run examples/bert_base.onnx --dim batch=1 --dim sequence=128 --chip ascend910a\n"
     "run -e 'MatMul(float16[2048,2048], float16[2048,2048])' --set core.count=8",
     &workload, print_summary, .job = vinci_run},

    {"verify", "WORKLOAD", "run a workload with values, and compare its outputs",
     "Runs a workload with values, and compares its outputs with the expected outputs.\n"
     "These come from --against, or else from --data, or else from the reference\n"
     "interpreter on the unoptimised graph. A mismatch gives exit status 1.",
     "verify -e 'Softmax(float32[64,1000])' --check\n"
     "verify softmax.vk --edges\n"
     "verify model.onnx --data test_data_set_0\n"
     "verify add.vasm --against 'Add(float16[4096], float16[4096])'",
     &workload, print_summary, .job = vinci_verify},

    {"plan", "WORKLOAD", "list a workload's kernels with estimated times, without running it",
     "Compiles a workload and lists each kernel's nodes, cores, tiles, use of UB and L1 on\n"
     "a core, and stream. Times and DRAM traffic are the compiler's estimates; `vinci run`\n"
     "simulates them.",
     "plan examples/resnet50.onnx --dim batch=8",
     &workload, print_plan, .job = vinci_plan},

    {"llm", "CONFIG --batch B --prompt N --generate N", "time whole requests to a language model",
     "Joins the prefill and the decoding of a batch of requests. Gives the time to the first\n"
     "token and for each later one, the throughput, the energy, the memory, and the largest\n"
     "batch that fits. CONFIG is a Hugging Face config.json, or its folder. Each step that\n"
     "is simulated is added to the database as a run.",
     "llm examples/llm/small.json --batch 8 --prompt 256 --generate 64",
     &(const Operands){"CONFIG", 1, 1, VINCI_OPTION_WORKLOAD}, print_request, .job = vinci_llm},

    {"ablate", "MODEL", "show what each optimisation gains, by simulation",
     "Times a model with no optimisation, and then adds one optimisation in each row. Each\n"
     "percentage compares a row with the row above. Nothing is added to the database.",
     "ablate examples/resnet50.onnx --dim batch=1 --chip ascend910a",
     &model, print_ablation, .job = vinci_ablate},

    {"tune", "WORKLOAD [--budget N|--exhaustive]", "search for better schedules by simulating them",
     "Ranks each distinct kernel's schedules by estimate, simulates the best, and then\n"
     "checks the winners together. One --schedule narrows the search; several for the\n"
     "same kernels are compared side by side. --all lists every candidate.",
     "tune -e 'MatMul(float16[1000,600], float16[600,800])' --budget 100\n"
     "tune examples/resnet50.onnx --dim batch=1 --budget 8 --bank bank.db\n"
     "tune -e 'Relu(float16[1024,1024])' --schedule buffers=1 --schedule buffers=2",
     &workload, print_tuning, .job = vinci_tune},

    {"sweep", "WORKLOAD...|SWEEP.ini --vary KEY=V1,V2,... [-o FILE.csv]",
     "run a grid of chips, and find the Pareto front",
     "Compiles and runs each workload at every point of a grid, and records the points.\n"
     "Repeating the command resumes the sweep. KEY is a chip key, an input's dimension or\n"
     "one of the options named below. Values may be ranges: 1..8, 8..32+4 or 1MiB..64MiB*2.\n"
     "WORKLOAD@NAME=N,weight=W gives one workload its own dimensions and weight.",
     "sweep examples/resnet50.onnx --dim batch=1 --vary core.count=4..32*2\n"
     "sweep examples/resnet50.onnx --vary batch=1,8 --vary chip=ascend910a,ascend910b3\n"
     "sweep examples/resnet50.onnx --dim batch=1 --vary cube.n=8,16,32"
     " --derive 'core.count=fit(600mm2)'",
     &(const Operands){"WORKLOAD", 1, INT_MAX, VINCI_OPTION_WORKLOAD, VINCI_OPTION_NEXT_WORKLOAD},
     print_points, .job_to_file = vinci_sweep},

    {"merge", "OUT.db IN.db... [-o FILE.csv]", "join the shards of a sweep",
     "Adds the sweeps and runs of each IN.db to OUT.db, unless OUT.db already has them.\n"
     "Names any shard that is still missing, and shows the last of the sweeps.",
     "merge vinci.db shard-0.db shard-1.db",
     &(const Operands){"IN.db", 1, INT_MAX, VINCI_OPTION_MERGE, VINCI_OPTION_MERGE},
     print_merge, .job_of_kind = vinci_merge},

    {"sensitivity", "WORKLOAD", "rank the chip's resources by their effect on a workload",
     "Halves and doubles each resource in turn, compiles and runs the workload for each\n"
     "changed chip, and ranks the resources by how much the time changes.",
     "sensitivity examples/resnet50.onnx --dim batch=1",
     &workload, print_sensitivity, .job = vinci_sensitivity},

    {"diff", "[RUN [RUN]]", "compare two recorded runs",
     "Shows the parameters in which two runs differ, their totals, and their kernels.\n"
     "The second RUN defaults to the latest run, and the first to the run before that.",
     "diff 1 2\n"
     "diff --all",
     &(const Operands){"RUN", 0, 2, VINCI_OPTION_RUN, VINCI_OPTION_OTHER_RUN},
     print_diff, .job = vinci_diff},

    {"compile", "WORKLOAD -o FILE.vom", "save a workload's compiled program",
     "Compiles a workload for one chip and saves the program, with its weights.\n"
     "If FILE ends in .tile, the program is saved as tile IR, which can be edited and run.",
     "compile examples/resnet50.onnx --dim batch=1 --chip ascend310 -o resnet50.vom\n"
     "compile examples/resnet50.onnx --bucket batch=1 --bucket batch=8 -o resnet50.vom",
     &workload, print_program_file, .job_to_file = vinci_compile},

    {"disasm", "WORKLOAD", "print a program as assembly",
     "Prints a .vom file as assembly that `vinci asm` reads back. Any other workload is\n"
     "compiled first.",
     "disasm resnet50.vom > resnet50.vasm\n"
     "disasm -e 'Add(float16[4096], float16[4096])' --chip classroom -o add.vasm",
     &workload, print_program_file, .job_to_file = vinci_disassemble, .gives_assembly = true},

    {"asm", "FILE.vasm -o FILE.vom", "turn assembly into a program",
     "Assembles a program for the chip that the file names, or for --chip.",
     "asm add.vasm -o add.vom",
     &(const Operands){"FILE.vasm", 1, 1, VINCI_OPTION_WORKLOAD},
     print_program_file, .job_to_file = vinci_assemble},

    {"optimize", "MODEL -o FILE.onnx", "save a model's simplified graph as standard ONNX",
     "Binds the shapes, runs the graph passes and saves the result, as text if FILE\n"
     "ends in .onnxtxt. Weights that were absent stay without values.",
     "optimize examples/resnet50.onnx --dim batch=1 -o resnet50_simple.onnx",
     &model, print_optimized, .job_to_file = vinci_optimize},

    {"quantize", "MODEL -o FILE.onnx", "calibrate a float model, and save it in int8 as standard QDQ ONNX",
     "Runs the model on sample inputs, and saves it with int8 activations, int8 weights\n"
     "scaled by channel, and int32 biases. Prints each layer's error, the model's error and\n"
     "the simulated speed-up. --samples names one sample's folder, or a folder of such\n"
     "folders. Layers that --keep matches stay float.",
     "quantize examples/resnet50.onnx --dim batch=1 --chip ascend310p3 -o int8.onnx\n"
     "quantize model.onnx --samples inputs --calibration mse -o int8.onnx",
     &model, print_quantized, .job_to_file = vinci_quantize},

    {"chips", "[NAME|FILE.ini]", "list the preset chips, or one chip's parameters",
     "Lists the presets. Given a chip, lists its parameters and whether each is\n"
     "published, fitted or assumed; -o saves them as a file for --chip.",
     "chips\n"
     "chips ascend310\n"
     "chips ascend910b3 --set ub.size=256KiB -o mine.ini",
     &(const Operands){"NAME", 0, 1, VINCI_OPTION_CHIP}, print_chips, .start = start_chips},

    {"ops", "[NAME]", "list the known ONNX operators, or describe one",
     "Lists the operator table, with the additions and changes of --definitions.",
     "ops\n"
     "ops Conv",
     &(const Operands){"NAME", 0, 1, VINCI_OPTION_OPERATOR},
     print_operators, .job = vinci_list_operators},

    {"passes", "", "list the graph passes",
     "Lists the graph passes in their default order. --disable-pass and --passes take\n"
     "these names.",
     "passes",
     &none, print_passes, .job = vinci_list_passes},

    {"debug", "WORKLOAD", "step through a program, forwards and backwards",
     "Steps by instruction or by cycle, stops at lines, cycles, flags and writes, and\n"
     "shows queues, flags, registers and memory. The debugger reads commands from the\n"
     "terminal, or as a script from standard input; `help` lists them.",
     "debug examples/course/1-add.vasm\n"
     "debug -e 'MatMul(float16[32,32], float16[32,32])' --chip classroom < script.txt",
     &workload, NULL, .start = start_debugger},

    {"runs", "[--db FILE]", "list the runs in the database",
     "Lists the runs in the database, oldest first.",
     "runs --db out/vinci.db",
     &none, print_runs, .job = vinci_list_runs},

    {"report", "[RUN] [-o FILE.html]", "explain a recorded run, as text or as one HTML file",
     "Prints the summary of a run from the database. RUN defaults to the latest.\n"
     "--kernel shows one kernel's stalls, data paths and instructions. -o writes the\n"
     "whole report, with a timeline and an animated diagram, as a page that works offline.",
     "report\n"
     "report 3 --all\n"
     "report --kernel 12\n"
     "report -o report.html",
     &recorded_run, print_report, .job_to_file = start_report},

    {"plot", "roofline|utilization|timeline|memory|tilings|sweep [RUN] -o FILE.svg|.png|.pdf",
     "draw a recorded run or sweep with gnuplot",
     "Draws a run from the database. RUN defaults to the latest.\n"
     "  roofline     each kernel against the chip's compute and bandwidth limits\n"
     "  utilization  each kind of unit's busy time, averaged over the cores\n"
     "  timeline     what each pipe of one core is doing, or waiting for\n"
     "  memory       the workspace's tensors, by address and time\n"
     "  tilings      a tune's candidates: estimate against cycles, and by tile size\n"
     "  sweep        lines for one key, a heat map for two, and the Pareto front;\n"
     "               RUN is then the number of a sweep",
     "plot roofline -o roofline.svg\n"
     "plot timeline 3 --kernel 12 --core aic5 -o timeline.png\n"
     "plot sweep --view front --metric energy --versus time --keep -o front.pdf",
     &recorded_run, print_run_file, .job_of_kind = vinci_plot},

    {"export", "chrome|msprof|tiling [RUN] -o FILE",
     "write a recorded run for Perfetto, as a profile, or as tilings for CATLASS",
     "Writes a run in another tool's format. RUN defaults to the latest.\n"
     "  chrome  Chrome's trace format, which Perfetto opens. A run that was made with\n"
     "          --trace instruction shows each instruction, and its flags as arrows\n"
     "  msprof  the vendor profiler's op_summary table, which validate reads\n"
     "  tiling  each matrix product's schedule in the terms of CATLASS and of Ascend C's\n"
     "          TCubeTiling, with a list of what has no equivalent there. A FILE.hpp gets\n"
     "          CATLASS's type aliases; make that run with --target catlass",
     "export chrome --kernel 12 -o trace.json\n"
     "export msprof -o op_summary_1.csv\n"
     "export tiling -o tiling.json\n"
     "export tiling -o tiling.hpp",
     &recorded_run, print_run_file, .job_of_kind = vinci_export},

    {"validate", "PROFILE.csv [-o FILE.svg|.png|.pdf]", "compare simulated times with a real chip's profile",
     "Simulates each row of the profiler's op_summary*.csv or kernel_details.csv, in the\n"
     "row's own types, layouts and Block Dim, and compares the time with the measured time.\n"
     "Name the chip that was measured with --chip. -o draws a scatter plot.",
     "validate examples/profile.csv --chip ascend910b3 -o scatter.svg",
     &profile, print_validation, .job_to_file = vinci_validate},

    {"calibrate", "PROFILE.csv -o CHIP.ini", "fit a chip's timing to a real chip's profile",
     "Fits launch costs, latencies, sustained bandwidths and instruction overheads to a\n"
     "profile, within bounds, and writes a chip file that inherits from --chip. At least\n"
     "a third of the rows are held out, to show how well the fit predicts. A key that is\n"
     "given with --set keeps its value.",
     "calibrate examples/profile.csv --chip ascend910b3 -o fitted.ini",
     &profile, print_calibration, .job_to_file = vinci_calibrate},

    {NULL},
};
/* clang-format on */
