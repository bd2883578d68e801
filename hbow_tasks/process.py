"""Settings of the whole process, changed while hbow works and then put back."""

import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import lru_cache, wraps

from threadpoolctl import ThreadpoolController


def shared(change: Callable[[], Iterator[None]]) -> Callable[[], AbstractContextManager[None]]:
    """`contextmanager` for a global setting: the first thread in sets it, the last restores it."""
    lock, stack, inside = threading.Lock(), ExitStack(), 0

    @wraps(change)  # so that it is pickled by name
    @contextmanager
    def enter() -> Iterator[None]:
        nonlocal inside
        with lock:
            if not inside:
                stack.enter_context(contextmanager(change)())
            inside += 1
        try:
            yield
        finally:
            with lock:
                inside -= 1
                if not inside:
                    stack.close()

    return enter


@shared
def quiet_libraries() -> Iterator[None]:
    """Decoders warn of harmless blemishes, and scikit-learn of the few passes that it is given."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"(PIL|sklearn|tifffile|pydicom)\b")
        yield


@shared
def one_blas_thread() -> Iterator[None]:
    """Float sums, and so results, change with the number of threads."""
    with _thread_pools(len(sys.modules)).limit(limits=1, user_api="blas"):
        yield


@lru_cache(maxsize=1)
def _thread_pools(modules_loaded: int) -> ThreadpoolController:
    """The search takes milliseconds, so it is repeated only after an import."""
    return ThreadpoolController()


@contextmanager
def one_torch_thread() -> Iterator[None]:
    with _torch_threads_restored():
        sys.modules["torch"].set_num_threads(1)  # each thread must say so itself
        yield


@shared
def _torch_threads_restored() -> Iterator[None]:
    before = sys.modules["torch"].get_num_threads()
    yield
    sys.modules["torch"].set_num_threads(before)
