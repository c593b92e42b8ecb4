import subprocess
import sys

# In a process of its own, since other tests have loaded kernels into this one.
SCRIPT = """
import numpy as np
from numba.core.dispatcher import Dispatcher
from rtbss.stream.separator import Separator, warm_up
from tests.support.scenes import scene
from tests.support.speech import speech
import sys

def loaded():
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("rtbss.")]
    kernels = {value for module in modules for value in vars(module).values() if isinstance(value, Dispatcher)}
    return {(kernel.__name__, str(types)) for kernel in kernels for types in kernel.signatures}

room, wide = scene(3, 6, walk=40), scene(2, 3, 8, rate=48000)
warm_up()
before = loaded()
Separator(16000, 4, array=room.mics, detail=True, images=True).process(room.mix)
Separator(48000, 8, dereverb=True, latency_ms=8).process(np.asfortranarray(wide.mix, float))
Separator(16000, 4, latency_ms=2000, images=True).process(room.mix)
Separator(16000, 4, latency_ms=600, linear=True).process(room.mix)
Separator(16000, 6, playback=(6,)).process(np.column_stack([room.mix, room.mix[:, 0], speech(1, 6)]))
print(len(before), sorted(loaded() - before))
"""


def test_nothing_compiles_after_the_warm_up():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=True)
    count, late = done.stdout.split(" ", 1)
    assert int(count) > 10
    assert late.strip() == "[]"
