"""Beam search beside `generate` and CTranslate2, on the same trained weights."""

import statistics
from functools import partial
from itertools import chain
from statistics import fmean

import torch

from semparse_core import Task
from semparse_core.base.config import DecodingConfig
from semparse_core.base.storage import Folder
from semparse_core.data.codec import UNKNOWN
from semparse_core.data.examples import pairs, questions
from semparse_core.data.notation import form_items
from semparse_core.evaluation.matching import is_same_tree
from semparse_core.families.sequence import SequenceParser
from semparse_core.testing import saved_files
from tests.benchmarks.measuring import SCRATCH, corpus, medians_in_turns, seconds, shape

EPOCHS = {"geo_query_split": 25, "atis": 4}  # enough for forms of the right length and shape
_BEAM, _BATCH, _MAX_LENGTH = 5, 64, 120


def trained(name):
    """Trained once and kept, since it takes longer than the measurements."""
    config = shape(128, learning_rate=1e-3, max_epochs=EPOCHS[name])
    folder = Folder.at(SCRATCH / name)
    if folder.read_if_present("weights.safetensors") is None:
        learner = config.model.learner(Task(pairs(corpus(name).train)), config.training, 0, "cpu")
        for _ in range(EPOCHS[name]):
            learner.train_epoch()
        for file, content in saved_files(learner).items():
            folder.write(file, content)
    parser = config.model.load(folder.read, "cpu")
    # CTranslate2 bars the unknown token before its softmax and the others after, which would part near ties.
    parser.network.output.bias.data[UNKNOWN] = -1e4
    return config, parser, parser.network.state_dict()


def decoder(who, config, parser, weights):
    """A function from questions to forms."""
    if who.startswith("ours"):
        # `generate` goes on until it has a full beam of finished forms, and CTranslate2 until the best has ended.
        n_best, decoding = _BEAM if who == "ours-5-best" else 1, DecodingConfig(beam_size=_BEAM, max_length=_MAX_LENGTH)
        return lambda texts: [found[0].form for found in parser.parse(texts, decoding, n_best)]
    if who == "transformers":
        from tests.benchmarks.marian import marian_decoder as make
    else:
        from tests.benchmarks.translator import ctranslate2_decoder as make
    decode, codec = make(config, parser.codec, weights, _BEAM, _MAX_LENGTH), parser.codec

    def parse(texts):
        encoded = [codec.encode_question(text) for text in texts]
        with torch.inference_mode():
            return [codec.decode_form(ids, question) for ids, question in zip(decode(encoded), encoded, strict=True)]

    return parse


def test_set(name):
    return sorted(pairs(corpus(name).test), key=lambda pair: len(pair[0].split()))


def decode_all(parse, name):
    texts = [question for question, _ in test_set(name)]
    return [form for start in range(0, len(texts), _BATCH) for form in parse(texts[start : start + _BATCH])]


def one_at_a_time(parsers, texts):
    """Each one's median seconds for a question."""
    assert len({tuple(parse([text])[0] for text in texts) for parse in parsers.values()}) == 1
    rounds = [[[seconds(partial(parse, [text])) for text in texts] for parse in parsers.values()] for _ in range(3)]
    return {
        who: statistics.median(chain(*times)) for who, times in zip(parsers, zip(*rounds, strict=True), strict=True)
    }


def grammar_cost(name, config, parser):
    notation = parser.codec.notation
    grammar = notation.grammar([form_items(notation, *example) for example in pairs(corpus(name).train)])
    both = (SequenceParser(parser.network, parser.codec, one, "cpu") for one in (grammar, None))
    with_it, without = medians_in_turns([partial(decode_all, decoder("ours", config, one, {}), name) for one in both])
    return with_it / without


def run():
    ratios = {"decode_vs_transformers": [], "decode_vs_ctranslate2": [], "one_question_vs_ctranslate2": []}
    for name in EPOCHS:
        model = trained(name)
        parsers = {who: decoder(who, *model) for who in ("ours-5-best", "transformers", "ours", "ctranslate2")}
        outputs = {who: decode_all(parse, name) for who, parse in parsers.items()}
        for who, output in outputs.items():
            different = sum(theirs != ours for theirs, ours in zip(output, outputs["ours"], strict=True))
            assert not different, f"{who} differs from ours on {different} questions of {name}"
        accuracy = fmean(
            is_same_tree(gold, form, "lambda") for (_, gold), form in zip(test_set(name), outputs["ours"], strict=True)
        )
        times = dict(
            zip(
                parsers, medians_in_turns([partial(decode_all, parse, name) for parse in parsers.values()]), strict=True
            )
        )
        ratios["decode_vs_transformers"].append(times["transformers"] / times["ours-5-best"])
        ratios["decode_vs_ctranslate2"].append(times["ctranslate2"] / times["ours"])
        print(
            f"decode {name} ({len(outputs['ours'])} equal outputs, {accuracy:.0%} right): "
            + ", ".join(f"{who} {time:.2f} s" for who, time in times.items())
        )
        latencies = one_at_a_time(parsers, questions(corpus(name).test)[:41])
        ratios["one_question_vs_ctranslate2"].append(latencies["ctranslate2"] / latencies["ours"])
        print(f"one question of {name}: " + ", ".join(f"{who} {1000 * time:.1f} ms" for who, time in latencies.items()))
        print(f"decode {name} with the grammar: {grammar_cost(name, *model[:2]):.2f} times the time without")
    return {name: min(values) for name, values in ratios.items()}
