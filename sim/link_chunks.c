/* The values of a collective. Each step copies or adds chunks from one member's staging buffer to
 * another's, so sums are rounded in the order of the algorithm, as on the chip. */
#include "sim/host.h"
#include "sim/links.h"

#include <string.h>

static void *chunk_at(const Transit *transit, int chunk) {
    return tensor_address(&transit->buffer, chunk * transit->plan.chunk_elements);
}

/* A member has only its own chunk before an AllGather, and after a ReduceScatter. */
static void *start_for(const Transit *transit, OperatorKind with_one_chunk) {
    int member = group_member(transit->plan.group, transit->device->options.chip);
    return chunk_at(transit, transit->instance->task->host.kind == with_one_chunk ? member : 0);
}

bool chunks_load(Transit *transit, Error *error) {
    Shape shape = {1, {transit->plan.chunk_elements * transit->plan.group.size}};
    DType type = transit_tensor(transit, 1)->storage;
    if (!tensor_create(&transit->arena, type, &shape, &transit->buffer, error))
        return false;
    ArenaMark mark = arena_mark(&transit->arena);
    Tensor operand;
    if (!stage_out(&transit->arena, transit->device, transit_tensor(transit, 0), &operand, error))
        return false;
    View dense = view_dense(&operand.shape);
    bool is_packed = view_pack(&dense, type, &operand, start_for(transit, OP_AllGather), error);
    arena_rewind(&transit->arena, mark);
    return is_packed;
}

bool chunks_store_result(const Transit *transit, DType type, void *elements, Error *error) {
    const ProgramTensor *tensor =
        transit_tensor(transit, transit->instance->task->arguments.count - 1);
    Tensor result = {type, tensor->view.shape, elements};
    uint8_t *memory = device_memory(transit->device, tensor->address, tensor->bytes, error);
    return memory && view_pack(&tensor->view, tensor->storage, &result, memory, error);
}

bool chunks_store(Transit *transit, Error *error) {
    return chunks_store_result(transit, transit->buffer.type, start_for(transit, OP_ReduceScatter),
                               error);
}

bool chunks_stand_in(Transit *transit, Error *error) {
    Tensor operand;
    Tensor result;
    if (!stage_out(&transit->arena, transit->device, transit_tensor(transit, 0), &operand, error))
        return false;
    operand.shape = (Shape){1, {shape_elements(&operand.shape)}};
    HostCall call = {&transit->instance->task->host, 1, (const Tensor *[]){&operand}, 1, &result};
    return hostop_run(&transit->arena, &call, error) &&
           chunks_store_result(transit, result.type, result.data, error);
}

static size_t chunk_bytes(const Transit *transit) {
    return (size_t)(transit->plan.chunk_elements * dtype_bytes(transit->buffer.type));
}

static void copy_chunk(const Transit *from, Transit *to, int chunk) {
    memcpy(chunk_at(to, chunk), chunk_at(from, chunk), chunk_bytes(to));
}

static void add_chunk(const Transit *from, Transit *to, int chunk) {
    Tensor *sums = &to->buffer;
    int64_t first = chunk * to->plan.chunk_elements;
    bool is_float = dtype_is_float(sums->type);
    for (int64_t i = first; i < first + to->plan.chunk_elements; i++) {
        if (is_float)
            tensor_set(sums, i, tensor_get(sums, i) + tensor_get(&from->buffer, i));
        else
            tensor_set_int(sums, i,
                           (int64_t)((uint64_t)tensor_get_int(sums, i) +
                                     (uint64_t)tensor_get_int(&from->buffer, i)));
    }
}

static void swap_chunks(Transit *a, int a_chunk, Transit *b, int b_chunk) {
    uint8_t *left = chunk_at(a, a_chunk);
    uint8_t *right = chunk_at(b, b_chunk);
    for (size_t i = 0; i < chunk_bytes(a); i++) {
        uint8_t kept = left[i];
        left[i] = right[i];
        right[i] = kept;
    }
}

static int digit_of(const Phase *phase, int number) {
    return number / phase->place % phase->radix;
}

static int with_digit(const Phase *phase, int number, int digit) {
    return number + (digit % phase->radix - digit_of(phase, number)) * phase->place;
}

/* Hands on one chunk of a member's, if this step does. The chunk's lower digits are the member's.
 * Around a ring, each step's chunk is the one that the step before brought. */
static void hand_on(Transit *const *members, const Phase *phase, int step, int member, int chunk) {
    const Transit *from = members[member];
    int own = digit_of(phase, member);
    int behind = (own - digit_of(phase, chunk) + phase->radix) % phase->radix;
    Transit *next = members[with_digit(phase, member, own + 1)];
    Transit *owner = members[with_digit(phase, member, digit_of(phase, chunk))];
    if (phase->kind == PHASE_REDUCE_SCATTER) {
        if (phase->is_ring ? behind == step + 1 : behind > 0)
            add_chunk(from, phase->is_ring ? next : owner, chunk);
    } else if (phase->kind == PHASE_SCATTER) {
        if (behind > 0 && member / phase->place == from->plan.root / phase->place)
            copy_chunk(from, owner, chunk);
    } else if (phase->is_ring) {
        if (behind == step)
            copy_chunk(from, next, chunk);
    } else {
        for (int ahead = 1; behind == 0 && ahead < phase->radix; ahead++)
            copy_chunk(from, members[with_digit(phase, member, own + ahead)], chunk);
    }
}

static void exchange(Transit *const *members, const Phase *phase, int member, int chunk) {
    int own = digit_of(phase, member);
    int wanted = digit_of(phase, chunk);
    if (own < wanted)
        swap_chunks(members[member], chunk, members[with_digit(phase, member, wanted)],
                    with_digit(phase, chunk, own));
}

/* Every member adds in the same order, and so gets the same bits. The sum is worked out once. */
static void spread_whole(Transit *const *members, const Phase *phase, int chunk) {
    const CollectivePlan *plan = &members[0]->plan;
    Transit *source = members[phase->kind == PHASE_FAN_OUT ? plan->root : 0];
    for (int member = 1; phase->kind == PHASE_REDUCE_ALL && member < plan->group.size; member++)
        add_chunk(members[member], source, chunk);
    for (int member = 0; member < plan->group.size; member++) {
        if (members[member] != source)
            copy_chunk(source, members[member], chunk);
    }
}

void chunks_move(Transit *const *members) {
    const Transit *first = members[0];
    const Phase *phase = &first->plan.phases[first->phase];
    int size = first->plan.group.size;
    bool is_whole = phase->kind == PHASE_REDUCE_ALL || phase->kind == PHASE_FAN_OUT;
    for (int chunk = 0; chunk < size; chunk++) {
        if (is_whole)
            spread_whole(members, phase, chunk);
        for (int member = 0; !is_whole && member < size; member++) {
            if (phase->kind == PHASE_EXCHANGE)
                exchange(members, phase, member, chunk);
            else if (chunk % phase->place == member % phase->place)
                hand_on(members, phase, first->step, member, chunk);
        }
    }
}
