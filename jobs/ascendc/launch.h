/* The state of one Ascend C launch, from its source to its recording. */
#ifndef JOBS_ASCENDC_LAUNCH_H
#define JOBS_ASCENDC_LAUNCH_H

#include "api/ascendc/vinci/wire.h"
#include "jobs/builder/builder.h"
#include "jobs/tensors.h"

#include <ctype.h>
#include <sys/types.h>

enum {
    MOST_NAMED_BUFFERS = 256
};

static inline bool text_is_name_part(char c) {
    return isalnum((unsigned char)c) || c == '_' || (unsigned char)c >= 0x80;
}

typedef struct {
    const char *name;
    long double value;
} NamedNumber;

typedef enum {
    ARGUMENT_TENSOR,
    ARGUMENT_TILING,
    ARGUMENT_NUMBER,
} ArgumentKind;

typedef struct {
    ArgumentKind kind;
    const char *text;
    int tensor;
    long double number;
    VEC(NamedNumber) fields;
    const char *tiling_type; /* once it is found */
} KernelArgument;

typedef struct {
    const char *name;
    bool is_pointer;
} Parameter;

/* What survey.c finds in a preprocessed source. */
typedef struct {
    const char *start;
    int length;
    bool is_users; /* and not from our headers or the system's */
} SourceToken;

typedef struct {
    const char *name; /* with its namespaces */
    int first, end;   /* tokens */
    bool is_template;
} Declared;

typedef struct {
    char *text;
    VEC(SourceToken) tokens;
    VEC(Declared) kernels; /* the tokens are those of the parameters */
    VEC(Declared) structs; /* the tokens are those of the body */
} Survey;

typedef struct {
    pid_t pid;
    int socket;
    unsigned kind; /* the ON_ bits that it was compiled for */
    bool is_busy;
    const char *file; /* of its latest message; NULL for the workload's own */
    size_t start, end;
    uint8_t inbox[2 * WIRE_MOST_BYTES];
} Process;

typedef struct {
    WireHead head;
    const uint8_t *payload; /* until the next message of its process */
} Message;

typedef struct {
    Arena *arena; /* ends with the launch */
    Arena *kept;  /* the program's */
    Error *error;
    Names *notices;
    const Settings *settings;
    const char *path;
    KernelBuilder builder;

    VEC(KernelArgument) arguments;
    Strings macros;         /* each is NAME or NAME=VALUE */
    int workspace, staging; /* tensors, or -1 */

    const char *folder;  /* temporary; NULL until it is made */
    const char *prelude; /* declarations that go before the source */
    bool uses_matmul;
    /* The cores of a block. On a coupled chip there is just one, which counts as a cube core. */
    bool has_cube_core;
    int vector_cores;

    WireSetup setup;
    VEC(Process *) processes;
    double deadline;
    Map notes, files;
} Launch;

/* arguments.c. Parses --arg, and gives the builder its tensors. */
bool arguments_parse(Launch *launch, const GivenInputs *given);
/* Applies each --dim to a tiling field, a parameter or a macro. */
bool arguments_take_dims(Launch *launch, const Parameter *parameters, int count);
bool arguments_match(Launch *launch, const Parameter *parameters, int count);
/* Whether the text has this name, and not only as part of a longer one. */
bool text_has_name(const char *text, const char *name);

/* sources.c */
bool sounds_like_tiling(const char *name);
/* The headers that may declare the tiling data: the kernel's neighbours, and its host code's. */
Strings sources_tiling_headers(Arena *arena, const Settings *settings, const char *path);
/* Names a new buffer after the InitBuffer on this line, or gives a known one its type. */
void sources_name_buffer(Launch *launch, KernelBuffer buffer, const char *path, int line);

/* survey.c */
Survey survey_text(Arena *arena, char *text, const char *own_folder);
bool token_is(const Survey *survey, int index, const char *word);
/* The first of the user's tokens from `first` on that starts with `prefix`, or -1. */
int survey_find(const Survey *survey, int first, const char *prefix, bool is_whole);
/* Returns their count. */
int survey_parameters(Arena *arena, const Survey *survey, const Declared *kernel,
                      Parameter **parameters);
/* Blanks what only the vendor's compiler can read: <<<...>>> and [aicore]. */
void survey_blank_extensions(const Survey *survey);

/* tiling.c. Finds the struct of each tiling argument, or declares one in the prelude. Sets `usual`
 * to the one that GET_TILING_DATA is to use, or NULL. */
bool tiling_find_types(Launch *launch, const Survey *survey, const char **usual);

/* toolchain.c */
bool toolchain_open(Launch *launch);
void toolchain_close(Launch *launch);
const char *toolchain_path(const Launch *launch, const char *name);
/* For cores with these ON_ bits. With `marks_kernels`, __global__ becomes a token of its own. */
bool toolchain_preprocess(Launch *launch, unsigned kind, bool marks_kernels, Survey *survey);
bool toolchain_build(Launch *launch, unsigned kind, const char *text);
const char *toolchain_program(const Launch *launch, unsigned kind);
/* Its output goes to the end of the file `output`. `socket` is -1 for none. */
bool toolchain_spawn(Launch *launch, Strings words, const char *output, int socket, pid_t *pid);

/* compile.c. Finds the kernel and its cores, and builds a program for each kind of core. */
bool launch_compile(Launch *launch);

/* process.c */
/* An idle process, which is new if need be. */
Process *process_take(Launch *launch, unsigned kind);
bool process_send(Launch *launch, const Process *process, const void *data, size_t bytes);
/* The next instruction, product, poll or end. Any other message is dealt with here. */
bool process_receive(Launch *launch, Process *process, Message *message);
/* Puts the message's place in the source before the error. */
bool process_blame(const Launch *launch, const Process *process, const Message *message);
void processes_stop(Launch *launch);
/* Adds what the kernel has printed to the notices. */
void processes_note_output(Launch *launch);

/* messages.c */
bool message_instruction(const Launch *launch, const Process *process, const Message *message,
                         Recorded *recorded);
bool message_product(const Launch *launch, const Process *process, const Message *message,
                     BuilderProduct *product);
/* False if it makes no sense. */
bool message_buffer(const Launch *launch, const Message *message, KernelBuffer *buffer);
/* The address by which a process knows the start of a tensor. */
int64_t message_address(const Launch *launch, int tensor);

/* cores.c. Runs every core of every block. */
bool launch_run_cores(Launch *launch);

/* Made by the script `embed`: the files of api/ascendc, ending with a zeroed row. */
typedef struct {
    const char *path, *text;
} EmbeddedFile;

extern const EmbeddedFile ascendc_files[];

#define launch_notice(launch, ...)                                                                 \
    vec_push((launch)->kept, (launch)->notices, arena_printf((launch)->kept, __VA_ARGS__))

#endif
