/* Regions are kept in a sorted array, and found by binary search. */
#include "memhier/regions.h"

#include <inttypes.h>
#include <string.h>

/* The index of the first region that ends after `address`. */
static int first_reaching(const Regions *regions, int64_t address) {
    int low = 0;
    int high = regions->count;
    while (low < high) {
        int middle = (low + high) / 2;
        if (regions->items[middle].address + regions->items[middle].bytes > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

const Region *regions_find(const Regions *regions, int64_t address, int64_t bytes) {
    int index = first_reaching(regions, address);
    if (index == regions->count)
        return NULL;
    const Region *region = &regions->items[index];
    bool holds = address >= region->address && address + bytes <= region->address + region->bytes;
    return holds ? region : NULL;
}

void regions_add(Arena *arena, Regions *regions, Region region) {
    int index = first_reaching(regions, region.address);
    vec_push(arena, regions, region);
    memmove(&regions->items[index + 1], &regions->items[index],
            (size_t)(regions->count - 1 - index) * sizeof region);
    regions->items[index] = region;
}

void regions_remove(Regions *regions, int64_t address) {
    int index = first_reaching(regions, address);
    regions->count--;
    memmove(&regions->items[index], &regions->items[index + 1],
            (size_t)(regions->count - index) * sizeof(Region));
}

uint8_t *regions_back(Arena *arena, Regions *regions, int64_t address, int64_t bytes,
                      Error *error) {
    if (bytes == 0)
        return arena_alloc(arena, 1, 1);
    const Region *found = regions_find(regions, address, bytes);
    if (found)
        return found->data + (address - found->address);

    int index = first_reaching(regions, address);
    if (index < regions->count && regions->items[index].address < address + bytes) {
        error_format(error, ERROR_INPUT,
                     "GM from %" PRId64 " to %" PRId64 " lies partly in a range already in use",
                     address, address + bytes);
        return NULL;
    }
    Region region = {address, bytes, arena_try_alloc(arena, (uint64_t)bytes, 1)};
    if (!region.data) {
        error_format(error, ERROR_SYSTEM,
                     "the host has no memory for the values of %" PRId64
                     " bytes of GM; a timing-only run needs none",
                     bytes);
        return NULL;
    }
    regions_add(arena, regions, region);
    return region.data;
}
