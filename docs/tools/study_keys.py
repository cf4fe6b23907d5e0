"""Prints docs/study-keys.md. The keys, their values and their defaults come from the schema: run `make docs`."""

import json
from pathlib import Path
from typing import Literal, get_args, get_origin

from ruamel.yaml import YAML

from orchestrator.study.schema import FinalSettings, Resources, SearchSettings, Sections
from semparse_core import TrialConfig
from semparse_core.base.config import DecodingConfig, TrainingConfig
from semparse_core.data.own_data_config import OwnData
from semparse_core.families.contract import FAMILIES

TEXT = YAML(typ="safe").load(Path(__file__).with_name("study_keys.yaml"))
BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
KINDS = {"integer": "whole number", "number": "number", "boolean": "switch", "string": "text", "array": "list"}


def rows(prefix, *configs):
    """Return the values and the defaults of each key that any of these classes has."""
    rows_by_key = {}
    for config in configs:
        schemas = config.model_json_schema()["properties"]
        for name, field in config.model_fields.items():
            if config is not Sections or name in ("metrics", "train_fraction"):
                row = rows_by_key.setdefault(prefix + (field.alias or name), {"values": set(), "defaults": set()})
                row["values"].add(values_of(field.annotation, schemas[field.alias or name]))
                row["defaults"].add(
                    "" if field.is_required() else as_code(field.get_default(call_default_factory=True))
                )
    return rows_by_key


def values_of(annotation, schema):
    if get_origin(annotation) is Literal:
        return ", ".join(f"`{value}`" for value in get_args(annotation))
    schema = schema.get("anyOf", [schema])[0]
    bounds = ", ".join(f"{sign} {schema[name]:g}" for name, sign in BOUNDS.items() if name in schema)
    return f"{KINDS.get(schema.get('type'), 'list or mapping')} {bounds}".strip()


def as_code(default):
    return "" if default in (None, [], {}) else f"`{default if isinstance(default, str) else json.dumps(default)}`"


def table(title, rows_by_key):
    lines = [f"## {title}", "", *([TEXT["notes"][title], ""] if title in TEXT["notes"] else [])]
    lines += ["| Key | Values | Default | Meaning |", "|---|---|---|---|"]
    for key, row in rows_by_key.items():
        meaning = TEXT["meanings"].get(f"{title}: {key}") or TEXT["meanings"][key]
        default = next(iter(row["defaults"])) if len(row["defaults"]) == 1 else "by family"
        lines.append(f"| `{key}` | {min(row['values']) if key != 'model.family' else 'text'} | {default} | {meaning} |")
    return "\n".join(lines)


def page():
    def model_keys(*families):
        return {
            key: row for key, row in rows("model.", *map(FAMILIES.__getitem__, families)).items() if key not in shared
        }

    shared, symbolic = ("model.family", "model.rerankers", "model.start_from"), FAMILIES["zc07"]
    default = rows("model.", type(TrialConfig().model))
    sections = {
        "Every family": {key: default[key] for key in shared},
        "The Transformer": model_keys("transformer"),
        "Pretrained models": model_keys("pretrained"),
        "Prompted models": model_keys("prompted") | rows("decoding.", FAMILIES["prompted"].decoding_class),
        "The recurrent baselines": model_keys("bi_gru", "seq2seq", "seq2tree", "coarse_to_fine", "asn"),
        "Training a neural family": rows("training.", TrainingConfig),
        "Decoding with a neural family": rows("decoding.", DecodingConfig),
        "ZC07 and TISP": rows("training.", symbolic.training_class) | rows("decoding.", symbolic.decoding_class),
        "The search": rows("search.", SearchSettings) | rows("", Sections),
        "The final stage": rows("final.", FinalSettings),
        "Resources": rows("resources.", Resources),
        "A data set of your own": rows("", OwnData),
    }
    every = {key: row for rows_by_key in reversed(sections.values()) for key, row in rows_by_key.items()}
    unused = {key.rpartition(": ")[2] for key in TEXT["meanings"]} - every.keys()
    assert not unused, f"these are no keys any more: {unused}"
    first = table("The keys that most studies need", {key: every[key] for key in TEXT["first"]})
    return "\n\n".join([TEXT["introduction"].strip(), first, *map(table, sections, sections.values())])


if __name__ == "__main__":
    print(page())
