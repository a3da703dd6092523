"""The hub's conventions, on a cache folder of our own making. No test here needs a network."""

import shutil

import huggingface_hub
import pytest
import torch
import transformers

import ernie_kit
from ernie_kit import InputError
from ernie_kit.hub import split_reference

TEXT = ["Harbin stands on the Songhua River."]


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """Puts a folder in the cache as a revision of `acme/model`, and returns the cache's folder."""
    root = tmp_path / "cache"
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(root))

    def put(folder, revision, subfolder=""):
        commit = revision.encode().hex().ljust(40, "0")
        repository = root / "models--acme--model"
        shutil.copytree(folder, repository / "snapshots" / commit / subfolder, dirs_exist_ok=True)
        (repository / "refs").mkdir(exist_ok=True)
        (repository / "refs" / revision).write_text(commit)
        return root

    return put


@pytest.mark.parametrize(
    ("reference", "name", "options"),
    [
        ("bert-base-chinese", "bert-base-chinese", {}),
        ("acme/model@refs/pr/3", "acme/model", {"revision": "refs/pr/3"}),
        ("acme/model/runs/a@v1.2", "acme/model", {"subfolder": "runs/a", "revision": "v1.2"}),
        ("/no/such@folder", "/no/such@folder", {}),
    ],
)
def test_a_reference_names_a_revision_and_a_subfolder(reference, name, options):
    assert split_reference(reference) == (name, options)


def test_a_folder_is_never_taken_for_a_reference(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a/b/c@d").mkdir(parents=True)
    assert split_reference("a/b/c@d") == ("a/b/c@d", {})


def test_each_revision_and_subfolder_gives_its_own_model(cache, base, fused):
    cache(base, "main")
    cache(fused.model, "v1", "best")
    for reference, folder in (("acme/model", base), ("acme/model/best@v1", fused.model)):
        assert (ernie_kit.load(reference).embed(TEXT) == ernie_kit.load(folder).embed(TEXT)).all()
    with pytest.raises(InputError, match="acme/model@v2"):
        ernie_kit.load("acme/model@v2")


def test_the_auto_classes_follow_the_revision_the_subfolder_and_the_cache(cache, base, fused, monkeypatch):
    cache(base, "main")
    root = cache(fused.model, "v1", "best")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(root / "elsewhere"))
    model = transformers.AutoModel.from_pretrained(
        "acme/model", revision="v1", subfolder="best", cache_dir=root
    )
    inputs = ernie_kit.load(fused.model).inputs(TEXT)
    expected = transformers.AutoModel.from_pretrained(fused.model)(**inputs)
    assert torch.equal(model(**inputs).last_hidden_state, expected.last_hidden_state)
