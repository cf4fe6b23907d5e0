"""Reads a checkpoint of formats 1 to 5 as format 6. This happens in memory, and what is stored stays as it is."""

import json
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from semparse_core.base.content import Content, whole
from semparse_core.data.resource_names import DATABASE
from semparse_core.parsing.manifest import FORMAT_VERSION, Manifest, NeededPlugin, SavedTransform
from semparse_core.parsing.migrations import t5
from semparse_core.parsing.migrations.context import CONTEXT_IN_QUESTION
from semparse_core.parsing.migrations.settings import current_config
from semparse_core.parsing.rerankers import networks
from semparse_core.sql.sqlite_files import SQLITE_MARK, without_rows

Files = dict[str, Callable[[], Content]]  # what reads each file, by its name
_CODEC, _WEIGHTS = "codec.json", "weights.safetensors"
_NETWORK_RERANKERS = ("question", "right_to_left")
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
    stored: Mapping[str, Any], list_files: Callable[[], list[str]], readers: Callable[[Manifest], Files]
) -> tuple[Manifest, Files]:
    """Return a stored manifest and its files in the present format.

    `list_files` names the files beside the manifest, and `readers` gives a reader for each file that a manifest lists.
    """
    version, fields = stored["format_version"], dict(stored)
    if version == FORMAT_VERSION:
        manifest = Manifest.model_validate(fields)
        return manifest, readers(manifest)
    if version < 4:
        fields = _fields_of_format_4(stored)
    fields |= {
        "format_version": FORMAT_VERSION,
        "config": current_config(stored["config"]),
        "transforms": _transforms(fields),
    }
    manifest = Manifest.model_validate(fields)
    if version < 4:
        manifest.files = _unlisted_files(manifest, list_files(), version)
        files = _files_of_format_4(manifest, readers(manifest))
    else:
        files = readers(manifest)
    return manifest, _with_current_reranker_settings(manifest, files)


def _transforms(fields: Mapping[str, Any]) -> list[SavedTransform]:
    """List the transforms, each of which had its own fields in the manifest until format 5."""
    states: dict[str, dict[str, Any]] = {}
    if fields["context_is_question"]:
        states[CONTEXT_IN_QUESTION] = {}
    if fields.get("describes"):
        states["description"] = {"linker": fields["linker"]}
    elif fields.get("linker"):
        states["markers"] = {"linker": fields["linker"]}
    elif fields["anonymiser"]:
        states["markers"] = {"lexicon": fields["anonymiser"], "language": fields["language"]}
    if fields.get("aliases"):
        states["sql_aliases"] = {"style": fields["aliases"]}
    if fields.get("positions"):
        states["positions"] = fields["positions"]
    return [SavedTransform(name=name, state=state) for name, state in states.items()]


def _fields_of_format_4(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Fill in what a manifest of formats 1 to 3 lacks, apart from its config and its list of files."""
    language = stored.get("language", "lambda")
    ranking = current_ranking(stored.get("judge")) or {"weights": {}}
    if current_config(stored["config"])["model"].get("rerankers"):
        ranking["weights"] = _UNFITTED_WEIGHTS | ranking["weights"]
    return {
        "language": language,
        "anonymiser": stored["anonymiser"],
        "has_context": stored.get("has_context", False),
        "context_is_question": stored.get("has_context", False),
        "known_words": stored.get("known_words", []),
        "ranking": ranking,
        "plugins": [
            NeededPlugin(kind="language" if name == language else "family", name=name, spec=spec)
            for name, spec in stored.get("plugins", {}).items()
        ],
        "packages": stored.get("packages", ["transformers"] if stored["config"]["model"]["family"] == "t5" else []),
        "members": stored.get("members") or 1,
    }


def _unlisted_files(manifest: Manifest, present: list[str], version: int) -> dict[str, str | None]:
    """List the files of a checkpoint from before format 4, which has no checksums."""
    names = list(present)
    if version == 1:  # all of its families had a network, so we can tell when one of these is missing
        names += [prefix + name for prefix in manifest.member_prefixes for name in (_CODEC, _WEIGHTS)]
    return dict.fromkeys(names)


def _with_current_reranker_settings(manifest: Manifest, stored: Files) -> Files:
    """Migrate the settings that each network reranker stores of its own Transformer."""
    files = dict(stored)
    for prefix in manifest.member_prefixes:
        for reranker in _NETWORK_RERANKERS:
            name = f"{prefix}{reranker}.{networks.SETTINGS}"
            if name in files:
                files[name] = partial(_current_reranker_settings, files[name])
    return files


def _current_reranker_settings(read: Callable[[], Content]) -> bytes:
    settings = json.loads(whole(read()))
    return json.dumps(settings | current_config({"model": settings["model"]})).encode()


def current_ranking(judge: Mapping[str, Any] | None) -> dict[str, Any] | None:
    """Return the fields of a `Ranking`, from the `judge` that format 3 stored in its place."""
    if not judge:
        return None
    calibration = None
    if judge["calibration"]:
        calibration = {"weights": judge["calibration"], "beta": judge.get("reshaping") or [1, 1, 0]}
    return {"weights": judge["weights"], "calibration": calibration}


def _files_of_format_4(manifest: Manifest, stored: Files) -> Files:
    """Rename and convert the files of formats 1 to 3."""
    files = dict(stored)
    for prefix in manifest.member_prefixes:
        _move_rerankers(manifest, files, prefix)
    for name in [name for name in files if name.endswith(_CODEC)]:
        prefix = name.removesuffix(_CODEC)
        shape = files.pop(prefix + t5.SHAPE, None) if prefix + _WEIGHTS in files else None
        files[name] = partial(_current_codec, files[name], shape)
    if DATABASE in files:
        files[DATABASE] = partial(_without_rows, files[DATABASE])
    return files


def _move_rerankers(manifest: Manifest, files: Files, prefix: str) -> None:
    """Rename each reranker's files to start with its own name."""
    model = manifest.config["model"]
    if not model.get("rerankers"):
        return
    agreement = files.pop(f"{prefix}agreement.json", None)
    for reranker in model["rerankers"]:
        if reranker in ("matching", "coverage") and agreement:
            files[f"{prefix}{reranker}.agreement.json"] = agreement
        elif reranker in _NETWORK_RERANKERS:
            settings = {"model": model | networks.LEFT_OUT, "language": manifest.language}
            files[f"{prefix}{reranker}.{networks.SETTINGS}"] = partial(str.encode, json.dumps(settings))
    for name in [name for name in files if name.startswith(f"{prefix}right-to-left.")]:
        files[name.replace("right-to-left.", "right_to_left.")] = files.pop(name)


def _current_codec(read: Callable[[], Content], read_t5_shape: Callable[[], Content] | None) -> bytes:
    """Add the fields that a vocabulary of formats 1 to 3 lacks."""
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
