// Recurrent cells over a graph of states, a wave of independent steps at a time. neural/recurrence.py describes it.

enum { LSTM, GRU, ATTENDING };

typedef struct {
    i64 kind, size, outputs, inputs, sources, first;  // `first` is the row of the states that its first step writes
    const i64 *widths, *reads;                        // [sources], and [steps][sources]
    const float *weight, *bias, *given, *mask;
    float *gathered, *gates, *given_grad;  // the backward pass leaves the gates' gradients in their place
    // For ATTENDING: the words' keys and values, and [steps][2], the words that each step sees.
    const float *keys, *values;
    const i64 *spans;
    float *keys_grad, *values_grad;
} Cell;

typedef struct {
    i64 cell, start, end;
} Wave;

// The sigmoid with a scale of 1, and tanh with 2.
SHARED void squash(float *x, i64 count, float scale) {
    for (i64 i = 0; i < count; i += LANES) {
        floats v = {0};
        if (i + LANES <= count) v = AT(x + i);
        else memcpy(&v, x + i, (count - i) * sizeof(float));
        ints negative = v < 0.0f;
        floats e = exp_negative(choose(negative, v, -v) * scale);
        v = scale * choose(negative, e, SPLAT(1.0f)) / (1 + e) - (scale - 1);
        if (i + LANES <= count) AT(x + i) = v;
        else memcpy(x + i, &v, (count - i) * sizeof(float));
    }
}

SHARED float dot(const float *a, const float *b, i64 count) {
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int i = 0; i < (int)count; i++) sum += a[i] * b[i];
    return sum;
}

SHARED void add_scaled(float *to, const float *x, float scale, i64 count) { EACH(i, count) to[i] += scale * x[i]; }

// Attention's weights over the step's words. The first source is the query.
SHARED i64 word_weights(const Cell *c, i64 step, float *weights) {
    i64 first = c->spans[2 * step], words = c->spans[2 * step + 1] - first, width = c->widths[0];
    float top = MASKED, total = 0;
    for (i64 w = 0; w < words; w++) {
        weights[w] = dot(c->gathered + step * c->inputs, c->keys + (first + w) * width, width);
        if (weights[w] > top) top = weights[w];
    }
    for (i64 w = 0; w < words; w++) total += weights[w] = weights[w] - top < -60 ? 0 : expf(weights[w] - top);
    for (i64 w = 0; w < words; w++) weights[w] /= total;
    return words;
}

SHARED void step_forward(const Cell *c, i64 step, float *state, const float *before, float *spare) {
    i64 n = c->size;
    float *g = c->gates + step * c->outputs;
    const float *given = c->given + step * c->outputs;
    add_scaled(g, given, 1, c->kind == GRU ? 2 * n : c->outputs);
    if (c->kind == LSTM) {
        squash(g, 2 * n, 1), squash(g + 2 * n, n, 2), squash(g + 3 * n, n, 1);
        EACH(i, n) state[i] = g[i] * g[2 * n + i];
        if (c->mask) EACH(i, n) state[i] *= c->mask[step * n + i];
        EACH(i, n) state[n + i] = state[i] += g[n + i] * before[n + i];
        squash(state, n, 2);
        EACH(i, n) state[i] *= g[3 * n + i];
    } else if (c->kind == GRU) {  // the candidate is kept where an LSTM has its cell
        squash(g, 2 * n, 1);
        EACH(i, n) state[n + i] = given[2 * n + i] + g[i] * g[2 * n + i];
        squash(state + n, n, 2);
        EACH(i, n) state[i] = state[n + i] + g[n + i] * (before[i] - state[n + i]);
    } else {
        for (i64 w = 0, words = word_weights(c, step, spare); w < words; w++) add_scaled(g, c->values + (c->spans[2 * step] + w) * n, spare[w], n);
        squash(g, n, 2);
        memcpy(state, g, n * sizeof(float));
    }
}

SHARED void step_backward(const Cell *c, i64 step, const float *state, const float *grad, const float *before, float *before_grad, float *spare) {
    i64 n = c->size;
    float *g = c->gates + step * c->outputs;
    if (c->kind == LSTM) {
        float *squashed = memcpy(spare, state + n, n * sizeof(float)), *mask = spare + n;
        squash(squashed, n, 2);
        if (c->mask) mask = (float *)c->mask + step * n;
        else EACH(i, n) mask[i] = 1;
        EACH(i, n) {
            float in = g[i], forget = g[n + i], new = g[2 * n + i], out = g[3 * n + i];
            float cell_grad = grad[n + i] + grad[i] * out * (1 - squashed[i] * squashed[i]);
            g[i] = cell_grad * mask[i] * new * in * (1 - in);
            g[n + i] = cell_grad * before[n + i] * forget * (1 - forget);
            g[2 * n + i] = cell_grad * mask[i] * in * (1 - new * new);
            g[3 * n + i] = grad[i] * squashed[i] * out * (1 - out);
            before_grad[n + i] += cell_grad * forget;
        }
    } else if (c->kind == GRU) {
        float *given_grad = c->given_grad + step * c->outputs;
        EACH(i, n) {
            float reset = g[i], update = g[n + i], new = state[n + i], new_grad = grad[i] * (1 - update) * (1 - new * new);
            given_grad[i] = g[i] = new_grad * g[2 * n + i] * reset * (1 - reset);
            given_grad[n + i] = g[n + i] = grad[i] * (before[i] - new) * update * (1 - update);
            given_grad[2 * n + i] = new_grad, g[2 * n + i] = new_grad * reset;
            before_grad[i] += grad[i] * update;
        }
    } else {
        EACH(i, n) g[i] = grad[i] * (1 - state[i] * state[i]);
        i64 words = word_weights(c, step, spare), first = c->spans[2 * step], width = c->widths[0];
        float *weights_grad = spare + words;
        for (i64 w = 0; w < words; w++) weights_grad[w] = dot(g, c->values + (first + w) * n, n);
        float mean = dot(spare, weights_grad, words);
        for (i64 w = 0; w < words; w++) {
            float score_grad = spare[w] * (weights_grad[w] - mean);
            add_scaled(c->values_grad + (first + w) * n, g, spare[w], n);
            add_scaled(c->keys_grad + (first + w) * width, before, score_grad, width);
            add_scaled(before_grad, c->keys + (first + w) * width, score_grad, width);
        }
    }
}

// Forwards if `grads` is null. Otherwise it holds the states' gradients, and is added to.
// `spare` has room for two of any wave's gates or inputs, and for twice the words that any step sees.
int recur(const Cell *cells, i64 cell_count, const Wave *waves, i64 wave_count, float *states, float *grads, i64 stride, float *spare, const Mode *mode) {
    Packed weights[cell_count];
    int failed = 0;
    for (i64 i = 0; i < cell_count; i++) {
        const Cell *c = cells + i;
        weights[i] = grads ? packed(as_stored(c->weight, c->inputs), c->outputs, c->inputs, *mode)
                           : packed(transposed(c->weight, c->inputs), c->inputs, c->outputs, *mode);
        failed |= !weights[i].panels;
    }
    for (i64 number = 0; number < wave_count && !failed; number++) {
        Wave wave = waves[grads ? wave_count - 1 - number : number];
        const Cell *c = cells + wave.cell;
        i64 steps = wave.end - wave.start;
        const i64 *reads = c->reads + wave.start * c->sources;
        float *gates = c->gates + wave.start * c->outputs, *gathered = c->gathered + wave.start * c->inputs, *at = grads ? spare : gathered;
        if (grads) {
            for (i64 step = wave.start; step < wave.end; step++) {
                i64 own = (c->first + step) * stride, before = c->reads[step * c->sources] * stride;
                step_backward(c, step, states + own, grads + own, states + before, grads + before, spare);
            }
            times_packed(spare, as_stored(gates, c->outputs), weights[wave.cell], steps, c->outputs, c->inputs, (Ends){0}, spare + steps * c->inputs);
            for (i64 i = 0; i < steps * c->sources; at += c->widths[i++ % c->sources]) add_scaled(grads + reads[i] * stride, at, 1, c->widths[i % c->sources]);
        } else {
            for (i64 i = 0; i < steps * c->sources; at += c->widths[i++ % c->sources]) memcpy(at, states + reads[i] * stride, c->widths[i % c->sources] * sizeof(float));
            times_packed(gates, as_stored(gathered, c->inputs), weights[wave.cell], steps, c->inputs, c->outputs, (Ends){c->bias}, spare);
            for (i64 step = wave.start; step < wave.end; step++)
                step_forward(c, step, states + (c->first + step) * stride, states + c->reads[step * c->sources] * stride, spare);
        }
    }
    for (i64 i = 0; i < cell_count; i++) free(weights[i].panels);
    return failed;
}
