"""Every built-in family, in each of its variations, at a size that trains in moments."""

from semparse_core.families.pretrained.family import PretrainedFamily
from tests.support.tiny_models import write_tiny_model, write_tiny_t5
from tests.support.toy import toy_config, toy_recurrent

VARIATIONS = {
    "post-norm": toy_config({"norm": "post"}),
    "copying": toy_config({"copy": True, "word_dropout": 0.1}, {"max_epochs": 50}),
    "fixed-shapes": toy_config({"copy": True, "copy_spans": True, "phrases": 5}, {"execution": "graphed"}),
    "every-option": toy_config(
        {"copy": True, "positions": "relative", "grammar": True},
        {"recombine_words": 0.5, "consistency": 0.2},
    ),
    "trees-muon": toy_config({"tree_positions": True, "tree_attention": True}, {"optimiser": "muon"}),
    "pretrained-seq2seq": None,
    "pretrained-causal": None,
    "pretrained-encoder": None,
    **{family: toy_recurrent(family) for family in ("bi_gru", "seq2seq", "seq2tree", "coarse_to_fine", "asn")},
    "asn-supervised": toy_recurrent("asn", supervised_attention=True, sibling_feeding=True),
    "seq2tree-siblings": toy_recurrent("seq2tree", sibling_feeding=True, cell_dropout=0.05, state_dropout=0.05),
    "coarse_to_fine-as-published": toy_recurrent("coarse_to_fine", parent_feeding="output", token_dropout=0.1),
}


def variation(name, folder):
    if VARIATIONS[name]:
        return VARIATIONS[name]
    if name == "pretrained-encoder":
        return toy_config({"copy": True, "encoder": write_tiny_model(folder, "bert")})
    if name == "pretrained-seq2seq":
        model = PretrainedFamily(pretrained=write_tiny_t5(folder, own_output=True), grammar=True, dropout=0.02)
    else:
        model = PretrainedFamily(pretrained=write_tiny_model(folder, "gpt2"))
    return toy_config(training={"learning_rate": 1e-2, "max_epochs": 50}).model_copy(update={"model": model})
