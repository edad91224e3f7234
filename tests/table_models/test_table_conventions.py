import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import nervo

ESTIMATORS = [kind("fast", n_jobs=1) for kind in (nervo.TableClassifier, nervo.TableRegressor)]
EXPECTED = {"check_sample_weight_equivalence_on_dense_data": "a weight need not equal repeated rows exactly"}


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=lambda _: EXPECTED)
def test_scikit_learns_checks(estimator, check):
    check(estimator)
