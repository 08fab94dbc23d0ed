import pytest

from mailprint.runtime.settings import load_settings
from mailprint.store.connection import Store


@pytest.fixture
def store(redis_url):
    store = Store(load_settings(redis_url=redis_url))
    yield store
    store.close()
