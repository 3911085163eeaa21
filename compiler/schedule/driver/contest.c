/* Searches one kernel's schedules by simulation, with optimism under uncertainty, as in an upper
 * confidence bound.
 *
 * A finalist's estimate is corrected by the errors of the similar schedules that were simulated,
 * and discounted by how unlike them it is. The most promising finalist is simulated next, and each
 * new leader adds its neighbours. The search ends when none promises a gain, or the budget is
 * spent. Effort is the host's work, in units of one simulated instruction. */
#include "compiler/schedule/driver/judge.h"
#include "isa/cost.h"

#include <math.h>
#include <string.h>

enum {
    MOST_EFFORT = 10000000,
    BUILD_EFFORT = 10000,
    LIST_EFFORT = 50000,
    LINES_IN_INSTRUCTION = 16, /* lines of L2 that take as long to simulate as an instruction */
    /* Unless its family knows better, a core is taken to issue an instruction this often. */
    CYCLES_IN_INSTRUCTION = 16,
    FEWEST_TRIALS = 3,
    /* A problem is shortened until the budget allows this many. */
    WANTED_TRIALS = 16,
    MOST_TRIALS = 32,
    /* A search is young until it has made this many trials, or spent one part in this many. */
    EARLY_TRIALS = 16,
    EARLY_SHARE = 4,
    /* Schedules at this distance say little about each other. */
    FAR_APART = 10,
};

/* How far below its corrected estimate a schedule that is unlike all the others may turn out,
 * unless the trials have shown greater errors. */
static const double DOUBT = 0.12;
/* A few trials that agree prove little, so the doubt is greater while trials are cheap. */
static const double EARLY_DOUBT = 0.25;
/* Until it is simulated, any kernel may be this far from its roofline. */
static const double UNSEEN_GAP = 0.2;
/* An operand's bypass of L2 is tried only if the estimate sees this much gain in it. */
static const double LEAST_BYPASS_GAIN = 0.005;

typedef struct {
    Candidate candidate;
    int distance;          /* to the nearest schedule that was tried; 0 once it was tried itself */
    double errors, weight; /* a weighted sum of those schedules' errors */
} Finalist;

typedef struct {
    Schedule schedule;
    double error; /* its cycles over its estimate */
} Outcome;

typedef struct {
    const Contest *contest;
    const FamilySearch *family;
    KernelRequest request;
    const void *problem;
    /* What is simulated: the same two, or a shortened problem. */
    KernelRequest trial_request;
    const void *trial_problem;
    double budget, spent;
    VEC(Finalist) finalists;
    VEC(Outcome) outcomes;
} Search;

/* Each number that differs counts 1, and those that change what the cores fetch count more. */
static int distance_between(const Schedule *a, const Schedule *b) {
    static const Schedule more = {.l1 = {2, 2, 1},
                                  .order = 1,
                                  .swizzle = 1,
                                  .resident = 2,
                                  .splitk = 2,
                                  .stagger = 2,
                                  .bypasses = {9, 9},
                                  .bypass = 9,
                                  .tile = 4,
                                  .queries = 4,
                                  .keys = 4,
                                  .cores = 2};
    int64_t numbers[3][sizeof(Schedule) / sizeof(int64_t)];
    memcpy(numbers[0], a, sizeof *a);
    memcpy(numbers[1], b, sizeof *b);
    memcpy(numbers[2], &more, sizeof more);
    int64_t distance = 0;
    for (int i = 0; i < COUNT_OF(numbers[0]); i++)
        distance += numbers[0][i] != numbers[1][i] ? 1 + numbers[2][i] : 0;
    return (int)distance;
}

static void learn(Finalist *finalist, const Outcome *outcome) {
    int distance = distance_between(&finalist->candidate.schedule, &outcome->schedule);
    double weight = 1 / greater(distance * distance * distance, 1);
    finalist->distance = (int)min_i64(finalist->distance, distance);
    finalist->errors += weight * outcome->error;
    finalist->weight += weight;
}

/* A bypass makes a schedule unlike all others, so even a useless one would be tried early. */
static bool adds_idle_bypass(const Candidate *candidate, const Candidate *leader) {
    bool adds = false;
    for (int i = 0; i < COUNT_OF(leader->schedule.bypasses); i++)
        adds |= candidate->schedule.bypasses[i] == SWITCH_ON &&
                leader->schedule.bypasses[i] != SWITCH_ON;
    return adds && (double)candidate->estimate > (1 - LEAST_BYPASS_GAIN) * (double)leader->estimate;
}

/* Whether the keys are split has shaped the rest of the plan. */
static void add_finalists(Search *s, const Candidates *list, const Candidate *leader) {
    VEC_EACH (const Candidate, candidate, list) {
        if (candidate->schedule.splits != leader->schedule.splits ||
            candidate->estimate / 2 > leader->estimate || adds_idle_bypass(candidate, leader))
            continue;
        Finalist finalist = {*candidate, FAR_APART};
        if (candidate->estimate == 0)
            finalist.candidate.estimate = leader->estimate;
        VEC_EACH (const Outcome, outcome, &s->outcomes)
            learn(&finalist, outcome);
        vec_push(s->request.scratch, &s->finalists, finalist);
    }
}

static void add_neighbours(Search *s, const Candidate *leader) {
    Candidates list = {0};
    if (s->family->vary)
        s->family->vary(&s->request, s->problem, &leader->schedule, &list);
    add_finalists(s, &list, leader);
}

/* NULL if none may beat `cycles`. */
static Finalist *most_promising(const Search *s, double cycles) {
    Finalist *best = NULL;
    double least = 1;
    double most = 1;
    VEC_EACH (const Outcome, outcome, &s->outcomes) {
        least = lesser(least, outcome->error);
        most = greater(most, outcome->error);
    }
    bool is_early = s->outcomes.count < EARLY_TRIALS && s->spent < s->budget / EARLY_SHARE;
    double doubt = greater(is_early ? EARLY_DOUBT : DOUBT, 1 - least / most);
    VEC_EACH (Finalist, finalist, &s->finalists) {
        double hope = (double)finalist->candidate.estimate * finalist->errors / finalist->weight *
                      (1 - doubt * sqrt((double)finalist->distance / FAR_APART));
        if (finalist->distance > 0 && hope < cycles) {
            best = finalist;
            cycles = hope;
        }
    }
    return best;
}

static void add_argument(Arena *arena, Program *program, Argument argument, int64_t bytes) {
    int64_t address = 0;
    VEC_EACH (const ProgramTensor, tensor, &program->tensors)
        address = round_up(tensor->address + tensor->bytes, GM_ALIGNMENT);
    argument.tensor = program->tensors.count;
    vec_push(arena, &program->tasks.items[0].arguments, argument);
    vec_push(arena, &program->tensors,
             (ProgramTensor){"argument", .address = address, .bytes = bytes});
}

/* The kernel's cycles, or infinity if it cannot run within the budget. */
static double simulate(Search *s, const BuiltKernel *built) {
    Arena *arena = s->request.scratch;
    const PlanKernel *kernel = s->contest->kernel;
    KernelTrial trial = {{*s->trial_request.chip},
                         s->trial_request.residency,
                         max_i64((int64_t)(s->budget - s->spent), 1)};
    /* The trial fills all of L2, but the earlier lines may take only a part of it. */
    if (s->trial_problem == s->problem &&
        trial.residency.taken_bytes < chip_l2_capacity(s->request.chip))
        trial.residency.dirty_share *=
            (double)trial.residency.taken_bytes / (double)chip_l2_capacity(s->request.chip);
    Program *program = &trial.program;
    vec_push(arena, &program->kernels,
             distinct_code("finalist", problem_family(kernel->problem->kind), built));
    vec_push(arena, &program->tasks,
             (Task){TASK_LAUNCH, "finalist", .block_dim = built->block_dim});
    for (int i = 0; i < problem_argument_count(kernel->problem); i++) {
        Argument argument = kernel->task.arguments.items[i];
        add_argument(arena, program, argument,
                     plan_tensor(s->contest->plan, argument.tensor)->bytes);
    }
    if (built->scratch_bytes > 0)
        add_argument(arena, program, (Argument){.use = USE_READ | USE_WRITE}, built->scratch_bytes);
    bool has_run = scheduler_time(s->contest->options, arena, kernel->problem, &trial);
    s->spent += (double)trial.instructions + (double)trial.l2_lines / LINES_IN_INSTRUCTION;
    return has_run ? (double)trial.cycles : INFINITY;
}

/* The candidate's cycles on the whole problem, or infinity. */
static double try_candidate(Search *s, const Candidate *candidate) {
    ArenaMark mark = arena_mark(s->request.scratch);
    KernelRequest request = s->trial_request;
    request.forced = candidate->schedule;
    BuiltKernel built = {0};
    s->spent += BUILD_EFFORT;
    bool fits_plan = s->family->build(&request, s->trial_problem, &built, &(Error){0}) &&
                     (built.scratch_bytes > 0) == (s->contest->planned->scratch_bytes > 0);
    double cycles = fits_plan ? simulate(s, &built) : INFINITY;
    arena_rewind(s->request.scratch, mark);
    if (cycles == INFINITY)
        return cycles;
    /* After its launch, the whole is taken to err from its estimate as the shortened problem did.
     */
    double launch = (double)isa_launch_cycles(request.chip, built.block_dim);
    if (s->trial_problem != s->problem)
        cycles = launch + ((double)candidate->estimate - launch) * (cycles - launch) /
                              greater((double)built.estimated_cycles - launch, 1);
    Outcome outcome = {candidate->schedule, cycles / (double)candidate->estimate};
    vec_push(s->request.scratch, &s->outcomes, outcome);
    VEC_EACH (Finalist, finalist, &s->finalists)
        learn(finalist, &outcome);
    return cycles;
}

/* A kernel near its roofline has little to gain. */
static double budget_at(const Contest *contest, double cycles, double least_gap) {
    double gap = greater(1 - contest->roofline / cycles, least_gap);
    return lesser(greater(contest->budget * gap * gap, contest->least_budget), MOST_EFFORT);
}

/* Shortens the problem if that is needed and possible. Returns about the effort of one trial. */
static double prepare_trials(Search *s, const Candidate *leader) {
    s->trial_request = s->request;
    s->trial_request.forced = leader->schedule;
    s->trial_problem = s->problem;
    if (!s->family->shorten)
        return BUILD_EFFORT + (double)leader->estimate * (double)s->contest->planned->block_dim /
                                  CYCLES_IN_INSTRUCTION;
    size_t bytes = problem_size(s->contest->kernel->problem->kind);
    void *shorter = arena_copy(s->request.scratch, s->problem, bytes);
    double instructions = s->family->shorten(&s->trial_request, shorter, s->budget / WANTED_TRIALS);
    if (memcmp(shorter, s->problem, bytes) != 0) {
        s->trial_problem = shorter;
        /* It stands for any part of the whole, so the estimates account for how the whole starts.
         */
        Residency *residency = &s->trial_request.residency;
        residency->dirty_share = residency->steady_dirty_share;
        memset(residency->remnant_bytes, 0, sizeof residency->remnant_bytes);
    }
    return BUILD_EFFORT + instructions;
}

/* Trials beyond the usual number come out of the least budget alone. */
static bool can_afford_more(const Search *s, int trials) {
    double budget = trials < MOST_TRIALS ? s->budget : s->contest->least_budget;
    return s->spent + s->spent / trials < budget;
}

/* `least` is the leader's cycles. Returns those of the last leader. */
static double search(Search *s, Candidate *leader, double least) {
    Candidates listed = {0};
    if (s->family->list)
        s->family->list(&s->request, s->problem, &listed);
    add_finalists(s, &listed, leader);
    add_neighbours(s, leader);
    for (int trials = 1; can_afford_more(s, trials); trials++) {
        Finalist *next = most_promising(s, least);
        if (!next)
            break;
        next->distance = 0;
        Candidate candidate = next->candidate;
        double cycles = try_candidate(s, &candidate);
        if (cycles < least) {
            least = cycles;
            *leader = candidate;
            add_neighbours(s, leader);
        }
    }
    return least;
}

static Search search_of(const Contest *contest) {
    const Problem *problem = contest->kernel->problem;
    Search s = {contest, family_search(problem->kind), contest->request, problem->data};
    s.request.arena = s.request.scratch;
    s.request.wants_text = false;
    return s;
}

int64_t contest_planned_cycles(const Contest *contest, double *spent) {
    Search s = search_of(contest);
    Candidate planned = {contest->planned->schedule, contest->kernel->task.estimated_cycles};
    s.budget = contest->budget;
    if (prepare_trials(&s, &planned) > s.budget)
        return 0;
    double cycles = try_candidate(&s, &planned);
    *spent += s.spent;
    return cycles < INFINITY ? (int64_t)cycles : 0;
}

static double first_budget(const Contest *contest) {
    double estimate = (double)contest->kernel->task.estimated_cycles;
    return budget_at(contest, estimate, UNSEEN_GAP) - LIST_EFFORT;
}

bool contest_has_budget(const Contest *contest) {
    return first_budget(contest) >= FEWEST_TRIALS * BUILD_EFFORT;
}

Candidate contest_winner(const Contest *contest) {
    Search s = search_of(contest);
    Candidate leader = {contest->planned->schedule, contest->kernel->task.estimated_cycles};
    s.budget = first_budget(contest);
    bool has_rivals = (s.family->list || s.family->vary) &&
                      distance_between(&s.request.forced, &leader.schedule) > 0;
    if (!has_rivals || s.budget <= 0 || FEWEST_TRIALS * prepare_trials(&s, &leader) > s.budget)
        return (Candidate){leader.schedule};
    double cycles = try_candidate(&s, &leader);
    s.budget = budget_at(contest, cycles, 0) - LIST_EFFORT;
    if (cycles < INFINITY && 2 * s.spent < s.budget)
        cycles = search(&s, &leader, cycles);
    return (Candidate){leader.schedule, cycles < INFINITY ? (int64_t)cycles : 0};
}
