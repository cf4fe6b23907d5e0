// All the blocks of a Transformer's encoder or decoder in one call: forwards, backwards, or one step of decoding.

enum { SELF, CROSS, FEED };

typedef struct {
    i64 kind, projected, mixed;
    const float *into, *into_bias, *out, *out_bias, *gain, *shift, *source, *source_bias;  // the last two for CROSS
} Sublayer;

typedef struct {
    const Sublayer *sublayers;
    i64 count, width, heads, pre_norm, causal;
    double epsilon, dropout;
    i64 seed;
    Mode mode;
    i64 rows, source_rows, sequences, longest;
    const i64 *offsets, *source_offsets, *hidden_from;
    const float *rotations, *memory;
    // For decoding. Each address is that of one token's keys and values, for block after block.
    float *const *form, *const *question;  // [rows][length], of which the last is written now; [rows][longest]
    const i64 *question_lengths;
    i64 length;
} Pass;

typedef struct {
    float *total, *normed, *moments, *projected, *mixed, *keys_values, *end;
} Saved;

SHARED Saved saved_at(float *next, const Pass *p, const Sublayer *s) {
    Saved saved;
    saved.total = carve(&next, p->rows * p->width), saved.normed = carve(&next, p->rows * p->width), saved.moments = carve(&next, 2 * p->rows);
    saved.projected = carve(&next, p->rows * s->projected);
    saved.mixed = s->kind == FEED ? saved.projected : carve(&next, p->rows * s->mixed);
    saved.keys_values = s->kind == CROSS ? carve(&next, 2 * p->source_rows * p->width) : saved.projected + p->width;
    saved.end = next;
    return saved;
}

// How many floats `saved` needs: for all sublayers if they are kept for the backward pass, else for the largest.
i64 blocks_saved_size(const Pass *p, i64 keep) {
    static float origin;
    i64 total = 0;
    for (i64 i = 0; i < p->count; i++) {
        i64 size = saved_at(&origin, p, p->sublayers + i).end - &origin;
        total = keep ? total + size : size > total ? size : total;
    }
    return total;
}

SHARED Attention attention_of(const Pass *p, const Sublayer *s, Saved saved) {
    int self = s->kind == SELF;
    return (Attention){saved.projected, saved.keys_values, s->projected, (2 + self) * p->width, p->offsets, self ? p->offsets : p->source_offsets,
                       p->sequences, p->longest, p->width, p->heads, self && p->causal, p->mode.threads, 1 / sqrtf(p->width / p->heads),
                       p->hidden_from};
}

SHARED int attend_to_cache(const Pass *p, const Sublayer *s, Saved saved, i64 block) {
    i64 width = p->width, offset = 2 * block * width;
    float *weights = calloc((p->length + p->longest) * whole_vectors(p->heads), sizeof(float));
    for (i64 row = 0; weights && row < p->rows; row++) {
        float *query = saved.projected + row * s->projected, *const *form = p->form + row * p->length;
        if (s->kind == SELF) memcpy(form[p->length - 1] + offset, query + width, 2 * width * sizeof(float));
        attend(saved.mixed + row * width, query, s->kind == SELF ? form : p->question + row * p->longest, offset,
               s->kind == SELF ? p->length : p->question_lengths[row], width, p->heads, weights);
    }
    free(weights);
    return !weights;
}

INLINE int linear(float *out, i64 stride, const float *x, const float *weight, const float *bias, i64 rows, i64 inputs, i64 outputs, int relu, Mode mode) {
    return product(out, stride, as_stored(x, inputs), transposed(weight, inputs), rows, inputs, outputs, (Ends){bias, 0, 0, relu}, mode);
}

// The question's keys and values for decoding, as [source_rows][blocks][2 * width].
int blocks_read(const Pass *p, float *out) {
    int failed = 0;
    for (i64 i = 0, width = p->width; i < p->count; i++) {
        const Sublayer *s = p->sublayers + i;
        if (s->kind == CROSS) failed |= linear(out + i / 3 * 2 * width, p->count / 3 * 2 * width, p->memory, s->source, s->source_bias, p->source_rows, width, 2 * width, 0, p->mode);
    }
    return failed;
}

int blocks_forward(const Pass *p, const float *stream, const float *normed, float *out, float *next, i64 keep) {
    i64 rows = p->rows, width = p->width;
    int failed = 0;
    for (i64 i = 0; i < p->count; i++) {
        const Sublayer *s = p->sublayers + i;
        Saved saved = saved_at(next, p, s);
        failed |= linear(saved.projected, s->projected, normed, s->into, s->into_bias, rows, width, s->projected, s->kind == FEED, p->mode);
        if (s->kind == SELF && p->rotations) rotate(saved.projected, p->rotations, rows, width, 1);
        if (s->kind == CROSS && !p->form) failed |= linear(saved.keys_values, 2 * width, p->memory, s->source, s->source_bias, p->source_rows, width, 2 * width, 0, p->mode);
        if (s->kind != FEED) failed |= p->form ? attend_to_cache(p, s, saved, i / 3) : attention(attention_of(p, s, saved), saved.mixed, 0, 0);
        failed |= linear(out, width, saved.mixed, s->out, s->out_bias, rows, s->mixed, width, 0, p->mode);
        add_norm(saved.total, saved.normed, saved.moments, stream, out, s->gain, s->shift, rows, width, p->epsilon, noise_of(p->dropout, p->seed + i * 0x632BE5ABu));
        normed = saved.normed, stream = p->pre_norm ? saved.total : normed;
        if (keep) next = saved.end;
    }
    memcpy(out, normed, rows * width * sizeof(float));
    return failed;
}

// Of a linear layer's weight and then, unless it is known, of its bias.
INLINE int parameter_grads(float *grads, const float *out_grad, const float *x, i64 rows, i64 inputs, i64 outputs, int with_bias, Mode mode) {
    if (with_bias) column_sums(grads + outputs * inputs, out_grad, rows, outputs);
    return product(grads, inputs, transposed(out_grad, outputs), as_stored(x, inputs), outputs, rows, inputs, (Ends){0}, mode);
}

// `normed_grad` comes as the output's gradient, and the other two as zeros. `grads` is the end of the parameters' gradients,
// which lie in the order of `Sublayer`.
int blocks_backward(const Pass *p, const float *first_normed, float *next, float *stream_grad, float *normed_grad, float *memory_grad, float *grads) {
    i64 rows = p->rows, width = p->width, widest = 0;
    Saved saved[p->count];
    for (i64 i = 0; i < p->count; next = saved[i++].end) {
        saved[i] = saved_at(next, p, p->sublayers + i);
        if (p->sublayers[i].projected > widest) widest = p->sublayers[i].projected;
    }
    float *scratch = next = allocate(rows * (2 * width + widest) + 2 * p->source_rows * width);
    float *branch_grad = carve(&next, rows * width), *mixed_grad = carve(&next, rows * width), *projected_grad = carve(&next, rows * widest), *kv_grad = next;
    int failed = !scratch;
    for (i64 i = p->count - 1; i >= 0 && !failed; i--) {
        const Sublayer *s = p->sublayers + i;
        float *source_grads = grads -= s->kind == CROSS ? 2 * width * (width + 1) : 0;
        float *out_grads = grads -= width * (s->mixed + 3), *into_grads = grads -= s->projected * (width + 1);
        add_norm_backward(stream_grad, branch_grad, out_grads + width * s->mixed, normed_grad, saved[i].total, saved[i].moments, s->gain, rows, width,
                          noise_of(p->dropout, p->seed + i * 0x632BE5ABu));
        failed |= parameter_grads(out_grads, branch_grad, saved[i].mixed, rows, s->mixed, width, 0, p->mode);
        failed |= product(s->kind == FEED ? projected_grad : mixed_grad, s->mixed, as_stored(branch_grad, width), as_stored(s->out, s->mixed), rows, width, s->mixed,
                (Ends){.gate = s->kind == FEED ? saved[i].mixed : 0}, p->mode);
        if (s->kind != FEED) failed |= attention(attention_of(p, s, saved[i]), mixed_grad, projected_grad, s->kind == SELF ? projected_grad + width : kv_grad);
        if (s->kind == SELF && p->rotations) rotate(projected_grad, p->rotations, rows, width, -1);
        if (s->kind == CROSS) {
            failed |= parameter_grads(source_grads, kv_grad, p->memory, p->source_rows, width, 2 * width, 1, p->mode);
            failed |= product(memory_grad, width, as_stored(kv_grad, 2 * width), as_stored(s->source, width), p->source_rows, 2 * width, width, (Ends){memory_grad, width}, p->mode);
        }
        failed |= parameter_grads(into_grads, projected_grad, i ? saved[i - 1].normed : first_normed, rows, width, s->projected, 1, p->mode);
        // Post-norm, the stream is the normed one, so both gradients go there.
        failed |= product(normed_grad, width, as_stored(projected_grad, s->projected), as_stored(s->into, width), rows, s->projected, width,
                (Ends){p->pre_norm ? 0 : stream_grad, width}, p->mode);
        if (!p->pre_norm) memset(stream_grad, 0, rows * width * sizeof(float));
    }
    free(scratch);
    return failed;
}
