"""The part of a workspace's migration that needs the user's data, and so happens at a launch."""

from orchestrator.store.definition import Definition
from orchestrator.store.search import Search
from orchestrator.study.inputs import Inputs
from semparse_core.data.examples import Example, forms, from_table
from semparse_core.transforms.markers import as_anonymised


def as_the_search_began(inputs: Inputs, definition: Definition) -> Inputs:
    """Flag the examples as anonymised where a search of the first release took them to be.

    That release had no key `anonymised`, and went by whether the training forms held markers.
    """
    if definition.data.anonymised is not None or inputs.lexicon is None:
        return inputs
    has_markers = any(map(inputs.lexicon.has_markers, forms(inputs.dataset.train)))
    return inputs.as_anonymised() if has_markers else inputs


def current_table(search: Search, table: str, inputs: Inputs) -> list[Example] | None:
    """Return a staged table's examples with their flag, if it is from a release that did not flag each one."""
    if not inputs.anonymised:
        return None
    examples = from_table(search.folder.read_table(table))
    return as_anonymised(examples) if any(example.entities is None for example in examples) else None
