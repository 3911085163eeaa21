/* Messages between the stages of a pipeline. A Send leaves a parcel in the staging buffer of the
 * same chip of another stage, and never waits for that stage. The Receive with its tag starts only
 * when the parcel is there, so its wait counts as a bubble and not as communication. */
#include "sim/host.h"
#include "sim/links.h"

typedef struct {
    int64_t arrival;   /* 0 until it is sent */
    Tensor value;      /* it has data only with values */
    Transit *receiver; /* if one is waiting */
} Parcel;

static Parcel *parcel_of(const Transit *transit) {
    Peers *peers = transit->device->options.peers;
    int64_t key[] = {task_tag(transit->instance->task), transit->device->options.chip};
    Parcel *parcel = map_get_bytes(&peers->parcels, key, sizeof key);
    if (!parcel) {
        parcel = arena_new(peers->arena, Parcel);
        map_put_bytes(peers->arena, &peers->parcels, key, sizeof key, parcel);
    }
    return parcel;
}

static void deliver(const Parcel *parcel) {
    const Transit *receive = parcel->receiver;
    int64_t start = max_i64(receive->device->now, parcel->arrival);
    receive->device->links.awaiting--;
    receive->instance->report.start_cycle = start;
    transit_resume_at(receive, start);
}

bool parcel_post(Transit *send, Error *error) {
    Device *device = send->device;
    Parcel *parcel = parcel_of(send);
    parcel->arrival = device->now + collective_least_latency(&device->chip);
    if (parcel->receiver)
        deliver(parcel);
    return !send->instance->values || stage_out(device->options.peers->arena, device,
                                                transit_tensor(send, 0), &parcel->value, error);
}

void parcel_await(Transit *receive) {
    Parcel *parcel = parcel_of(receive);
    parcel->receiver = receive;
    receive->device->links.awaiting++;
    if (parcel->arrival > 0)
        deliver(parcel);
}

bool parcel_unpack(Transit *receive, Error *error) {
    const Tensor *value = &parcel_of(receive)->value;
    return !value->data || chunks_store_result(receive, value->type, value->data, error);
}
