/* Carries vector clocks from core to core. A signal holds the clocks of its sender and of all the
 * sender's peers, so happens-before is transitive across cores too. A scalar store to GM carries
 * the same to a core that polls its word. */
#include "sim/check/state.h"

/* What the actor knew of a peer after taking this many signals; NULL for nothing. */
static const Clock *peer_clock_at(const Peer *other, uint32_t signals) {
    int low = 0;
    int high = other->history.count;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (other->history.items[middle].signals <= signals)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 ? &other->history.items[low - 1].clock : NULL;
}

static Peer *find_peer(const Actor *actor, const Actor *other) {
    for (int i = 0; i < actor->peers.count; i++) {
        if (actor->peers.items[i].actor == other)
            return &actor->peers.items[i];
    }
    return NULL;
}

uint32_t actor_known_time(const Actor *actor, const Clock *clock, const Actor *other, Pipe pipe) {
    if (other != actor) {
        const Peer *peer = find_peer(actor, other);
        clock = peer ? peer_clock_at(peer, clock->part[CLOCK_SIGNALS]) : NULL;
    }
    return clock ? clock->part[pipe] : 0;
}

bool actor_knows(const Actor *actor, const Clock *clock, const Event *event) {
    return actor_known_time(actor, clock, event->actor, event->pipe) >= event->time;
}

static Message message_from(const CoreState *core, Pipe pipe) {
    const Actor *actor = core->actor;
    Arena *arena = &actor->task->arena;
    Clock clock = clock_when_done(core, pipe);
    Message message = {0};
    vec_push(arena, &message, (ActorClock){actor, clock});
    VEC_EACH (const Peer, other, &actor->peers) {
        const Clock *known = peer_clock_at(other, clock.part[CLOCK_SIGNALS]);
        if (known)
            vec_push(arena, &message, (ActorClock){other->actor, *known});
    }
    return message;
}

void signals_send(CoreState *core, Pipe pipe, int mode, int id) {
    vec_push(&core->actor->task->arena, &core->sent[mode][id].messages, message_from(core, pipe));
}

static void add_clock(Arena *arena, Message *message, const ActorClock *sent) {
    for (int i = 0; i < message->count; i++) {
        if (message->items[i].actor == sent->actor) {
            clock_join(&message->items[i].clock, &sent->clock);
            return;
        }
    }
    vec_push(arena, message, *sent);
}

/* The `first` sender opens the receiver's message, and the rest add to it. */
void signals_deliver(CoreState *receiver, CoreState *sender, int mode, int id, bool first,
                     bool last) {
    Arena *arena = &receiver->actor->task->arena;
    Mailbox *inbox = &receiver->received[id];
    Mailbox *outbox = &sender->sent[mode][id];
    if (first)
        vec_push(arena, &inbox->messages, (Message){0});
    const Message *sent = &outbox->messages.items[outbox->head];
    for (int i = 0; i < sent->count; i++)
        add_clock(arena, &inbox->messages.items[inbox->messages.count - 1], &sent->items[i]);
    outbox->head += last;
}

static void learn(Actor *actor, const ActorClock *sent, uint32_t signals) {
    Arena *arena = &actor->task->arena;
    if (!find_peer(actor, sent->actor))
        vec_push(arena, &actor->peers, (Peer){sent->actor});
    Peer *other = find_peer(actor, sent->actor);
    PeerClock latest = {signals, sent->clock};
    if (other->history.count > 0)
        clock_join(&latest.clock, &other->history.items[other->history.count - 1].clock);
    vec_push(arena, &other->history, latest);
}

static void take(CoreState *core, const Message *message) {
    Clock *clock = &core->pipes[PIPE_SCALAR].clock;
    clock->part[CLOCK_SIGNALS]++;
    for (int i = 0; i < message->count; i++) {
        if (message->items[i].actor == core->actor)
            clock_join(clock, &message->items[i].clock);
        else
            learn(core->actor, &message->items[i], clock->part[CLOCK_SIGNALS]);
    }
}

void signals_take(CoreState *core, int id) {
    Mailbox *inbox = &core->received[id];
    take(core, &inbox->messages.items[inbox->head++]);
}

bool signals_is_poll(const Code *code, const Insn *insn) {
    if (insn->opcode != OP_LD_GM || insn < code->items || insn + 1 >= code->items + code->count)
        return false;
    return isa_is_branch(insn[1].opcode) && insn[1].operand[BRANCH_TARGET] == insn - code->items;
}

typedef struct {
    Message message;
    const Actor *last_taker; /* which need not take it again while it spins */
} StoredWord;

void signals_store(CoreState *core, int64_t address) {
    TaskState *task = core->actor->task;
    StoredWord word = {message_from(core, PIPE_SCALAR), core->actor};
    map_put_bytes(&task->arena, &task->stores, &address, sizeof address,
                  arena_copy(&task->arena, &word, sizeof word));
}

void signals_poll(CoreState *core, int64_t address) {
    StoredWord *word = map_get_bytes(&core->actor->task->stores, &address, sizeof address);
    if (!word || word->last_taker == core->actor)
        return;
    word->last_taker = core->actor;
    take(core, &word->message);
}
