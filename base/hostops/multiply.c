/* The plain loops add each result's terms in order, so every host gives the same bits. The
 * reference interpreter alone may use OpenBLAS, for large float32 products. */
#include "base/hostops/eval.h"

#include <dlfcn.h>
#include <limits.h>
#include <string.h>
#ifdef __linux__
#include <sys/auxv.h>
#endif

enum {
    CBLAS_ROW_MAJOR = 101,
    CBLAS_NO_TRANSPOSE = 111,
    LEAST_WORK_FOR_BLAS = 1 << 20,
    LANES = 16,
};

typedef void Sgemm(int order, int transpose_a, int transpose_b, int m, int n, int k, float alpha,
                   const float *a, int a_stride, const float *b, int b_stride, float beta, float *c,
                   int c_stride);

DType multiply_type(DType type) {
    if (!dtype_is_float(type))
        return DTYPE_I64;
    return type == DTYPE_F64 ? DTYPE_F64 : DTYPE_F32;
}

/* OpenBLAS is loaded when first needed, since linking it would slow the start of every run. */
static void *open_blas(void) {
#if defined(__wasm__)
    return NULL; /* a browser has no loader */
#elif defined(__linux__)
    /* A static binary has no loader, and the host's libraries need the host's C library. */
    if (getauxval(AT_BASE) == 0)
        return NULL;
#endif
    return dlopen("libopenblas.so.0", RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
}

static bool multiply_by_blas(Product p) {
    if (max_i64(p.m, max_i64(p.n, p.k)) > INT_MAX ||
        (double)p.m * (double)p.n * (double)p.k < LEAST_WORK_FOR_BLAS)
        return false;
    void *library = open_blas();
    if (!library)
        return false;
    void *symbol = dlsym(library, "cblas_sgemm");
    if (symbol) {
        Sgemm *sgemm;
        memcpy(&sgemm, &symbol, sizeof symbol);
        sgemm(CBLAS_ROW_MAJOR, CBLAS_NO_TRANSPOSE, CBLAS_NO_TRANSPOSE, (int)p.m, (int)p.n, (int)p.k,
              1, p.a, (int)p.k, p.b, (int)p.n, 1, p.c, (int)p.n);
    }
    dlclose(library);
    return symbol != NULL;
}

/* The inner loop's fixed length lets the compiler vectorise it. */
static void add_floats(float *restrict sums, float factor, const float *restrict row, int64_t n) {
    int64_t i = 0;
    for (; i + LANES <= n; i += LANES) {
        for (int lane = 0; lane < LANES; lane++)
            sums[i + lane] += factor * row[i + lane];
    }
    for (; i < n; i++)
        sums[i] += factor * row[i];
}

static void add_doubles(double *sums, double factor, const double *row, int64_t n) {
    for (int64_t i = 0; i < n; i++)
        sums[i] += factor * row[i];
}

static void add_integers(uint64_t *sums, uint64_t factor, const uint64_t *row, int64_t n) {
    for (int64_t i = 0; i < n; i++)
        sums[i] += factor * row[i];
}

void multiply_matrices(const Eval *e, Product p) {
    if (p.type == DTYPE_F32 && e->call->may_vary && multiply_by_blas(p))
        return;
    for (int64_t at = 0; at < p.m * p.k; at++) {
        int64_t sums = at / p.k * p.n;
        int64_t row = at % p.k * p.n;
        if (p.type == DTYPE_F32)
            add_floats((float *)p.c + sums, ((const float *)p.a)[at], (const float *)p.b + row,
                       p.n);
        else if (p.type == DTYPE_F64)
            add_doubles((double *)p.c + sums, ((const double *)p.a)[at], (const double *)p.b + row,
                        p.n);
        else
            add_integers((uint64_t *)p.c + sums, ((const uint64_t *)p.a)[at],
                         (const uint64_t *)p.b + row, p.n);
    }
}

Tensor *multiply_tensors(Eval *e, const Tensor *a, const Tensor *b) {
    const Shape *left = &a->shape;
    const Shape *right = &b->shape;
    eval_require(e,
                 left->rank > 0 && right->rank > 0 &&
                     left->dim[left->rank - 1] == right->dim[max_i64(right->rank - 2, 0)],
                 "cannot multiply %s by %s", shape_text(&e->scratch, left),
                 shape_text(&e->scratch, right));
    Product product = {multiply_type(a->type), 1, 1, left->dim[left->rank - 1]};
    Shape left_batch = shape_of_batch(left);
    Shape right_batch = shape_of_batch(right);
    Shape batch = eval_broadcast(e, &left_batch, &right_batch);
    Shape shape = batch;
    if (left->rank > 1)
        shape.dim[shape.rank++] = product.m = left->dim[left->rank - 2];
    if (right->rank > 1)
        shape.dim[shape.rank++] = product.n = right->dim[right->rank - 1];

    Tensor *sums = eval_scratch(e, product.type, &shape);
    Cursor in_a = eval_cursor(e, &batch, &left_batch);
    Cursor in_b = eval_cursor(e, &batch, &right_batch);
    a = eval_cast(e, a, product.type);
    b = eval_cast(e, b, product.type);
    for (int64_t at = 0, count = shape_elements(&shape); at < count; at += product.m * product.n) {
        product.a = tensor_address(a, in_a.at * product.m * product.k);
        product.b = tensor_address(b, in_b.at * product.k * product.n);
        product.c = tensor_address(sums, at);
        multiply_matrices(e, product);
        cursor_next(&in_a);
        cursor_next(&in_b);
    }
    return sums;
}
