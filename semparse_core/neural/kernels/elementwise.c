// Dropout, layer norm, rotary positions and exponentials, each in one pass.

typedef struct {
    uint32_t seed, threshold;
    float scale;
} Noise;

INLINE Noise noise_of(double dropout, i64 seed) { return (Noise){seed, dropout * 4294967295.0, 1 / (1 - dropout)}; }

// By hashing each element's number, so that the backward pass redraws the mask instead of storing it.
INLINE float dropout_factor(uint32_t element, Noise noise) {
    uint32_t x = element * 0x9E3779B1u + noise.seed;
    x = (x ^ x >> 16) * 0x85EBCA6Bu;
    x = (x ^ x >> 13) * 0xC2B2AE35u;
    return x >= noise.threshold ? noise.scale : 0;
}

int dropout_mask(float *mask, i64 count, double dropout, i64 seed) {
    Noise noise = noise_of(dropout, seed);
#pragma omp simd
    for (i64 i = 0; i < count; i++) mask[i] = dropout_factor(i, noise);
    return 0;
}

// total = stream + dropout(branch), and normed = layer_norm(total). `moments` is [rows][2]. `stream` may be either output.
SHARED void add_norm(float *total, float *normed, float *moments, const float *stream, const float *branch, const float *gain,
                     const float *shift, i64 rows, i64 width, float epsilon, Noise noise) {
    for (i64 row = 0, at = 0; row < rows; row++, at += width) {
        float sum = 0, squares = 0;
#pragma omp simd reduction(+ : sum)
        for (int i = 0; i < (int)width; i++) sum += total[at + i] = stream[at + i] + branch[at + i] * dropout_factor((uint32_t)at + i, noise);
        float mean = sum / width;
#pragma omp simd reduction(+ : squares)
        for (int i = 0; i < (int)width; i++) squares += (total[at + i] - mean) * (total[at + i] - mean);
        float inverse = 1 / sqrtf(squares / width + epsilon);
        EACH(i, width) normed[at + i] = (total[at + i] - mean) * inverse * gain[i] + shift[i];
        moments[2 * row] = mean, moments[2 * row + 1] = inverse;
    }
}

// Adds to `stream_grad`. `sums` is [3][width], for the gradients of the branch's bias, the gain and the shift.
SHARED void add_norm_backward(float *stream_grad, float *branch_grad, float *sums, const float *normed_grad, const float *total,
                              const float *moments, const float *gain, i64 rows, i64 width, Noise noise) {
    memset(sums, 0, 3 * width * sizeof(float));
    for (i64 row = 0, at = 0; row < rows; row++, at += width) {
        float mean = moments[2 * row], inverse = moments[2 * row + 1], plain = 0, weighted = 0;
#pragma omp simd reduction(+ : plain, weighted)
        for (int i = 0; i < (int)width; i++) {
            float unit = (total[at + i] - mean) * inverse, grad = normed_grad[at + i];
            sums[width + i] += grad * unit, sums[2 * width + i] += grad;
            plain += grad * gain[i], weighted += grad * gain[i] * unit;
        }
        plain /= width, weighted /= width;
        EACH(i, width) {
            float unit = (total[at + i] - mean) * inverse;
            float grad = stream_grad[at + i] += inverse * (normed_grad[at + i] * gain[i] - plain - unit * weighted);
            sums[i] += branch_grad[at + i] = grad * dropout_factor((uint32_t)at + i, noise);
        }
    }
}

SHARED void column_sums(float *sums, const float *x, i64 rows, i64 columns) {
    memset(sums, 0, columns * sizeof(float));
    for (i64 row = 0; row < rows; row++) EACH(i, columns) sums[i] += x[row * columns + i];
}

// Rotates the queries and keys of [rows][3 * width], forwards or back. `rotations` is [rows][width], of cosines and sines.
SHARED void rotate(float *projected, const float *rotations, i64 rows, i64 width, float direction) {
    for (i64 part = 0; part < 2 * rows; part++) {
        float *x = projected + (part / 2 * 3 + part % 2) * width;
        const float *rotation = rotations + part / 2 * width;
        EACH(i, width / 2) {
            float real = x[2 * i], imaginary = x[2 * i + 1], cosine = rotation[2 * i], sine = direction * rotation[2 * i + 1];
            x[2 * i] = real * cosine - imaginary * sine, x[2 * i + 1] = real * sine + imaginary * cosine;
        }
    }
}

// Each row of x becomes exp(x - its largest). `ends` is [rows][2], for that largest and for the row's new sum.
int exponentials(float *x, float *ends, i64 rows, i64 columns) {
    for (i64 row = 0; row < rows; row++, x += columns) {
        i64 whole = columns / LANES * LANES;
        floats rest = SPLAT(MASKED), tops, totals = {0};
        memcpy(&rest, x + whole, (columns - whole) * sizeof(float));
        tops = rest;
        for (i64 i = 0; i < whole; i += LANES) tops = choose(AT(x + i) > tops, AT(x + i), tops);
        float top = MASKED, total = 0;
        for (int i = 0; i < LANES; i++) top = tops[i] > top ? tops[i] : top;
        for (i64 i = 0; i < whole; i += LANES) totals += AT(x + i) = exp_negative(AT(x + i) - top);
        totals += rest = exp_negative(rest - top);
        memcpy(x + whole, &rest, (columns - whole) * sizeof(float));
        for (int i = 0; i < LANES; i++) total += totals[i];
        ends[2 * row] = top, ends[2 * row + 1] = total;
    }
    return 0;
}
