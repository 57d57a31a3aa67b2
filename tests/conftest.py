import gc
import os
import shutil
import signal
import tempfile
from importlib.metadata import version
from pathlib import Path

import pytest

# A silent broadcast is how [n] and [n, 1] become [n, n].
os.environ["JAX_NUMPY_RANK_PROMOTION"] = "raise"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # some tests load it before Playsmith does
os.environ["SDL_VIDEODRIVER"] = os.environ["SDL_AUDIODRIVER"] = "dummy"
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["PJRT_NPROC"] = "1"  # XLA's threads. The other cores have tests of their own.
# Networks this small take longer to optimise than to train. Set XLA_FLAGS= to compile as users do.
if version("jaxlib").startswith("0.10."):
    quick = "--xla_backend_optimization_level=0 --xla_cpu_use_fusion_emitters=false"
    os.environ.setdefault("XLA_FLAGS", quick)
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's `&` would have it ignored
gc.set_threshold(50_000)  # tracing makes millions of objects


def pytest_configure(config):
    # Many tests train the same tiny network, so they can share what XLA compiles.
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        folder = tempfile.TemporaryDirectory()
        config.add_cleanup(folder.cleanup)
        os.environ["JAX_COMPILATION_CACHE_DIR"] = folder.name
        os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"


SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """Reference files that are kept beside the checkout, not in it."""
    if not SHARED.is_dir():
        if os.environ.get("CI"):
            pytest.fail(f"CI needs the reference files in {SHARED}")
        pytest.skip("the reference files (../shared) are not beside this checkout")
    return SHARED


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cli(capsys):
    """Runs a command in this process and returns its status, output and errors."""
    from playsmith.cli import main

    def run(*arguments):
        capsys.readouterr()
        status = main([str(each) for each in arguments])
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def browser_page():
    """A page in headless Chromium. The test fails if it logs an error."""
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on the PATH")
    from playwright.sync_api import sync_playwright

    errors = []
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium) as browser,
    ):
        page = browser.new_page(viewport={"width": 920, "height": 620})
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        yield page
    assert not errors
