"""Fetches a pretrained T5, and stores a fine-tuned one whole, so that loading it needs no model hub."""

import json
from typing import Any

import torch
import transformers

from semparse_core.base.config import TrainingConfig
from semparse_core.base.content import Content
from semparse_core.data.codec import END
from semparse_core.data.notation import learn_notation
from semparse_core.data.training_set import TrainingSet
from semparse_core.families.contract import ReadFile, Task
from semparse_core.families.hub.loading import fetching
from semparse_core.families.sequence import CODEC, SequenceLearner, SequenceParser
from semparse_core.families.t5.codec import SubwordCodec
from semparse_core.families.t5.config import T5Config
from semparse_core.families.t5.network import T5
from semparse_core.families.warm_start import parent_of, stored_codec, with_parent_weights
from semparse_core.neural.network import Network

_SHAPE = "t5.json"
# Only these are stored and read: other settings of `transformers` can name code to fetch.
_SHAPE_KEYS = (
    *("vocab_size", "d_model", "d_kv", "d_ff", "num_layers", "num_decoder_layers", "num_heads", "feed_forward_proj"),
    *("relative_attention_num_buckets", "relative_attention_max_distance", "layer_norm_epsilon"),
    "scale_decoder_outputs",
)


class T5Learner(SequenceLearner):
    network: T5

    def save(self) -> dict[str, Content]:
        model = self.network.model
        shape = {key: getattr(model.config, key) for key in _SHAPE_KEYS}
        shape["own_output"] = model.lm_head.weight is not model.shared.weight
        return {**super().save(), _SHAPE: json.dumps(shape).encode()}


def start_learning(config: T5Config, task: Task, training: TrainingConfig, seed: int, device: str) -> T5Learner:
    data = TrainingSet(task.examples, task.language, training)
    model, tokeniser = _fetch(config)
    parent = parent_of(config, task)
    notation = learn_notation(data.examples, task.language)
    codec = SubwordCodec.learn(tokeniser, data.examples, notation, stored_codec(parent)["added"] if parent else ())

    def build() -> Network:
        return with_parent_weights(T5(_extended(model, codec)), parent)

    return T5Learner(build, codec, None, data, training, seed, device)


def load(read_file: ReadFile, device: str) -> SequenceParser:
    shape = json.loads(read_file(_SHAPE))

    def build() -> T5:
        model = transformers.T5ForConditionalGeneration(
            transformers.T5Config(**{key: shape[key] for key in _SHAPE_KEYS[:-1]})
        )
        model.config.scale_decoder_outputs = shape["scale_decoder_outputs"]
        if shape["own_output"]:
            model.lm_head.weight = torch.nn.Parameter(model.shared.weight.clone())
        return T5(model)

    return SequenceParser.load(build, SubwordCodec.from_json(json.loads(read_file(CODEC))), None, read_file, device)


def _fetch(config: T5Config) -> tuple[Any, str]:
    with fetching("model.pretrained", config.pretrained):
        tokeniser = transformers.T5Tokenizer.from_pretrained(config.pretrained)
        model, loading = transformers.T5ForConditionalGeneration.from_pretrained(
            config.pretrained,
            use_safetensors=True,
            dtype=torch.float32,
            dropout_rate=config.dropout,
            output_loading_info=True,
        )
        if loading["missing_keys"] or tokeniser.eos_token_id != END:
            raise ValueError("it is another kind of model")
    return model, tokeniser.backend_tokenizer.to_str()


@torch.no_grad()
def _extended(model: Any, codec: SubwordCodec) -> Any:
    """Each added token starts as the mean of its pieces, with noise to part those that the tokeniser confuses."""
    tables = {id(one): one for one in (model.shared.weight, model.lm_head.weight)}
    for table in tables.values():
        rows = [table[codec.pieces(token) or [END]].mean(dim=0, keepdim=True) for token in codec.added]
        noisy = [row + 0.1 * row.std() * torch.randn_like(row) for row in rows]
        table.data = torch.cat([table[: len(codec.target_tokens) - len(rows)], *noisy])
    model.config.vocab_size = len(codec.target_tokens)
    return model
