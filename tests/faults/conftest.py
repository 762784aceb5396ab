import pytest

from tests.support.workload import Workload


@pytest.fixture
def load(kafka_site, webhook):
    return Workload(kafka_site, webhook)
