// Attention over short, unpadded sequences. Queries lie along the lanes, so that softmax needs no sum across a vector.

// The three products of a head, for one vector of queries. `rows` are its keys or values, `across` has a vector for each
// of its columns, and `weights` one for each key. Each takes a few columns at a time, which stay in registers.
#define COLUMNS(i, count) _Pragma("GCC unroll 16") for (int i = 0; i < (count); i++)
#if LANES > 8
#define BY_COLUMNS(STEP) i64 first = 0; STEP(floats, LANES) STEP(eight, 8) STEP(four, 4) STEP(float, 1)
#elif LANES > 4
#define BY_COLUMNS(STEP) i64 first = 0; STEP(floats, LANES) STEP(four, 4) STEP(float, 1)
#else
#define BY_COLUMNS(STEP) i64 first = 0; STEP(four, 4) STEP(float, 1)
#endif

// weights = rows times across
SHARED void compare(floats *weights, const float *rows, i64 stride, const floats *across, i64 keys, i64 size) {
#define COMPARE(type, count)                                                              \
    for (; first + count <= size; first += count) {                                       \
        floats x[count];                                                                  \
        COLUMNS(i, count) x[i] = across[first + i];                                       \
        for (i64 key = 0; key < keys; key++) {                                            \
            floats sums[2] = {0};                                                         \
            if (first) sums[0] = weights[key];                                            \
            COLUMNS(i, count) sums[i & 1] += rows[key * stride + first + i] * x[i];       \
            weights[key] = sums[0] + sums[1];                                             \
        }                                                                                 \
    }
    BY_COLUMNS(COMPARE)
}

// across = the transpose of rows, times weights
SHARED void mix(floats *across, const float *rows, i64 stride, const floats *weights, i64 keys, i64 size) {
#define MIX(type, count)                                                                  \
    for (; first + count <= size; first += count) {                                       \
        floats sums[count] = {0};                                                         \
        for (i64 key = 0; key < keys; key++) COLUMNS(i, count) sums[i] += rows[key * stride + first + i] * weights[key]; \
        COLUMNS(i, count) across[first + i] = sums[i];                                    \
    }
    BY_COLUMNS(MIX)
}

// rows += weights times x, which has a row for each of the `queries` lanes that are in use.
SHARED void spread(float *rows, i64 stride, const float *weights, const float *x, i64 x_stride, i64 queries, i64 keys, i64 size) {
#define SPREAD(type, count)                                                               \
    for (; first + count <= size; first += count) {                                       \
        type xs[LANES] = {0};                                                             \
        COLUMNS(q, LANES) if (q < queries) xs[q] = *(type *)(x + q * x_stride + first);   \
        for (i64 key = 0; key < keys; key++) {                                            \
            type *row = (type *)(rows + key * stride + first), sums[2] = {*row};          \
            COLUMNS(q, LANES) sums[q & 1] += weights[key * LANES + q] * xs[q];            \
            *row = sums[0] + sums[1];                                                     \
        }                                                                                 \
    }
    BY_COLUMNS(SPREAD)
}

// Down each lane of `keys` vectors, which lie `step` vectors apart.
SHARED void softmax(floats *scores, i64 keys, i64 step, float scale) {
    floats top = SPLAT(MASKED), total = {0};
    for (i64 at = 0; at < keys * step; at += step) top = choose(scores[at] > top, scores[at], top);
    for (i64 at = 0; at < keys * step; at += step) total += scores[at] = exp_negative((scores[at] - top) * scale);
    total = 1 / total;
    for (i64 at = 0; at < keys * step; at += step) scores[at] *= total;
}

// The queries from `first` on see no later key, nor one whose `hidden_from` they have reached.
INLINE void hide(floats *scores, i64 keys, i64 first, const i64 *hidden_from) {
    ints query;
    for (int i = 0; i < LANES; i++) query[i] = first + i;
    for (i64 key = first; key < keys; key++) scores[key] = choose(query < (int32_t)key, SPLAT(MASKED), scores[key]);
    for (i64 key = 0; hidden_from && key < keys; key++) scores[key] = choose(query >= (int32_t)hidden_from[key], SPLAT(MASKED), scores[key]);
}

typedef struct {
    const float *q, *kv;  // a row of `kv` is a key and then its value
    i64 q_stride, kv_stride;
    const i64 *q_offsets, *kv_offsets;
    i64 sequences, longest, width, heads, causal, threads;
    float scale;
    const i64 *hidden_from;  // for each key, where the first half of the heads stop seeing it. Null if they never do
} Attention;

// With `q_grad` null it writes `out`; otherwise `out` is the output's gradient, and it writes the other two.
SHARED int attention(Attention a, float *out, float *q_grad, float *kv_grad) {
    i64 width = a.width, size = width / a.heads;
    int failed = 0;
#pragma omp parallel num_threads(a.threads) reduction(| : failed)
    {
        floats *scratch = calloc(2 * a.longest + 3 * width, sizeof(floats));  // unused lanes must hold plain numbers
        failed = !scratch;
#pragma omp for schedule(static, 1)
        for (i64 sequence = 0; sequence < a.sequences; sequence++) {
            if (!scratch) continue;
            floats *weights = scratch, *weights_grad = weights + a.longest, *q_t = weights_grad + a.longest, *result_t = q_t + width, *out_grad_t = result_t + width;
            i64 start = a.q_offsets[sequence], length = a.q_offsets[sequence + 1] - start;
            i64 all_keys = a.kv_offsets[sequence + 1] - a.kv_offsets[sequence], kv_at = a.kv_offsets[sequence] * a.kv_stride;
            for (i64 key = 0; q_grad && key < all_keys; key++) memset(kv_grad + kv_at + key * a.kv_stride, 0, 2 * width * sizeof(float));
            for (i64 first = 0; first < length; first += LANES) {
                i64 queries = least(LANES, length - first), keys = a.causal ? first + queries : all_keys;
                const float *q = a.q + (start + first) * a.q_stride;
                float *o = out + (start + first) * width;
                transpose((float *)q_t, LANES, q, a.q_stride, queries, width);
                if (q_grad) transpose((float *)out_grad_t, LANES, o, width, queries, width);
                for (i64 column = 0; column < width; column += size) {
                    const float *k = a.kv + kv_at + column, *v = k + width;
                    compare(weights, k, a.kv_stride, q_t + column, keys, size);
                    if (a.causal) hide(weights, keys, first, a.hidden_from && 2 * column < width ? a.hidden_from + start : 0);
                    softmax(weights, keys, 1, a.scale);
                    if (!q_grad) {
                        mix(result_t + column, v, a.kv_stride, weights, keys, size);
                        continue;
                    }
                    compare(weights_grad, v, a.kv_stride, out_grad_t + column, keys, size);
                    floats mean = {0};
                    for (i64 key = 0; key < keys; key++) mean += weights[key] * weights_grad[key];
                    for (i64 key = 0; key < keys; key++) weights_grad[key] = weights[key] * (weights_grad[key] - mean) * a.scale;
                    spread(kv_grad + kv_at + width + column, a.kv_stride, (float *)weights, o + column, width, queries, keys, size);
                    spread(kv_grad + kv_at + column, a.kv_stride, (float *)weights_grad, q + column, a.q_stride, queries, keys, size);
                    mix(result_t + column, k, a.kv_stride, weights_grad, keys, size);
                }
                transpose(q_grad ? q_grad + (start + first) * a.q_stride : o, q_grad ? a.q_stride : width, (float *)result_t, LANES, width, queries);
            }
        }
        free(scratch);
    }
    return failed;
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
    for (i64 first = 0; first < n; first += LANES) softmax((floats *)(weights + first), count, n / LANES, 1 / sqrtf(size));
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
