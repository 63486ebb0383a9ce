import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from csa_dist import InputError
from csa_dist.config import load_config, to_yaml
from csa_dist.config.loading import RECIPES


@pytest.mark.parametrize("recipe", sorted(file.stem for file in RECIPES.glob("*.yaml")))
def test_a_packaged_recipe_survives_saving(recipe, tmp_path):
    config = load_config(recipe.upper())
    (tmp_path / "saved.yaml").write_text(to_yaml(config))
    assert load_config(tmp_path / "saved.yaml") == config


@given(
    st.floats(1e-9, 10),
    st.integers(0, 2**32 - 1),
    st.text("07aé =#:[", min_size=1).map(str.strip).filter(bool),
)
def test_overrides_survive_saving(rate, seed, source):
    config = load_config(
        "demo", [f"train.learning_rate={rate}", f"train.seed={seed}", f"data.source={source}"]
    )
    assert (config.train.learning_rate, config.train.seed, config.data.source) == (rate, seed, source)
    assert load_config(yaml.safe_load(to_yaml(config))) == config


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ("csa.scheme=III", "csa.scheme=history"),
        ("csa.scheme=ii", "csa.scheme=identity"),
        ("csa.scheme=None", "csa.scheme=none"),
        ("csa.layers=1,2", "csa.layers=[1, 2]"),
        ("csa.layers=2", "csa.layers=[2]"),
        ("model.name=GAT", "model.name=gat"),
        ("train.learning_rate=1e-3", "train.learning_rate=0.001"),
        ("train.seed=010", "train.seed=10"),
        ("train.batch_size=None", "train.batch_size=null"),
        (" eval.enabled = False", "eval.enabled=false"),
    ],
)
def test_values_as_people_type_them(typed, clean):
    assert load_config("demo", [typed]) == load_config("demo", [clean])


def test_a_file_extends_a_packaged_recipe_with_nested_or_dotted_keys(tmp_path):
    text = "extends: products-gat\r\ntrain.epochs: 7\r\ncsa:\r\n  layers: [1, 3]\r\n  weight: [0.1, 2]\r\n"
    (tmp_path / "mine.yml").write_bytes(text.encode("utf-8-sig"))
    config = load_config(tmp_path / "mine.yml", {"train": {"seed": 3}})
    assert (config.model.width, config.train.epochs, config.train.seed) == (128, 7, 3)
    assert config.csa.weights == {0: 0.1, 2: 2.0}


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.epoch=3", "Unknown key 'train.epoch'. Did you mean 'train.epochs'"),
        ("epochs=3", "Did you mean 'train.epochs'"),
        ("train.epochs", "should be KEY=VALUE"),
        ("train.epochs=0", "train.epochs: should be greater than or equal to 1, not 0"),
        ("train.epochs=true", "train.epochs: should be a number"),
        ("train.learning_rate=.nan", "finite"),
        ("csa.layers=[3]", "layer 3, but the model has layers 1 to 2"),
        ("csa.layers=0", "layer 0"),
        ("csa.layers=[1,1]", "twice"),
        ("csa.weight=[1,2]", "one for each of csa.layers"),
        ("csa.weight=0,4", "one for each of csa.layers"),
        ("sampling.fanout=5,5,5", "2 layers"),
        ("csa.layers=[1", "not valid YAML"),
    ],
)
def test_a_bad_override_is_named(override, message):
    with pytest.raises(InputError, match=message):
        load_config("demo", [override])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train:\n  epochs: 3\ntrain:\n  seed: 1\n", "'train' is given again on line 3"),
        ("train.epochs: 3\ntrain:\n  epochs: 4\n", "'train.epochs' is given twice"),
        ("train:\n\tepochs: 3\n", "line 2"),
        ("- a list\n", "should hold YAML keys"),
        ("a: &a [1]\nb: *a\n", "aliases"),
        ("a: " + "[" * 5000, "nested more than"),
        ("#" * (2 << 20), "limit"),
        ("data: !!python/object/apply:os.getcwd []\n", "not valid YAML"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_named(text, message, tmp_path):
    (tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_config(tmp_path / "bad.yaml")


def test_an_unknown_recipe_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'small-gat'"):
        load_config("small_gat")


@pytest.mark.parametrize(
    ("recipe", "key"),
    [("demo", "model.residual=0.3"), ("demo", "model.relations=4"), ("small-fagcn", "model.heads=2")],
)
def test_a_key_that_the_model_lacks_is_refused(recipe, key):
    with pytest.raises(InputError, match=f"has no key '{key.partition('=')[0]}'. Its keys are layers"):
        load_config(recipe, [key])


def test_another_model_takes_only_the_recipes_keys_that_it_has():
    model = load_config("demo", ["model.name=fagcn"]).model
    assert (model.width, hasattr(model, "heads")) == (16, False)
    with pytest.raises(InputError, match=r"fagcn has no key 'model.heads'"):
        load_config("demo", ["model.name=fagcn", "model.heads=4"])


def test_only_a_close_word_is_suggested():
    with pytest.raises(InputError, match=r"Unknown key 'train.device_count'.$"):
        load_config("demo", ["train.device_count=2"])
