"""Checkpoints of formats 1 to 4, as format 5. It happens in memory, and what is stored stays as it is."""

import json
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from pydantic import TypeAdapter

from semparse_core.base.content import Content, whole
from semparse_core.data.resource_names import DATABASE
from semparse_core.parsing.manifest import FORMAT_VERSION, Manifest, NeededPlugin
from semparse_core.parsing.migrations import t5
from semparse_core.parsing.migrations.settings import current_config
from semparse_core.parsing.ranking import Ranking
from semparse_core.parsing.rerankers import networks
from semparse_core.sql.sqlite_files import SQLITE_MARK, without_rows

Files = dict[str, Callable[[], Content]]  # what reads each file, by its name
_CODEC, _WEIGHTS = "codec.json", "weights.safetensors"
# What format 3 took for a weight that it had not fitted.
_UNFITTED_WEIGHTS = {
    "question": 0.3,
    "right to left": 0.4,
    "symbols explained": 0.6,
    "words explained": 0.5,
    "brevity": -0.6,
    "names kept": 0.4,
    "names not made up": 0.3,
}


def current_checkpoint(
    stored: Mapping[str, Any], names: Callable[[], list[str]], readers: Callable[[Manifest], Files]
) -> tuple[Manifest, Files]:
    """`names` lists the files beside the manifest, and `readers` reads those that one names."""
    if stored["format_version"] < 4:
        manifest = _unlisted_manifest(stored, names())
        return manifest, _current_files(manifest, readers(manifest))
    config = current_config(stored["config"]) if stored["format_version"] == 4 else stored["config"]
    manifest = Manifest.model_validate({**stored, "format_version": FORMAT_VERSION, "config": config})
    return manifest, readers(manifest)


def _unlisted_manifest(stored: Mapping[str, Any], names: list[str]) -> Manifest:
    """`names` are the files beside it. No format before 4 lists them, or has their checksums."""
    config, language, plugins = (
        current_config(stored["config"]),
        stored.get("language", "lambda"),
        stored.get("plugins", {}),
    )
    ranking = current_ranking(stored.get("judge")) or {"weights": {}}
    if config["model"].get("rerankers"):
        ranking["weights"] = _UNFITTED_WEIGHTS | ranking["weights"]
    manifest = Manifest(
        config=config,
        language=language,
        anonymiser=stored["anonymiser"],
        has_context=stored.get("has_context", False),
        context_is_question=stored.get("has_context", False),
        known_words=stored.get("known_words", []),
        ranking=TypeAdapter(Ranking).validate_python(ranking),
        plugins=[
            NeededPlugin(kind="language" if name == language else "family", name=name, spec=spec)
            for name, spec in plugins.items()
        ],
        packages=stored.get("packages", ["transformers"] if stored["config"]["model"]["family"] == "t5" else []),
        members=stored.get("members") or 1,
    )
    has_a_network = stored["format_version"] == 1  # as all of its families had
    needed = [prefix + name for prefix in manifest.member_prefixes for name in (_CODEC, _WEIGHTS) if has_a_network]
    manifest.files = dict.fromkeys([*names, *needed])
    return manifest


def current_ranking(judge: Mapping[str, Any] | None) -> dict[str, Any] | None:
    if not judge:
        return None
    calibration = judge["calibration"] and {
        "weights": judge["calibration"],
        "beta": judge.get("reshaping") or [1, 1, 0],
    }
    return {"weights": judge["weights"], "calibration": calibration}


def _current_files(manifest: Manifest, stored: Files) -> Files:
    files = dict(stored)
    for prefix in manifest.member_prefixes:
        _move_rerankers(manifest, files, prefix)
    for name in [name for name in files if name.endswith(_CODEC)]:
        shape = (
            files.pop(name.removesuffix(_CODEC) + t5.SHAPE, None)
            if name.removesuffix(_CODEC) + _WEIGHTS in files
            else None
        )
        files[name] = partial(_current_codec, files[name], shape)
    if DATABASE in files:
        files[DATABASE] = partial(_without_rows, files[DATABASE])
    return files


def _move_rerankers(manifest: Manifest, files: Files, prefix: str) -> None:
    """Each reranker's files now start with its own name."""
    model = manifest.config["model"]
    if not model.get("rerankers"):
        return
    agreement = files.pop(f"{prefix}agreement.json", None)
    for reranker in model["rerankers"]:
        if reranker in ("matching", "coverage") and agreement:
            files[f"{prefix}{reranker}.agreement.json"] = agreement
        elif reranker in ("question", "right_to_left"):
            settings = {"model": model | networks.LEFT_OUT, "language": manifest.language}
            files[f"{prefix}{reranker}.{networks.SETTINGS}"] = partial(str.encode, json.dumps(settings))
    for name in [name for name in files if name.startswith(f"{prefix}right-to-left.")]:
        files[name.replace("right-to-left.", "right_to_left.")] = files.pop(name)


def _current_codec(read: Callable[[], Content], read_t5_shape: Callable[[], Content] | None) -> bytes:
    content = whole(read())
    codec = json.loads(content)
    if not isinstance(codec, dict) or "spelling" not in codec:  # a plug-in's own file of that name
        return content
    if read_t5_shape:
        codec = t5.as_piece_codec(codec, json.loads(whole(read_t5_shape())))
    if "aliases" in codec:
        codec = {"escapes": False, "question_aliases": {}, **codec}
    return json.dumps({"copy_case": "typed", **codec}).encode()


def _without_rows(read: Callable[[], Content]) -> bytes:
    content = whole(read())
    return without_rows(content) if content.startswith(SQLITE_MARK) else content
