// Matrix products, with bias and ReLU applied while the sums are still in registers.

// A tile of sums fills most of the vector registers.
#define TILE_ROWS 6
#if defined(__AVX512F__) || defined(__aarch64__)
#define TILE_VECTORS 4
#define DOT_ROWS 5
#else
#define TILE_VECTORS 2
#define DOT_ROWS 3
#endif
#define PANEL (TILE_VECTORS * LANES)
#define DEPTH 256  // a panel this deep stays in the nearest caches
#define BLOCK_ROWS (24 * TILE_ROWS)  // of the left side, which stay in the second cache while the panels pass
#define BLOCK_COLUMNS 512
#define FEW_ROWS 20  // up to here, laying out the weights in panels costs more than it saves

#ifdef __AVX512BF16__
#define HAS_BFLOAT16 1
#define ADD_PAIR_PRODUCTS(sum, a, b) __asm__("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b))
#else
#define HAS_BFLOAT16 0
#define ADD_PAIR_PRODUCTS(sum, a, b)
#endif

typedef struct {
    const float *start;  // what the sums start from: a bias, with a stride of 0, or a matrix. Null for zeros
    i64 start_stride;
    const float *gate;  // where this is not above 0, the result is 0. It has the result's stride
    int relu;
} Ends;

INLINE Ends ends_from(Ends ends, i64 row, i64 column, i64 stride) {
    if (ends.start) ends.start += row * ends.start_stride + column;
    if (ends.gate) ends.gate += row * stride + column;
    return ends;
}

INLINE void tile(float *c, i64 stride, Matrix a, const float *panel, i64 rows, i64 depth, Ends ends, int height, int vectors, int pairs) {
    floats sums[TILE_ROWS][TILE_VECTORS];
    i64 at[TILE_ROWS];
    UNROLLED(row, height) {
        i64 real = row < rows ? row : 0;  // past the end, the first row is computed again and not stored
        at[row] = real * a.row;
        UNROLLED(v, vectors) {
            sums[row][v] = AT(ends.start + real * ends.start_stride + v * LANES);
            __builtin_prefetch(c + real * stride + v * LANES, 1);
            if (ends.gate) __builtin_prefetch(ends.gate + real * stride + v * LANES);
        }
    }
    // Along rows, the processor cannot foresee the next tile. Rows 2 KiB apart share cache sets, so fetching it would evict this one.
    i64 ahead = a.column == 1 && a.row % 512 ? a.row : 0;
    for (i64 i = 0; i < depth; i++, a.at += a.column, panel += PANEL) {
        floats b[TILE_VECTORS];
        UNROLLED(v, vectors) b[v] = AT(panel + v * LANES);
        __builtin_prefetch(a.at + (TILE_ROWS + (i & 7)) * ahead, 0, 2);
        UNROLLED(row, height) UNROLLED(v, vectors) {
            if (!pairs) sums[row][v] += a.at[at[row]] * b[v];
            else ADD_PAIR_PRODUCTS(sums[row][v], (ints){0} + (int32_t)((bits *)a.at)[at[row]], b[v]);
        }
    }
    UNROLLED(row, height) if (row < rows) UNROLLED(v, vectors) {
        floats sum = sums[row][v];
        if (ends.relu) sum = choose(sum < 0.0f, SPLAT(0.0f), sum);
        if (ends.gate) sum = choose(AT(ends.gate + row * stride + v * LANES) > 0.0f, sum, SPLAT(0.0f));
        AT(c + row * stride + v * LANES) = sum;
    }
}

typedef void Tile(float *, i64, const Matrix *, const float *, i64, i64, const Ends *);
#define TILE(name, ...) \
    SHARED void name(float *c, i64 stride, const Matrix *a, const float *panel, i64 rows, i64 depth, const Ends *ends) { \
        tile(c, stride, *a, panel, rows, depth, *ends, __VA_ARGS__); \
    }
TILE(whole_tile, TILE_ROWS, TILE_VECTORS, 0) TILE(narrow_tile, TILE_ROWS, TILE_VECTORS / 2, 0) TILE(low_tile, 2, TILE_VECTORS, 0)
#if HAS_BFLOAT16
TILE(whole_pairs, TILE_ROWS, TILE_VECTORS, 1) TILE(narrow_pairs, TILE_ROWS, TILE_VECTORS / 2, 1) TILE(low_pairs, 2, TILE_VECTORS, 1)
static Tile *const TILES[2][3] = {{whole_tile, narrow_tile, low_tile}, {whole_pairs, narrow_pairs, low_pairs}};
#else
static Tile *const TILES[1][3] = {{whole_tile, narrow_tile, low_tile}};
#endif

// `a` is stored by rows, or else comes from `in_tiles`.
SHARED void times_panel(float *c, i64 stride, Matrix a, const float *panel, i64 m, i64 depth, i64 columns, Ends ends, int pairs) {
    static const float zeros[PANEL];
    const Ends plain = {zeros};
    for (i64 row = 0; row < m; row += TILE_ROWS, c += TILE_ROWS * stride) {
        Tile *run = TILES[pairs][columns <= PANEL / 2 ? 1 : m - row <= 2 ? 2 : 0];
        Matrix part = {a.at + row * (a.column == 1 ? a.row : depth), a.row, a.column};
        Ends tile = ends_from(ends, row, 0, stride);
        if (!tile.start) tile.start = zeros, tile.start_stride = 0;
        if (columns == PANEL || columns == PANEL / 2) {
            run(c, stride, &part, panel, m - row, depth, &tile);
            continue;
        }
        float sums[TILE_ROWS * PANEL];
        run(sums, PANEL, &part, panel, m - row, depth, &plain);
        for (i64 r = 0; r < least(TILE_ROWS, m - row); r++) {
            float *out = c + r * stride;
            EACH(i, columns) out[i] = sums[r * PANEL + i] + tile.start[r * tile.start_stride + i];
            if (tile.relu || tile.gate)
                for (i64 i = 0; i < columns; i++)
                    if (tile.gate ? !(tile.gate[r * stride + i] > 0) : out[i] < 0) out[i] = 0;
        }
    }
}

SHARED float *pack(float *panel, Matrix b, i64 depth, i64 columns) {
    if (columns < PANEL) memset(panel, 0, depth * PANEL * sizeof(float));
    if (b.column != 1) transpose(panel, PANEL, b.at, b.column, columns, depth);
    else if (columns < PANEL) for (i64 i = 0; i < depth; i++) memcpy(panel + i * PANEL, b.at + i * b.row, columns * sizeof(float));
    else for (i64 i = 0; i < depth; i++) UNROLLED(v, TILE_VECTORS) AT(panel + i * PANEL + v * LANES) = AT(b.at + i * b.row + v * LANES);
    return panel;
}

// Of a transposed matrix, which in place would give each step of a tile another cache line, and all in one set.
SHARED Matrix in_tiles(float *buffer, Matrix a, i64 m, i64 depth) {
    for (i64 first = 0; first < depth; first += 8)
        for (i64 row = 0; row < m; row += TILE_ROWS)
            for (i64 i = first; i < least(depth, first + 8); i++) {
                float *to = buffer + row * depth + i * TILE_ROWS;
                if (row + TILE_ROWS <= m) memcpy(to, a.at + i * a.column + row, TILE_ROWS * sizeof(float));
                else memcpy(to, a.at + i * a.column + row, (m - row) * sizeof(float));
            }
    return (Matrix){buffer, 1, TILE_ROWS};
}

INLINE uint32_t pair(uint32_t first, uint32_t second) { return (first + 0x8000) >> 16 | ((second + 0x8000) & 0xFFFF0000); }

// Rounds to bfloat16, with each two columns in the place of one float. Products then treat it as half as deep.
SHARED Matrix paired(float *buffer, Matrix x, i64 rows, i64 columns) {
    bits *out = (bits *)buffer;
    const bits *in = (const bits *)x.at;
    i64 whole = columns / 2, pairs = (columns + 1) / 2;
    Matrix result = x.column == 1 ? as_stored(buffer, pairs) : transposed(buffer, rows);
    if (x.column == 1)
        for (i64 row = 0; row < rows; row++) EACH(i, whole) out[row * pairs + i] = pair(in[row * x.row + 2 * i], in[row * x.row + 2 * i + 1]);
    else
        for (i64 i = 0; i < whole; i++) EACH(row, rows) out[i * rows + row] = pair(in[2 * i * x.column + row], in[(2 * i + 1) * x.column + row]);
    for (i64 row = 0; whole < pairs && row < rows; row++)
        out[row * result.row + whole * result.column] = pair(in[row * x.row + 2 * whole * x.column], 0);
    return result;
}

INLINE Matrix flipped(Matrix x) { return (Matrix){x.at, x.column, x.row}; }

INLINE four quarters_added(floats x) {
#if LANES == 16
    eight half = ((eight *)&x)[0] + ((eight *)&x)[1];
#else
    floats half = x;
#endif
    four sum = ((four *)&half)[0];
    if (LANES > 4) sum += ((four *)&half)[LANES > 4];
    return sum;
}

INLINE void dot_tile(float *c, i64 stride, const float *a, i64 a_row, const float *weights, i64 b_column, i64 k, Ends ends, int height) {
    floats sums[DOT_ROWS][4];
    UNROLLED(row, height) UNROLLED(j, 4) sums[row][j] = SPLAT(0.0f);
    for (i64 i = 0; i < k; i += LANES) UNROLLED(j, 4) {
        floats weight = AT(weights + j * b_column + i);
        __builtin_prefetch(weights + (j + 8) * b_column + i);
        UNROLLED(row, height) sums[row][j] += weight * AT(a + row * a_row + i);
    }
    UNROLLED(row, height) {
        four p = quarters_added(sums[row][0]), q = quarters_added(sums[row][1]), r = quarters_added(sums[row][2]), s = quarters_added(sums[row][3]);
        four left = (four){p[0], q[0], p[1], q[1]} + (four){p[2], q[2], p[3], q[3]};
        four right = (four){r[0], s[0], r[1], s[1]} + (four){r[2], s[2], r[3], s[3]};
        four sum = (four){left[0], left[1], right[0], right[1]} + (four){left[2], left[3], right[2], right[3]};
        if (ends.start) sum += *(four *)(ends.start + row * ends.start_stride);
        if (ends.relu) sum = (four)(~(sum < 0.0f) & (VECTOR(int32_t, 4))sum);
        *(four *)(c + row * stride) = sum;
    }
}

// For a few rows, and weights as a linear layer stores them. k is whole vectors, and n at least 4.
// The last four columns may overlap those before them, so the sums cannot start from c itself.
SHARED void dot_products(float *c, i64 stride, Matrix a, Matrix b, i64 m, i64 k, i64 n, Ends ends) {
    for (i64 next = 0; next < n; next += 4) {
        i64 row = 0, column = least(next, n - 4);
#define ROWS_BY(height) \
    for (; row + height <= m; row += height) \
        dot_tile(c + row * stride + column, stride, a.at + row * a.row, a.row, b.at + column * b.column, b.column, k, ends_from(ends, row, column, stride), height);
        ROWS_BY(DOT_ROWS) ROWS_BY(2) ROWS_BY(1)
    }
}

SHARED int product_on_one_thread(float *c, i64 stride, Matrix a, Matrix b, i64 m, i64 k, i64 n, Ends ends, int bfloat16) {
    if (m <= FEW_ROWS && a.column == 1 && b.row == 1 && k % LANES == 0 && n >= 4 && ends.start != c && !ends.gate) return dot_products(c, stride, a, b, m, k, n, ends), 0;
    int pairs = HAS_BFLOAT16 && bfloat16;
    i64 slice = DEPTH << pairs, widest = least(BLOCK_COLUMNS, n + PANEL);
    float *scratch = allocate(DEPTH * (widest + BLOCK_ROWS + pairs * (m + n))), *next = scratch;
    if (!scratch) return 1;
    float *panels = carve(&next, DEPTH * widest), *tiles = carve(&next, DEPTH * BLOCK_ROWS);
    for (i64 first = 0; first < k; first += slice) {
        i64 depth = least(slice, k - first), last = first + depth == k;
        Matrix left = from(a, 0, first), right = from(b, first, 0);
        if (pairs) left = paired(next + n * DEPTH, left, m, depth), right = flipped(paired(next, flipped(right), n, depth)), depth = (depth + 1) / 2;
        Ends slice_ends = {first ? c : ends.start, first ? stride : ends.start_stride, last ? ends.gate : 0, last && ends.relu};
        for (i64 start = 0; start < n; start += BLOCK_COLUMNS)
            for (i64 row = 0; row < m; row += BLOCK_ROWS) {
                i64 rows = least(BLOCK_ROWS, m - row);
                Matrix block = left.column == 1 ? from(left, row, 0) : in_tiles(tiles, from(left, row, 0), rows, depth);
                for (i64 column = start; column < least(n, start + BLOCK_COLUMNS); column += PANEL) {
                    i64 columns = least(PANEL, n - column);
                    float *panel = m > BLOCK_ROWS ? panels + (column - start) * depth : panels;  // kept only for later blocks
                    if (!row) pack(panel, from(right, 0, column), depth, columns);
                    times_panel(c + row * stride + column, stride, block, panel, rows, depth, columns, ends_from(slice_ends, row, column, stride), pairs);
                }
            }
    }
    free(scratch);
    return 0;
}

// c[m][n] = a[m][k] b[k][n], between `ends`. k is at least 1.
SHARED int product(float *c, i64 stride, Matrix a, Matrix b, i64 m, i64 k, i64 n, Ends ends, Mode mode) {
    i64 parts = least(mode.threads, m / 32);
    if (parts < 2) return product_on_one_thread(c, stride, a, b, m, k, n, ends, mode.bfloat16);
    int failed = 0;
#pragma omp parallel for num_threads(parts) reduction(| : failed)
    for (i64 part = 0; part < parts; part++) {
        i64 row = m * part / parts, rows = m * (part + 1) / parts - row;
        failed |= product_on_one_thread(c + row * stride, stride, from(a, row, 0), b, rows, k, n, ends_from(ends, row, 0, stride), mode.bfloat16);
    }
    return failed;
}

int matrix_product(float *c, const float *a, i64 a_row, i64 a_column, const float *b, i64 b_row, i64 b_column, i64 m, i64 k, i64 n,
                   const float *bias, const Mode *mode) {
    return product(c, n, (Matrix){a, a_row, a_column}, (Matrix){b, b_row, b_column}, m, k, n, (Ends){bias}, *mode);
}
