// Runs every kernel on seeded numbers and writes all the results, for processors that torch cannot be run on here.

#include <stdio.h>

#include "kernels.c"

enum { WIDTH = 40, ROWS = 37, WORDS = 23, HIDDEN = 72 };

static float *numbers(i64 count) {
    static uint32_t state = 1;
    float *values = malloc(count * sizeof(float));
    for (i64 i = 0; i < count; i++) values[i] = ((state = state * 1664525 + 1013904223) >> 16) / 131072.0f - 0.25f;
    return values;
}

static float *zeros(i64 count) { return calloc(count, sizeof(float)); }
static void show(const float *values, i64 count) { fwrite(values, sizeof(float), count, stdout); }

static void transformer(int pre_norm) {
    Sublayer sublayers[3];
    i64 parameters = 2 * WIDTH * (WIDTH + 1), offsets[] = {0, 19, ROWS}, source_offsets[] = {0, 5, WORDS};
    for (int kind = 0; kind < 3; kind++) {
        i64 projected = kind == SELF ? 3 * WIDTH : kind == CROSS ? WIDTH : HIDDEN, mixed = kind == FEED ? HIDDEN : WIDTH;
        float *all = numbers(8 * 8192);
        sublayers[kind] = (Sublayer){kind, projected, mixed, all, all + 8192, all + 16384, all + 24576, all + 32768, all + 40960, all + 49152, all + 57344};
        parameters += projected * (WIDTH + 1) + WIDTH * (mixed + 3);
    }
    i64 hidden_from[ROWS];
    for (int row = 0; row < ROWS; row++) hidden_from[row] = row % 19 + 1 + row % 5;
    Pass pass = {sublayers, 3, WIDTH, 4, pre_norm, 1, 1e-5, 0.1, 7, {0, 1}, ROWS, WORDS, 2, 19, offsets, source_offsets, hidden_from};
    pass.rotations = numbers(ROWS * WIDTH), pass.memory = numbers(WORDS * WIDTH);
    float *stream = numbers(ROWS * WIDTH), *out_grad = numbers(ROWS * WIDTH), *out = zeros(ROWS * WIDTH), *room = zeros(blocks_saved_size(&pass, 1));
    float *stream_grad = zeros(ROWS * WIDTH), *memory_grad = zeros(WORDS * WIDTH), *grads = zeros(parameters);
    blocks_forward(&pass, stream, stream, out, room, 1);
    blocks_backward(&pass, stream, room, stream_grad, out_grad, memory_grad, grads + parameters);
    show(out, ROWS * WIDTH), show(stream_grad, ROWS * WIDTH), show(out_grad, ROWS * WIDTH), show(memory_grad, WORDS * WIDTH), show(grads, parameters);

    float *read = zeros(WORDS * 2 * WIDTH), *form[] = {numbers(2 * WIDTH), zeros(2 * WIDTH)}, *question[] = {read, read + 2 * WIDTH};
    blocks_read(&pass, read);
    pass.rows = 1, pass.longest = pass.length = 2, pass.form = form, pass.question = question, pass.question_lengths = (i64[]){2};
    blocks_forward(&pass, stream, stream, out, room, 0);
    show(out, WIDTH);
}

static void log_sum_exp(void) {
    float *logits = numbers(3 * 143), *ends = zeros(3 * 2);
    exponentials(logits, ends, 3, 143);
    show(logits, 3 * 143), show(ends, 3 * 2);
}

int main(void) {
    transformer(0), transformer(1);
    log_sum_exp();
    return 0;
}
