/* Splits a debugger command into words, and reads them as keywords, numbers, pipes and places. */
#include "jobs/debug/session.h"

#include "base/scanner.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* A word may hold '#' or ';', so they start a comment only where a word would start. */
bool words_split(Session *session, const char *line) {
    static const Dialect dialect = {0};
    session->words.items = NULL;
    session->words.count = session->words.capacity = session->next_word = 0;
    Scanner scan = scanner_start(&dialect, session->scratch, line, NULL, &session->error);
    while (!scan_at_end(&scan) && !strchr("#;", scan_peek(&scan))) {
        if (!scan_accept(&scan, ','))
            vec_push(session->scratch, &session->words,
                     scan_peek(&scan) == '"' ? scan_string(&scan) : scan_until(&scan, " \t,"));
    }
    return !scan.failed;
}

const char *word_peek(const Session *session) {
    return session->next_word < session->words.count ? session->words.items[session->next_word]
                                                     : NULL;
}

bool word_expected(Session *session, const char *what) {
    const char *word = word_peek(session);
    return word ? refuse(session, "expected %s, not '%.100s'", what, word)
                : refuse(session, "expected %s", what);
}

bool words_end(Session *session) {
    return !word_peek(session) || word_expected(session, "nothing more");
}

bool word_is(Session *session, const char *keyword) {
    const char *word = word_peek(session);
    bool is_it = word && strcasecmp(word, keyword) == 0;
    session->next_word += is_it;
    return is_it;
}

bool word_pipe(Session *session, Pipe *pipe) {
    for (Pipe each = 0; each < PIPE_COUNT; each++) {
        if (word_is(session, isa_pipe_name(each))) {
            *pipe = each;
            return true;
        }
    }
    return false;
}

static bool read_number(const Session *session, int64_t *value) {
    const char *word = word_peek(session);
    if (!word)
        return false;
    bool is_register = word[0] == 'x' && isdigit((unsigned char)word[1]);
    const char *digits = word + is_register;
    char *end;
    errno = 0;
    *value = strtoll(digits, &end, strncasecmp(digits, "0x", 2) == 0 ? 16 : 10);
    if (end == digits || *end || errno != 0 || (is_register && *value >= ISA_REGISTERS))
        return false;
    if (is_register) {
        int64_t registers[ISA_REGISTERS];
        session_registers(session, registers);
        *value = registers[*value];
    }
    return true;
}

bool word_is_number(const Session *session) {
    int64_t value;
    return read_number(session, &value);
}

bool word_number(Session *session, const char *what, int64_t low, int64_t high, int64_t *value) {
    if (!read_number(session, value))
        return word_expected(session, what);
    if (*value < low || *value > high) {
        return refuse(session, "expected %s from %" PRId64 " to %" PRId64 ", not %" PRId64, what,
                      low, high, *value);
    }
    session->next_word++;
    return true;
}

static bool read_gm_place(Session *session, Extent *extent) {
    const Program *program = session->program;
    if (!word_number(session, "an address", 0, program->chip.dram_size - 1, &extent->address))
        return false;
    VEC_EACH (const ProgramTensor, tensor, &program->tensors) {
        int64_t left = tensor->address + tensor->bytes - extent->address;
        if (!tensor_is_kept(tensor) && tensor->address <= extent->address && left > extent->bytes)
            extent->bytes = left;
    }
    return extent->bytes > 0 ||
           refuse(session, "no tensor holds address %" PRId64 " of GM; `tensors` lists them",
                  extent->address);
}

static bool read_scratchpad_place(Session *session, Extent *extent) {
    int64_t size = isa_space_bytes(&session->program->chip, extent->space);
    if (size == 0)
        return refuse(session, "this chip has no %s", isa_space_name(extent->space));
    extent->core = session->recording.cores[extent->space == SPACE_UB];
    if (word_is_number(session) &&
        !word_number(session, "an address", 0, size - 1, &extent->address))
        return false;
    extent->bytes = size - extent->address;
    return true;
}

bool word_place(Session *session, Place *place) {
    if (word_peek(session) && session_find_place(session, word_peek(session), NULL, place)) {
        session->next_word++;
        return true;
    }
    for (Space space = 0; space < SPACE_COUNT; space++) {
        if (word_is(session, isa_space_name(space))) {
            *place = (Place){{space}};
            return (space == SPACE_GM ? read_gm_place : read_scratchpad_place)(session,
                                                                               &place->extent);
        }
    }
    return word_expected(session,
                         "a tensor's or a buffer's name, or GM, L1, L0A, L0B, L0C, UB, BT or FB");
}
