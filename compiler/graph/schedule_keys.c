#include "compiler/graph/schedule_keys.h"

#include "base/numbers.h"
#include "base/random.h"
#include "base/text.h"
#include "isa/isa.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    TILED_FAMILIES = FAMILY_CUBE | FAMILY_VECTOR | FAMILY_ATTENTION,
    ANY_FAMILY = TILED_FAMILIES | FAMILY_ROWS,
    MOST_WORDS = 3,
    LONGEST_SETTING = 80,
    FIELD_COUNT = sizeof(Schedule) / sizeof(int64_t),
    MOST_ALTERNATIVES = 12,
};

typedef struct {
    const char *name;
    size_t offset;
    unsigned families;
    int numbers; /* joined by x */
    int64_t highest;
    const char *words[MOST_WORDS]; /* for the values from 1, when it takes no numbers */
} Key;

static const Key keys[] = {
    {"l1", offsetof(Schedule, l1), FAMILY_CUBE, 3, 65535},
    {"l0", offsetof(Schedule, l0), FAMILY_CUBE, 3, 4095},
    {"block", offsetof(Schedule, block), FAMILY_CUBE, 2, 1 << 24},
    {"order", offsetof(Schedule, order), FAMILY_CUBE, .words = {"mn", "nm"}},
    {"swizzle", offsetof(Schedule, swizzle), FAMILY_CUBE, 1, 65535},
    {"resident", offsetof(Schedule, resident), FAMILY_CUBE, .words = {"none", "a", "b"}},
    {"splitk", offsetof(Schedule, splitk), FAMILY_CUBE, 1, 65535},
    {"streamk", offsetof(Schedule, streamk), FAMILY_CUBE, .words = {"0", "1"}},
    {"depth_a", offsetof(Schedule, depth[0]), FAMILY_CUBE, 1, TILE_MAX_DEPTH},
    {"depth_b", offsetof(Schedule, depth[1]), FAMILY_CUBE, 1, TILE_MAX_DEPTH},
    {"preload", offsetof(Schedule, preload), FAMILY_CUBE, .words = {"0", "1"}},
    {"stagger", offsetof(Schedule, stagger), FAMILY_CUBE, .words = {"0", "1"}},
    {"unitflag", offsetof(Schedule, unitflag), FAMILY_CUBE, .words = {"0", "1"}},
    {"mixed", offsetof(Schedule, mixed), FAMILY_CUBE, .words = {"0", "1"}},
    {"chain", offsetof(Schedule, chain), FAMILY_CUBE, .words = {"0", "1"}},
    {"pad_a", offsetof(Schedule, pad[0]), FAMILY_CUBE, .words = {"0", "1"}},
    {"pad_b", offsetof(Schedule, pad[1]), FAMILY_CUBE, .words = {"0", "1"}},
    {"bypass_a", offsetof(Schedule, bypasses[0]), FAMILY_CUBE, .words = {"0", "1"}},
    {"bypass_b", offsetof(Schedule, bypasses[1]), FAMILY_CUBE, .words = {"0", "1"}},
    {"tile", offsetof(Schedule, tile), FAMILY_VECTOR, 1, 1 << 24},
    {"strips", offsetof(Schedule, strips), FAMILY_VECTOR, .words = {"0", "1"}},
    {"bypass", offsetof(Schedule, bypass), FAMILY_VECTOR, .words = {"0", "1"}},
    {"queries", offsetof(Schedule, queries), FAMILY_ATTENTION, 1, 65535},
    {"keys", offsetof(Schedule, keys), FAMILY_ATTENTION, 1, 65535},
    {"splits", offsetof(Schedule, splits), FAMILY_ATTENTION, 1, 65535},
    {"overlap", offsetof(Schedule, overlap), FAMILY_ATTENTION, .words = {"0", "1"}},
    {"buffers", offsetof(Schedule, buffers), TILED_FAMILIES, 1, TILE_MAX_DEPTH - 1},
    {"cores", offsetof(Schedule, cores), ANY_FAMILY, 1, 65535},
};

static bool parse_word(const Key *key, const char *value, int64_t *field, Error *error) {
    const char *const *words = key->words;
    for (int i = 0; i < MOST_WORDS && words[i]; i++) {
        if (text_distance(value, words[i]) == 0) {
            *field = i + 1;
            return true;
        }
    }
    if (words[2])
        return error_set(error, ERROR_INPUT, "%s is %s, %s or %s, not '%s'", key->name, words[0],
                         words[1], words[2], value);
    return error_set(error, ERROR_INPUT, "%s is %s or %s, not '%s'", key->name, words[0], words[1],
                     value);
}

static bool parse_numbers(const Key *key, const char *value, int64_t *field, Error *error) {
    const char *form = key->numbers == 1   ? "a number"
                       : key->numbers == 2 ? "MxN, each"
                                           : "MxNxK, each";
    const char *next = value;
    for (int i = 0; i < key->numbers; i++) {
        char *end;
        field[i] = strtoll(next, &end, 10);
        char expected = i + 1 < key->numbers ? 'x' : '\0';
        if (end == next || tolower((unsigned char)*end) != expected || field[i] < 1 ||
            field[i] > key->highest)
            return error_set(error, ERROR_INPUT, "%s takes %s from 1 to %" PRId64 ", not '%s'",
                             key->name, form, key->highest, value);
        next = end + 1;
    }
    return true;
}

static bool parse_setting(char *setting, Schedule *schedule, unsigned *families, Error *error) {
    char *value = strchr(setting, '=');
    if (!value)
        return error_set(error, ERROR_INPUT, "'%s' is not KEY=VALUE", setting);
    *value++ = '\0';
    const Key *key = &keys[0];
    for (int i = 1; i < COUNT_OF(keys); i++) {
        if (text_distance(setting, keys[i].name) < text_distance(setting, key->name))
            key = &keys[i];
    }
    if (text_distance(setting, key->name) > 0)
        return error_set(error, ERROR_INPUT, "a schedule has no key '%s'; the nearest is '%s'",
                         setting, key->name);
    *families &= key->families;
    if (*families == 0)
        return error_set(error, ERROR_INPUT, "it mixes keys of cube, vector or attention kernels");
    int64_t *field = (int64_t *)((char *)schedule + key->offset);
    return key->numbers > 0 ? parse_numbers(key, value, field, error)
                            : parse_word(key, value, field, error);
}

bool schedule_parse(const char *text, Schedule *schedule, unsigned *families, Error *error) {
    static const char separators[] = " \t\r\n,;";
    *families = ANY_FAMILY;
    for (text += strspn(text, separators); *text; text += strspn(text, separators)) {
        size_t length = strcspn(text, separators);
        char setting[LONGEST_SETTING + 1] = {0};
        memcpy(setting, text, length < LONGEST_SETTING ? length : LONGEST_SETTING);
        if (!parse_setting(setting, schedule, families, error))
            return false;
        text += length;
    }
    return true;
}

bool schedule_set(Schedule *schedule, const char *key, int position, int64_t number,
                  unsigned *families, Error *error) {
    const Key *row = keys;
    while (strcmp(row->name, key) != 0)
        row++;
    *families = row->families;
    ((int64_t *)((char *)schedule + row->offset))[position] = number;
    return (number >= 1 && number <= row->highest) ||
           error_set(error, ERROR_INPUT, "%s takes a number from 1 to %" PRId64 ", not %" PRId64,
                     key, row->highest, number);
}

const char *schedule_text(Arena *arena, const Schedule *schedule) {
    Text text = {arena};
    for (int i = 0; i < COUNT_OF(keys); i++) {
        const Key *key = &keys[i];
        const int64_t *field = (const int64_t *)((const char *)schedule + key->offset);
        if (*field == 0)
            continue;
        text_printf(&text, "%s%s=%s", text.length > 0 ? " " : "", key->name,
                    key->numbers > 0 ? "" : key->words[*field - 1]);
        for (int j = 0; j < key->numbers; j++)
            text_printf(&text, "%s%" PRId64, j > 0 ? "x" : "", field[j]);
    }
    return text_string(&text);
}

bool schedule_merge(Schedule *schedule, const Schedule *other) {
    int64_t *fields = (int64_t *)schedule;
    const int64_t *others = (const int64_t *)other;
    bool agree = true;
    for (int i = 0; i < FIELD_COUNT; i++) {
        agree &= fields[i] == 0 || others[i] == 0 || fields[i] == others[i];
        fields[i] = fields[i] != 0 ? fields[i] : others[i];
    }
    return agree;
}

bool schedule_is_open(const Schedule *schedule) {
    return memcmp(schedule, &(Schedule){0}, sizeof *schedule) == 0;
}

bool schedule_shares_k(const Schedule *schedule) {
    return schedule->splitk > 1 || schedule->streamk == SWITCH_ON;
}

bool schedule_allows_chain(const Schedule *forced) {
    return forced->chain != SWITCH_OFF && forced->mixed != SWITCH_OFF &&
           (forced->resident == 0 || forced->resident == RESIDENT_A) && forced->order != ORDER_NM &&
           forced->swizzle <= 1 && !schedule_shares_k(forced) && forced->preload != SWITCH_ON &&
           forced->block[TILE_M] == 0;
}

/* The other values of one field that are worth a try. */
typedef struct {
    int field;
    int count;
    int64_t value[MOST_ALTERNATIVES];
} Alternatives;

static Alternatives alternatives_of(const Key *key, int field, int64_t usual) {
    static const int64_t in_32nds[] = {16, 64, 24, 48, 8, 128, 12, 96, 4, 2, 256, 1};
    Alternatives found = {field};
    bool takes_each = key->numbers == 0 || key->highest <= TILE_MAX_DEPTH;
    for (int i = 0; i < COUNT_OF(in_32nds); i++) {
        int64_t value = takes_each ? i + 1 : usual * in_32nds[i] / 32;
        bool exists = key->numbers > 0 ? value >= 1 && value <= key->highest
                                       : i < MOST_WORDS && key->words[i];
        if (exists && value != usual)
            found.value[found.count++] = value;
    }
    return found;
}

Schedules schedule_variations(Arena *arena, const Schedule *base, const Schedule *fixed, int most) {
    VEC(Alternatives) choices = {0};
    for (int i = 0; i < COUNT_OF(keys); i++) {
        for (int j = 0; j < max_i64(keys[i].numbers, 1); j++) {
            int field = (int)(keys[i].offset / sizeof(int64_t)) + j;
            int64_t usual = ((const int64_t *)base)[field];
            if (usual != 0 && ((const int64_t *)fixed)[field] == 0)
                vec_push(arena, &choices, alternatives_of(&keys[i], field, usual));
        }
    }
    /* The best number of cores follows from the tile, so the builder is left to choose it. */
    Schedule open = *base;
    open.cores = fixed->cores;
    Schedules list = {0};
    vec_push(arena, &list, *base);
    for (int i = 0; i < choices.count; i++) {
        for (int j = 0; j < choices.items[i].count; j++) {
            vec_push(arena, &list, open);
            int64_t *fields = (int64_t *)&list.items[list.count - 1];
            fields[choices.items[i].field] = choices.items[i].value[j];
        }
    }
    /* So does the largest tile from the number of buffers. */
    for (int64_t buffers = 1; fixed->buffers == 0 && buffers < TILE_MAX_DEPTH; buffers++) {
        vec_push(arena, &list, *fixed);
        list.items[list.count - 1].buffers = buffers;
    }
    Random random = {0};
    while (choices.count > 1 && list.count < most) {
        vec_push(arena, &list, open);
        int64_t *fields = (int64_t *)&list.items[list.count - 1];
        VEC_EACH (const Alternatives, choice, &choices) {
            if (choice->count > 0 && random_between(&random, 0, 1))
                fields[choice->field] =
                    choice->value[random_between(&random, 0, choice->count - 1)];
        }
    }
    return list;
}
