import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hbow.tasks.data import splits

# Few digests, so that copies within and across classes are common.
IMAGES = st.lists(st.tuples(st.integers(0, 25).map(str), st.integers(0, 2)), min_size=4)


def drawn(images, per_class, seed):
    digests, labels = zip(*images, strict=True)
    everything = range(len(images))
    split = splits.draw(digests, np.array(labels), everything, everything, per_class, seed)
    return [images[i] for i in split.train], [images[i] for i in split.test]


@given(IMAGES, st.integers(1, 4), st.integers(0, 99))
def test_copies_never_cross_and_nothing_else_is_lost(images, per_class, seed):
    train, test = drawn(images, per_class, seed)
    seen = {digest for digest, _ in train}
    assert sorted(test) == sorted(image for image in images if image[0] not in seen)
    for label in range(3):
        available = len({image for image in images if image[1] == label})
        assert sum(image[1] == label for image in train) == min(per_class, available)


@given(IMAGES, st.integers(0, 99))
def test_order_changes_nothing(images, seed):
    assert drawn(images, 2, seed)[0] == drawn(images[::-1], 2, seed)[0]


@given(IMAGES)
def test_no_fold_tests_on_what_it_trained_on(images):
    digests, labels = zip(*images, strict=True)
    labels = np.array(labels)
    among = splits.distinct(digests, labels, range(len(images)))
    folds = splits.folds(digests, labels, among, 5, 0)
    tested = [i for fold in folds for i in fold.test]
    assert len(tested) == len(set(tested))
    for fold in folds:
        assert not {digests[i] for i in fold.train} & {digests[i] for i in fold.test}
        assert set(labels[fold.train]) == set(labels)
