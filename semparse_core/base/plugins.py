"""Loads plug-ins, and packs them for other machines. Importing a plug-in registers what it adds."""

import hashlib
import importlib
import json
import logging
import re
import sys
import traceback
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

from semparse_core.base.errors import InputError

ENTRY_POINT_GROUP = "orch.plugins"
_FILE_MODULE_PREFIX = "orch_plugin_"  # so that a file called tokenize.py shadows nothing
_MOST_PACKED_BYTES = 10 * 2**20  # a larger package must be installed wherever it runs

_LIST = "plugins.json"
_QUOTED_NAME = re.compile(r"""["']([^"'\n]+)(?=["'])""")
_warn_once = cache(logging.getLogger(__name__).warning)
_loaded_as: dict[str, tuple[str, Path]] = {}  # each plug-in's spec and folder, by its top-level module
_sources: dict[str, bytes] = {}  # of the files among them, as they were run


@dataclass(frozen=True)
class Plugin:
    """A packed plug-in. Once its files are written into a folder, `load_plugin(spec, folder)` loads it."""

    spec: str  # FILE.py, MODULE or MODULE:FUNCTION
    files: Mapping[str, bytes]
    folder: Path  # from which it was loaded here

    @property
    def digest(self) -> str:
        return hashlib.sha256(repr((self.spec, sorted(self.files.items()))).encode()).hexdigest()[:16]


def load_plugin(spec: str, folder: Path) -> str:
    """Import a plug-in, and return its module's name.

    A file's path starts from `folder`. A module that is not installed is looked for there too.
    """
    try:
        return _load_file(folder / Path(spec).expanduser()) if spec.endswith(".py") else _load_module(spec, folder)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"The plug-in {spec} could not be loaded: {_describe_with_line(error)}. Mend it.") from error


@contextmanager
def plugin_errors(module: str) -> Iterator[None]:
    """Turn an exception from the code of this module's plug-in into an InputError that names the line."""
    package = module.partition(".")[0]
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        places = [
            f"{Path(frame.f_code.co_filename).name}, line {line}"
            for frame, line in traceback.walk_tb(error.__traceback__)
            if frame.f_globals.get("__name__", "").partition(".")[0] == package
        ]
        where = places[-1] if places else f"The plug-in {plugin_spec(module)}"
        raise InputError(f"{where}: {type(error).__name__}: {str(error).rstrip('.')}. Mend it.") from error


@cache
def load_installed_plugins() -> None:
    for entry in metadata.entry_points(group=ENTRY_POINT_GROUP):
        load_plugin(entry.value, Path(sys.prefix))


def is_built_in(module: str) -> bool:
    return module.partition(".")[0] == "semparse_core"


def plugin_spec(module: str) -> str:
    """Return the name that users give to the plug-in that this module belongs to."""
    return _spec_and_folder(module)[0]


def packed_plugins(modules: Iterable[str]) -> list[Plugin]:
    """Pack the plug-ins that these modules belong to, each once."""
    by_place = {_spec_and_folder(module): module for module in modules if not is_built_in(module)}
    return [Plugin(spec, _files(module.partition(".")[0], spec), folder) for (spec, folder), module in by_place.items()]


def listed_plugin_files(plugins: Sequence[Plugin]) -> dict[str, bytes]:
    """Return the files, by name, of a folder from which `load_listed_plugins` loads these plug-ins."""
    files = {name: content for plugin in plugins for name, content in plugin.files.items()}
    return {**files, _LIST: json.dumps([plugin.spec for plugin in plugins]).encode()}


def load_listed_plugins(folder: Path) -> None:
    for spec in json.loads((folder / _LIST).read_text()):
        load_plugin(spec, folder)


def _spec_and_folder(module: str) -> tuple[str, Path]:
    """Return how a module's plug-in was loaded. A module that a script has simply imported counts as one too."""
    return _loaded_as.get(module.partition(".")[0], (module, Path.cwd()))


def _load_file(path: Path) -> str:
    if not path.is_file():
        raise InputError(f"There is no plug-in file {path}. Check its name.")
    name, source = _FILE_MODULE_PREFIX + path.stem.replace(".", "_"), path.read_bytes()
    if _sources.get(name) != source:  # a notebook sees its edits
        found = spec_from_file_location(name, path)
        assert found is not None
        _sources.pop(name, None)
        module = sys.modules[name] = module_from_spec(found)
        exec(compile(source, path, "exec"), vars(module))  # the loader would leave a __pycache__ beside the study
        _sources[name] = source
    _loaded_as[name] = (path.name, path.parent)
    return name


def _load_module(spec: str, folder: Path) -> str:
    name, _, function = spec.partition(":")
    top = name.partition(".")[0]
    if ((folder / top).is_dir() or (folder / f"{top}.py").is_file()) and str(folder) not in sys.path:
        sys.path.append(str(folder))
    try:
        module = importlib.import_module(name)
    except ModuleNotFoundError as error:
        if error.name != top:
            raise
        raise InputError(f"There is no plug-in module '{name}'. Install it, or name a file, as in {name}.py.") from None
    if function:
        getattr(module, function)()
    _loaded_as[top] = (spec, folder)
    return name


def _files(top: str, spec: str) -> dict[str, bytes]:
    """Return the files of the plug-in with this top-level module, or none if it is installed and too large."""
    if top in _sources:
        return {spec: _sources[top]}
    if top == "__main__":
        raise InputError(
            "A family or metric that a script or notebook defines cannot reach the workers. "
            "Save it in a file, and list that under `plugins`."
        )
    module = sys.modules[top]
    root = Path(next(iter(module.__path__)) if hasattr(module, "__path__") else str(module.__file__))
    paths = _package_files(root)
    if (size := sum(path.stat().st_size for path in paths)) > _MOST_PACKED_BYTES:
        too_large = f"The plug-in {spec} is {size / 2**20:.0f} MiB, and orch carries at most {_MOST_PACKED_BYTES >> 20}"
        if top not in metadata.packages_distributions():
            raise InputError(f"{too_large}. Give its data as the data set's `resources`, or install it with pip.")
        _warn_once(f"{too_large}, so it must be installed on every node and wherever its models are served.")
        return {}
    return {path.relative_to(root.parent).as_posix(): path.read_bytes() for path in paths}


def _package_files(root: Path) -> list[Path]:
    """Return a package's code, and the files and folders that its code names in a string. Hidden files never count."""
    parts_by_file = {}
    for path in (root, *root.rglob("*")):
        parts = path.relative_to(root.parent).parts
        if path.is_file() and not any(part.startswith((".", "__pycache__")) for part in parts):
            parts_by_file[path] = parts

    named = set()
    for path in parts_by_file:
        if path.suffix == ".py":
            for text in _QUOTED_NAME.findall(path.read_text(errors="replace")):
                named.update(text.split("/"))
    return [
        path
        for path, parts in parts_by_file.items()
        if path.suffix in (".py", ".so") or not named.isdisjoint(parts[1:])
    ]


def _describe_with_line(error: BaseException) -> str:
    """Describe an error in a plug-in, with the file and line where its import failed."""
    if isinstance(error, SyntaxError):
        return f"{error.filename}, line {error.lineno}: {error.msg}"
    frames = traceback.extract_tb(error.__traceback__)
    at_top_level = [frame for frame in frames if frame.name == "<module>"] or frames
    return f"{at_top_level[0].filename}, line {at_top_level[0].lineno}: {type(error).__name__}: {error}"
