/* The one procedure that picks among the rows of alternatives.def, and explains its choice. */
#include "compiler/kernel/propose/alternatives.h"

#include "base/numbers.h"

#include <assert.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

/* The judge will yet improve the winner's schedules, so a smaller simulated gain proves nothing. */
#define LEAST_GAIN 0.02

typedef struct {
    bool is_baseline;
    Scope scope;
    const char *name;
    Matcher *matches;
    Proposer *proposes;
    int variant;
} Alternative;

static const Alternative alternatives[] = {
#define ALTERNATIVE(...) {false, __VA_ARGS__},
#define BASELINE(...) {true, __VA_ARGS__},
#include "compiler/kernel/propose/alternatives.def"
#undef ALTERNATIVE
#undef BASELINE
};

/* A row that matches the subject. */
typedef struct {
    const Alternative *row;
    Match match;
    Proposal *proposal; /* NULL if it was not costed, or failed */
    int64_t simulated;  /* its cycles if it took part in a close call, or 0 */
    bool has_withdrawn;
} Candidate;

void alternatives_log(Planner *p, const char *name, const Node *node, const char *format, ...) {
    if (!p->options->log || !node)
        return;
    char verdict[ERROR_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(verdict, sizeof verdict, format, arguments);
    va_end(arguments);
    /* An Error blanks the line breaks that names may hold. */
    Error line;
    error_format(&line, ERROR_NONE, "%s: %s '%s': %s", name, node->op.name, node->name, verdict);
    vec_push(p->proposal->arena, &p->proposal->log, arena_printf(p->arena, "%s", line.message));
}

static bool fuses(const Alternative *row) {
    return row->scope != SCOPE_FORM && row->scope < SCOPE_KERNEL;
}

/* Logs whether a row was taken. `reason` starts with its own punctuation. */
static void log_verdict(Planner *p, const Candidate *candidate, bool is_taken, const char *reason,
                        const char *detail) {
    const Alternative *row = candidate->row;
    if (!row->is_baseline)
        alternatives_log(p, row->name, candidate->match.node, "%s%s%s%s", is_taken ? "" : "not ",
                         fuses(row) ? "fused" : "chosen", reason, detail);
}

/* Sets a loser against the winner, and the winner against the baseline. */
static void log_cost(Planner *p, const Candidate *candidate, const Candidate *best,
                     const Candidate *baseline) {
    const Candidate *rival = candidate == best ? baseline : best;
    if (!rival->proposal) {
        const char *why =
            fuses(rival->row) ? "a recurrent step is not cut" : "the plain form cannot win";
        log_verdict(p, candidate, true, ", since ",
                    rival->has_withdrawn ? why : "the plain form does not fit");
        return;
    }
    bool is_simulated = candidate->simulated > 0 && rival->simulated > 0;
    const char *costs = arena_printf(p->arena, "%" PRId64 " cycles, against %" PRId64 " %s%s",
                                     is_simulated ? candidate->simulated : candidate->match.cycles,
                                     is_simulated ? rival->simulated : rival->match.cycles,
                                     fuses(rival->row) ? "" : "for ", rival->row->name);
    log_verdict(p, candidate, candidate == best,
                is_simulated ? ": a simulated " : ": an estimated ", costs);
}

Proposal *propose_aside(const Planner *p, Proposer *propose, const Match *match) {
    Planner aside = *p;
    aside.proposal = proposal_extend(&p->state->rivals, p->proposal);
    if (!propose(&aside, match))
        return NULL;
    aside.proposal->last_node = aside.node;
    return aside.proposal;
}

static bool propose_next_uses(Planner *p, const Match *match) {
    if (!match->cluster)
        return place_for_next_use(p, match->group ? match->group->result : match->prim);
    for (int i = 0; i < match->cluster->stored.count; i++) {
        if (!place_for_next_use(p, match->cluster->stored.items[i]))
            return false;
    }
    return true;
}

/* Rivals may leave their results in different layouts, so each pays for the copies that the next
 * uses will then need. */
static void defer_copies(const Planner *p, const Candidate *candidate) {
    Scope scope = candidate->row->scope;
    bool is_vector_kernel = scope == SCOPE_KERNEL && !candidate->match.group->anchor.prim;
    if (scope != SCOPE_CLUSTER && scope != SCOPE_FORM && scope != SCOPE_GROUP &&
        scope < SCOPE_EXTREME && !is_vector_kernel)
        return;
    Planner after = *p;
    after.proposal = candidate->proposal;
    after.proposal->deferred = propose_aside(&after, propose_next_uses, &candidate->match);
}

/* Returns NULL if no rival of the baseline works. A baseline that comes last is then not costed. */
static Candidate *cost_candidates(Planner *p, Candidate *candidates, int count) {
    Candidate *best = NULL;
    for (int i = 0; i < count; i++) {
        Candidate *candidate = &candidates[i];
        Match *match = &candidate->match;
        if (!best && candidate->row->is_baseline && i == count - 1)
            break;
        match->best = best ? &best->match : NULL;
        candidate->has_withdrawn = candidate->row->matches(p, match) != FIT_COMPETES;
        if (candidate->has_withdrawn)
            continue;
        candidate->proposal = propose_aside(p, candidate->row->proposes, match);
        if (!candidate->proposal) {
            log_verdict(p, candidate, false, ": ", p->error->message);
            continue;
        }
        defer_copies(p, candidate);
        const Proposal *deferred = candidate->proposal->deferred;
        match->cycles = candidate->proposal->cycles + (deferred ? deferred->cycles : 0);
        if (!best || match->cycles < best->match.cycles)
            best = candidate;
    }
    return best;
}

/* Returns the winner, which is the leader by estimate unless simulation overturns that. */
static Candidate *settle_close_call(const Planner *p, Candidate *candidates, int count,
                                    Candidate *leader) {
    Candidate *best = leader;
    for (Candidate *rival = candidates; rival < candidates + count; rival++) {
        if (rival == leader || !rival->proposal ||
            !close_call_includes(leader->match.cycles, rival->match.cycles))
            continue;
        if (leader->simulated == 0 && close_call_matters(p, leader->row->scope, leader->proposal))
            leader->simulated = close_call_cycles(p, leader->proposal);
        if (leader->simulated == 0)
            break;
        rival->simulated = close_call_cycles(p, rival->proposal);
        if (rival->simulated > 0 && rival->simulated < best->simulated &&
            (double)rival->simulated < (1 - LEAST_GAIN) * (double)leader->simulated)
            best = rival;
    }
    if (best != leader)
        p->state->close_calls->has_overturned = true;
    return best;
}

/* What --codegen vendor makes of a row that would compete. The vendor takes its fused attention
 * only for the operator of that name. */
static Fit vendor_fit(const Planner *p, const Candidate *candidate) {
    const Attention *attention = candidate->match.attention;
    const Alternative *row = candidate->row;
    if (!vendor_takes(p->options, row->name))
        return vendor_drops(p->options, row->name) ? FIT_FORBIDDEN : FIT_COMPETES;
    bool is_written_out = attention && (attention->scores->node != attention->result->node ||
                                        node_is(attention->result->node, OP_MatMul));
    return is_written_out ? FIT_FORBIDDEN : FIT_DEMANDED;
}

static bool choose(Planner *p, Scope scope, const Match *subject) {
    Candidate candidates[COUNT_OF(alternatives)];
    const Candidate *baseline = NULL;
    int count = 0;
    p->node = subject->node;
    for (const Alternative *row = alternatives; row < alternatives + COUNT_OF(alternatives);
         row++) {
        if (row->scope != scope)
            continue;
        Candidate *candidate = &candidates[count];
        *candidate = (Candidate){row, *subject};
        candidate->match.variant = row->variant;
        candidate->match.best = NULL;
        Fit fit = row->matches(p, &candidate->match);
        const char *reason =
            fit == FIT_COMPETES ? ", under --codegen vendor" : ", as --schedule asks";
        fit = fit == FIT_COMPETES ? vendor_fit(p, candidate) : fit;
        if (fit == FIT_FORBIDDEN || fit == FIT_DEMANDED)
            log_verdict(p, candidate, fit == FIT_DEMANDED, reason, "");
        if (fit == FIT_DEMANDED) {
            /* A demand on all kernels passes over a subgraph that does not have the right form. */
            bool is_done = row->proposes(p, &candidate->match);
            if (is_done || p->error->kind == ERROR_INPUT)
                return is_done;
            log_verdict(p, candidate, false, " after all: ", p->error->message);
        }
        count += fit == FIT_COMPETES;
        baseline = fit == FIT_COMPETES && row->is_baseline ? candidate : baseline;
    }
    assert(baseline);

    Candidate *best = cost_candidates(p, candidates, count);
    if (!best)
        return baseline->row->proposes(p, &baseline->match);
    best = settle_close_call(p, candidates, count, best);
    for (int i = 0; i < count && p->options->log; i++) {
        if (candidates[i].proposal)
            log_cost(p, &candidates[i], best, baseline);
    }
    return planner_adopt(p, best->proposal);
}

bool propose_cheapest(Planner *p, Scope scope, const Match *subject) {
    ArenaMark mark = arena_mark(&p->state->rivals);
    bool is_done = choose(p, scope, subject);
    /* A proposal that is not final has just grown in that arena itself. */
    if (proposal_is_final(p->proposal))
        arena_rewind(&p->state->rivals, mark);
    return is_done;
}

Fit match_always(const Planner *p, Match *match) {
    (void)p;
    (void)match;
    return FIT_COMPETES;
}
