"""A package of kernels that call a copy of pointserve's, as `pointserve_models` does."""

import os
import shutil
import subprocess
import sys

import pytest
from support import ROOT

KERNEL = "from pointserve.jit import kernel\n{}\n@kernel\ndef {}():\n    return {}\n"
RUN = "from mine.outer import outer; print(outer(), sum(outer.stats.cache_hits.values()))"


@pytest.fixture
def tree(tmp_path):
    for package in ("pointserve", "mine"):
        (tmp_path / package).mkdir()
        (tmp_path / package / "__init__.py").touch()
    for name in ("jit.py", "kernel_cache.py"):
        shutil.copy(ROOT / "service/pointserve" / name, tmp_path / "pointserve")
    (tmp_path / "pointserve/base.py").write_text(KERNEL.format("", "base", 1))
    (tmp_path / "mine/inner.py").write_text(KERNEL.format("", "inner", 10))
    imports = "from pointserve.base import base\nfrom mine.inner import inner"
    (tmp_path / "mine/outer.py").write_text(KERNEL.format(imports, "outer", "base() + inner()"))
    return tmp_path


def run(tree):
    """The outer kernel's result, and whether it came from the cache."""
    folders = dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"], str(tree / "cache"))
    printed = subprocess.check_output(
        [sys.executable, "-B", "-c", RUN], cwd=tree, env=os.environ | folders
    )
    return tuple(map(int, printed.split()))


def test_a_change_to_either_package_compiles_again_and_clears_the_old_code(tree):
    assert [run(tree), run(tree)] == [(11, False), (11, True)]
    (tree / "mine/inner.py").write_text(KERNEL.format("", "inner", 20))
    assert run(tree) == (21, False)
    (tree / "pointserve/base.py").write_text(KERNEL.format("", "base", 2))
    assert run(tree) == (22, False)
    assert len(list(tree.glob("cache/*/kernels-*/*"))) == 3


def test_damaged_code_is_compiled_again(tree):
    run(tree)
    inner, outer, base = sorted(tree.glob("cache/*/kernels-*/*"))
    content = bytearray(outer.read_bytes())
    content[len(content) // 3] ^= 1
    outer.write_bytes(content)
    inner.write_bytes(b"")
    base.unlink()
    base.mkdir()  # It can be neither read nor written.
    assert [run(tree), run(tree)] == [(11, False), (11, True)]


def test_kernels_run_where_no_folder_can_be_written(tree):
    for blocked in ("cache", "mine/__pycache__", "pointserve/__pycache__"):
        (tree / blocked).touch()
    assert run(tree) == (11, False)
