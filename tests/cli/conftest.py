import pytest
from harness import Ptxlab, has_gpu


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: needs a GPU")
    config.addinivalue_line("markers", "no_gpu: needs a machine without one")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("gpu"):
            # One at a time, so that they do not disturb each other's timings.
            item.add_marker(pytest.mark.xdist_group("gpu") if has_gpu() else pytest.mark.skip("no GPU"))
        if item.get_closest_marker("no_gpu") and has_gpu():
            item.add_marker(pytest.mark.skip("this machine has a GPU"))


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory, worker_id):
    """One for all of pytest's workers."""
    own = tmp_path_factory.getbasetemp()
    return (own if worker_id == "master" else own.parent) / "cache"


@pytest.fixture(scope="module")
def module_ptxlab(tmp_path_factory, shared_cache):
    return Ptxlab(tmp_path_factory.mktemp("module"), shared_cache)


@pytest.fixture
def ptxlab(tmp_path, shared_cache):
    tool = Ptxlab(tmp_path, shared_cache)
    yield tool
    for process in tool.started:
        process.terminate()
