/* Approximates LRU with epochs. Each line of GM that was ever touched has a 16-bit tag: the epoch
 * of its last use, and its state. An epoch ends once about a thousandth of L2 has been touched in
 * it. L2 holds the lines whose epoch is not older than a floor, so a hit is one comparison, and
 * raising the floor evicts the oldest lines without visiting them. Lines of one epoch count as
 * equally old. */
#include "memhier/l2.h"

#include "base/numbers.h"
#include "base/vec.h"
#include "configs/memory.h"

#include <string.h>

enum {
    PAGE_SHIFT = 9,
    PAGE_LINES = 1 << PAGE_SHIFT,
    EPOCHS_IN_L2 = 1024,
    DIRTY = 1,
    FETCHED = 2, /* clean, and not used since it arrived */
    EPOCH = 4,   /* a tag is EPOCH x the epoch + its state; 0 for a line never seen */
    TAG_LIMIT = 32768,
};

typedef uint16_t Tag;

#define INLINED static inline __attribute__((always_inline))

struct L2 {
    Arena *arena;
    int line_shift;
    int64_t capacity; /* in lines, like all the counts here */
    int64_t epoch_lines;
    int64_t sector, dram_row; /* bytes */
    bool refetches;
    int64_t dram_latency;
    int64_t ways;
    int64_t set_span; /* addresses this many bytes apart share a set; 0 if none do */

    Tag **pages; /* by line / PAGE_LINES; NULL when L2 holds none of the page */
    int64_t page_count;
    VEC(int64_t) pages_in_use;
    VEC(Tag *) spare_pages;

    unsigned floor, current; /* clean tags: of the oldest epoch that is held, and of the newest */
    int64_t epoch_room;
    int64_t now;
    int64_t *arrival;   /* by epoch: when the last of the lines fetched in it gets here */
    unsigned unsettled; /* the clean tag of the first epoch of the transfer at hand */
    int32_t *lines_with_tag;
    int64_t held; /* including the `leaving` lines */
    /* Lines below the floor that nothing has displaced yet, so that write-backs come evenly. */
    int64_t leaving, leaving_dirty;
};

L2 *l2_create(Arena *arena, const Chip *chip) {
    L2 *l2 = arena_new(arena, L2);
    l2->arena = arena;
    l2->line_shift = __builtin_ctzll((uint64_t)chip->l2_line);
    l2->capacity = chip_l2_capacity(chip) / chip->l2_line;
    l2->sector = min_i64(chip->l2_sector, chip->l2_line);
    l2->dram_row = chip->dram_row_size;
    l2->refetches = chip->has_l2_refetch;
    l2->dram_latency = chip->dram_latency;
    l2->ways = chip->l2_ways;
    int64_t sets = l2->ways > 0 ? chip->l2_size / chip->l2_line / l2->ways : 0;
    /* A span beyond all of GM is as good as any, and cannot overflow. */
    l2->set_span = sets > 1 ? sets * chip->l2_line << min_i64(chip->l2_hash_bits, 24) : 0;
    l2->epoch_room = l2->epoch_lines = max_i64(l2->capacity / EPOCHS_IN_L2, 1);
    l2->floor = l2->current = EPOCH;
    l2->lines_with_tag = arena_array(arena, int32_t, TAG_LIMIT);
    l2->arrival = arena_array(arena, int64_t, TAG_LIMIT / EPOCH);
    return l2;
}

L2 *l2_copy(Arena *arena, const L2 *original) {
    L2 *l2 = arena_copy(arena, original, sizeof *l2);
    l2->arena = arena;
    l2->lines_with_tag = arena_copy(arena, original->lines_with_tag, TAG_LIMIT * sizeof(int32_t));
    l2->arrival = arena_array(arena, int64_t, TAG_LIMIT / EPOCH);
    l2->pages = arena_array(arena, Tag *, (size_t)l2->page_count);
    l2->pages_in_use.count = l2->pages_in_use.capacity = 0;
    l2->spare_pages.count = l2->spare_pages.capacity = 0;
    for (int i = 0; i < original->pages_in_use.count; i++) {
        int64_t page = original->pages_in_use.items[i];
        vec_push(arena, &l2->pages_in_use, page);
        l2->pages[page] = arena_copy(arena, original->pages[page], PAGE_LINES * sizeof(Tag));
    }
    return l2;
}

void l2_fill_stale(L2 *l2, double dirty_share) {
    l2->held = l2->leaving = l2->capacity;
    l2->leaving_dirty = (int64_t)((double)l2->capacity * dirty_share);
}

void l2_begin_transfer(L2 *l2, int64_t now) {
    l2->now = now;
    l2->unsettled = l2->current;
}

void l2_expect_fetches(L2 *l2, int64_t cycle) {
    for (unsigned tag = l2->unsettled; tag <= l2->current; tag += EPOCH)
        l2->arrival[tag / EPOCH] = max_i64(l2->arrival[tag / EPOCH], cycle);
}

static void cover_pages(L2 *l2, int64_t last_page) {
    int64_t count = max_i64(last_page + 1, 2 * l2->page_count);
    Tag **pages = arena_array(l2->arena, Tag *, (size_t)count);
    for (int i = 0; i < l2->pages_in_use.count; i++)
        pages[l2->pages_in_use.items[i]] = l2->pages[l2->pages_in_use.items[i]];
    l2->pages = pages;
    l2->page_count = count;
}

static Tag *open_page(L2 *l2, int64_t page) {
    vec_push(l2->arena, &l2->pages_in_use, page);
    l2->pages[page] = l2->spare_pages.count > 0 ? l2->spare_pages.items[--l2->spare_pages.count]
                                                : arena_array(l2->arena, Tag, PAGE_LINES);
    return l2->pages[page];
}

/* Multiplies a tag into four of it. */
#define FOUR_TAGS UINT64_C(0x0001000100010001)

INLINED uint64_t load_four(const Tag *tags) {
    uint64_t four;
    memcpy(&four, tags, sizeof four);
    return four;
}

/* Replaces four neighbouring tags at once, if they are all `old`. */
INLINED bool swap_four(Tag *tags, Tag old, Tag next) {
    if (load_four(tags) != old * FOUR_TAGS)
        return false;
    uint64_t four = next * FOUR_TAGS;
    memcpy(tags, &four, sizeof four);
    return true;
}

INLINED bool swap_sixteen(Tag *tags, Tag old, Tag next) {
    uint64_t four = old * FOUR_TAGS;
    if ((load_four(tags) ^ four) | (load_four(tags + 4) ^ four) | (load_four(tags + 8) ^ four) |
        (load_four(tags + 12) ^ four))
        return false;
    for (int i = 0; i < 16; i++)
        tags[i] = next;
    return true;
}

/* Renumbers the held epochs from 1, and merges neighbours that have few lines left. */
static void join_epochs(L2 *l2, Tag *renamed) {
    int32_t *lines = l2->lines_with_tag;
    unsigned joined = 0;
    int64_t joined_lines = l2->epoch_lines;
    for (unsigned tag = l2->floor; tag <= l2->current; tag += EPOCH) {
        int32_t clean = lines[tag] + lines[tag + FETCHED];
        int32_t dirty = lines[tag + DIRTY];
        if (joined_lines >= l2->epoch_lines) {
            joined += EPOCH;
            joined_lines = lines[joined] = lines[joined + DIRTY] = lines[joined + FETCHED] = 0;
        }
        lines[joined] += clean;
        lines[joined + DIRTY] += dirty;
        joined_lines += clean + dirty;
        renamed[tag] = renamed[tag + FETCHED] = (Tag)joined;
        renamed[tag + DIRTY] = (Tag)(joined + DIRTY);
    }
    l2->floor = EPOCH;
    l2->current = l2->unsettled = joined;
}

static Tag newest_in_page(const Tag *tags) {
    int16_t newest = 0; /* every host has a vector maximum for signed numbers */
    for (int line = 0; line < PAGE_LINES; line++)
        newest = (int16_t)((int16_t)tags[line] > newest ? (int16_t)tags[line] : newest);
    return (Tag)newest;
}

static void rename_page(Tag *tags, const Tag *renamed) {
    for (Tag *some = tags; some < tags + PAGE_LINES; some += 16) {
        if (swap_sixteen(some, some[0], renamed[some[0]]))
            continue;
        for (int line = 0; line < 16; line++)
            some[line] = renamed[some[line]];
    }
}

/* Runs when the tags run out, which takes several times L2's size in traffic. */
static void renumber(L2 *l2) {
    Tag renamed[TAG_LIMIT] = {0};
    unsigned floor = l2->floor;
    join_epochs(l2, renamed);
    int kept = 0;
    for (int i = 0; i < l2->pages_in_use.count; i++) {
        int64_t page = l2->pages_in_use.items[i];
        Tag *tags = l2->pages[page];
        if (newest_in_page(tags) >= floor) {
            rename_page(tags, renamed);
            l2->pages_in_use.items[kept++] = page;
        } else {
            memset(tags, 0, PAGE_LINES * sizeof *tags);
            vec_push(l2->arena, &l2->spare_pages, tags);
            l2->pages[page] = NULL;
        }
    }
    l2->pages_in_use.count = kept;
}

/* Evicts lines to make room for the new lines, and returns how many dirty lines it evicted. */
static int64_t displace(L2 *l2, int64_t new_lines) {
    int64_t written_back = 0;
    l2->held += new_lines;
    while (l2->held > l2->capacity) {
        if (l2->leaving == 0) {
            l2->leaving_dirty = l2->lines_with_tag[l2->floor + DIRTY];
            l2->leaving = l2->lines_with_tag[l2->floor] + l2->lines_with_tag[l2->floor + FETCHED] +
                          l2->leaving_dirty;
            l2->floor += EPOCH;
            continue;
        }
        int64_t lines = min_i64(l2->held - l2->capacity, l2->leaving);
        int64_t dirty = l2->leaving_dirty * lines / l2->leaving;
        l2->held -= lines;
        l2->leaving -= lines;
        l2->leaving_dirty -= dirty;
        written_back += dirty;
    }
    return written_back;
}

static void start_epoch(L2 *l2) {
    if (l2->current + EPOCH == TAG_LIMIT)
        renumber(l2);
    l2->current += EPOCH;
    memset(&l2->lines_with_tag[l2->current], 0, EPOCH * sizeof *l2->lines_with_tag);
    l2->arrival[l2->current / EPOCH] = 0;
    l2->epoch_room = l2->epoch_lines;
}

void l2_begin_kernel(L2 *l2) {
    if (l2->epoch_room < l2->epoch_lines)
        start_epoch(l2);
}

/* Lines that are touched together, before anything is displaced for them. Neighbours were mostly
 * last used together, so one update of the counts serves a whole streak of equal tags. */
typedef struct {
    L2 *l2;
    unsigned floor;
    unsigned fresh;  /* the tag of a line that comes in */
    unsigned reused; /* the tag of a clean line that hits */
    Tag old, next;   /* of the streak at hand */
    int64_t streak;  /* its length so far */
    int64_t lines, misses;
    int64_t awaited;
} Batch;

/* Ends the streak at hand, and starts one of lines tagged `old`. */
INLINED void start_streak(Batch *batch, Tag old) {
    L2 *l2 = batch->l2;
    if (batch->old >= batch->floor)
        l2->lines_with_tag[batch->old] -= (int32_t)batch->streak;
    else
        batch->misses += batch->streak;
    l2->lines_with_tag[batch->next] += (int32_t)batch->streak;
    batch->lines += batch->streak;
    batch->streak = 0;
    batch->old = old;
    if (old < batch->floor) {
        batch->next = (Tag)batch->fresh;
    } else if ((old & batch->fresh & FETCHED) && l2->arrival[old / EPOCH] > l2->now) {
        batch->awaited = max_i64(batch->awaited, l2->arrival[old / EPOCH]);
        batch->next = old;
    } else {
        batch->next = (Tag)(batch->reused | (old & DIRTY));
    }
}

INLINED Tag *page_of(L2 *l2, int64_t line) {
    Tag *page = l2->pages[line >> PAGE_SHIFT];
    return __builtin_expect(page != NULL, 1) ? page : open_page(l2, line >> PAGE_SHIFT);
}

/* The next three are the simulator's innermost loops. Each follows the streak at hand as far as it
 * can, and is kept apart so that the host's registers hold all that it needs. */

__attribute__((noinline)) static void touch_column(Batch *batch, int64_t line, int64_t stride,
                                                   int64_t count) {
    Tag old = batch->old;
    Tag next = batch->next;
    int64_t left_at_start = count;
    for (int64_t left = count; left > 0;) {
        Tag *page = page_of(batch->l2, line);
        int64_t at = line & (PAGE_LINES - 1);
        line -= at;
        do {
            if (__builtin_expect(page[at] != old, 0)) {
                batch->streak += left_at_start - left;
                left_at_start = left;
                start_streak(batch, old = page[at]);
                next = batch->next;
            }
            page[at] = next;
            at += stride;
        } while (--left > 0 && at < PAGE_LINES);
        line += at;
    }
    batch->streak += left_at_start;
}

/* Touches whole rows of equal width, and returns how many. It stops at one that lies in two pages,
 * or that breaks the streak. */
__attribute__((noinline)) static int64_t swap_rows(const Batch *batch, int64_t line, int64_t stride,
                                                   int64_t width, int64_t count) {
    Tag *const *pages = batch->l2->pages;
    uint64_t old = batch->old * FOUR_TAGS;
    uint64_t next = batch->next * FOUR_TAGS;
    int64_t done = 0;
    for (; done < count; done++, line += stride) {
        Tag *tags = pages[line >> PAGE_SHIFT];
        int64_t at = line & (PAGE_LINES - 1);
        if (!tags || at + width > PAGE_LINES)
            break;
        /* The last four tags may overlap the four before them. */
        Tag *last = tags + at + width - 4;
        uint64_t differences = load_four(last) ^ old;
        for (const Tag *four = tags + at; four < last; four += 4)
            differences |= load_four(four) ^ old;
        if (differences != 0)
            break;
        for (Tag *four = tags + at; four < last; four += 4)
            memcpy(four, &next, sizeof next);
        memcpy(last, &next, sizeof next);
    }
    return done;
}

__attribute__((noinline)) static void touch_row(Batch *batch, int64_t line, int64_t end_line) {
    while (line < end_line) {
        int64_t at = line & (PAGE_LINES - 1);
        int64_t count = min_i64(end_line - line, PAGE_LINES - at);
        Tag *tag = page_of(batch->l2, line) + at;
        for (const Tag *end = tag + count; tag < end;) {
            if (*tag != batch->old)
                start_streak(batch, *tag);
            const Tag *first = tag;
            Tag old = batch->old;
            Tag next = batch->next;
            while (end - tag >= 16 && swap_sixteen(tag, old, next))
                tag += 16;
            while (end - tag >= 4 && swap_four(tag, old, next))
                tag += 4;
            while (tag < end && *tag == old)
                *tag++ = next;
            batch->streak += tag - first;
        }
        line += count;
    }
}

INLINED void touch_runs(Batch *batch, Runs runs) {
    int shift = batch->l2->line_shift;
    int64_t line = runs.address >> shift;
    int64_t stride = runs.stride >> shift;
    int64_t width = ((runs.address + runs.bytes - 1) >> shift) - line + 1;
    if (stride << shift != runs.stride || runs.count == 1) {
        for (int64_t left = runs.count; left > 0; left--, runs.address += runs.stride)
            touch_row(batch, runs.address >> shift, ((runs.address + runs.bytes - 1) >> shift) + 1);
    } else if (width < 4) {
        /* The order within a batch does not matter, so narrow runs go by columns. */
        for (int64_t column = 0; column < width; column++)
            touch_column(batch, line + column, stride, runs.count);
    } else {
        for (int64_t left = runs.count; left > 0;) {
            touch_row(batch, line, line + width);
            int64_t swapped = swap_rows(batch, line + stride, stride, width, left - 1);
            batch->streak += swapped * width;
            line += (1 + swapped) * stride;
            left -= 1 + swapped;
        }
    }
    start_streak(batch, 0);
}

/* For runs of no more lines than an epoch takes. */
INLINED void access_batch(L2 *l2, L2Use use, Runs runs, Traffic *traffic) {
    unsigned fresh = l2->current | (use == L2_READ ? FETCHED : DIRTY);
    Batch batch = {l2,
                   l2->floor,
                   fresh,
                   l2->current | (use != L2_READ),
                   .next = (Tag)fresh,
                   .awaited = traffic->awaited};
    touch_runs(&batch, runs);
    traffic->awaited = batch.awaited;
    traffic->requests += batch.lines;
    traffic->through_l2 += batch.lines;
    traffic->hits += batch.lines - batch.misses;
    traffic->dram_reads += use == L2_WRITE ? 0 : batch.misses;
    traffic->dram_writes += displace(l2, batch.misses);
    l2->epoch_room -= batch.lines;
    if (l2->epoch_room <= 0)
        start_epoch(l2);
}

/* Cuts the runs into batches. A run that is longer than a batch is cut too. */
INLINED void access_through(L2 *l2, L2Use use, Runs runs, Traffic *traffic) {
    int shift = l2->line_shift;
    int64_t line_mask = (INT64_C(1) << shift) - 1;
    int64_t worst_offset = runs.stride & line_mask ? line_mask : runs.address & line_mask;
    int64_t run_lines = ((worst_offset + runs.bytes - 1) >> shift) + 1;
    int64_t batch_runs =
        runs.count * run_lines <= l2->epoch_lines ? runs.count : l2->epoch_lines / run_lines;
    for (int64_t done = 0; runs.count > 0;) {
        Runs part = {runs.address + done, runs.bytes - done,
                     min_i64(runs.count, max_i64(batch_runs, 1)), runs.stride};
        if (batch_runs == 0) {
            int64_t limit = ((part.address >> shift) + l2->epoch_lines) << shift;
            part.bytes = min_i64(part.bytes, limit - part.address);
        }
        access_batch(l2, use, part, traffic);
        done += part.bytes;
        if (done == runs.bytes) {
            done = 0;
            runs.address += part.count * runs.stride;
            runs.count -= part.count;
        }
    }
}

/* Counts the lines of a bypassing access that L2 holds. Their age does not change. */
static int64_t snoop(L2 *l2, int64_t first, int64_t last, unsigned dirty) {
    int64_t hits = 0;
    for (int64_t line = first; line <= last; line++) {
        Tag *page = l2->pages[line >> PAGE_SHIFT];
        if (!page) {
            line |= PAGE_LINES - 1;
            continue;
        }
        Tag *tag = &page[line & (PAGE_LINES - 1)];
        if (*tag >= l2->floor) {
            l2->lines_with_tag[*tag]--;
            *tag = dirty ? (Tag)(*tag / EPOCH * EPOCH + DIRTY) : *tag;
            l2->lines_with_tag[*tag]++;
            hits++;
        }
    }
    return hits;
}

static void access_around(L2 *l2, L2Use use, Runs runs, Traffic *traffic) {
    int64_t requests = 0;
    int64_t hits = 0;
    int64_t unmoved = 0;
    int64_t within_line = ((INT64_C(1) << l2->line_shift) - 1) & -l2->sector;
    for (int64_t run = 0; run < runs.count; run++) {
        int64_t address = runs.address + run * runs.stride;
        int64_t first = address >> l2->line_shift;
        int64_t last = (address + runs.bytes - 1) >> l2->line_shift;
        requests += last - first + 1;
        int64_t held = l2->held > 0 ? snoop(l2, first, last, use != L2_READ) : 0;
        hits += held;
        if (held == 0)
            unmoved += (address & within_line) + (-(address + runs.bytes) & within_line);
    }
    traffic->unread_bytes += use == L2_WRITE ? 0 : unmoved;
    traffic->unwritten_bytes += use == L2_READ ? 0 : unmoved;
    traffic->requests += requests;
    traffic->through_l2 += hits;
    traffic->hits += hits;
    traffic->dram_reads += use == L2_WRITE ? 0 : requests - hits;
    traffic->dram_writes += use == L2_READ ? 0 : requests - hits;
}

/* Runs whose stride brings them back to the same sets push each other out, so L2 keeps only the
 * last of them. Returns how many runs come before those. */
static int64_t runs_not_kept(const L2 *l2, Runs runs) {
    if (l2->set_span == 0 || runs.count <= l2->ways || runs.stride <= runs.bytes ||
        runs.stride * runs.count <= l2->set_span)
        return 0;
    return max_i64(runs.count - l2->set_span / gcd_i64(l2->set_span, runs.stride) * l2->ways, 0);
}

bool l2_keeps(const L2 *l2, Runs runs) {
    return l2->capacity > 0 && runs_not_kept(l2, runs) == 0;
}

static void count_bursts(const L2 *l2, Runs runs, Traffic *traffic) {
    if (runs.stride <= runs.bytes)
        runs = (Runs){runs.address, (runs.count - 1) * runs.stride + runs.bytes, 1};
    traffic->bursts += runs.count;
    traffic->rows += runs.count > 1 && runs.stride < l2->dram_row
                         ? ceil_div(runs.count * runs.stride, l2->dram_row)
                         : runs.count;
    int64_t line = INT64_C(1) << l2->line_shift;
    if (((runs.address | runs.stride) & (line - 1)) == 0)
        return;
    for (int64_t run = 0; run < runs.count; run++) {
        int64_t offset = (runs.address + run * runs.stride) & (line - 1);
        traffic->straddlers += offset > 0 && offset + runs.bytes > line;
    }
}

/* A run that starts inside a sector, and goes on into the next line, cannot join a fetch of its
 * first line that is under way. Returns how many of the runs fetch that line again. */
static int64_t count_refetches(const L2 *l2, Runs runs) {
    if (!l2->refetches || ((runs.address | runs.stride) & (l2->sector - 1)) == 0)
        return 0;
    int64_t refetches = 0;
    for (int64_t run = 0, address = runs.address; run < runs.count; run++, address += runs.stride) {
        int64_t line = address >> l2->line_shift;
        const Tag *page = l2->pages[line >> PAGE_SHIFT];
        Tag tag = page ? page[line & (PAGE_LINES - 1)] : 0;
        bool is_under_way = tag >= l2->floor && tag & FETCHED &&
                            l2->arrival[tag / EPOCH] + l2->dram_latency > l2->now;
        bool straddles =
            address & (l2->sector - 1) && (address + runs.bytes - 1) >> l2->line_shift > line;
        refetches += is_under_way && straddles;
    }
    return refetches;
}

void l2_access(L2 *l2, L2Use use, bool bypass, Runs runs, Traffic *traffic) {
    int64_t end = runs.address + (runs.count - 1) * runs.stride + runs.bytes;
    int64_t last_page = (end - 1) >> l2->line_shift >> PAGE_SHIFT;
    if (last_page >= l2->page_count && l2->capacity > 0)
        cover_pages(l2, last_page);
    int64_t earlier_reads = traffic->dram_reads;
    Runs around = runs;
    around.count = bypass || l2->capacity == 0 ? runs.count : runs_not_kept(l2, runs);
    if (around.count > 0)
        access_around(l2, use, around, traffic);
    if (around.count < runs.count) {
        Runs through = {runs.address + around.count * runs.stride, runs.bytes,
                        runs.count - around.count, runs.stride};
        int64_t refetches = use == L2_READ ? count_refetches(l2, through) : 0;
        access_through(l2, use, through, traffic);
        traffic->dram_reads += refetches;
        traffic->hits -= refetches;
    }
    if (traffic->dram_reads > earlier_reads || (use == L2_WRITE && around.count > 0))
        count_bursts(l2, runs, traffic);
}

bool l2_holds(const L2 *l2, int64_t address) {
    int64_t line = address >> l2->line_shift;
    const Tag *page = line >> PAGE_SHIFT < l2->page_count ? l2->pages[line >> PAGE_SHIFT] : NULL;
    return page && page[line & (PAGE_LINES - 1)] >= l2->floor;
}

int64_t l2_write_backs_for(const L2 *l2, int64_t new_lines) {
    int64_t left = l2->held + new_lines - l2->capacity;
    int64_t lines = l2->leaving;
    int64_t dirty = l2->leaving_dirty;
    int64_t written_back = 0;
    for (unsigned tag = l2->floor; left > 0; tag += EPOCH) {
        written_back += lines > left ? dirty * left / lines : dirty;
        left -= lines;
        if (tag > l2->current)
            break;
        dirty = l2->lines_with_tag[tag + DIRTY];
        lines = l2->lines_with_tag[tag] + l2->lines_with_tag[tag + FETCHED] + dirty;
    }
    return written_back;
}
