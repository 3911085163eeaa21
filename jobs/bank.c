/* The file has one table, which is small enough to read whole and to search linearly. */
#include "jobs/bank.h"

#include "traces/store/database.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MOST_NEIGHBOURS = 3,
    /* Two shapes are neighbours if the product of the ratios of their extents is at most this. */
    FURTHEST_RATIO = 16,
};

/* See docs/tuning.md. A change to the columns, or to what a schedule means, needs a new version. */
static const DatabaseFormat bank_format = {
    .application_id = 0x56696e42, /* "VinB" */
    .version = 1,
    .sql = "CREATE TABLE schedules (\n"
           "  chip_key TEXT, kind TEXT, shape TEXT, type TEXT, layout TEXT, steps TEXT,\n"
           "  details TEXT, l2 TEXT,\n"
           "  chip TEXT, schedule TEXT, cycles INTEGER, default_cycles INTEGER,\n"
           "  candidates INTEGER, version TEXT, created TEXT DEFAULT CURRENT_TIMESTAMP,\n"
           "  UNIQUE (chip_key, kind, shape, type, layout, steps, details, l2)\n"
           "    ON CONFLICT REPLACE);\n",
    .noun = "tuning bank",
    .option = "--bank",
};

/* A preset whose figures have been corrected is still the same chip, so what was tuned for it in
 * release 0.1.0 serves its present key too. */
static const char *present_key(Arena *arena, const char *key, Map *found) {
    static const char *const released[][2] = {
        {"f3196e115d43f9ef", "ascend310"},   {"91303fa732734619", "ascend310p3"},
        {"1cda468e80874696", "ascend310b1"}, {"1539e7f12a7efc29", "ascend310b4"},
        {"e6c2b10af4ae0593", "ascend910a"},  {"417584a1ebafcb07", "ascend910b1"},
        {"21bd3b9f99dedfc7", "ascend910b2"}, {"5a757374d1f7f738", "ascend910b3"},
        {"4f80d4715ade401b", "ascend910b4"}, {"9dfa60df2a9b2bd4", "ascend950pr"},
        {"1a7a4309eac27d68", "classroom"},
    };
    for (int i = 0; i < COUNT_OF(released); i++) {
        if (strcmp(key, released[i][0]) != 0)
            continue;
        Chip chip;
        if (!map_get(found, key) && chip_load(released[i][1], &chip, &(Error){0}))
            map_put(arena, found, key, (void *)tuned_chip_key(arena, &chip, LIBRARY_ANY));
    }
    return map_get(found, key) ? map_get(found, key) : key;
}

static bool read_entries(Arena *arena, Database *database, Bank *bank, Error *error) {
    Query query = query_prepare(
        database, "SELECT chip_key, chip, kind, shape, type, layout, steps, details, l2 = 'warm',"
                  " schedule, cycles, default_cycles, candidates FROM schedules ORDER BY rowid");
    Map present_keys = {0};
    while (query_next(&query)) {
        const char *text[8];
        for (int i = 0; i < COUNT_OF(text); i++)
            text[i] = query_kept_text(&query, i);
        BankEntry entry = {
            .chip_key = text[0],
            .chip_name = text[1],
            .identity = {text[2], text[3], text[4], text[5], text[6], text[7]},
            .is_warm = query_int(&query, 8),
            .cycles = query_int(&query, 10),
            .default_cycles = query_int(&query, 11),
            .candidates = query_int(&query, 12),
        };
        unsigned families;
        if (!schedule_parse(query_text(&query, 9), &entry.schedule, &families, error)) {
            return error_at(error, "%s: the schedule of %s", database->path,
                            identity_text(arena, &entry.identity));
        }
        vec_push(arena, bank, entry);
        entry.chip_key = present_key(arena, text[0], &present_keys);
        if (strcmp(entry.chip_key, text[0]) != 0)
            vec_push(arena, bank, entry);
    }
    return database_check(database, error);
}

bool bank_read(Arena *arena, const char *path, Bank *bank, Error *error) {
    *bank = (Bank){0};
    if (access(path, R_OK) != 0) {
        return error_set(error, ERROR_INPUT, "%s: cannot read: %s; `vinci tune` makes a bank", path,
                         strerror(errno));
    }
    Database database;
    bool is_blank = false;
    bool is_read = database_open_as(&database, arena, &bank_format, path, &is_blank, error) &&
                   (is_blank || read_entries(arena, &database, bank, error));
    database_close(&database);
    return is_read;
}

static void write_entry(Database *database, const BankEntry *entry) {
    const KernelIdentity *identity = &entry->identity;
    Cell row[] = {
        TEXT_CELL("chip_key", entry->chip_key),
        TEXT_CELL("kind", identity->kind),
        TEXT_CELL("shape", identity->shape),
        TEXT_CELL("type", identity->type),
        TEXT_CELL("layout", identity->layout),
        TEXT_CELL("steps", identity->steps),
        TEXT_CELL("details", identity->details),
        TEXT_CELL("l2", entry->is_warm ? "warm" : "cold"),
        TEXT_CELL("chip", entry->chip_name),
        TEXT_CELL("schedule", schedule_text(database->arena, &entry->schedule)),
        INT_CELL("cycles", entry->cycles),
        INT_CELL("default_cycles", entry->default_cycles),
        INT_CELL("candidates", entry->candidates),
        TEXT_CELL("version", VINCI_VERSION),
    };
    insert_row(database, "schedules", row, COUNT_OF(row));
}

bool bank_write(Arena *arena, const char *path, const Bank *entries, Error *error) {
    Database database;
    bool is_open = database_begin_as(&database, arena, &bank_format, path, error);
    for (int i = 0; is_open && i < entries->count; i++)
        write_entry(&database, &entries->items[i]);
    bool is_written = is_open && database_commit(&database, error);
    database_close(&database);
    return is_written;
}

const TunedSchedules *bank_schedules(Arena *arena, const Bank *bank, bool is_warm) {
    TunedSchedules *tuned = arena_new(arena, TunedSchedules);
    for (int is_preferred = 0; is_preferred < 2; is_preferred++) {
        VEC_EACH (const BankEntry, entry, bank) {
            if ((entry->is_warm == is_warm) == is_preferred)
                tuned_put(arena, tuned, entry->chip_key, &entry->identity, &entry->schedule);
        }
    }
    return tuned;
}

static bool is_same_kind(const BankEntry *a, const BankEntry *b) {
    return strcmp(a->chip_key, b->chip_key) == 0 &&
           strcmp(a->identity.kind, b->identity.kind) == 0 &&
           strcmp(a->identity.type, b->identity.type) == 0 &&
           strcmp(a->identity.layout, b->identity.layout) == 0;
}

const BankEntry *bank_find(const Bank *bank, const BankEntry *wanted) {
    VEC_EACH (const BankEntry, entry, bank) {
        if (is_same_kind(entry, wanted) && entry->is_warm == wanted->is_warm &&
            strcmp(entry->identity.details, wanted->identity.details) == 0)
            return entry;
    }
    return NULL;
}

/* How far apart two shapes such as "8x64" are: 1 if equal, and infinite if the ranks differ. */
static double shape_ratio(const char *a, const char *b) {
    for (double ratio = 1;;) {
        char *a_end, *b_end;
        double a_extent = (double)strtoll(a, &a_end, 10);
        double b_extent = (double)strtoll(b, &b_end, 10);
        if (a_extent < 1 || b_extent < 1 || *a_end != *b_end)
            return INFINITY;
        ratio *= fmax(a_extent / b_extent, b_extent / a_extent);
        if (*a_end == '\0')
            return ratio;
        a = a_end + 1;
        b = b_end + 1;
    }
}

Schedules bank_neighbours(Arena *arena, const Bank *bank, const BankEntry *wanted) {
    double *ratios = arena_array(arena, double, (size_t)bank->count);
    const BankEntry *own = bank_find(bank, wanted);
    for (int i = 0; i < bank->count; i++) {
        const BankEntry *entry = &bank->items[i];
        ratios[i] = is_same_kind(entry, wanted)
                        ? shape_ratio(entry->identity.shape, wanted->identity.shape)
                        : INFINITY;
        ratios[i] = entry == own ? 0 : ratios[i];
    }
    Schedules found = {0};
    while (bank->count > 0 && found.count < MOST_NEIGHBOURS) {
        int nearest = 0;
        for (int i = 1; i < bank->count; i++)
            nearest = ratios[i] < ratios[nearest] ? i : nearest;
        if (ratios[nearest] > FURTHEST_RATIO)
            break;
        Schedule schedule = bank->items[nearest].schedule;
        /* Another shape has another number of tiles to share out. */
        schedule.cores = ratios[nearest] > 1 ? 0 : schedule.cores;
        vec_push(arena, &found, schedule);
        ratios[nearest] = INFINITY;
    }
    return found;
}
