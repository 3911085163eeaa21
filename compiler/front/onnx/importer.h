/* The importer walks ONNX's messages once, and builds a graph with static shapes as it goes. It
 * inlines functions and evaluates shape arithmetic. An extent that a search decides gets an upper
 * bound. Where data decides a shape or a path in another way, the importer specialises the graph to
 * the inputs at hand. The other front ends add their nodes through it. */
#ifndef COMPILER_FRONT_ONNX_IMPORTER_H
#define COMPILER_FRONT_ONNX_IMPORTER_H

#include "base/onnx/packed.h"
#include "compiler/front/frontend.h"
#include "compiler/graph/ops/rules.h"

/* The library says what each operator name in a model stands for: a row of the operator table, an
 * ONNX function, or a kernel. Users' definitions replace the built-in ones. */
typedef struct Importer Importer;
typedef struct Call Call;
struct VkKernel;

/* Adds the nodes of a call of a kernel. The kernel language supplies this function. */
typedef bool KernelImport(Importer *importer, Call *call, const struct VkKernel *kernel,
                          Error *error);

typedef struct {
    const char *name;    /* "domain.Name:overload" */
    const Operator *row; /* one of these four */
    const Onnx__FunctionProto *function;
    const struct VkKernel *kernel;
    KernelImport *import_kernel;
    bool (*intrinsic)(Importer *importer, Call *call, Error *error);
    int64_t node_count; /* of the function, once `is_counted` */
    bool is_counted;
} Definition;

typedef struct Library Library;
struct Library {
    Arena *arena;
    Map definitions;
    VEC(Definition *) all;
    Map *builtin_functions;               /* empty until a name is not among the definitions */
    const Operator *rows[OPERATOR_LIMIT]; /* as the user's hints have left them */
};

/* A new library holds the built-in operators. */
Library *library_create(Arena *arena);
/* These replace an earlier definition of the same name. */
void library_add_row(Library *library, const Operator *row);
void library_add_function(Library *library, const Onnx__FunctionProto *function);
void library_add_kernel(Library *library, const Onnx__NodeProto *name,
                        const struct VkKernel *kernel, KernelImport *import);

/* Adds the Definitions of compiler/front/functions/ to the list. */
typedef VEC(const Definition *) Definitions;
bool builtin_functions_load(Arena *arena, Definitions *definitions, Error *error);

/* Adds the public ones to `library->all`, unless the library has others of their names. */
bool library_list_functions(Library *library, Error *error);

/* NULL when the operator is unknown. */
Definition *library_find(const Library *library, const Onnx__NodeProto *node);
/* Checks that every operator is known and that the limits on nodes and nesting hold, in subgraphs
 * and called functions too. The error lists all the unknown operators. */
bool library_check_nodes(const Library *library, Onnx__NodeProto *const *nodes, size_t count,
                         int *node_count, Error *error);

/* The version of ONNX's own operators among these imports, or `otherwise`. */
int default_opset(Onnx__OperatorSetIdProto *const *imports, size_t count, int otherwise);

/* Where the names in a graph, a branch, a loop body or a function are looked up. */
typedef struct Scope Scope;
struct Scope {
    Map values;
    const Scope *outer;   /* NULL in a function */
    const char *prefix;   /* for the names of its nodes and values */
    const Map *arguments; /* in a function: the call's AttributeProtos by name */
    int opset;
    int depth;
};

struct Importer {
    Arena *arena;
    Model *model;
    Graph *graph;
    const Library *library;
    const char *path; /* of the model; NULL when there is no file */
    uint64_t seed;
    int chips;
    int opset;             /* of the model */
    int64_t counted_nodes; /* against the limit; rolling back does not lower it */
    Map tensors;           /* by TensorProto, so that the trips of a loop share its constants */
    Map packed_types; /* by Value: the PackedType of an int8 or uint8 that stands for fewer bits */
    Map external_files;      /* by location */
    Map literals;            /* names of the constants that take their type from their operator */
    Map unranged;            /* by Value: the synthetic Recipes that have no range yet */
    Values synthetic_values; /* the inputs and the absent weights */
    Map samples;             /* by Value: what specialize.c has computed */
    Map kept_roundings;      /* by Value: the RoundedWeights that import_narrow must take */
    Map notices;             /* the lines already given */

    /* The rest is for --train. */
    bool trains;
    Values weights;
    Map weight_named;
    Map statistics; /* by the Value of a stored mean or variance: its latest running value */
    Value *step;    /* the input that counts an optimiser's steps, or NULL */
};

/* Adds a line to the model's notices, unless it is there already. */
void import_notice(Importer *importer, const char *line);

/* nodes.c */
bool import_model(Importer *importer, const Onnx__ModelProto *proto, const LoadOptions *options,
                  Error *error);
/* Makes the value an output of the graph, under this name. */
bool import_output(Importer *importer, const char *name, Value *value, Error *error);
Scope scope_within(const Scope *outer, const char *prefix);
bool scope_define(Importer *importer, Scope *scope, const char *name, Value *value, Error *error);
Value *scope_find(const Scope *scope, const char *name, Error *error);
bool import_nodes(Importer *importer, Scope *scope, Onnx__NodeProto *const *nodes, size_t count,
                  Error *error);
/* Imports initialisers and nodes. The caller has defined the graph's inputs in `scope`. */
bool import_body(Importer *importer, Scope *scope, const Onnx__GraphProto *body, Values *results,
                 Error *error);
/* Adds a node with one output, which the model does not itself contain. `attrs` may be NULL. */
Value *import_node(Importer *importer, const char *name, OperatorKind kind, const Attrs *attrs,
                   Value *const *inputs, int count, Error *error);
/* Counts a node or a loop's trip against the limit on a model's size. */
bool import_count_node(Importer *importer, Error *error);

/* order.c: the indices of the nodes, each after those of the nodes that it reads. */
const size_t *topological_order(Arena *arena, const Scope *scope, Onnx__NodeProto *const *nodes,
                                size_t count);

/* shapes.c: validates the node, works out its outputs, and appends it to the graph. */
bool import_append(Importer *importer, Node *node, Error *error);
/* Only validates the node and works out its outputs. */
bool import_check(Importer *importer, Node *node, Error *error);

/* Computes the node's outputs if they are small and follow from known values and shapes. */
bool import_infer_values(Arena *arena, Node *node, Error *error);

/* bounds.c */
/* Whether the node searches, or has an operand that depends on a count. */
bool bounds_apply_to(const Node *node);
/* Works out the outputs of such a node, which is valid. False if no bounds can be found. */
bool bounds_infer(Importer *importer, Node *node);
/* Whether the value is small, and follows from counts and constants alone. */
bool bounds_know(const Value *value);
/* Makes the value's counted axes independent of all earlier counts. */
void bounds_start(Importer *importer, Value *value);
/* Raises the bounds of `value` so that it can also hold `other`, which has the same rank. */
void bounds_include(Value *value, const Value *other);
/* A node that gives the value the bounds and counted axes of `like`, and ends a run in which it
 * does not fit them. The node is in no graph's list yet. */
Node *bounds_restate(Importer *importer, Value *value, const Value *like);

/* upgrade.c: as import_append, for a node in the form of `opset`. */
bool import_upgraded(Importer *importer, Node *node, int opset, Error *error);

/* attributes.c */
/* The attribute, or the function argument that it refers to. NULL if the call omits it. */
const Onnx__AttributeProto *attribute_resolve(const Scope *scope,
                                              const Onnx__AttributeProto *proto);
bool import_attributes(Importer *importer, const Scope *scope, const Onnx__NodeProto *proto,
                       const Operator *row, Attrs *attrs, Error *error);

/* packed.c */
void note_packed_type(Importer *importer, Value *value, const PackedType *type);
/* As import_tensor, for a tensor of a packed type. */
Value *import_packed_tensor(Importer *importer, const Onnx__TensorProto *proto, const char *name,
                            Error *error);
/* The packed type that a Cast, CastLike or QuantizeLinear converts to, or NULL. */
const PackedType *packed_result_type(const Importer *importer, const Node *node);
/* As import_append, for such a node. */
bool import_packing(Importer *importer, Node *node, const PackedType *type, Error *error);

/* constants.c */
#define ABSENT_WEIGHTS_NOTICE "the model has weights without values; seeded ones stand in"
typedef struct {
    const char *path; /* NULL when the file is absent */
    int64_t bytes;
} ExternalFile;

/* With its last slash; empty for the current folder. */
const char *import_folder(Arena *arena, const char *path);
/* Finds a weight file within the model's folder. An absent file gets a notice, and is no error. */
bool import_find_file(Importer *importer, const char *location, ExternalFile *file, Error *error);
Value *import_tensor(Importer *importer, const Onnx__TensorProto *proto, const char *name,
                     Error *error);
Value *import_constant_node(Importer *importer, const Scope *scope, const Onnx__NodeProto *proto,
                            const char *name, Error *error);
/* Seeded values for an input or a weight. Their range is chosen later. */
const Recipe *synthetic_recipe(Importer *importer, const Value *value, uint64_t salt);
/* A constant for a weight whose values are absent. */
Value *synthetic_weight(Importer *importer, const char *name, const Tensor *header);
/* A copy of a known value, converted to another type. */
Value *constant_as(Graph *graph, const Value *known, DType type);

/* A node of the model on its way into the graph, where it may become any number of nodes. */
struct Call {
    const Onnx__NodeProto *proto;
    const Scope *scope;
    const char *name;
    Values inputs;
    Values results;
};

/* function.c, branch.c and loop.c */
bool import_function(Importer *importer, Call *call, const Onnx__FunctionProto *function,
                     Error *error);
/* Calls a built-in function whose name is in lower case. */
bool import_private_function(Importer *importer, Call *call, const char *name, Error *error);
bool import_if(Importer *importer, Call *call, Error *error);
bool import_loop(Importer *importer, Call *call, Error *error);

/* control.c: what functions, branches and loops share. */

/* Puts the call's node before the message, and is false. */
bool call_blame(const Call *call, Error *error);
#define call_refuse(call, error, ...) (refuse((error), __VA_ARGS__), call_blame((call), (error)))
/* NULL if the call has no such attribute. */
const Onnx__AttributeProto *call_attribute(const Call *call, const char *name);
const Onnx__GraphProto *call_subgraph(const Call *call, const char *name, Error *error);
/* Checks that a condition or a trip count is one element of this type. */
bool call_needs_single(const Call *call, const Value *value, DType type, Error *error);

/* A state of the graph to which the importer can roll back. */
typedef struct {
    int nodes, values;
    int64_t macs;
} Checkpoint;

Checkpoint import_checkpoint(const Importer *importer);
void import_roll_back(Importer *importer, Checkpoint mark);

/* An If or a Loop with these inputs, which is not yet in the graph's list. */
Node *control_node(Importer *importer, const char *name, OperatorKind kind, Value *const *inputs,
                   int count);
void control_append(Importer *importer, Node *node);

/* Moves the nodes added since `mark` into the node's next body. The values that they use from
 * before the mark are captured as inputs of the node. `inputs` are the body's own parameters. */
bool body_outline(Importer *importer, Node *node, Checkpoint mark, const Values *inputs,
                  const Values *results, Error *error);
/* Gives the node an output with the type and shape of `like`, named as in the call. */
Value *control_add_output(Importer *importer, Call *call, Node *node, const Value *like);
/* Adds a guard, which ends a run unless the condition has the expected value. */
void import_guard(Importer *importer, const char *name, Value *condition, bool expected);

/* inputs.c: gives the graph its inputs, with their shapes bound. */
bool import_inputs(Importer *importer, Scope *scope, const Onnx__GraphProto *proto,
                   const LoadOptions *options, Error *error);
/* Sets the extents in `dimensions` that the options bind, and changes nothing else. */
bool import_dimensions(Importer *importer, const Onnx__GraphProto *proto,
                       const LoadOptions *options, Dimensions *dimensions, Error *error);

/* Under --train, import_inputs passes over the tensors that are given for no input of the model's
 * own. This binds them to the inputs from `first` on. */
bool import_bind_added_inputs(Importer *importer, const LoadOptions *options, int first,
                              Error *error);

/* optimisers.c */
bool import_adagrad(Importer *importer, Call *call, Error *error);
bool import_adam(Importer *importer, Call *call, Error *error);
bool import_momentum(Importer *importer, Call *call, Error *error);

/* train_*.c */

/* A model's forward pass. `import` adds its nodes for these inputs, and gives its first output or
 * NULL. It is called once for each micro-batch, and uses the same weights each time. */
typedef struct {
    Value *(*import)(void *user, const Values *inputs, const char *prefix, Error *error);
    void *user;
    Loss usual_loss;
} ForwardPass;

/* Refuses the options of training that cannot apply. */
bool import_check_training(const LoadOptions *options, Error *error);
/* Makes the graph one training step. The graph has only its inputs so far. */
bool import_training(Importer *importer, const LoadOptions *options, ForwardPass forward,
                     Error *error);
/* Under --train, lists a constant as a weight, unless one of its name is listed. */
void import_note_weight(Importer *importer, Value *weight);

/* specialize.c */

/* The data that a value depends on. Each value is one example, or NULL. */
typedef struct {
    const Value *given;     /* an input whose values the user gave */
    const Value *synthetic; /* an input or a weight with synthetic values */
    bool passes_counts;     /* whether a tensor on the way has counted axes */
} Dependence;

void add_dependence(Dependence *to, Dependence more);
/* Computes the values for the inputs at hand, and adds what they depend on to `dependence`. The
 * result has an entry for each value, which is zeroed for an omitted value. NULL on failure. */
Tensor *sample_values(Importer *importer, const Values *values, Dependence *dependence,
                      Error *error);
/* If there is any dependence, tells the user that the node is compiled for `what`. */
void notice_assumption(Importer *importer, const char *node, const char *what,
                       Dependence dependence);
/* Whether an input or an absent weight reaches any of the values. */
bool values_depend_on_data(Importer *importer, const Values *values);
/* For a node that needs static shapes: replaces each operand that has counted axes by one with the
 * extents that the inputs at hand give it. */
bool specialize_extents(Importer *importer, const char *node, Values *operands, Error *error);
/* A constant to use in place of a value that decides a shape. */
Value *specialize_value(Importer *importer, Value *value, Error *error);

/* narrow_weights.c */
/* import_narrow will take these steps for the weight, or leave it alone if there are none. The
 * first call for a weight counts. */
void import_keep_rounding(Importer *importer, const Value *weight, const RoundedWeights *rounded);
void import_keep_float(Importer *importer, const Value *weight);
bool import_narrow(Importer *importer, const NarrowOptions *options, Error *error);

/* usage.c */
/* Chooses a range for each of these synthetic values that has none, from its uses so far. */
void synthetic_choose_ranges(Importer *importer, const Values *values);
/* The same for the weights in a node's bodies. */
void synthetic_choose_body_ranges(Importer *importer, const Node *node);

/* Builds the nodes of an operator that the importer decomposes into other operators. Errors are
 * sticky: a call that fails gives NULL with the error set, and so does every later call. */
typedef struct {
    Importer *importer;
    const char *name; /* of the node that is decomposed */
    Error *error;
    bool has_failed;
} Decomposer;

/* `attrs` may be NULL. */
Value *add_op_with(Decomposer *d, OperatorKind kind, const Attrs *attrs, Value *const *inputs,
                   int count);
#define add_op(d, kind, ...)                                                                       \
    add_op_with(d, kind, NULL, (Value *[]){__VA_ARGS__}, COUNT_OF(((Value *[]){__VA_ARGS__})))
/* The attribute list "key = value". */
Attrs *int_attribute(Arena *arena, const char *key, int64_t value);

Value *add_cast(Decomposer *d, Value *x, DType type);
Value *add_reshape(Decomposer *d, Value *x, Shape shape);
/* The entry at `index` along `axis`, without that axis. */
Value *add_take(Decomposer *d, Value *x, int64_t axis, int64_t index);
/* Joins the parts along a new axis. */
Value *add_stack(Decomposer *d, const Values *parts, int64_t axis);

/* Each of these fills in the call's results. `node` has its attributes and inputs already. */
bool import_grid_operator(Importer *importer, Call *call, Node *node, Error *error);
bool import_sequence_operator(Importer *importer, Call *call, Node *node, Error *error);
bool import_scan(Importer *importer, Call *call, Error *error);

#endif
