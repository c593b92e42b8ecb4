import os
import shutil
import subprocess
import sys
from pathlib import Path

import rtbss

HELPER = "from rtbss.dsp.simd.jit import inline\n\n@inline\ndef number():\n    return {}\n"
USER = (
    "from rtbss.dsp.simd.jit import kernel\nfrom rtbss.helper import number\n\n@kernel\ndef f():\n    return number()\n"
)


def test_a_kernel_is_cached_until_a_helper_in_another_file_changes(tmp_path):
    (simd := tmp_path / "rtbss/dsp/simd").mkdir(parents=True)
    for name in "jit.py", "pipeline.py":
        shutil.copy(Path(rtbss.__file__).parent / "dsp/simd" / name, simd)
    (tmp_path / "rtbss/__init__.py").touch()
    (tmp_path / "rtbss/user.py").write_text(USER)
    script, printed = "from rtbss.user import f; print(f(), len(f.stats.cache_hits))", []
    for number in 1, 1, 22:
        (tmp_path / "rtbss/helper.py").write_text(HELPER.format(number))
        options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path)}, "text": True}
        printed.append(subprocess.check_output([sys.executable, "-c", script], **options).strip())
    assert printed == ["1 0", "1 1", "22 0"]


LEAKS = """
import numpy as np
from numba.core.runtime import rtsys
from rtbss.inference.gp import predict
from rtbss.stream.separator import warm_up

warm_up(dereverb=False, playback=False, latency_ms=32)
for _ in range(300):  # it makes arrays, and lends them to a helper that counts none
    predict(np.eye(3)[None], np.ones((2, 1)))
counts = rtsys.get_allocation_stats()
print(counts.mi_alloc, counts.mi_free)
"""


def test_kernels_that_count_no_references_leave_no_array_behind():
    printed = subprocess.check_output([sys.executable, "-c", LEAKS], env=os.environ | {"NUMBA_NRT_STATS": "1"})
    made, freed = map(int, printed.split())
    assert made == freed > 1000
