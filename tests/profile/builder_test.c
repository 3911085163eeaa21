/* The node builder, and its agreement with the parser of expressions. */
#include "base/file.h"
#include "compiler/front/frontend.h"
#include "compiler/front/profile/profile.h"
#include "compiler/front/topology/topology.h"
#include "tests/profile/table.h"

TestSuite(builder, .init = sandbox_enter, .fini = sandbox_leave);

static Arena *const arena = &sandbox_arena;

/* Goes through the importer, so that the literals have their types. */
static const char *imported_text(LoadOptions options) {
    Error error;
    Model *model = model_load(arena, &options, &error);
    if (!model)
        return sandbox_printf("%s", error.message);
    cr_assert(graph_save(model->graph, "model.onnxtxt", SAVE_OUTLINE, &error));
    return file_read(arena, "model.onnxtxt", &(size_t){0}, &error);
}

static void expect_same_model(const Exprs *outputs, const char *expression) {
    cr_expect_str_eq(imported_text((LoadOptions){.expression = expression, .exprs = outputs}),
                     imported_text((LoadOptions){.expression = expression}), "%s", expression);
}

Test(builder, a_profile_builds_the_nodes_that_its_expressions_spell) {
    static const char *const names[] = {
#define VENDOR(names, class, translator, formula) names,
#include "compiler/front/profile/operators.def"
#undef VENDOR
    };
    /* Every operator fits at least one of these. */
    static const TableRow forms[] = {
        {"", "2,4,16,16;2,4,16,16;2,4,16,16", "FLOAT16;FLOAT;BOOL", "", "2,4,16,16", "FLOAT16"},
        {"", "16,32;1,32,16;16", "FLOAT16;FLOAT16;FLOAT16", "", "16,16;16,16", "FLOAT16;FLOAT16"},
        {"", "2,1,4,16;2,32,1,16;2,32,1,16;2,1,1,16", "FLOAT16;FLOAT16;FLOAT16;INT32"},
        {"", "16,32;16,32", "INT8;INT8", "", "32,32", "INT8"},
        {"", "16,32", "FLOAT", "", "16", "FLOAT"},
        {"", "16,32;16,64", "FLOAT16;FLOAT16", "", "16,64", "FLOAT16"},
        {"", "16,32;16", "FLOAT;INT32", "", "50,32", "FLOAT"},
        {"", "2,1,8,8,16;9,1,16,16", "FLOAT16;FLOAT16", "NC1HWC0;FRACTAL_Z", "2,1,8,8,16",
         "FLOAT16"},
        {"", "2,1,8,8,16;2,1,8,8,16", "FLOAT16;FLOAT16", "NC1HWC0;NC1HWC0", "9,1,16,16", "FLOAT"},
    };
    for (int op = 0; op < COUNT_OF(names); op++) {
        TableRow written[COUNT_OF(forms)];
        for (int i = 0; i < COUNT_OF(forms); i++) {
            written[i] = forms[i];
            written[i].op = sandbox_printf("%.*s", (int)strcspn(names[op], " "), names[op]);
        }
        table_write("rows.csv", written, COUNT_OF(written));
        CsvTable table;
        ProfileRows rows = {0};
        Error error;
        cr_assert(csv_table_read(arena, "rows.csv", &table, &error) &&
                  profile_read(arena, &table, NULL, &rows, &error));
        int built = 0;
        for (const ProfileRow *row = rows.items; row < rows.items + rows.count; row++) {
            if (!row->skipped)
                expect_same_model(&row->task.model.outputs, row->task.model.expression);
            built += !row->skipped;
        }
        cr_expect_gt(built, 0, "no form fits %s", written[0].op);
    }
}

Test(builder, a_topology_builds_the_nodes_that_its_expressions_spell) {
    shell_ok("printf 'DP, 9, 8, 3, 3, 4, 2, 2,\\nFC, 3, 5, 7,\\n' > net.csv");
    CsvTable table;
    TopologyLayers layers = {0};
    Error error;
    cr_assert(csv_table_read(arena, "net.csv", &table, &error) &&
              topology_read(arena, &table, &layers, &(Names){0}, &error));
    cr_assert_eq(layers.count, 2);
    cr_expect_str_eq(layers.items[0].expression, "Conv<group=4, strides=[2,2], pads=[0,0,0,1]>"
                                                 "(float32[1,4,9,8], const float32[8,1,3,3])");
    cr_expect_str_eq(layers.items[1].expression, "MatMul(float32[3,7], const float32[7,5])");
    for (int i = 0; i < layers.count; i++)
        expect_same_model(&layers.items[i].outputs, layers.items[i].expression);
}

Test(builder, the_expression_of_built_nodes_is_not_parsed) {
    Expr *input = expr_tensor(arena, EXPR_INPUT, DTYPE_F16, (Shape){1, {4}});
    input->name = "x";
    Exprs outputs = {(Expr *[]){expr_call(arena, "Relu", input)}, 1};
    assert_contains(imported_text((LoadOptions){.expression = "?", .exprs = &outputs}), "Relu");
}

Test(builder, a_named_call_is_built_once) {
    enum {
        LAYERS = 40
    };
    Expr *value = expr_tensor(arena, EXPR_INPUT, DTYPE_F16, (Shape){1, {4}});
    for (int i = 0; i < LAYERS; i++) {
        value->name = sandbox_printf("layer%d", i);
        value = expr_call(arena, "Add", value, value);
    }
    const Onnx__GraphProto *graph = exprs_model(arena, &(Exprs){&value, 1}, &(Map){0})->graph;
    cr_assert_eq(graph->n_node, LAYERS);
    cr_expect_eq(graph->n_input, 1);
    cr_expect_str_eq(graph->node[LAYERS - 1]->input[1], "layer39");
}
