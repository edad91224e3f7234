import numpy as np
import pytest

from nervo.tables.missing import suspected_codes

BULK = np.random.default_rng(0).uniform(0, 100, 500)


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([*BULK, *[-200] * 5], (-200,)),
        ([*BULK, *[-200] * 5000], (-200,)),
        ([*BULK * 1e4, *[-999] * 5], (-999,)),
        ([*BULK - 50, *[9999] * 3], (9999,)),
        ([*BULK, *[-999] * 5, *[9999] * 5], (-999, 9999)),
        ([*BULK, 9999], ()),  # an outlier
        ([*BULK, *[100] * 50], ()),  # a cap
        ([*BULK + 1000, *[0] * 300], ()),  # no claim
        ([*BULK, *[0] * 5000, *[400] * 9], ()),  # a long tail
        ([1, 2, 3, 100] * 50, ()),  # doses
    ],
)
def test_codes_are_told_from_real_values(values, codes):
    assert suspected_codes(np.sort(values)) == codes


def test_declared_codes_are_set_aside_and_none_stops_the_search():
    ordered = np.sort([*BULK, *[-999] * 5, *[9999] * 5])
    assert (suspected_codes(ordered, [-999]), suspected_codes(ordered, [])) == ((9999,), ())
