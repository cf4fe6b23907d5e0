import json
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
import safetensors.torch
import torch

from orchestrator import InputError, open_study
from orchestrator.execution.worker import run_job
from semparse_core import load_parser
from semparse_core.base.content import whole
from semparse_core.base.storage import Folder
from semparse_core.parsing.checkpoint import StoredCheckpoint
from tests.support.scripted import NO_TRIALS, drain, launch
from tests.support.studies import TOY_STUDY, write_toy_study
from tests.support.toy import EXAMPLES, SAMPLE_CHECKPOINT, write_tsv

ONE_RUN = (*NO_TRIALS, "final.seeds=1")
NEW_WORDS = [(f"is the {animal} teal", f"( colour {animal} teal )") for animal in ("cat", "dog", "yak")]


@pytest.fixture(scope="module")
def trained_parent(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(write_toy_study(tmp_path_factory.mktemp("parent")).parent)
        drain(launch(*ONE_RUN, "training.max_epochs=30"), run_job)
        return champion("toy")


@pytest.fixture
def parent(workspace, trained_parent):
    write_tsv(Path("child.tsv"), [*NEW_WORDS, *EXAMPLES[1:7]])
    Path("child.yaml").write_text(TOY_STUDY.replace("train.tsv", "child.tsv") + "model.start_from: parent\n")
    return shutil.copytree(trained_parent, Path("parent"))


def champion(study):
    return Path(open_study(study).status().searches[0].champion_checkpoint)


def child(*settings, **options):
    return launch(*ONE_RUN, "training.max_epochs=1", *settings, study="child.yaml", **options)


def weights(checkpoint):
    return safetensors.torch.load_file(checkpoint / "weights.safetensors")


def test_a_child_knows_what_its_parent_did_and_has_both_vocabularies(parent):
    drain(child("training.learning_rate=1e-9"), run_job)
    questions = [question for question, _ in EXAMPLES]
    forms = [[found[0].form for found in load_parser(one).parse(questions)] for one in (parent, champion("child"))]
    assert sum(theirs == ours for theirs, ours in zip(*forms, strict=True)) > 80
    codec = (champion("child") / "codec.json").read_text()
    assert '"teal"' in codec and '"brown"' in codec
    assert "pretrained parent" in open_study("child").report("csv")


def test_a_frozen_part_keeps_the_parents_weights_and_a_factor_scales_the_rest(parent):
    moved = {}
    for factor in (1, 0.25):
        factors = f"training.rate_factors={{encoder: 0, decoder: {factor}}}"
        drain(child(factors), run_job)
        before, after = weights(parent), weights(champion("child"))
        assert all(torch.equal(before[name], after[name]) for name in before if name.startswith("encoder."))
        moved[factor] = max((before[name] - after[name]).abs().max() for name in before if name.startswith("decoder."))
        shutil.move("runs", f"runs-{factor}")
    assert moved[0.25] / moved[1] == pytest.approx(0.25, abs=0.01)


def test_the_parents_hash_is_part_of_the_study_but_the_parent_may_be_deleted(parent):
    drain(child(), run_job)
    manifest = parent / "parser.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()), indent=1))
    with pytest.raises(InputError, match=r"model\.start_from: was the checkpoint with hash"):
        child()
    shutil.rmtree(parent)
    drain(child("final.seeds=2"), run_job)
    assert open_study("child").results["seed"].to_pylist() == [1, 2]


def test_an_ancestor_that_was_trained_on_the_test_questions_is_refused(parent):
    drain(child(), run_job)
    write_tsv(Path("seen.tsv"), [(EXAMPLES[8][0].upper() + "?", EXAMPLES[8][1])])
    Path("grandchild.yaml").write_text(Path("child.yaml").read_text().replace("test.tsv", "seen.tsv"))
    with pytest.raises(InputError, match="child/pets was trained on 1 of the test questions"):
        launch(*ONE_RUN, "model.start_from=child/pets", study="grandchild.yaml")


def test_another_split_of_the_same_corpus_is_refused(parent, mirror):
    stored = StoredCheckpoint.read(Folder.at(parent))
    files = {name: whole(read()) for name, read in stored.files.items()}
    replace(
        stored,
        files={
            name: partial(bytes, content)
            for name, content in (files | {"lineage.json": b'{"datasets": ["geo"], "questions": []}'}).items()
        },
    ).copy_to(stored.folder)
    Path("child.yaml").write_text("datasets: [geo_query_split]\n" + Path("child.yaml").read_text().partition("\n")[2])
    with pytest.raises(InputError, match="trained on geo, whose training part has test questions of geo_query_split"):
        child()


@pytest.mark.parametrize(
    ("setting", "said"),
    [("model.width=64", "Set model.width to 32"), ("model.start_from=./nowhere", "There is no folder")],
)
def test_a_parent_that_does_not_fit_is_refused_before_any_trial(parent, setting, said):
    with pytest.raises(InputError, match=said):
        child(setting)


def test_a_parent_of_format_1_is_taken_with_a_warning(parent):
    said, model = [], json.loads((SAMPLE_CHECKPOINT / "parser.json").read_text())["config"]["model"]
    shape = [f"model.{key}={json.dumps(value)}" for key, value in model.items()]
    drain(child(*shape, f"model.start_from={SAMPLE_CHECKPOINT}", say=said.append), run_job)
    assert "does not record what it was trained on" in said[0] and len(open_study("child").results) == 1
