// Attention over short, unpadded sequences. Queries lie along the lanes, so that softmax needs no sum across a vector.

// c[m][n] = a[m][k] b[k][n], for the small matrices of one head. Four rows at once hide the latency of the additions.
SHARED void small_product(float *c, i64 c_stride, const float *a, i64 a_row, i64 a_column, const float *b, i64 b_stride, i64 m, i64 k, i64 n) {
    i64 column = 0;
#define COLUMNS_BY(type, lanes)                                                                                       \
    for (; column + lanes <= n; column += lanes)                                                                      \
        for (i64 row = 0; row < m; row += 4) {                                                                        \
            i64 r1 = least(row + 1, m - 1), r2 = least(row + 2, m - 1), r3 = least(row + 3, m - 1);                   \
            const float *a0 = a + row * a_row, *a1 = a + r1 * a_row, *a2 = a + r2 * a_row, *a3 = a + r3 * a_row;      \
            type s0 = {0}, s1 = {0}, s2 = {0}, s3 = {0};                                                              \
            for (i64 i = 0, at = 0; i < k; i++, at += a_column) {                                                     \
                type shared = *(type *)(b + i * b_stride + column);                                                   \
                s0 += a0[at] * shared, s1 += a1[at] * shared, s2 += a2[at] * shared, s3 += a3[at] * shared;           \
            }                                                                                                         \
            *(type *)(c + row * c_stride + column) = s0, *(type *)(c + r1 * c_stride + column) = s1;                  \
            *(type *)(c + r2 * c_stride + column) = s2, *(type *)(c + r3 * c_stride + column) = s3;                   \
        }
    COLUMNS_BY(floats, LANES)
#if LANES > 8
    COLUMNS_BY(eight, 8)
#endif
    COLUMNS_BY(four, 4)
    for (; column < n; column++)
        for (i64 row = 0; row < m; row++) {
            float sum = 0;
            for (i64 i = 0; i < k; i++) sum += a[row * a_row + i * a_column] * b[i * b_stride + column];
            c[row * c_stride + column] = sum;
        }
}

// Down each column of scores[keys][n]. If `causal`, column q sees the keys up to q.
SHARED void softmax(float *scores, i64 keys, i64 n, float scale, int causal) {
    ints lane;
    for (int i = 0; i < LANES; i++) lane[i] = i;
    for (i64 first = 0; first < n; first += LANES) {
        float *column = scores + first;
        i64 seen = causal ? least(keys, first + LANES) : keys;
        floats top = SPLAT(MASKED), total = {0};
        for (i64 key = 0; key < seen; key++) {
            floats score = AT(column + key * n);
            if (causal) score = AT(column + key * n) = choose(lane < (int32_t)(key - first), SPLAT(MASKED), score);
            top = choose(score > top, score, top);
        }
        for (i64 key = 0; key < seen; key++) total += AT(column + key * n) = exp_negative((AT(column + key * n) - top) * scale);
        total = 1 / total;
        for (i64 key = 0; key < keys; key++) AT(column + key * n) = key < seen ? AT(column + key * n) * total : SPLAT(0.0f);
    }
}

typedef struct {
    const float *q, *kv;  // a row of `kv` is a key and then its value
    i64 q_stride, kv_stride;
    const i64 *q_offsets, *kv_offsets;
    i64 sequences, longest, width, heads, causal, threads;
    float scale;
} Attention;

// With `q_grad` null it writes `out`; otherwise `out` is the output's gradient, and it writes the other two.
SHARED int attention(Attention a, float *out, float *q_grad, float *kv_grad) {
    i64 width = a.width, size = width / a.heads, widest = whole_vectors(a.longest);
    float scale = a.scale;
    int failed = 0;
#pragma omp parallel num_threads(a.threads) reduction(| : failed)
    {
        i64 count = widest * (2 * a.longest + 3 * width);
        float *scratch = allocate(count), *next = scratch;
        if (scratch) memset(scratch, 0, count * sizeof(float));  // lanes past a sequence's end must hold plain numbers
        failed = !scratch;
        float *weights = carve(&next, widest * a.longest), *weights_grad = carve(&next, widest * a.longest);
        float *q_t = carve(&next, widest * width), *result_t = carve(&next, widest * width), *out_grad_t = next;
#pragma omp for schedule(static, 1)
        for (i64 sequence = 0; sequence < a.sequences; sequence++) {
            if (!scratch) continue;
            i64 first = a.q_offsets[sequence], queries = a.q_offsets[sequence + 1] - first, n = whole_vectors(queries);
            i64 keys = a.kv_offsets[sequence + 1] - a.kv_offsets[sequence], kv_at = a.kv_offsets[sequence] * a.kv_stride;
            const float *q = a.q + first * a.q_stride;
            float *o = out + first * width;
            transpose(q_t, n, q, a.q_stride, queries, width);
            if (q_grad) transpose(out_grad_t, n, o, width, queries, width);
            for (i64 column = 0; column < width; column += size) {
                const float *k = a.kv + kv_at + column, *v = k + width;
                small_product(weights, n, k, a.kv_stride, 1, q_t + column * n, n, keys, size, n);
                softmax(weights, keys, n, scale, a.causal);
                if (!q_grad) {
                    small_product(result_t + column * n, n, v, 1, a.kv_stride, weights, n, size, keys, n);
                    continue;
                }
                small_product(weights_grad, n, v, a.kv_stride, 1, out_grad_t + column * n, n, keys, size, n);
                for (i64 lane = 0; lane < n; lane += LANES) {
                    float *weight = weights + lane, *grad = weights_grad + lane;
                    floats mean = {0};
                    for (i64 at = 0; at < keys * n; at += n) mean += AT(weight + at) * AT(grad + at);
                    for (i64 at = 0; at < keys * n; at += n) AT(grad + at) = AT(weight + at) * (AT(grad + at) - mean) * scale;
                }
                small_product(kv_grad + kv_at + width + column, a.kv_stride, weights, n, 1, o + column, width, keys, queries, size);
                small_product(kv_grad + kv_at + column, a.kv_stride, weights_grad, n, 1, q + column, a.q_stride, keys, queries, size);
                small_product(result_t + column * n, n, k, 1, a.kv_stride, weights_grad, n, size, keys, n);
            }
            transpose(q_grad ? q_grad + first * a.q_stride : o, q_grad ? a.q_stride : width, result_t, n, width, queries);
        }
        free(scratch);
    }
    return failed;
}

// The recurrent families' attention: one head, and scores as they are.
int plain_attention(float *out, const float *q, const float *kv, float *q_grad, float *kv_grad, const i64 *q_offsets, const i64 *kv_offsets,
                    i64 sequences, i64 longest, i64 width, i64 threads) {
    return attention((Attention){q, kv, width, 2 * width, q_offsets, kv_offsets, sequences, longest, width, 1, 0, threads, 1}, out, q_grad, kv_grad);
}

// For decoding: one query, over keys and values that lie at `offset` from each of `count` addresses.
// Heads lie along the lanes of `weights`, which has room for them and holds plain numbers.
SHARED void attend(float *out, const float *query, float *const *rows, i64 offset, i64 count, i64 width, i64 heads, float *weights) {
    i64 size = width / heads, n = whole_vectors(heads);
    for (i64 key = 0; key < count; key++) {
        const float *k = rows[key] + offset;
        for (i64 head = 0, i = 0; head < heads; head++) {
            i64 end = (head + 1) * size;
            floats wide = {0};
            for (; i + LANES <= end; i += LANES) wide += AT(query + i) * AT(k + i);
            four sum = quarters_added(wide);
            for (; i + 4 <= end; i += 4) sum += *(four *)(query + i) * *(four *)(k + i);
            float dot = (sum[0] + sum[2]) + (sum[1] + sum[3]);
            for (; i < end; i++) dot += query[i] * k[i];
            weights[key * n + head] = dot;
        }
    }
    softmax(weights, count, n, 1 / sqrtf(size), 0);
    for (i64 head = 0, i = 0; head < heads; head++) {
        i64 end = (head + 1) * size;
#define WEIGHTED_SUM(type, step)                                                                                      \
    for (; i + step <= end; i += step) {                                                                              \
        type sum = {0};                                                                                               \
        for (i64 key = 0; key < count; key++) sum += weights[key * n + head] * *(type *)(rows[key] + offset + width + i); \
        *(type *)(out + i) = sum;                                                                                     \
    }
        WEIGHTED_SUM(floats, LANES)
        WEIGHTED_SUM(four, 4)
        WEIGHTED_SUM(float, 1)
    }
}
