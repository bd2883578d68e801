"""Two routines that trade values as they go, on two cores or in turn on one."""

from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from queue import SimpleQueue
from typing import Any, TypeVar

Result = TypeVar("Result")
Routine = Generator[None, None, Result]  # pauses where it needs a value from the other


class Link:
    """One routine's end. Work between `send` and `both` hides the wait for a slower partner."""

    def __init__(self, inbox: SimpleQueue[Any], outbox: SimpleQueue[Any]) -> None:
        self._inbox, self._outbox, self._sent = inbox, outbox, deque[Any]()

    def send(self, value: Any) -> None:
        self._sent.append(value)
        self._outbox.put(value)

    def both(self) -> Routine[tuple[Any, Any]]:
        """The oldest value not yet taken of this routine, and of the other."""
        yield
        if isinstance(other := self._inbox.get(), BaseException):
            raise other
        return self._sent.popleft(), other


def run(routine: Callable[[int, Link], Routine[Result]], spare_core: bool) -> list[Result]:
    """The results of `routine` for sides 0 and 1, which must send and take in the same order."""
    boxes = SimpleQueue[Any](), SimpleQueue[Any]()
    sides = [routine(side, Link(boxes[side], boxes[1 - side])) for side in range(2)]
    if not spare_core:
        return in_turn(*sides)

    def alone(side: int) -> Result:
        try:
            return in_turn(sides[side])[0]
        except BaseException as error:  # or the other side would wait for ever
            boxes[1 - side].put(error)
            raise

    with ThreadPoolExecutor(1) as helper:
        second = helper.submit(copy_context().run, alone, 1)  # numpy keeps its settings there
        return [alone(0), second.result()]


def in_turn(*routines: Routine[Result]) -> list[Result]:
    results: list[Result] = []
    while not results:
        for routine in routines:
            try:
                next(routine)
            except StopIteration as end:
                results.append(end.value)
    return results
