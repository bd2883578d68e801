import numpy as np
import pytest
from PIL import Image

from hbow_tasks.classify import self_tuning, svm
from hbow_tasks.config import Svm
from tests.harness import fit, measure, predictions_in
from tests.pictures import pixels, save, small_config, write_folder

AUTO = Svm(C="auto", bias="shrunk", balance=True)


def unit_rows(labels, signal, dimensions, seed=0):
    rows = np.random.default_rng(seed).normal(size=(len(labels), dimensions))
    rows[np.arange(len(labels)), labels] += signal
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype("f")


def test_leaning_is_fair_to_small_classes():
    labels, tested = np.repeat(range(4), [90, 90, 6, 6]), np.arange(1000) % 4
    train, test = unit_rows(labels, 5, 500), unit_rows(tested, 5, 500, seed=1)
    cost, lean = self_tuning.cost_and_lean(train @ train.T, labels, AUTO)
    scores = svm.fit_gram(train @ train.T, svm.Problem(labels, 4, cost, True)).scores(
        test @ train.T
    )
    leaned = scores + self_tuning.offsets(labels, 4, lean)
    assert (
        np.mean(leaned.argmax(axis=1) == tested)
        > 0.8
        > 0.65
        > np.mean(scores.argmax(axis=1) == tested)
    )


@pytest.mark.parametrize(("signal", "small"), [(30, False), (1.5, True)])
def test_cross_validation_lowers_c_only_where_classes_overlap(signal, small):
    rows = unit_rows(labels := np.arange(600) % 3, signal, 250)
    cost, lean = self_tuning.cost_and_lean(rows @ rows.T, labels, AUTO)
    assert (cost < 30, lean) == (small, 0)


def test_the_channel_that_tells_classes_apart_gets_the_weight():
    labels = np.arange(60) % 3
    useful, noise = unit_rows(labels, 8, 300), unit_rows(labels, 0, 300, seed=1)
    grams = [useful @ useful.T, noise @ noise.T, np.ones((60, 60), "f")]
    assert self_tuning.channel_shares(grams, labels, [1 / 3] * 3)[0] > 0.9


def test_tuning_is_bounded_and_copes_with_single_images():
    labels = np.repeat(range(60), range(1, 600, 10))
    some = self_tuning.subset(labels)
    assert 800 < len(some) <= 1000 and np.bincount(labels[some]).max() <= 100
    alone = np.eye(3, dtype="f"), np.arange(3)
    assert self_tuning.cost_and_lean(*alone, AUTO) == (30, 0)
    assert self_tuning.channel_shares([alone[0]] * 2, alone[1], [0.2, 0.8]) == [0.2, 0.8]


@pytest.mark.parametrize("gram_limit", [0, 1000])
def test_a_model_scores_as_its_trial_did(tmp_path, gram_limit):
    """With the channels' shares and the lean folded into its weights and bias."""
    write_folder(tmp_path / "data/train", 4, noise=300)
    write_folder(tmp_path / "data/train", 20, ["across"], first=100, noise=300)
    write_folder(tmp_path / "data/test", 15, first=50, noise=900)
    config = small_config("fast", {"svm.gram_limit": gram_limit})
    (trial,) = measure(tmp_path / "data", tmp_path / "store", tmp_path / "out", config)["trials"]
    assert trial["lean"] > 0 and max(trial["channel_shares"]) > 0.45
    model = fit(tmp_path / "data", tmp_path / "store", config)
    for row in predictions_in(tmp_path / "out"):
        scores = model.scores(Image.open(tmp_path / "data" / row["path"]))
        assert model.classes[scores.argmax()] == row["predicted"]


def test_textures_that_lie_anywhere_from_five_images_a_class(tmp_path):
    rng = np.random.default_rng(0)
    for pattern in ("across", "upright", "rings"):
        for seed in range(15):
            picture = rng.normal(128, 25, (160, 160)).astype(np.uint8)
            top, left = rng.integers(0, 100, 2)
            picture[top : top + 60, left : left + 60] = pixels(pattern, seed, (60, 60))
            save(tmp_path / f"data/{pattern}/{seed}.png", picture)
    results = measure(
        tmp_path / "data", tmp_path / "store", tmp_path / "out", small_config("fast"), 5
    )
    assert results["accuracy"]["mean"] > 0.85
