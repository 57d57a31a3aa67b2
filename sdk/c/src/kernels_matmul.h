/* The matrix product, over the axes (row, column, term): out = start + a @ b.
 *
 * It works through panels of `b`, two vectors wide, keeping a tile of the output in registers.
 * `start` may be the output. */
#ifndef PLAYSMITH_KERNELS_MATMUL_H
#define PLAYSMITH_KERNELS_MATMUL_H

#include "kernels_vector.h"

#if defined(PS_AVX2) || defined(PS_NEON)
#define TILE_ROWS 6
#else
#define TILE_ROWS 4 /* without a fused multiply-add, products need registers too */
#endif
enum { PANEL_WIDTH = 2 * LANES, PANEL_DEPTH = 128 };

/* Some columns of a product, for which `out`, `start` and `b` hold whole vectors side by side. */
typedef struct panel {
    float *out;
    const float *start, *a, *b;
    size_t out_row, start_row, a_row, a_term, b_term; /* strides */
    size_t terms;
    size_t
        second; /* where the second vector of `out` and `start` begins: it may overlap the first */
} panel;

PS_INLINE void multiply_tile(const panel *p, size_t first, size_t rows, size_t vectors) {
    vec sums[TILE_ROWS][2];
    const float *a = p->a + first * p->a_row;
    PS_UNROLL
    for (size_t row = 0; row < rows; row++) {
        PS_UNROLL
        for (size_t i = 0; i < vectors; i++) {
            sums[row][i] = load(p->start + (first + row) * p->start_row + i * p->second);
        }
    }
    PS_ROLLED
    for (size_t term = 0; term < p->terms; term++) {
        const float *b = p->b + term * p->b_term;
        PS_UNROLL
        for (size_t row = 0; row < rows; row++) {
            const vec factor = splat(a[row * p->a_row + term * p->a_term]);
            PS_UNROLL
            for (size_t i = 0; i < vectors; i++) {
                sums[row][i] = mul_add(factor, load(b + i * LANES), sums[row][i]);
            }
        }
    }
    PS_UNROLL
    for (size_t row = 0; row < rows; row++) {
        PS_UNROLL
        for (size_t i = 0; i < vectors; i++) {
            store(p->out + (first + row) * p->out_row + i * p->second, sums[row][i]);
        }
    }
}

PS_INLINE void multiply_rows(panel p, size_t rows, size_t vectors) {
    size_t row = 0;
    for (; row + TILE_ROWS <= rows; row += TILE_ROWS) {
        multiply_tile(&p, row, TILE_ROWS, vectors);
    }
    if (TILE_ROWS > 4 && row + 4 <= rows) {
        multiply_tile(&p, row, 4, vectors);
        row += 4;
    }
    if (row + 2 <= rows) {
        multiply_tile(&p, row, 2, vectors);
        row += 2;
    }
    if (row < rows) {
        multiply_tile(&p, row, 1, vectors);
    }
}

PS_FUNCTION void multiply_panel(const panel *p, size_t rows, size_t columns) {
    if (columns > LANES) {
        multiply_rows(*p, rows, 2);
    } else {
        multiply_rows(*p, rows, 1);
    }
}

/* Copies up to LANES columns to one vector in each row of PANEL_WIDTH floats, padded with zeros. */
PS_FUNCTION void pack(float *to, const float *from, size_t row_stride, size_t column_stride,
                      size_t rows, size_t columns) {
#ifndef PS_PLAIN
    if (columns == LANES && row_stride == 1 && rows >= 4) {
        PS_ROLLED
        for (size_t next = 0; next < rows; next += 4) {
            const size_t row = smaller(next, rows - 4); /* the last block may overlap another */
            transpose_block(to + row * PANEL_WIDTH, PANEL_WIDTH, from + row, column_stride);
        }
        return;
    }
#endif
    const int whole = columns == LANES && column_stride == 1;
    const int repeated = column_stride == 0;
    PS_ROLLED
    for (size_t row = 0; row < rows; row++) {
        const float *first = from + row * row_stride;
        store(to + row * PANEL_WIDTH, whole ? load(first) : splat(repeated ? *first : 0));
    }
    for (size_t column = 0; !whole && !repeated && column < columns; column++) {
        copy_strided(to + column, PANEL_WIDTH, from + column * column_stride, row_stride, rows);
    }
}

/* Packs a panel's one or two vectors. The second is the last LANES of its columns. */
PS_INLINE void pack_panel(float *to, const float *from, size_t row_stride, size_t column_stride,
                          size_t rows, size_t columns) {
    pack(to, from, row_stride, column_stride, rows, smaller(columns, LANES));
    if (columns > LANES) {
        pack(to + LANES, from + (columns - LANES) * column_stride, row_stride, column_stride, rows,
             LANES);
    }
}

/* For an output that is not whole vectors side by side: works in a copy, a few tiles at a time. */
PS_FUNCTION void multiply_in_copy(const panel *p, size_t rows, size_t columns, size_t out_column,
                                  size_t start_column) {
    enum { ROWS = 8 * TILE_ROWS };
    vec room[ROWS][2];
    float *copy = (float *)room;
    panel part = *p;
    part.start = part.out = copy;
    part.start_row = part.out_row = PANEL_WIDTH;
    part.second = LANES;
    for (size_t row = 0; row < rows; row += ROWS) {
        const size_t count = smaller(rows - row, ROWS);
        part.a = p->a + row * p->a_row;
        pack_panel(copy, p->start + row * p->start_row, p->start_row, start_column, count, columns);
        multiply_panel(&part, count, columns);
        for (size_t column = 0; column < columns; column++) {
            const size_t lane = column < LANES ? column : column + PANEL_WIDTH - columns;
            copy_strided(p->out + row * p->out_row + column * out_column, p->out_row, copy + lane,
                         PANEL_WIDTH, count);
        }
    }
}

/* How many of the columns that are left make the next panel. It leaves none narrower than a vector.
 */
PS_INLINE size_t panel_width(size_t left) {
    if (left <= PANEL_WIDTH) {
        return left;
    }
    return left < PANEL_WIDTH + LANES ? LANES : PANEL_WIDTH;
}

PS_FUNCTION void matmul(const ps_call *call) {
    const size_t rows = call->size[0];
    const size_t *a_stride = call->in_stride[1];
    const size_t *b_stride = call->in_stride[2];
    vec packed_b[PANEL_DEPTH][2];
    vec packed_start[2];
    panel p;
    p.out_row = call->out_stride[0];
    p.a_row = a_stride[0];
    p.a_term = a_stride[2];
    for (size_t term = 0; term < call->size[2]; term += PANEL_DEPTH) {
        const float *start = term ? call->out : call->in[0];
        const size_t *start_stride = term ? call->out_stride : call->in_stride[0];
        p.terms = smaller(call->size[2] - term, PANEL_DEPTH);
        p.a = call->in[1] + term * a_stride[2];
        p.start_row = start_stride[0];
        for (size_t column = 0, columns = 0; column < call->size[1]; column += columns) {
            columns = panel_width(call->size[1] - column);
            size_t start_column = start_stride[1];
            p.second = columns - smaller(columns, LANES);
            p.out = call->out + column * call->out_stride[1];
            p.start = start + column * start_column;
            p.b = call->in[2] + column * b_stride[1] + term * b_stride[2];
            p.b_term = b_stride[2];
            /* Rows that are far apart compete for the same few places in the cache. */
            if (columns % LANES || b_stride[1] != 1 || (p.b_term > 64 && rows > 24)) {
                pack_panel((float *)packed_b, p.b, p.b_term, b_stride[1], p.terms, columns);
                p.b = (const float *)packed_b;
                p.b_term = PANEL_WIDTH;
            }
            if (p.start_row == 0 && start_column == 0) {
                packed_start[0] = packed_start[1] = splat(*p.start);
                p.start = (const float *)packed_start;
                start_column = 1;
            }
            if (columns < LANES || call->out_stride[1] != 1 || start_column != 1) {
                multiply_in_copy(&p, rows, columns, call->out_stride[1], start_column);
            } else {
                multiply_panel(&p, rows, columns);
            }
        }
    }
}

#endif
