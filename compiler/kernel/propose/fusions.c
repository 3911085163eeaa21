/* Decides which fusions to keep. The fuser has found the largest subgraphs that could share a
 * kernel. Here each is costed as one kernel and as several, by the rows of alternatives.def. */
#include "compiler/kernel/propose/alternatives.h"
#include "compiler/kernel/propose/restate.h"
#include "isa/routes.h"

static Match match_of_group(const Planner *p, const Group *group) {
    Match match = {group_node(group), group};
    if (group_is_on_cube(group))
        match.forced = forced_for_node(p, match.node, FAMILY_CUBE);
    return match;
}

/* A recurrence takes two kernels a step, so its steps are cut only where they do not fit. */
Fit match_apart(const Planner *p, Match *match) {
    bool recurs = node_is(match->node, OP_LSTM) || node_is(match->node, OP_GRU) ||
                  node_is(match->node, OP_RNN);
    return recurs && match->best ? FIT_NONE : match_always(p, match);
}

/* ---- One group ---- */

/* The variant is the kind of the group's anchor, or PRIM_MAP if it has none. */
Fit match_anchor(const Planner *p, Match *match) {
    (void)p;
    const Prim *anchor = match->group->anchor.prim;
    return (int)(anchor ? anchor->kind : PRIM_MAP) == match->variant ? FIT_COMPETES : FIT_NONE;
}

bool propose_whole(Planner *p, const Match *match) {
    return propose_cheapest(p, SCOPE_KERNEL, match);
}

static bool needs_form(const Planner *p, const Group *group) {
    return group->anchor.prim && !p->is_form_chosen;
}

static bool propose_uncut(Planner *p, const Group *group) {
    Match match = match_of_group(p, group);
    return propose_cheapest(p, needs_form(p, group) ? SCOPE_FORM : SCOPE_KERNEL, &match);
}

static bool propose_anchor_alone(Planner *p, const Group *group) {
    return propose_uncut(p, &(Group){group->anchor.value, group->anchor, .domain = group->domain});
}

static bool propose_members_alone(Planner *p, const Group *group) {
    for (int i = 0; i < group->members.count; i++) {
        Group alone = fuse_alone(&p->state->rivals, group->members.items[i]);
        if (!propose_uncut(p, &alone))
            return false;
    }
    return true;
}

/* One kernel for the group, or if that does not fit the core, one for each primitive. */
static bool propose_if_it_fits(Planner *p, const Group *group) {
    bool has_anchor = group->anchor.prim != NULL;
    if (propose_uncut(p, group))
        return true;
    if (p->error->kind != ERROR_CAPACITY || group->members.count + has_anchor < 2)
        return false;
    alternatives_log(p, "fusion", group_node(group), "not fused: %s", p->error->message);
    return (!has_anchor || propose_anchor_alone(p, group)) && propose_members_alone(p, group);
}

static bool propose_group(Planner *p, const Match *match);

/* Cuts a product or window (the anchor) from its epilogue, or else cuts between operators. */
bool propose_group_apart(Planner *p, const Match *match) {
    const Group *group = match->group;
    if (group->anchor.prim) {
        Group epilogue = *group;
        epilogue.anchor = (Anchor){0};
        Match rest = match_of_group(p, &epilogue);
        return propose_anchor_alone(p, group) && propose_group(p, &rest);
    }
    const Group **parts = fuse_by_operator(&p->state->rivals, group);
    for (int i = 0; i < group->members.count; i++) {
        if (parts[i] && !propose_if_it_fits(p, parts[i]))
            return false;
    }
    return true;
}

/* Whether the group has an epilogue that its sums can reach only through GM. */
static bool needs_ring(const Planner *p, const Group *group) {
    return group_is_on_cube(group) && group->members.count > 0 &&
           !route_is_direct(p->chip, SPACE_L0C, SPACE_UB);
}

Fit match_mixed(const Planner *p, Match *match) {
    if (!needs_ring(p, match->group) || !optimises(p->options, OPT_MIXED))
        return FIT_NONE;
    if (match->forced.mixed == SWITCH_ON)
        return FIT_DEMANDED;
    bool is_forbidden = match->forced.mixed == SWITCH_OFF || schedule_shares_k(&match->forced);
    return is_forbidden ? FIT_FORBIDDEN : FIT_COMPETES;
}

/* Whether the group is a depthwise convolution that has been restated for the cube. */
static bool is_depthwise_on_cube(const Planner *p, const Group *group) {
    return group_is_on_cube(group) && p->restating &&
           p->restating->group->anchor.prim->kind == PRIM_WINDOW;
}

Fit match_unmixed(const Planner *p, Match *match) {
    if (vendor_holds(p->options, VENDOR_BARE_DEPTHWISE) && is_depthwise_on_cube(p, match->group))
        return FIT_NONE;
    return needs_ring(p, match->group) ? FIT_NONE : FIT_COMPETES;
}

/* Unless a ring is needed, one operator's steps stay together, as do those under directives. */
static bool may_be_cut(const Planner *p, const Group *group) {
    const Node *node = group_node(group);
    bool joins_operators = false;
    for (int i = 0; i < group->members.count; i++)
        joins_operators |= group->members.items[i]->node != node;
    bool is_directed = directives_apply_to(&group->members) || node->directives;
    return needs_ring(p, group) || (joins_operators && !is_directed);
}

static bool propose_group(Planner *p, const Match *match) {
    if (needs_form(p, match->group))
        return propose_cheapest(p, SCOPE_FORM, match);
    return may_be_cut(p, match->group) ? propose_cheapest(p, SCOPE_GROUP, match)
                                       : propose_if_it_fits(p, match->group);
}

bool propose_plain(Planner *p, const Match *match) {
    p->is_form_chosen = true;
    bool is_done = propose_group(p, match);
    p->is_form_chosen = false;
    return is_done;
}

/* With the layout optimisation off, an operator's consumers see its result only as ND. */
static bool restore_nd(Planner *p, const Prim *prim) {
    const Copies *copies = place_copies(p, prim);
    if (optimises(p->options, OPT_LAYOUT) || !prim->name || copies->count == 0 ||
        copies->items[0].view.block == 0)
        return true;
    Placement plain;
    if (!place_as(p, prim, target_rows(p, &prim->shape, copies->items[0].storage), &plain))
        return false;
    place_set_copies(p, prim, &plain, 1);
    return true;
}

/* ---- Chains of two products ---- */

static bool is_planned(const Planner *p, const Group *group) {
    return place_copies(p, group->result)->count > 0;
}

static bool may_be_chained(const Planner *p, const Group *group) {
    return group && group_is_on_cube(group) && !p->fusion.attention[group->anchor.prim->id] &&
           !group->result->ends_kernel && !group_node(group)->directives;
}

/* The group that could come before this one in a chain, or NULL. */
static const Group *feeder_of(const Planner *p, const Group *group) {
    if (!optimises(p->options, OPT_FUSION) || !optimises(p->options, OPT_CHAIN) ||
        !may_be_chained(p, group))
        return NULL;
    const Prim *operand = group->anchor.prim->inputs.items[0];
    const Group *feeder = p->fusion.group[operand->id];
    return may_be_chained(p, feeder) && fusion_sole_consumer(&p->fusion, operand) ? feeder : NULL;
}

/* A group that may start a chain is put off until the second group's other operands are ready. */
static bool waits_for_chain(Planner *p, const Group *group) {
    const Prim *next = fusion_sole_consumer(&p->fusion, group->result);
    const Group *second = next ? p->fusion.group[next->id] : NULL;
    if (!next || feeder_of(p, second) != group)
        return false;
    const char *obstacle = chain_obstacle(p, group, second);
    if (obstacle)
        alternatives_log(p, "chain", next->node, "not fused: %s", obstacle);
    return !obstacle;
}

/* The second group counts towards the cost but is left unplanned, since it may still start a chain
 * with a third. */
bool propose_chain_apart(Planner *p, const Match *match) {
    Match first = match_of_group(p, match->feeder);
    if (!propose_group(p, &first))
        return false;
    if (proposal_is_final(p->proposal))
        return true;
    const Proposal *second = propose_aside(p, propose_group, match);
    p->proposal->deferred = second;
    return second != NULL;
}

/* Plans the group whose result this is, if any, with a group that has been waiting for it. */
static bool propose_if_result(Planner *p, const Prim *prim) {
    const Group *group = p->fusion.group[prim->id];
    if (prim->kind == PRIM_GATHER)
        return propose_gather_apart(p, prim);
    if (!group || group->result != prim)
        return true;
    Match match = match_of_group(p, group);
    match.feeder = feeder_of(p, group);
    if (match.feeder && !is_planned(p, match.feeder) &&
        !(propose_cheapest(p, SCOPE_CHAIN, &match) && restore_nd(p, match.feeder->result)))
        return false;
    bool is_due = !is_planned(p, group) && !waits_for_chain(p, group);
    return (!is_due || propose_group(p, &match)) && restore_nd(p, prim);
}

/* ---- Clusters ---- */

Fit match_cluster(const Planner *p, Match *match) {
    const Cluster *cluster = match->cluster;
    int anchors = 0;
    bool is_held = false;
    for (int i = 0; i < cluster->parts.count; i++) {
        Match part = match_of_group(p, cluster->parts.items[i]);
        anchors += part.group->anchor.prim != NULL;
        is_held |= part.forced.mixed == SWITCH_ON || part.forced.chain == SWITCH_ON;
    }
    if (match->variant ? anchors == 0 : cluster->parts.count - anchors < 2)
        return FIT_NONE;
    return match->variant && is_held ? FIT_FORBIDDEN : FIT_COMPETES;
}

/* A group that has been waiting to be chained with the anchor is planned on its own. */
static bool propose_without_epilogue(Planner *p, const Group *group) {
    const Group *feeder = feeder_of(p, group);
    if (feeder && !is_planned(p, feeder)) {
        Match first = match_of_group(p, feeder);
        if (!propose_group(p, &first) || !restore_nd(p, feeder->result))
            return false;
    }
    return propose_anchor_alone(p, group);
}

bool propose_cluster(Planner *p, const Match *match) {
    const Cluster *cluster = match->cluster;
    for (int i = 0; i < cluster->parts.count; i++) {
        const Group *part = cluster->parts.items[i];
        if (part->anchor.prim && !(match->variant ? propose_without_epilogue(p, part)
                                                  : propose_if_result(p, part->result)))
            return false;
    }
    Group joined = fuse_cluster(&p->state->rivals, cluster, match->variant);
    if (!propose_uncut(p, &joined))
        return false;
    for (int i = 0; i < cluster->stored.count; i++) {
        if (!restore_nd(p, cluster->stored.items[i]))
            return false;
    }
    return true;
}

bool propose_cluster_apart(Planner *p, const Match *match) {
    for (int i = 0; i < match->cluster->parts.count; i++) {
        if (!propose_if_result(p, match->cluster->parts.items[i]->result))
            return false;
    }
    return true;
}

/* ---- Attention ---- */

/* Estimates take every key as valid, but only the one kernel gains when most are not. */
Fit match_attention_apart(const Planner *p, Match *match) {
    (void)p;
    return match->best && match->attention->lengths ? FIT_NONE : FIT_COMPETES;
}

bool propose_attention_apart(Planner *p, const Match *match) {
    const Prims *parts = &match->attention->parts;
    for (int i = 0; i < parts->count; i++) {
        if (!propose_if_result(p, parts->items[i]))
            return false;
    }
    return true;
}

bool propose_computed(Planner *p, const Prim *prim) {
    const Attention *attention = p->fusion.attention[prim->id];
    const Cluster *cluster = p->fusion.cluster[prim->id];
    if (cluster)
        return prim != cluster_last_result(cluster) ||
               propose_cheapest(p, SCOPE_CLUSTER, &(Match){prim->node, .cluster = cluster});
    if (!attention || directives_apply_to(&attention->parts))
        return propose_if_result(p, prim);
    if (prim != attention->result)
        return true;
    Match match = {attention->scores->node, .attention = attention};
    match.forced = forced_for_node(p, match.node, FAMILY_ATTENTION);
    Scope scope = attention->gradient ? SCOPE_ATTENTION_GRADIENT : SCOPE_ATTENTION;
    return propose_cheapest(p, scope, &match) && restore_nd(p, prim);
}
