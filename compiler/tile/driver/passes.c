/* The list of passes, and the loop that runs them. The passes work in the scratch arena, so the
 * code is copied out at the end. */
#include "compiler/tile/passes.h"

typedef bool TilePass(TileKernel *k, Error *error);

static TilePass *const passes[] = {
    tile_verify,          tile_route, /* channels become rings in GM, or nothing */
    tile_legalize,     /* operations become instructions; this may add scratch buffers */
    tile_allocate,     /* sharing an address makes hazards... */
    tile_insert_flags, /* ...so synchronisation follows allocation */
    tile_insert_barriers, tile_emit,
};

static Code kept_code(Arena *arena, const Code *code) {
    size_t bytes = (size_t)code->count * sizeof(Insn);
    return (Code){bytes ? arena_copy(arena, code->items, bytes) : NULL, code->count, code->count};
}

static KernelBuffers named_buffers(Arena *arena, const TileKernel *k) {
    KernelBuffers named = {0};
    for (int i = 0; i < k->buffers.count; i++) {
        const TileBuffer *b = k->buffers.items[i];
        if (b->printed_name && b->space != SPACE_GM && b->is_used)
            vec_push(arena, &named,
                     (KernelBuffer){arena_printf(arena, "%s", b->printed_name), b->space, b->type,
                                    b->base, b->slot_bytes, b->depth});
    }
    return named;
}

bool tile_compile(const KernelRequest *request, TileKernel *k, BuiltKernel *built, Error *error) {
    if (!tile_mark_homes(k, &request->residency.kept, built->partners, error))
        return false;
    for (int i = 0;
         i < COUNT_OF(passes) && !(request->skips_code && passes[i] == tile_insert_flags); i++) {
        if (!passes[i](k, error))
            return false;
        if (request->wants_text && passes[i] == tile_verify)
            built->operations = tile_text(request->arena, k);
        if (request->wants_text && passes[i] == tile_legalize)
            built->text = tile_text(request->arena, k);
    }
    built->code = kept_code(request->arena, &k->code);
    built->vector_code = kept_code(request->arena, &k->vector_code);
    built->buffers = named_buffers(request->arena, k);
    built->loose_inputs = k->loose_inputs;
    built->block_dim = k->block_dim;
    built->ub_bytes = k->used_bytes[SPACE_UB];
    built->l1_bytes = k->used_bytes[SPACE_L1];
    built->scratch_bytes = k->scratch_bytes;
    return true;
}
