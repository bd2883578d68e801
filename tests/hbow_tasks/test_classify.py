import numpy as np
import pytest
from sklearn.metrics import average_precision_score, balanced_accuracy_score, top_k_accuracy_score
from sklearn.svm import LinearSVC

from hbow_tasks.classify import calibration, gram, metrics, svm
from hbow_tasks.pooling import normalised


@pytest.fixture(scope="module")
def problem():
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 4, 700)
    signatures = rng.normal(50, 4, (4, 90))[labels] + rng.normal(0, 14, (700, 90))
    return signatures.clip(0, 127).astype(np.uint8), labels


def reference_scores(signatures, labels):
    rows = normalised(signatures).astype(float)
    rows -= rows.mean(axis=0)
    solver = LinearSVC(C=10, intercept_scaling=svm.BIAS_SQUARED**0.5, tol=1e-8, dual=False)
    return solver.fit(rows, labels).decision_function(rows)


def test_cosines_agree_with_floats():
    rng = np.random.default_rng(0)
    left, right = rng.integers(0, 128, (2, 7, 20_000), np.uint8)
    left[0] = 0
    wanted = normalised(left).astype(float) @ normalised(right).T
    np.testing.assert_allclose(gram.cosines(left, right), wanted, atol=1e-5)


def test_the_gram_solver_agrees_with_liblinear(problem):
    signatures, labels = problem
    cosines = gram.cosines(signatures, signatures)
    linear = svm.fit_gram(cosines.copy(), labels, 4, 10)
    np.testing.assert_allclose(linear.scores(cosines), reference_scores(*problem), atol=0.02)
    primal = svm.primal(linear, signatures.__getitem__, np.arange(len(labels)))
    np.testing.assert_allclose(
        primal.scores(normalised(signatures)), linear.scores(cosines), atol=2e-3
    )


def test_the_streaming_solver_agrees_and_reads_only_blocks(problem):
    signatures, labels = problem
    sizes = []

    def read(rows):
        sizes.append(len(rows))
        return signatures[rows]

    rows = np.arange(len(labels))
    scores = svm.stream_scores(svm.fit_stream(read, rows, labels, 4, 10), read, rows)
    np.testing.assert_allclose(scores, reference_scores(*problem), atol=0.15)
    assert max(sizes) <= svm.STREAM_BLOCK < len(labels)


def test_metrics_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 8, 300)
    scores = rng.normal(size=(300, 8)) + np.eye(8)[labels]
    assert metrics.summary(scores, labels) == pytest.approx(
        {
            "accuracy": balanced_accuracy_score(labels, scores.argmax(axis=1)),
            "overall": np.mean(labels == scores.argmax(axis=1)),
            "top5": top_k_accuracy_score(labels, scores, k=5),
            "mean_average_precision": average_precision_score(np.eye(8)[labels], scores),
        }
    )


def test_calibration_finds_the_true_sharpness():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(5000, 5))
    labels = (3 * scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    assert calibration.fit_sharpness(scores, labels) == pytest.approx(3, rel=0.07)


def test_a_few_right_answers_do_not_make_it_certain():
    scores = np.array([[1.0, -1.0], [-1.0, 1.0]] * 2)
    sharpness = calibration.fit_sharpness(scores, scores.argmax(axis=1))
    assert 0.8 < calibration.softmax(sharpness * scores).max() < 0.95
