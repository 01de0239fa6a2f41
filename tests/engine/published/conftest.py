import pytest

from tests.tiny_pipeline import save_tiny_pipeline
from watermark_engine.published.pipeline import Pipeline


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    return save_tiny_pipeline(tmp_path_factory.mktemp("checkpoint"))


@pytest.fixture(scope="session")
def pipeline(checkpoint):
    return Pipeline(str(checkpoint))
