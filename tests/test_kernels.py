import os
import subprocess
import sys

import pytest

HEADER = "from stratcore.kernels import kernel\n"


def write_kernels(folder, factor=2, offset=1):
    (folder / "limits.py").write_text(f"OFFSET = {offset}\n")
    (folder / "inner.py").write_text(f"{HEADER}@kernel\ndef scaled(x):\n    return {factor} * x\n")
    if not (folder / "outer.py").exists():
        imports = "from inner import scaled\nfrom limits import OFFSET\n"
        (folder / "outer.py").write_text(f"{HEADER}{imports}@kernel\ndef total(x):\n    return scaled(x) + OFFSET\n")


def answer_and_cache_hits(folder, **settings):
    code = "from outer import total; print(total(10), len(total.compiled.stats.cache_hits))"
    env = {key: value for key, value in os.environ.items() if not key.startswith("NUMBA_")} | settings
    return tuple(map(int, subprocess.check_output([sys.executable, "-Bc", code], cwd=folder, env=env).split()))


@pytest.mark.parametrize(("edit", "expected"), [({"factor": 3}, 31), ({"offset": 5}, 25)])
def test_an_edit_in_another_file_recompiles_the_caller(tmp_path, edit, expected):
    write_kernels(tmp_path)
    assert [answer_and_cache_hits(tmp_path) for _ in range(2)] == [(21, 0), (21, 1)]
    write_kernels(tmp_path, **edit)
    assert answer_and_cache_hits(tmp_path) == (expected, 0)


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    write_kernels(tmp_path)
    (tmp_path / "__pycache__").write_text("a file in the folder's place stops root too")
    blocked = str(tmp_path / "__pycache__/home")
    assert answer_and_cache_hits(tmp_path, HOME=blocked, XDG_CACHE_HOME=blocked) == (21, 0)
