import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

from csa_dist import InputError
from csa_dist.graph import Part
from csa_dist.graph.feature_table import as_matrix
from tests.graph.tables.examples import notes

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
RANDOM = np.random.default_rng(0)
TEXTS = [" ".join(f"Word{n}" for n in row) for row in RANDOM.integers(400, size=(200, 8))]


def test_free_text_becomes_scikit_learns_weights_and_stays_sparse(read_columns, read):
    graph = read_columns({"bio": TEXTS})
    wanted = TfidfVectorizer(min_df=2, ngram_range=(1, 2), sublinear_tf=True).fit_transform(TEXTS)
    assert graph.info.is_sparse and np.allclose(graph.features, wanted.toarray(), atol=1e-3)
    trained = read.last
    assert np.array_equal(read_columns({"bio": TEXTS[5:2:-1]}, like=trained).features, graph.features[5:2:-1])
    with pytest.raises(InputError, match="'bio' has changed"):
        read_columns({"bio": [text.replace("Word", "Wort") for text in TEXTS]}, like=trained)


def test_scripts_without_spaces_are_text_and_names_are_only_on_request(read_columns):
    chinese = ["".join(map(chr, row)) for row in RANDOM.integers(0x4E00, 0x4E20, (60, 6))]
    names = [f"Ann{n % 9} Lee{n // 9}" for n in range(60)]
    graph = read_columns({"bio": chinese, "name": names})
    assert graph.info.num_features > 32 and "near-unique text: 'name'" in notes(graph)
    assert read_columns({"name": names}, text="name").info.num_features == 9 + 7


def test_a_linear_model_learns_wordnets_fields_from_its_glosses(read, shared_data):
    folder = shared_data / "tables/wordnet"
    graph = read(folder / "senses.parquet", "src,dst / 0,1", label="field")
    words = as_matrix(graph.table)
    words.indices, words.indptr = words.indices.astype(np.int32), words.indptr.astype(np.int32)
    train, valid = (graph.nodes_in(part, 0) for part in (Part.TRAIN, Part.VALID))
    assert (
        LinearSVC(C=0.5).fit(words[train], graph.labels[train]).score(words[valid], graph.labels[valid])
        > 0.63
    )


@pytest.fixture(scope="module")
def model_folder():
    hub = pytest.importorskip("huggingface_hub")
    pytest.importorskip("sentence_transformers")
    if not isinstance(weights := hub.try_to_load_from_cache(MODEL, "model.safetensors"), str):
        pytest.skip(f"{MODEL} has not been downloaded")
    return weights.removesuffix("/model.safetensors")


def test_a_text_model_embeds_by_meaning_and_alike_in_a_newer_table(read_columns, read, model_folder, capsys):
    texts = [
        "a dog barks at night",
        "the puppy is howling",
        "interest rates rose again",
        "banks raised their rates",
        "",
    ]
    graph = read_columns({"bio": texts}, text_model=model_folder)
    similarity = graph.features @ graph.features.T - 1e6 * np.eye(5)
    assert similarity[:4, :4].argmax(1).tolist() == [1, 0, 3, 2] and not graph.features[4].any()
    assert graph.info.num_features == 384 and "Embedding 'bio'" in capsys.readouterr().err
    assert np.allclose(
        read_columns({"bio": texts[1:3]}, like=read.last).features, graph.features[1:3], atol=1e-3
    )


def test_a_text_model_is_used_or_refused(read_columns, model_folder, tmp_path):
    with pytest.raises(InputError, match="--text-model is for the nodes' columns of free text"):
        read_columns({"age": [1, 2]}, text_model=model_folder)
    with pytest.raises(InputError, match="Cannot load the text model"):
        read_columns({"bio": TEXTS}, text_model=tmp_path)
