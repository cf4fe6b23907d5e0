"""`orch study init`: writes a study file for a data file."""

import os
import re
import shlex
import unicodedata
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from orchestrator.cli.data_options import SPLITS, id_options, own_data, reading_options, tool_options
from semparse_core.base.errors import InputError, Unavailable
from semparse_core.corpora.catalogue import CORPORA

if TYPE_CHECKING:
    from semparse_core.families.transformer.config import TransformerConfig


@click.command()
@click.argument("data_file")
@click.option("--dev", metavar="FILE", help="A dev file; DATA_FILE is then the training part.")
@click.option("--test", metavar="FILE", help="A test file; DATA_FILE is then the training part.")
@click.option(
    "--split",
    type=SPLITS,
    help="How to divide DATA_FILE or, where the parts are given, how test differs from train.  "
    "[default: question, or database for a folder of them]",
)
@click.option(
    "--database",
    metavar="FILE|URL|FOLDER",
    help="The database that the queries run on: a SQLite or DuckDB file, a SQLAlchemy URL, "
    "or a folder with a SQLite file for each db_id.",
)
@click.option(
    "--start-from",
    metavar="MODEL",
    help="A parser that was trained on a folder of other databases, to fine-tune on yours. It needs --database.",
)
@click.option(
    "--encoder/--no-encoder",
    default=None,
    help="Whether to read the questions with a pretrained encoder, which is a download of 90 MB.  "
    "[default: where it helps and can be had]",
)
@tool_options
@id_options
@reading_options
@click.option(
    "--output",
    "-o",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="The study file to write.  [default: DATA_FILE's name with .yaml, in this folder]",
)
def init(data_file: str, output: Path | None, start_from: str | None, encoder: bool | None, **options: Any) -> None:
    """Write a study file with a recipe that suits your data, and print its path."""
    from orchestrator.cli.study_template import study_text
    from orchestrator.cluster.capacity import local_capacity
    from orchestrator.report.reading import about_tools, as_read
    from orchestrator.study.calls_recipe import CallsRecipe
    from orchestrator.study.recipe import DataProfile, Recipe
    from orchestrator.study.schema_recipe import FineTuningRecipe, SchemaRecipe
    from semparse_core.base.addresses import Address
    from semparse_core.data.database_locations import dialect_at, is_url, password_variable
    from semparse_core.data.examples import pairs
    from semparse_core.data.file_sets import has_parts
    from semparse_core.data.own_data import load_own_data
    from semparse_core.evaluation.gold_check import check_gold, require_fitting_database
    from semparse_core.logic.languages import JSON
    from semparse_core.sql.folder import sqlite_files
    from semparse_core.tools.gold_check import checked_tools
    from semparse_core.transforms.child_order import with_learned_order

    parent = _parent(start_from, options["database"], encoder) if start_from else None
    if not (options["dev"] or options["test"] or options["ids"] or has_parts(Path(data_file))):
        has_many = (
            options["database"] and not is_url(options["database"]) and len(sqlite_files(Path(options["database"]))) > 1
        )
        options["split"] = options["split"] or ("database" if has_many else "question")
    config = own_data(_dataset_name(Path(data_file)), data_file, **options)
    output = output or Path(f"{config.name}.yaml")
    dataset = load_own_data(config)
    if config.language is None:
        dataset = replace(dataset, language=with_learned_order(pairs(dataset.train), dataset.language))
    tools = checked_tools(config.tools, dataset)

    relative_paths = {field: _relative(Path(path), output.parent) for field, path in config.paths().items()}
    plugins = [_relative(Path(spec), output.parent) if spec.endswith(".py") else spec for spec in options["plugins"]]
    gold = check_gold(dataset, config.database) if config.database else None
    if gold:
        require_fitting_database(gold, dataset)
    profile = DataProfile.of(dataset)
    cores, about_encoder = int(local_capacity().head.cpus), ""
    if start_from and parent:
        name = _relative(Path(start_from), output.parent) if Path(start_from).exists() else start_from
        recipe: Recipe = FineTuningRecipe(profile, has_database=True, cores=cores, start_from=name, parent=parent)
    else:
        has_encoder, about_encoder = _encoder_choice(encoder, profile.gains_by_encoder)
        kind = SchemaRecipe if gold and profile.has_many_databases else Recipe
        kind = CallsRecipe if dataset.language == JSON else kind
        recipe = kind(profile, has_database=gold is not None, cores=cores, has_encoder=has_encoder)
    entry = config.with_paths(relative_paths).model_copy(update={"language": dataset.language})
    url = Address(str(config.database)) if is_url(config.database) else None
    if url:
        entry = entry.model_copy(update={"database": str(url)})  # without any password
    is_sqlite = config.database is not None and dialect_at(config.database) == "sqlite"
    _write_new(output, study_text(entry, plugins, recipe, is_sqlite))

    sizes = ", ".join(f"{len(table):,} {part}" for part, table in dataset.parts().items())
    click.echo(output)
    click.echo(as_read(dataset, is_stated=bool(config.language or config.tools)), err=True)
    if dataset.language == JSON:
        click.echo(about_tools(dataset, tools), err=True)
    if gold:
        click.echo(gold, err=True)
    if url and url.has_password:
        click.echo(f"The password is not in {output}. Set {password_variable(str(url))} to it.", err=True)
    if about_encoder:
        click.echo(about_encoder, err=True)
    click.echo(f"Examples: {sizes}. Next: orch study run {shlex.quote(str(output))}", err=True)


def _parent(model: str, database: str | None, encoder: bool | None) -> "TransformerConfig":
    """Return the settings of the model that --start-from names, or raise InputError if it cannot be fine-tuned here."""
    from orchestrator.api.models import ModelFinder
    from orchestrator.workspace import Workspace
    from semparse_core.families.transformer.config import TransformerConfig

    if database is None:
        raise InputError("--start-from fine-tunes a parser on your database. Name that with --database.")
    with ModelFinder(Workspace.from_environment()) as finder:
        parent = finder.stored(model).config.model
    if not isinstance(parent, TransformerConfig) or not parent.reads_schema:
        raise InputError(
            f"{model} does not read the schema, so it knows nothing of other databases. Start from a model that was "
            "trained on a folder of them. To go on training any other model, set model.start_from in its study file."
        )
    if encoder is not None and encoder != bool(parent.encoder):
        option = "--encoder" if encoder else "--no-encoder"
        raise InputError(f"A fine-tuned parser has an encoder only if its parent has. Leave out {option}.")
    return parent


def _encoder_choice(is_asked_for: bool | None, helps: bool) -> tuple[bool, str]:
    """Return whether the recipe is to have the pretrained encoder, and what to tell the user about that."""
    if is_asked_for is not None or not helps:
        return bool(is_asked_for), ""
    if remedy := _encoder_remedy():
        gain = "A pretrained encoder adds 2 to 10 points of accuracy on data like this, and most with few examples."
        return False, f"{gain} {remedy} Then write the study file again."
    return True, "The recipe has a pretrained encoder, which is a download of 90 MB. To go without, add --no-encoder."


def _encoder_remedy() -> str | None:
    """Return what the user must do before the encoder can be loaded here, or None if it can be."""
    if find_spec("transformers") is None:
        return 'To have it, run this in the project\'s folder: pip install ".[pretrained]".'
    from orchestrator.study.recipe import ENCODER
    from semparse_core.families.hub.access import current_revision

    try:
        current_revision("model.encoder", ENCODER)
    except (InputError, Unavailable):
        return f"To have it, let this machine reach Hugging Face, which did not give {ENCODER}."
    return None


def _dataset_name(data_file: Path) -> str:
    # Letters lose their accents, since the name also becomes a study's, a folder's and a model's.
    letters = unicodedata.normalize("NFKD", data_file.stem).encode("ascii", "ignore").decode()
    name = re.sub(r"[^\w-]+", "_", letters).strip("_-")[:50] or "data"
    return f"my_{name}" if name in CORPORA else name


def _relative(path: Path, folder: Path) -> str:
    # Folders are resolved because `..` in a linked folder leads out of the link's target.
    relative = Path(os.path.relpath(path.parent.resolve() / path.name, folder.resolve())).as_posix()
    return f"./{relative}" if relative.startswith("~") else relative


def _write_new(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        cause = "it exists already" if path.exists() else error.strerror
        raise InputError(f"Did not write {path}: {cause}. Choose another file with --output.") from None
