// What the kernels share. Each has a twin in torch, which the tests compare it with.
// Matrices are float32 and row-major, and a `stride` is the distance between rows. An entry returns 1 if out of memory.

#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#if defined(__AVX512F__)
#define LANES 16
#ifndef __clang__
#pragma GCC target("prefer-vector-width=512")
#endif
#elif defined(__AVX__)
#define LANES 8
#else
#define LANES 4
#endif

typedef int64_t i64;
#define VECTOR(type, lanes) type __attribute__((vector_size(4 * (lanes)), aligned(4), may_alias))
typedef VECTOR(float, LANES) floats;
typedef VECTOR(float, 8) eight;
typedef VECTOR(float, 4) four;
typedef VECTOR(int32_t, LANES) ints;
typedef uint32_t __attribute__((may_alias)) bits;

#define AT(pointer) (*(floats *)(pointer))
#define SPLAT(value) ((floats){0} + (value))
#define MASKED -1e30f
#define SHARED __attribute__((noinline)) static  // one copy keeps compiling quick
#define INLINE __attribute__((always_inline)) static inline
#define EACH(i, count) _Pragma("omp simd") for (int i = 0; i < (int)(count); i++)
#define UNROLLED(i, count) _Pragma("GCC unroll 6") for (int i = 0; i < (count); i++)

typedef struct {
    const float *at;
    i64 row, column;  // strides, of which one is 1
} Matrix;

typedef struct {
    i64 bfloat16, threads;
} Mode;

INLINE Matrix as_stored(const float *at, i64 stride) { return (Matrix){at, stride, 1}; }
INLINE Matrix transposed(const float *at, i64 stride) { return (Matrix){at, 1, stride}; }
INLINE Matrix from(Matrix x, i64 row, i64 column) { return (Matrix){x.at + row * x.row + column * x.column, x.row, x.column}; }
INLINE i64 least(i64 a, i64 b) { return a < b ? a : b; }
INLINE i64 whole_vectors(i64 count) { return (count + LANES - 1) / LANES * LANES; }

// The next `count` floats of a buffer. Each part starts on a cache line if the buffer does.
INLINE float *carve(float **next, i64 count) {
    float *part = *next;
    *next += (count + 15) / 16 * 16;
    return part;
}

INLINE float *allocate(i64 count) { return aligned_alloc(64, (count / 16 + 16) * 64); }  // with room to carve

INLINE floats choose(ints condition, floats yes, floats no) { return (floats)((condition & (ints)yes) | (~condition & (ints)no)); }

// exp(x) for x <= 0, to float32 precision: 2^n times a Taylor series in the remainder.
INLINE floats exp_negative(floats x) {
    ints negligible = x < -60.0f;
    x = choose(negligible, SPLAT(0.0f), x);
    ints n = __builtin_convertvector(x * 1.44269504f - 0.5f, ints);
    floats whole = __builtin_convertvector(n, floats);
    floats r = x - whole * 0.693359375f + whole * 2.12194440e-4f;
    floats series = 1 + r * (1 + r * (1 / 2.f + r * (1 / 6.f + r * (1 / 24.f + r * (1 / 120.f + r * (1 / 720.f))))));
    return choose(negligible, SPLAT(0.0f), series * (floats)((n + 127) << 23));
}

#ifdef __clang__
#define MIXED(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define MIXED(a, b, ...) __builtin_shuffle(a, b, (ints){__VA_ARGS__})
#endif

SHARED void transpose(float *to, i64 to_stride, const float *source, i64 stride, i64 rows, i64 columns) {
    i64 row = 0;
#if LANES == 16
    // Four rounds of interleaving transpose a square of 16.
    for (; columns % 16 == 0 && row + 16 <= rows; row += 16)
        for (i64 i = 0; i < columns; i += 16) {
            floats x[16], y[16];
            _Pragma("GCC unroll 16") for (int j = 0; j < 16; j++) x[j] = AT(source + (row + j) * stride + i);
            UNROLLED(round, 4) {
                _Pragma("GCC unroll 8") for (int j = 0; j < 8; j++) {
                    y[2 * j] = MIXED(x[j], x[j + 8], 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
                    y[2 * j + 1] = MIXED(x[j], x[j + 8], 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
                }
                _Pragma("GCC unroll 16") for (int j = 0; j < 16; j++) x[j] = y[j];
            }
            _Pragma("GCC unroll 16") for (int j = 0; j < 16; j++) AT(to + (i + j) * to_stride + row) = x[j];
        }
#elif LANES == 8
    for (; columns % 8 == 0 && row + 8 <= rows; row += 8)
        for (i64 i = 0; i < columns; i += 8) {
            const float *at = source + row * stride + i;
            UNROLLED(half, 2) {  // rows j and j + 4 share a vector, so that no shuffle crosses its middle
                floats x[4];
                UNROLLED(j, 4) {
                    four low = *(four *)(at + j * stride + 4 * half), high = *(four *)(at + (j + 4) * stride + 4 * half);
                    x[j] = (floats){low[0], low[1], low[2], low[3], high[0], high[1], high[2], high[3]};
                }
                floats a = MIXED(x[0], x[1], 0, 8, 1, 9, 4, 12, 5, 13), b = MIXED(x[0], x[1], 2, 10, 3, 11, 6, 14, 7, 15);
                floats c = MIXED(x[2], x[3], 0, 8, 1, 9, 4, 12, 5, 13), d = MIXED(x[2], x[3], 2, 10, 3, 11, 6, 14, 7, 15);
                float *out = to + (i + 4 * half) * to_stride + row;
                AT(out) = MIXED(a, c, 0, 1, 8, 9, 4, 5, 12, 13), AT(out + to_stride) = MIXED(a, c, 2, 3, 10, 11, 6, 7, 14, 15);
                AT(out + 2 * to_stride) = MIXED(b, d, 0, 1, 8, 9, 4, 5, 12, 13), AT(out + 3 * to_stride) = MIXED(b, d, 2, 3, 10, 11, 6, 7, 14, 15);
            }
        }
#endif
    for (; row + 4 <= rows; row += 4) {
        const float *at = source + row * stride;
        i64 i = 0;
        for (; i + 4 <= columns; i += 4) {
            four r0 = *(four *)(at + i), r1 = *(four *)(at + stride + i), r2 = *(four *)(at + 2 * stride + i), r3 = *(four *)(at + 3 * stride + i);
            four low = {r0[0], r1[0], r0[1], r1[1]}, high = {r0[2], r1[2], r0[3], r1[3]};
            four next_low = {r2[0], r3[0], r2[1], r3[1]}, next_high = {r2[2], r3[2], r2[3], r3[3]};
            float *out = to + i * to_stride + row;
            *(four *)out = (four){low[0], low[1], next_low[0], next_low[1]};
            *(four *)(out + to_stride) = (four){low[2], low[3], next_low[2], next_low[3]};
            *(four *)(out + 2 * to_stride) = (four){high[0], high[1], next_high[0], next_high[1]};
            *(four *)(out + 3 * to_stride) = (four){high[2], high[3], next_high[2], next_high[3]};
        }
        for (; i < columns; i++) UNROLLED(j, 4) to[i * to_stride + row + j] = at[j * stride + i];
    }
    for (; row < rows; row++)
        for (i64 i = 0; i < columns; i++) to[i * to_stride + row] = source[row * stride + i];
}
