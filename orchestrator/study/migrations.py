"""Reads the settings of an earlier study file with the meaning that they had.

Versions 1 to 3 have other names for some keys, and keys that have since been removed. Where they name no family, they
mean the paper's Transformer.

A file need not state its version. One that sets any key of `model` was written against the paper's Transformer, so it
is read as version 3. Any other is read as the present version, though it may still use the former keys. A file
that extends a built-in study is always of the present version.
"""

from collections.abc import Iterable

from orchestrator.study.settings import SPACE, Layer, Setting, laid_over
from orchestrator.study.source import EXTENDS, StudyFile
from semparse_core.base.errors import InputError
from semparse_core.parsing.migrations.settings import former_defaults, is_removed, lost_settings, with_current_keys
from semparse_core.parsing.trial_config import DEFAULT_FAMILY

STUDY_FILE_VERSION = 4
NEW_NAMES = {"search.start_from": "search.settings_from"}
_REMOVED_TOP_LEVEL_KEYS = ("former_profiles",)


class Migration:
    """The migration of one study file. It leaves a file of the present version as it is."""

    def __init__(self, file: StudyFile) -> None:
        self._origin = file.where("version")
        self._version = file.content.get("version", STUDY_FILE_VERSION if EXTENDS in file.content else None)
        if self._version not in (None, *range(1, STUDY_FILE_VERSION + 1)):
            raise InputError(
                f"{self._origin}: this orch reads study files up to version {STUDY_FILE_VERSION}. Upgrade it."
            )
        if EXTENDS in file.content and self._version != STUDY_FILE_VERSION:
            raise InputError(f"{self._origin}: `{EXTENDS}` needs `version: {STUDY_FILE_VERSION}`. Write that.")
        self.ignored_keys = () if self._version == STUDY_FILE_VERSION else _REMOVED_TOP_LEVEL_KEYS

    def means_papers_transformer(self, file_sets_model: bool) -> bool:
        """Return whether a search of this file that names no family trains the paper's Transformer."""
        return self._version != STUDY_FILE_VERSION and (self._version is not None or file_sets_model)

    def merged(self, layers: Iterable[Layer], file_sets_model: bool) -> tuple[Layer, list[str]]:
        """Lay the file's layers for one search over each other. Return the result, and a warning for each lost key."""
        if self._version == STUDY_FILE_VERSION:
            return laid_over(*layers), []
        layer = laid_over(*map(_with_present_names, layers))
        fixed = {key: setting.value for key, setting in layer.items() if not key.startswith(SPACE)}
        space = {key.removeprefix(SPACE): setting.value for key, setting in layer.items() if key.startswith(SPACE)}

        origins = {key.removeprefix(SPACE): setting.origin for key, setting in layer.items()}
        warnings = [f"{origins[key]}: {warning}" for key, warning in lost_settings(fixed, space).items()]
        layer = {key: setting for key, setting in layer.items() if not is_removed(key.removeprefix(SPACE), fixed)}

        if self.means_papers_transformer(file_sets_model):
            layer.setdefault("model.family", Setting(DEFAULT_FAMILY, self._origin))
            for key, value in former_defaults(fixed, space).items():
                if value is not None:  # the file's own n_best stays, since the command line may widen the beam
                    layer[key] = Setting(value, self._origin)
        return layer, warnings


def _with_present_names(layer: Layer) -> Layer:
    return {NEW_NAMES.get(key, key): setting for key, setting in with_current_keys(layer).items()}
