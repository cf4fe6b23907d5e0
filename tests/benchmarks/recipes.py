"""Training speed on what users run: tree attention, a large vocabulary with copying, and the recurrent families."""

import copy
import random
from dataclasses import replace

import torch
from torch.nn import functional
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from semparse_core.data.codec import END, UNKNOWN, Codec
from semparse_core.families.transformer.with_kernels import KernelTransformer
from semparse_core.neural.batching import pack_batch
from semparse_core.neural.trainer import Trainer
from semparse_core.parsing.trial_config import TrialConfig
from tests.benchmarks.measuring import BATCH_SIZE, medians_in_turns, shape
from tests.benchmarks.training import TRIAL_EPOCHS, check_equal_losses, our_epoch, workload

CPU = torch.device("cpu")
_WORDS, _ROUNDS = 20_000, 7


def with_model(config, **changes):
    return config.model_copy(update={"model": config.model.model_copy(update=changes)})


def encoded(codec, batch):
    return [(codec.encode_question(question), codec.encode_form(form)) for question, form in batch]


def check_against_torch(config, codec, batch):
    """In float64 a network uses no kernel."""
    network, packed = KernelTransformer(config.model, codec).eval(), pack_batch(encoded(codec, batch), CPU)
    ours, plain = (one.loss(packed, 0.1).double() for one in (network, copy.deepcopy(network).double()))
    torch.testing.assert_close(ours, plain, rtol=1e-4, atol=0)


def tree_attention():
    ratios = []
    for name in TRIAL_EPOCHS:
        plain = with_model(shape(64), heads=4, feed_forward_ratio=2, norm="pre", copies=True)
        with_trees, (codec, batches) = with_model(plain, tree_attention=True), workload(name)
        check_against_torch(with_trees, codec, batches[0][:8])
        without, with_it = medians_in_turns([our_epoch(one, codec, batches) for one in (plain, with_trees)], _ROUNDS)
        ratios.append(without / with_it)
        print(f"tree attention {name}: {with_it / without:.2f} times the time of a plain epoch")
    return min(ratios)


def large_vocabulary():
    """Generated pairs, in which a third of a form's tokens are words of its question."""
    from tests.benchmarks.marian import marian_epoch

    generator, words = random.Random(0), [f"w{number}" for number in range(_WORDS)]

    def pair():
        said = generator.sample(words, 12)
        return " ".join(said), " ".join(generator.choice(said if place % 3 == 0 else words) for place in range(30))

    batches = [[pair() for _ in range(BATCH_SIZE)] for _ in range(2)]
    codec, ratios = replace(workload("geo_query_split")[0], source_words=words, target_tokens=words), []
    for width in (64, 256):
        config = shape(width)
        check_equal_losses(width, codec, batches[0][:4])
        check_against_torch(copying := with_model(config, copies=True), codec, batches[0][:4])
        ours, peer = medians_in_turns([our_epoch(copying, codec, batches), marian_epoch(config, codec, batches)], 5)
        ratios.append(peer / ours)
        each = 1000 / (2 * BATCH_SIZE)
        print(f"{_WORDS:,} words, width {width}: ours {each * ours:.1f} ms a pair, transformers {each * peer:.1f} ms")
    return min(ratios)


def torch_cells_loss(network, config, tensors, smoothing):
    """The same network with the same weights, on padded batches and `nn.LSTM` or `nn.GRU`."""
    (ids, lengths, previous, gold), encoder = tensors, network.encoder

    def dropped(rows, rate):
        return functional.dropout(rows, rate, network.training)

    embedded = dropped(encoder.embedding[0](ids), config.dropout)
    words, state = encoder.layer(pack_padded_sequence(embedded, lengths, batch_first=True, enforce_sorted=False))
    words = pad_packed_sequence(words, batch_first=True)[0]
    state = state if isinstance(state, tuple) else torch.cat(list(state), dim=1)[None]
    hidden = network.decoder(dropped(network.embedding[0](previous), config.decoder_dropout), state)[0]
    is_padding = torch.arange(ids.shape[1]) >= lengths[:, None]
    context = (hidden @ words.transpose(1, 2)).masked_fill(is_padding[:, None], -1e9).softmax(dim=2) @ words
    mix, output = network.readout.layers.values()
    logits = output(dropped(mix(torch.cat([hidden, context], dim=2)).tanh(), config.dropout))
    known = logits[:, :, UNKNOWN + 1 :].flatten(0, 1)
    return functional.cross_entropy(
        known, gold.flatten() - 1, ignore_index=-101, label_smoothing=smoothing, reduction="sum"
    )


def padded_batch(network, codec: Codec, batch):
    from tests.benchmarks.marian import padded

    step = 1 if network.encoder.layer.bidirectional else -1
    questions, forms = zip(*((question.ids[::step], form) for question, form in encoded(codec, batch)), strict=True)
    previous = padded([[END, *form[:-1]] for form in forms], UNKNOWN)
    return padded(questions, UNKNOWN), torch.tensor(list(map(len, questions))), previous, padded(forms, -100)


def torch_cells_epoch(network, config, training, codec, batches):
    prepared, parameters = (
        [padded_batch(network, codec, batch) for batch in batches],
        list(network.train().parameters()),
    )
    if training.optimiser == "rmsprop":
        optimiser = torch.optim.RMSprop(parameters, training.learning_rate, alpha=0.95, foreach=True)
    else:
        optimiser = torch.optim.AdamW(parameters, training.learning_rate, fused=True)

    def epoch():
        for tensors in prepared:
            (torch_cells_loss(network, config, tensors, training.label_smoothing) / BATCH_SIZE).backward()
            torch.nn.utils.clip_grad_norm_(parameters, training.clip_norm, foreach=True)
            optimiser.step()
            optimiser.zero_grad()

    return epoch


def recurrent():
    ratios = []
    for family, name in ((family, name) for family in ("seq2seq", "bi_gru") for name in TRIAL_EPOCHS):
        config = TrialConfig.model_validate({"model": {"family": family}, "training": {"batch_size": BATCH_SIZE}})
        (codec, batches), training = workload(name), config.training
        network = config.model.network(codec).eval()
        theirs = torch_cells_loss(network, config.model, padded_batch(network, codec, batches[0]), 0.1)
        torch.testing.assert_close(
            network.loss(pack_batch(encoded(codec, batches[0]), CPU), 0.1), theirs, rtol=1e-4, atol=0
        )
        peer_epoch = torch_cells_epoch(copy.deepcopy(network), config.model, training, codec, batches)
        trainer = Trainer(network, [one for batch in batches for one in encoded(codec, batch)], training, CPU)
        ours, peer = medians_in_turns([trainer.train_epoch, peer_epoch], _ROUNDS)
        ratios.append(peer / ours)
        print(f"{family} {name}, {config.model.hidden} units: {peer / ours:.2f} times as fast as on torch's cells")
    return min(ratios)


def run():
    return {
        "tree_attention_vs_plain": tree_attention(),
        "large_vocabulary_vs_transformers": large_vocabulary(),
        "recurrent_vs_torch": recurrent(),
    }
