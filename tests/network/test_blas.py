"""L-BFGS keeps BLAS to one thread, and gives the user's setting back."""

import numpy as np
import scipy.optimize  # noqa: F401 (it brings a BLAS of its own)
from threadpoolctl import threadpool_info, threadpool_limits

from nervo import LBFGS, Dense, Network
from nervo.training.blas import one_blas_thread


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def test_a_search_has_one_thread():
    X, seen = np.random.default_rng(0).normal(size=(20, 2)), set()
    with threadpool_limits(2):
        network = Network([Dense(1)], optimizer=LBFGS())
        network.fit(X, X[:, 0], epochs=2, on_epoch=lambda *_: seen.update(blas_threads()))
        assert (seen, blas_threads()) == ({1}, {2})


def test_searches_may_end_in_any_order():
    with threadpool_limits(2):
        first, second = one_blas_thread(), one_blas_thread()
        first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
        assert blas_threads() == {1}
        second.__exit__(None, None, None)
        assert blas_threads() == {2}
