import pytest

from hbow_tasks.coding import tandem

pytestmark = pytest.mark.parametrize("spare_core", [False, True])


def test_values_arrive_in_the_order_sent(spare_core):
    def routine(side, link):
        link.send(f"a{side}")
        link.send(f"b{side}")
        return [(yield from link.both()), (yield from link.both())]

    first, second = tandem.run(routine, spare_core)
    assert (first, second) == ([("a0", "a1"), ("b0", "b1")], [("a1", "a0"), ("b1", "b0")])


@pytest.mark.parametrize("failing", [0, 1])
@pytest.mark.parametrize("error", [MemoryError, KeyboardInterrupt])
def test_one_side_failing_ends_both(spare_core, failing, error):
    def routine(side, link):
        for step in range(9):
            if (side, step) == (failing, 3):
                raise error
            link.send(step)
            yield from link.both()

    with pytest.raises(error):
        tandem.run(routine, spare_core)
