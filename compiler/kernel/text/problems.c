/* The text form of problems, which say what a kernel computes: tables of the structs' members. */
#include "base/numbers.h"
#include "compiler/kernel/problem/problem.h"
#include "compiler/kernel/text/record.h"

static const char *const term_words[] = {"operand",
                                         "anchor",
                                         "scalar",
                                         "map",
                                         "reduce",
                                         "quantize",
                                         "reinterpret",
                                         "rough_reciprocal",
                                         "rough_inverse_root",
                                         "store",
                                         NULL};

/* The words for a term's `op`, or NULL if that is a plain number. */
static const char *const *op_words(const Term *term) {
    return term->kind == TERM_MAP      ? map_op_names
           : term->kind == TERM_REDUCE ? reduce_op_names
                                       : NULL;
}

static const Member term_members[] = {
    MEMBER(Term, op, &as_integer),
    MEMBER(Term, scalar, &as_real),
    {0},
};

/* As in "f16 map max(0, 1)", where the numbers are earlier terms. */
static void print_term(Text *text, const Member *member, const void *value) {
    Term term = *(const Term *)value;
    as_type.print(text, member, &term.type);
    text_printf(text, " %s", term_words[term.kind]);
    if (op_words(&term)) {
        text_printf(text, " %s", op_words(&term)[term.op]);
        term.op = 0;
    }
    for (int i = 0; i < COUNT_OF(term.input) && term.input[i] != NO_TERM; i++)
        text_printf(text, "%s%d", i == 0 ? "(" : ", ", term.input[i]);
    text_printf(text, "%s", term.input[0] != NO_TERM ? ")" : "");
    record_print(text, term_members, &term);
}

static void read_term(Scanner *scan, const Member *member, void *value) {
    Term *term = value;
    *term = (Term){.input = {NO_TERM, NO_TERM, NO_TERM}};
    as_type.read(scan, member, &term->type);
    term->kind = (TermKind)record_read_word(scan, term_words, "term");
    if (op_words(term))
        term->op = record_read_word(scan, op_words(term), "operation");
    bool has_inputs = scan_peek(scan) == '(';
    for (int i = 0; has_inputs && scan_list_has(scan, "()", i) && i < COUNT_OF(term->input); i++)
        term->input[i] = (int)scan_bounded(scan, 0, INT32_MAX);
    record_read(scan, term_members, term);
}

static const Codec as_term = {print_term, read_term};

static const Member domain_members[] = {
    MEMBER(Domain, rank, &as_integer),
    ARRAY(Domain, extent, &as_integer),
    INTEGERS(Domain, reduced, split_outer, split_inner, split_extent),
    {0},
};

static const Member operand_members[] = {
    MEMBER(Operand, storage, &as_type),
    ARRAY(Operand, stride, &as_integer),
    MEMBER(Operand, has_no_overshoot, &as_integer),
    {0},
};

static const Member window_source_members[] = {
    MEMBER(WindowSource, window, &as_struct, window_members),
    MEMBER(WindowSource, op, &as_word, reduce_op_names),
    INTEGERS(WindowSource, has_weights, height, width),
    MEMBER(WindowSource, map, &as_struct, operand_members),
    {0},
};

static const Member vector_members[] = {
    MEMBER(VectorProblem, domain, &as_struct, domain_members),
    MEMBER(VectorProblem, input_count, &as_integer),
    ARRAY(VectorProblem, input, &as_struct, operand_members),
    MEMBER(VectorProblem, output, &as_struct, operand_members),
    MEMBER(VectorProblem, first_argument, &as_integer),
    MEMBER(VectorProblem, work_type, &as_type),
    INTEGERS(VectorProblem, stores_exactly, saturates, pairs_groups, has_window),
    MEMBER(VectorProblem, window, &as_struct, window_source_members),
    VECTOR(VectorProblem, formula, &as_term),
    {0},
};

static const char *const format_words[] = {"row_major", "nz", "image", NULL};

static const Member matrix_members[] = {
    MEMBER(Matrix, format, &as_word, format_words),
    INTEGERS(Matrix, has_k_as_rows, pitch),
    ARRAY(Matrix, batch_stride, &as_integer),
    {0},
};

static const Member image_members[] = {
    MEMBER(Image, window, &as_struct, window_members),
    INTEGERS(Image, height, width, row_pitch, out_width),
    {0},
};

static const Member grouping_members[] = {
    INTEGERS(Grouping, matrices, matrix_stride, table_stride),
    INTEGERS(Grouping, most_segments, rows, scale_stride, bypasses_l2),
    {0},
};

static const Member weights_members[] = {
    MEMBER(CubeWeights, narrow_type, &as_type),
    INTEGERS(CubeWeights, form, group, has_zero_points),
    MEMBER(CubeWeights, table, &as_struct, matrix_members),
    {0},
};

static const Member cube_members[] = {
    MEMBER(CubeProblem, type, &as_type),
    MEMBER(CubeProblem, batch_rank, &as_integer),
    ARRAY(CubeProblem, batch, &as_integer),
    INTEGERS(CubeProblem, m, n, k),
    MEMBER(CubeProblem, a, &as_struct, matrix_members),
    MEMBER(CubeProblem, b, &as_struct, matrix_members),
    MEMBER(CubeProblem, c, &as_struct, matrix_members),
    MEMBER(CubeProblem, image, &as_struct, image_members),
    INTEGERS(CubeProblem, has_bias, uses_bias_table),
    ARRAY(CubeProblem, bias_batch_stride, &as_integer),
    INTEGERS(CubeProblem, has_relu, has_scales, zero_point),
    MEMBER(CubeProblem, packed_type, &as_type),
    ARRAY(CubeProblem, is_padded, &as_integer),
    INTEGERS(CubeProblem, partials, is_hf32, leaves_through_ub),
    MEMBER(CubeProblem, ring_type, &as_type),
    MEMBER(CubeProblem, grouping, &as_struct, grouping_members),
    MEMBER(CubeProblem, weights, &as_struct, weights_members),
    MEMBER(CubeProblem, epilogue, &as_struct, vector_members),
    {0},
};

static const Member chain_members[] = {
    MEMBER(ChainProblem, first, &as_struct, cube_members),
    MEMBER(ChainProblem, second, &as_struct, cube_members),
    {0},
};

static const Member cache_members[] = {
    INTEGERS(KeyCache, has_lengths, length_stride, moves_diagonal),
    INTEGERS(KeyCache, page_keys, table_stride, table_length),
    ARRAY(KeyCache, pool_pages, &as_integer),
    ARRAY(KeyCache, page_stride, &as_integer),
    {0},
};

static const Member attention_members[] = {
    MEMBER(AttentionProblem, type, &as_type),
    MEMBER(AttentionProblem, batch_rank, &as_integer),
    ARRAY(AttentionProblem, batch, &as_integer),
    INTEGERS(AttentionProblem, queries, keys, key_features, value_features),
    ARRAY(AttentionProblem, matrix, &as_struct, matrix_members),
    MEMBER(AttentionProblem, result, &as_struct, matrix_members),
    MEMBER(AttentionProblem, result_type, &as_type),
    INTEGERS(AttentionProblem, saturates, zeroes_nan, is_causal, causal_offset, is_hf32),
    MEMBER(AttentionProblem, has_values_in_keys, &as_integer),
    MEMBER(AttentionProblem, scale, &as_real),
    MEMBER(AttentionProblem, cache, &as_struct, cache_members),
    MEMBER(AttentionProblem, has_statistics, &as_integer),
    MEMBER(AttentionProblem, scores, &as_struct, vector_members),
    {0},
};

static const Member gradient_product_members[] = {
    ARRAY(GradientProduct, matrix, &as_struct, matrix_members),
    INTEGERS(GradientProduct, features, value, is_transposed),
    MEMBER(GradientProduct, scale, &as_real),
    {0},
};

static const Member gradient_members[] = {
    INTEGERS(GradientProblem, product_count, sum_count),
    ARRAY(GradientProblem, products, &as_struct, gradient_product_members),
    ARRAY(GradientProblem, sums, &as_struct, gradient_product_members),
    MEMBER(GradientProblem, attention, &as_struct, attention_members),
    {0},
};

static const Member index_members[] = {
    INTEGERS(IndexProblem, outer, table_rows, count, row_bytes),
    ARRAY(IndexProblem, table_stride, &as_integer),
    ARRAY(IndexProblem, list_stride, &as_integer),
    INTEGERS(IndexProblem, index_stride, stores_exactly),
    {0},
};

static const Member stack_members[] = {
    INTEGERS(StackProblem, images, channels, height, width, element_bytes),
    INTEGERS(StackProblem, image_stride, channel_stride, row_stride),
    INTEGERS(StackProblem, taps, step, dilation, pad),
    INTEGERS(StackProblem, rows, fill),
    {0},
};

static const Member preload_members[] = {
    MEMBER(PreloadProblem, bytes, &as_integer),
    {0},
};

static const Member placing_members[] = {
    INTEGERS(Placing, groups, is_unique, accumulates),
    MEMBER(Placing, op, &as_word, reduce_op_names),
    MEMBER(Placing, type, &as_type),
    {0},
};

static const Member scatter_members[] = {
    MEMBER(ScatterProblem, rows, &as_struct, index_members),
    MEMBER(ScatterProblem, placing, &as_struct, placing_members),
    {0},
};

static const Member element_members[] = {
    INTEGERS(ElementProblem, table_elements, count),
    MEMBER(ElementProblem, placing, &as_struct, placing_members),
    {0},
};

static const Member sort_members[] = {
    INTEGERS(SortProblem, lines, length, window, sorted, kept),
    INTEGERS(SortProblem, result_length, source_stride),
    ARRAY(SortProblem, result_stride, &as_integer),
    MEMBER(SortProblem, type, &as_type),
    INTEGERS(SortProblem, negates, gives_records, stores_exactly, run, merges_pairs),
    {0},
};

static const Member scan_members[] = {
    INTEGERS(ScanProblem, outer, length, inner),
    ARRAY(ScanProblem, outer_stride, &as_integer),
    ARRAY(ScanProblem, row_stride, &as_integer),
    ARRAY(ScanProblem, storage, &as_type),
    MEMBER(ScanProblem, op, &as_word, reduce_op_names),
    INTEGERS(ScanProblem, is_reversed, is_exclusive, saturates),
    {0},
};

const char *const problem_words[PROBLEM_KINDS + 1] = {"vector",
                                                      "cube",
                                                      "chain",
                                                      "attention",
                                                      "gather",
                                                      "scatter",
                                                      "stack",
                                                      "gather_elements",
                                                      "scatter_elements",
                                                      "sort",
                                                      "scan",
                                                      "preload",
                                                      "attention_gradient",
                                                      "correlation"};
const Member *const problem_members[PROBLEM_KINDS] = {
    vector_members,  cube_members,    chain_members,    attention_members, index_members,
    scatter_members, stack_members,   element_members,  element_members,   sort_members,
    scan_members,    preload_members, gradient_members, cube_members};
