import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from ray._private.ray_constants import DASHBOARD_CLIENT_MAX_SIZE

from orchestrator.cli.study import check
from orchestrator.cluster.bundle import MOST_DATA_BYTES, bundle_code, bundle_study
from orchestrator.cluster.preflight import version_differences
from orchestrator.provenance import package_versions
from orchestrator.study.plan import trial_config
from orchestrator.study.planner import Request, StudyPlanner
from orchestrator.study.source import built_in_studies
from orchestrator.study.space import Range, probes
from semparse_core.base.config import dotted, nested
from semparse_core.base.errors import InputError
from semparse_core.corpora.published import SYSTEM_NAMES, TABLE_4, TABLE_5, published_accuracy
from semparse_core.parsing.trial_config import TrialConfig
from tests.benchmarks.gpu_paper import PROFILES, papers_settings
from tests.benchmarks.gpu_recipe import RECIPE

GOOD = """\
datasets: [demo]
model: {width: 64}
training:
  learning_rate: 3e-4
search:
  space:
    model.blocks: {min: 6, max: 8}
    model.heads: [4, 8]
profiles:
  cpu: {model.width: 32}
"""


def plan(tmp_path, text=GOOD, profile="cpu", **request):
    (tmp_path / "s.yaml").write_bytes(text.encode())
    return StudyPlanner(Request(str(tmp_path / "s.yaml"), **request)).plan(profile)


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("learning_rate", "learning_rat", 4, "Did you mean 'training.learning_rate'"),
        ("training:", "trainig:", 3, "Did you mean 'training'"),
        ("learning_rate: 3e-4", "dropout: 0.1", 4, "Did you mean 'model.dropout'"),
        ("model.heads", "heads", 8, "Did you mean 'model.heads'"),
        ("[4, 8]", "[4, 6]", 8, "6 does not divide model.width 32"),
        ("[4, 8]", "{min: 2, max: 4}", 8, "3 does not divide"),
        ("[4, 8]", "[]", 8, "a list of 1 to 100"),
        ("min: 6, max: 8", "min: 8, max: 6", 7, "range is empty"),
        ("min: 6, max: 8", "min: 6, mx: 8", 7, "Did you mean 'max'"),
        ("min: 6, max: 8", "min: 6, max: 9, step: 2", 7, "do not reach 9"),
        ("min: 6, max: 8", "min: 6.5, max: 8", 7, "integer"),
        ("min: 6, max: 8", "min: 0, max: 8", 7, "greater than or equal to 1"),
        ("[demo]", "[geo_querry_split]", 1, "Did you mean 'geo_query_split'"),
        ("[demo]", "[demo, demo]", 1, "twice"),
        ("[demo]", "[{name: mine, train: gone.tsv}]", 1, "no file"),
        ("[demo]", "[{name: mine, trian: a.tsv}]", 1, "Did you mean 'train'"),
        ("{width: 64}", "{family: transfomer}", 2, "Did you mean 'transformer'"),
        ("3e-4", "fast", 4, "valid number"),
        ("3e-4", '"3e-4"', 4, "without quotes"),
        ("datasets", "```yaml\ndatasets", 1, "backticks"),
        ("3e-4", ".nan", 4, "finite"),
        ("  learning_rate: 3e-4", "  learning_rate:3e-4", 3, "with the space"),
        ("  learning_rate", "\tlearning_rate", 4, "spaces, not tabs"),
        ("profiles:", "model: {}\nprofiles:", 9, "already set on line 2"),
        ("  cpu:", "  gpu: {model.widht: 8}\n  cpu:", 10, "Did you mean 'model.width'"),
        ("profiles:", "variants: {a: {datasets: [dmeo]}}\nprofiles:", 9, "Did you mean 'demo'"),
        ("profiles:", "variants: {a: {profiles: {gpu: {model.widht: 8}}}}\nprofiles:", 9, "'model.width'"),
        ("profiles:", "variants: {a: {profiles: {cpu: {resources.cpus: 2}}}}\nprofiles:", 9, "share their resources"),
        ("[demo]", "[demo, geo]\nvariants: {a: {datasets: demo}}", 1, "no variant runs on 'geo'"),
        ("datasets", "version: 99\ndatasets", 1, "Upgrade"),
        ("3e-4", "!!python/object/apply:os.getcwd []", 4, "constructor"),
    ],
)
def test_a_mistake_is_refused_with_its_line_and_a_remedy(tmp_path, old, new, line, message):
    with pytest.raises(InputError) as caught:
        plan(tmp_path, GOOD.replace(old, new))
    assert f"s.yaml, line {line}:" in str(caught.value)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + GOOD.replace("\n", "\r\n"),
        GOOD.replace(" ", "\u00a0"),
        "---\n# a comment\n\n" + GOOD,
        GOOD.replace("[demo]", "demo"),
        GOOD.replace("model: {width: 64}", "model.width: 64\ndecoding:"),
        GOOD.replace("model.blocks: {min: 6, max: 8}", "model: {blocks: {min: 6, max: 8}}"),
        GOOD.replace("{model.width: 32}", "{model: {width: 32}}"),
    ],
)
def test_other_ways_of_writing_it_mean_the_same(tmp_path, text):
    assert plan(tmp_path, text) == plan(tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        "a: &a [1, 1]\n"
        + "".join(f"{chr(98 + n)}: &{chr(98 + n)} [{', '.join(['*' + chr(97 + n)] * 9)}]\n" for n in range(9)),
        "a: &a [*a]",
        "a: " + "[" * 3000,
        "#" * 200_000,
    ],
)
def test_a_file_past_the_limits_is_refused(tmp_path, text):
    with pytest.raises(InputError, match=r"at most|nested|limit"):
        plan(tmp_path, text)


@given(st.integers(0, len(GOOD)), st.integers(0, 6), st.text(alphabet="{}[]:,-&*!.# \n1ax~", max_size=4))
def test_no_edit_gives_a_traceback(tmp_path_factory, place, removed, added):
    try:
        searches = plan(tmp_path_factory.getbasetemp(), GOOD[:place] + added + GOOD[place + removed :]).searches
    except InputError as error:
        assert "s.yaml" in str(error)
    else:
        assert searches[0].dataset == "demo"


def test_set_wins_over_the_variant_the_profile_and_the_space(tmp_path):
    text = GOOD + "variants:\n  wide: {model.width: 128}\n  plain: {}\n"
    assert [(one.variant, one.settings["model.width"]) for one in plan(tmp_path, text).searches] == [
        ("wide", 128),
        ("plain", 32),
    ]
    typed = ("model.width=16", "model.blocks=2", "search.space.model.dropout={min: 0.1, max: 0.2}")
    search = plan(tmp_path, text, assignments=typed, trials=5).searches[0]
    assert (search.settings["model.width"], search.settings["model.blocks"], search.trials) == (16, 2, 5)
    assert search.space == {"model.dropout": Range(min=0.1, max=0.2), "model.heads": [4, 8]}


def test_a_variant_has_its_own_data_sets_and_overrides_over_its_familys_recipe(tmp_path):
    text = """
        datasets: [demo, geo]
        per_dataset: {geo: {training.max_epochs: 5}}
        variants:
          lstm:
            model.family: seq2seq
            profiles: {cpu: {model.hidden: 8, training.max_epochs: 6}}
            per_dataset: {geo: {profiles: {cpu: {training.max_epochs: 7}}}}
          plain: {datasets: [geo]}
    """
    keys = ("training.max_epochs", "training.optimiser", "decoding.beam_size")
    cpu, gpu = (
        [(one.dataset, one.variant, *map(one.settings.get, keys)) for one in plan(tmp_path, text, profile).searches]
        for profile in ("cpu", "gpu")
    )
    assert cpu == [("demo", "lstm", 6, "rmsprop", 1), ("geo", "lstm", 7, "rmsprop", 1), ("geo", "plain", 5, "adamw", 5)]
    assert [search[2] for search in gpu] == [90, 5, 5]


def test_the_paper_study_has_every_cell_of_the_two_tables():
    cells = {
        (system, name) for system in SYSTEM_NAMES for name in TABLE_4 + TABLE_5 if published_accuracy(system, name)
    }
    searches = StudyPlanner(Request("paper")).plan("gpu").searches
    assert {(trial_config(one.settings, {}).model.system, one.dataset) for one in searches} == cells
    assert len(searches) == 30


@pytest.mark.parametrize("name", built_in_studies())
def test_every_built_in_study_has_a_plan_for_either_profile(name):
    study = StudyPlanner(Request(name))
    assert len(study.plan("cpu").searches) == len(study.plan("gpu").searches) > 0


@pytest.mark.parametrize("name", ["demo", "geo_query", "atis"])
def test_the_main_studies_search_six_to_eight_blocks_and_the_published_profile_has_the_papers_width(name):
    for profile in ("cpu", "gpu") if name == "demo" else ("cpu", "gpu", "published"):
        for search in StudyPlanner(Request(name)).plan(profile).searches:
            assert probes(search.space["model.blocks"]) == [6, 7, 8]
            assert {"model.heads", "model.dropout"} < search.space.keys()
            assert (search.settings["model.width"] == 1024) == (profile == "published")


def test_checking_a_study_imports_nothing_heavy(tmp_path):
    program = (
        "import sys; from orchestrator.cli.main import orch\n"
        "orch.main(['study', 'check', 'geo_query'], standalone_mode=False)\n"
        "print(sorted({'torch', 'ray', 'mlflow'} & sys.modules.keys()))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True, cwd=tmp_path).endswith("[]\n")


def test_which_version_differences_are_fatal():
    here = {**package_versions(["transformers"]), "torch": "2.13.0+cpu", "numpy": "2.0.0"}
    assert version_differences(here, {**here, "torch": "2.13.0+cu130"}) == ([], [])
    fatal, minor = version_differences(here, {**here, "torch": "2.11.0", "numpy": "2.1.0", "pyarrow": "missing"})
    assert fatal == ["has torch 2.11.0 where the driver has 2.13.0", "lacks pyarrow"]
    assert minor == ["has numpy 2.1.0 where the driver has 2.0.0"]
    bare, needed = {**here, "transformers": "missing"}, StudyPlanner(Request("t5")).plan("gpu").packages
    assert version_differences(here, bare) == ([], [])
    assert version_differences(here, bare, needed) == (["lacks transformers"], [])


def test_variants_can_be_chosen_and_bring_only_their_data_sets():
    chosen = StudyPlanner(Request("paper", variants=("asn",))).plan("cpu")
    assert [(one.dataset, one.variant) for one in chosen.searches] == [("geo", "asn"), ("atis", "asn")]
    assert list(chosen.datasets) == ["geo", "atis"]


@pytest.mark.parametrize(
    ("asked", "said"),
    [
        (Request("paper", variants=("bigru",)), "Did you mean 'bi_gru'"),
        (Request("best", variants=("asn",)), "It has none"),
        (Request("paper", variants=("asn",), datasets=("geo_query_split",)), "Choose from: geo, atis"),
    ],
)
def test_a_choice_that_the_study_lacks_is_refused(asked, said):
    with pytest.raises(InputError, match=said):
        StudyPlanner(asked)


def test_a_part_of_a_study_means_the_same_on_the_cluster(workspace, tmp_path, monkeypatch):
    Path("parts.yaml").write_text(
        "datasets: [{name: pets, train: train.tsv}, {name: other, train: test.tsv}]\n"
        "per_dataset: {other: {model.width: 16}}\n"
        "variants: {a: {}, b: {model.width: 32}, c: {datasets: [other]}}\n"
    )
    here = CliRunner().invoke(check, ["parts.yaml", "--dataset=pets", "--variant=b"])
    study, job = StudyPlanner(Request("parts.yaml", datasets=("pets",), variants=("b",))), tmp_path / "job"
    arguments = bundle_study(job, study, workspace.data_cache, {})
    monkeypatch.chdir(job)
    there = CliRunner().invoke(check, arguments.as_arguments(), catch_exceptions=False)
    assert "pets/b" in here.stdout and there.stdout == here.stdout
    assert not (job / "data/other/train/test.tsv").read_bytes()


def test_data_over_rays_upload_limit_is_refused_before_it_is_read(workspace, tmp_path):
    bundle_code(tmp_path / "code")
    code = (tmp_path / "code").rglob("*")
    assert MOST_DATA_BYTES + sum(path.stat().st_size for path in code) < DASHBOARD_CLIENT_MAX_SIZE
    with Path("train.tsv").open("r+b") as file:
        file.truncate(MOST_DATA_BYTES + 1)
    with pytest.raises(InputError, match=r"at most 100 MiB.*train\.tsv.*--address auto"):
        bundle_study(tmp_path / "job", StudyPlanner(Request("toy.yaml")), workspace.data_cache, {})


@pytest.mark.parametrize(
    ("assignments", "rerankers"),
    [
        ((), ["coverage", "matching"]),
        (("model.rerankers=[]",), []),
        (("model.rerankers=question",), ["question"]),
        (("model.rerankers.matching=no",), ["coverage"]),
    ],
)
def test_a_list_of_rerankers_replaces_an_earlier_one_and_a_switch_changes_one(assignments, rerankers):
    study = {"datasets": ["demo"], "model": {"family": "bi_gru", "rerankers": ["matching", "coverage"]}}
    (search,) = StudyPlanner(Request(study, assignments=assignments)).plan("cpu").searches
    assert search.first_config.model.reranker_names == rerankers


def test_the_gpu_benchmark_times_the_gpu_profiles_own_recipe():
    (search,) = (
        one for one in StudyPlanner(Request("geo_query")).plan("gpu").searches if one.dataset == "geo_query_split"
    )
    assert dotted(RECIPE).items() <= dotted(search.first_config.model_dump()).items()


@pytest.mark.parametrize("profile", PROFILES)
def test_the_gpu_benchmark_trains_the_transformer_of_the_study_paper(profile):
    searches = StudyPlanner(Request("paper", variants=("transformer",))).plan(profile).searches
    assert len(searches) == 5
    for search in searches:
        assert search.first_config == TrialConfig.model_validate(nested(papers_settings(search.dataset, profile)))


def width_of(study, profile="cpu", **request):
    searches = StudyPlanner(Request({"datasets": ["demo"], **study}, profile=profile, **request)).plan(profile).searches
    return [search.settings.get("model.width") for search in searches]


@pytest.mark.parametrize(
    ("study", "widths"),
    [
        ({}, [64]),
        ({"training.max_epochs": 3, "search.space.model.dropout": [0.1, 0.2]}, [64]),
        ({"model.dropout": 0.2}, [1024]),
        ({"variants": {"plain": {}, "copying": {"model.copy": True}}}, [1024, 1024]),
        ({"profiles": {"gpu": {"model.blocks": 2}}}, [1024]),
        *(({"version": version}, [1024]) for version in (1, 2, 3)),
        ({"version": 4}, [64]),
        ({"version": 4, "variants": {"plain": {}, "copying": {"model.copy": True}}}, [64, 64]),
        ({"version": 4, "model.family": "transformer"}, [1024]),
        ({"version": 4, "model.family": "seq2seq"}, [None]),
    ],
)
def test_only_a_present_file_that_names_no_family_gets_the_default_recipe(study, widths):
    assert width_of(study) == widths


def test_the_default_recipe_lies_under_set_and_the_published_profile_leaves_it_out():
    assert width_of({}, assignments=("model.dropout=0.2",)) == [64]
    assert width_of({}, assignments=("model.family=seq2seq",)) == [None]
    published, former = (
        StudyPlanner(Request({"version": version, "datasets": ["demo"]}, profile=profile)).plan(profile).searches[0]
        for version, profile in [(4, "published"), (3, "cpu")]
    )
    assert published.first_config.model == former.first_config.model
    assert published.first_config.training == former.first_config.training


@pytest.mark.parametrize("name", built_in_studies())
def test_no_built_in_study_falls_back_on_the_default_recipe(name, monkeypatch):
    before = [plan.searches for plan in StudyPlanner(Request(name)).possible_plans()]
    monkeypatch.setattr("orchestrator.study.planner.default_recipe", lambda *_: {})
    assert [plan.searches for plan in StudyPlanner(Request(name)).possible_plans()] == before


def test_former_key_names_are_read_only_in_an_earlier_file():
    def rate(study, *assignments):
        (search,) = StudyPlanner(Request({"datasets": ["demo"], **study}, assignments=assignments)).plan("cpu").searches
        return search.settings["training.recombine_words"]

    former = {"training.entity_swaps": 0.5}
    assert rate(former) == rate({"version": 3, **former}) == 0.5
    for study, assignments in [({"version": 4, **former}, ()), ({"version": 3}, ("training.entity_swaps=0.5",))]:
        with pytest.raises(InputError, match=r"Write 'training\.recombine_words' instead"):
            rate(study, *assignments)


def test_a_file_of_version_4_keeps_its_default_recipe():
    (search,) = (
        StudyPlanner(Request(str(Path(__file__).parents[1] / "formats/studies_4/bare.yaml"))).plan("cpu").searches
    )
    model = {"width": 64, "blocks": 2, "heads": 4, "feed_forward_ratio": 2, "norm": "pre", "copy": True}
    model |= {"dropout": 0.1, "word_dropout": 0.05}
    training = {"learning_rate": 3e-3, "batch_size": 16, "max_epochs": 60, "eval_every": 10}
    assert dotted({"model": model, "training": training}).items() <= search.settings.items()
