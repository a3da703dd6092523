import numpy as np
import pytest
import torch

import ernie_kit
from kg import Vectors, read_graph
from kg.embedding import ranking
from kg.embedding.known import KnownTails
from kg.embedding.ranking import Ranking
from kg.embedding.settings import EmbeddingSettings
from kg.embedding.stopping import hold_out
from kg.embedding.transe import SoftmaxTransE
from kg.errors import InputError

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def splits():
    """A grid, in which each relation is a translation."""
    moves = [(0, 1), (1, 0), (1, 1), (2, 0), (0, 2), (2, 1), (1, 2)]
    cells = [(x, y) for x in range(14) for y in range(14)]
    rows = [
        (f"{x},{y}", f"{dx}{dy}", f"{x + dx},{y + dy}")
        for x, y in cells
        for dx, dy in moves
        if (x + dx, y + dy) in cells
    ]
    rows = [rows[index] for index in np.random.default_rng(0).permutation(len(rows))]
    return {"graph": rows[160:], "valid": rows[80:160], "test": rows[:80]}


def test_the_hand_worked_gradients_equal_autograds():
    torch.manual_seed(0)
    query, tail, negative = (
        torch.randn(rows, 8, dtype=torch.float64, requires_grad=True) for rows in (5, 5, 7)
    )
    weights = torch.rand(5, 7, dtype=torch.float64) * (torch.rand(5, 7) > 0.2)
    distances = torch.cat(
        [(query - tail).norm(dim=1, keepdim=True), torch.cdist(query, negative) - weights.log()], 1
    )
    expected = torch.autograd.grad(-(-distances).log_softmax(1)[:, 0].sum(), [query, tail, negative])
    with torch.no_grad():
        torch.testing.assert_close(SoftmaxTransE.gradients(query, tail, negative, weights), expected)


@pytest.mark.parametrize("queries", [2, 30])  # With two, most tails are hubs.
def test_known_tails_equal_a_lookup(queries):
    torch.manual_seed(0)
    triples = torch.randint(6, (90, 3), dtype=torch.int32)
    (heads, relations) = torch.randint(6, (2, queries))
    negatives = torch.randint(8, (20,))
    true = set(map(tuple, triples.tolist()))
    expected = [
        [(h, r, t) in true for t in negatives.tolist()]
        for h, r in zip(heads.tolist(), relations.tolist(), strict=True)
    ]
    assert KnownTails(triples, 8, 8)(heads, relations, negatives).tolist() == expected


def test_ranking_equals_a_loop_with_ties_and_any_chunk(monkeypatch):
    rng = np.random.default_rng(0)
    known, test = (rng.integers([9, 2, 9], size=(count, 3)).astype(np.int32) for count in (40, 15))
    table = torch.from_numpy(rng.integers(4, size=(9, 2, 9))).float()
    true = {tuple(row) for row in np.concatenate([known, test]).tolist()}
    ranks = []
    for h, r, t in test.tolist():
        for rivals in ([(h, r, e) for e in range(9)], [(e, r, t) for e in range(9)]):
            scores = [table[rival] for rival in rivals if rival not in true]
            ranks.append(1 + sum(float(s > table[h, r, t]) + float(s == table[h, r, t]) / 2 for s in scores))
    monkeypatch.setattr(ranking, "CELLS", 1)
    figures = Ranking(test, [known], 9)(
        lambda e, r, heads: table[:, r, e].T.clone() if heads else table[e, r], CPU
    )
    assert figures["mrr"] == pytest.approx(np.mean(1 / np.array(ranks)))
    assert figures["hits_at_3"] == pytest.approx(np.mean(np.array(ranks) <= 3))


def test_hits_count_the_ranks_up_to_k_and_no_further():
    """There are more than ten entities, so that Hits@10 is not always 1."""
    ranks = [1, 2, 3, 4, 10, 11]
    test = np.array([[rank - 1, 0, rank - 1] for rank in ranks], np.int32)

    def score(given, relations, heads):
        return -torch.arange(20.0).repeat(len(given), 1)  # Entity `i` has the rank `i + 1`.

    figures = Ranking(test, [], 20)(score, CPU)
    assert [figures[f"hits_at_{k}"] for k in (1, 3, 10)] == pytest.approx([1 / 6, 3 / 6, 5 / 6])


@pytest.mark.parametrize("recipe", [{}, {"loss": "margin"}, {"loss": "margin", "norm": 1}])
def test_each_recipe_learns_a_grid(splits, tmp_path, recipe):
    figures = ernie_kit.train_graph(**splits, out=tmp_path, dim=32, **recipe)
    assert figures["hits_at_10"] > 0.6 and figures["mrr"] > 0.12  # By chance: 0.05 and 0.03


@pytest.mark.filterwarnings("ignore")
def test_pykeens_evaluator_gives_the_same_figures_for_the_same_vectors(splits, tmp_path):
    pytest.importorskip("pykeen")
    from benchmarks.transe import pykeen_figures

    ours = ernie_kit.train_graph(**splits, out=tmp_path, dim=16, epochs=5)
    graph = read_graph(splits["graph"])
    valid, test = (graph.number(read_graph(splits[name])) for name in ("valid", "test"))
    theirs = pykeen_figures(Vectors.load(tmp_path), graph, valid, test)
    assert 0.02 < ours["mrr"] < 0.9
    assert {key: ours[key] for key in theirs} == pytest.approx(theirs, abs=1e-4)


@pytest.mark.filterwarnings("ignore")
def test_another_pykeen_model_is_one_option(splits, tmp_path):
    pytest.importorskip("pykeen")
    figures = ernie_kit.train_graph(**splits, out=tmp_path, model="RotatE", dim=16, epochs=30, lr=0.05)
    assert figures["mrr"] > 0.1 and Vectors.load(tmp_path).table.shape == (196, 32)
    with pytest.raises(InputError, match="no model 'TransZ'"):
        ernie_kit.train_graph(**splits, out=tmp_path, model="TransZ")


def test_line_order_does_not_change_an_entitys_vector(splits, tmp_path):
    for name, rows in (("a", splits["graph"]), ("b", splits["graph"][::-1])):
        ernie_kit.train_graph(rows, tmp_path / name, dim=8, epochs=3)
    assert np.array_equal(Vectors.load(tmp_path / "a")["3,4"], Vectors.load(tmp_path / "b")["3,4"])
    assert Vectors.load(tmp_path / "a").of_graph(read_graph(splits["graph"])).shape == (196, 8)
    with pytest.raises(InputError, match="another graph"):
        Vectors.load(tmp_path / "a").of_graph(read_graph(splits["graph"][1:]))


def test_the_vectors_outlive_a_failure_in_ranking(splits, tmp_path, monkeypatch):
    def fail(*arguments):
        raise MemoryError

    monkeypatch.setattr(Ranking, "__call__", fail)
    with pytest.raises(MemoryError):
        ernie_kit.train_graph(splits["graph"], tmp_path, test=splits["test"], dim=8, epochs=1)
    assert len(Vectors.load(tmp_path).entities) == 196


def test_tsinghuas_files_are_written_and_read(write, tmp_path):
    ernie_kit.train_graph([("New York", "in", "007")], tmp_path / "ours", dim=4, epochs=2, tsinghua=True)
    assert (tmp_path / "ours/entity2id.txt").read_text() == "2\n007\t0\nNew York\t1\n"
    write("theirs/entity2id.txt", "2\nNew York\t1\n007\t0\n")
    file = write(
        "theirs/entity2vec.vec", (tmp_path / "ours/entity2vec.vec").read_text().replace("\n", "\t\r\n")
    )
    assert np.array_equal(Vectors.load(file.parent)["New York"], Vectors.load(tmp_path / "ours")["New York"])
    with pytest.raises(InputError, match="1 vectors"):
        Vectors.load(write("theirs/entity2vec.vec", "1\t2\n").parent)
    ernie_kit.train_graph([("a", "r", "b")], tmp_path / "ours", dim=4, epochs=1, overwrite=True)
    assert not (tmp_path / "ours/entity2vec.vec").exists()


def test_held_out_triples_leave_every_entity_in_training():
    rows = np.random.default_rng(0).integers([2000, 5, 2000], size=(6000, 3))
    graph = read_graph(rows.tolist())
    train, valid = hold_out(graph, seed=0)
    assert len(valid) >= 100 and len(train) + len(valid) == len(graph)
    assert len(np.unique(train[:, ::2])) == len(graph.entities)


def test_held_out_triples_are_trained_on_at_the_end(tmp_path, monkeypatch):
    fed = []
    feed = SoftmaxTransE.feed
    monkeypatch.setattr(SoftmaxTransE, "feed", lambda self, rows: (fed.append(len(rows)), feed(self, rows)))
    graph = read_graph(np.random.default_rng(0).integers([300, 3, 300], size=(3000, 3)).tolist())
    ernie_kit.train_graph(graph, tmp_path, dim=8)
    assert len(fed) == 2 and fed[0] < fed[1] == len(graph)


def test_triples_of_another_graph_and_bad_settings_are_refused(splits, tmp_path):
    with pytest.raises(InputError, match="No test triple"):
        ernie_kit.train_graph(splits["graph"], tmp_path, test=[("x", "y", "z")])
    for settings in ({"dim": 0}, {"norm": 1}, {"loss": "hinge"}):
        with pytest.raises(InputError, match=f"--{next(iter(settings))}"):
            EmbeddingSettings(**settings)


@pytest.mark.parametrize("split", ["test", "valid"])
def test_held_out_triples_that_are_in_the_graph_are_not_trained_on(tmp_path, split):
    rows = list(
        read_graph(np.random.default_rng(0).integers([100, 3, 100], size=(900, 3)).tolist()).labelled()
    )
    held_out = rows[::9]
    rest = [row for row in rows if row not in held_out]
    leaky = ernie_kit.train_graph(rows, tmp_path / "leaky", dim=64, epochs=20, **{split: held_out})
    clean = ernie_kit.train_graph(rest, tmp_path / "clean", dim=64, epochs=20, **{split: held_out})
    assert leaky["triples"] == len(rest)
    if split == "test":  # Only test triples give an MRR.
        assert leaky["mrr"] == clean["mrr"]
    table = Vectors.load(tmp_path / "leaky").of_graph(read_graph(rows))
    assert np.array_equal(table, Vectors.load(tmp_path / "clean").table)


def test_a_split_that_is_all_of_another_is_refused(splits, tmp_path):
    with pytest.raises(InputError, match="Every triple of the graph is also in --test"):
        ernie_kit.train_graph(splits["graph"], tmp_path, test=splits["graph"])
    with pytest.raises(InputError, match="Every triple of --valid is also in --test"):
        ernie_kit.train_graph(splits["graph"], tmp_path, valid=splits["test"], test=splits["test"])


@pytest.mark.parametrize("name", ["entities.npy", "relations.npy", "names.json", "vectors.json"])
@pytest.mark.parametrize("end", [0, 10, -3])
def test_a_truncated_file_is_named(tmp_path, name, end):
    table = np.eye(2, dtype=np.float32)
    Vectors(["a", "b"], table, ["r"], table).save(tmp_path)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:end])
    with pytest.raises(InputError, match=f"{name} is damaged"):
        Vectors.load(tmp_path)


def test_vectors_that_cannot_fit_in_memory_are_refused(splits, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="--dim 100000000 is too wide"):
        ernie_kit.train_graph(splits["graph"], tmp_path, dim=100_000_000)
    monkeypatch.setattr(SoftmaxTransE, "run_epoch", lambda self: torch.empty(2**55))
    with pytest.raises(InputError, match=r"do not fit in the memory.*--dim"):
        ernie_kit.train_graph(splits["graph"], tmp_path, dim=8)


def test_ranking_needs_no_float64_on_the_device():
    class OnMps(torch.Tensor):
        """As on Apple's GPUs, there is no float64 until the tensor is on the CPU."""

        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            result = super().__torch_function__(function, types, args, kwargs)
            if function is torch.Tensor.cpu:
                return result.as_subclass(torch.Tensor)
            if function is torch.Tensor.double:
                raise TypeError("no float64")
            return result

    def score(given, relations, heads):
        return torch.tensor([[0.0, 1.0]]).as_subclass(OnMps)

    assert Ranking(np.array([[0, 0, 1]], np.int32), [], 2)(score, CPU)["mrr"] == 0.75


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_a_gpu_learns_the_grid(splits, tmp_path):
    assert ernie_kit.train_graph(**splits, out=tmp_path, dim=32, device="cuda")["hits_at_10"] > 0.6
