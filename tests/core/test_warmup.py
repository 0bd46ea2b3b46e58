"""No user should wait for the compiler in the middle of a query."""

import subprocess
import sys

LIFE = """
import sys, tempfile
from numba.core.dispatcher import Dispatcher
from PIL import ImageOps
from replik.core import Index
from replik.core.warmup import warm_up
from replik.ops.bench.edits import TEMPLATES
from tests.pictures import jpeg, photo, saved

def loaded():
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("replik.core")]
    kernels = [each for module in modules for each in vars(module).values() if isinstance(each, Dispatcher)]
    return {(each.__name__, str(signature)) for each in kernels for signature in each.signatures}

warm_up()
warm = loaded()
with tempfile.TemporaryDirectory() as folder, Index(folder) as index:
    frame = TEMPLATES["frame"](1)
    index.add_many((str(seed), jpeg(frame(photo(seed)))) for seed in range(12))
    entry = index.add(saved(photo(20, (40, 30)), "PNG"))
    for query in (entry, jpeg(frame(photo(30))), jpeg(ImageOps.invert(photo(3))), jpeg(photo(20, (40, 30)))):
        index.query(query), index.rank(query), index.similar(query), index.similar(query, method="paper")
    index.remove("1"), index.retrain(), index.match(), index.check()
print(sorted(loaded() - warm), len(warm) > 10)
"""


def test_warming_up_loads_every_kernel_that_later_work_calls(pytestconfig):
    done = subprocess.run(
        [sys.executable, "-c", LIFE], cwd=pytestconfig.rootpath, capture_output=True, text=True
    )
    assert done.stdout.strip() == "[] True", done.stderr
