"""Usage: EXAMPLES. Uses the Python module as a notebook would."""
import runpy
import sys
from pathlib import Path

import numpy
import vinci

examples = Path(sys.argv[1])
product = vinci.Expression("MatMul(float32[m,8], float32[8,4])")
a = numpy.arange(40.0).reshape(8, 5).T  # float64, and not contiguous
b = numpy.ones((8, 4), ">f4")
inputs = {"x0": a, "x1": b}

result = vinci.run(product, inputs, chip="ascend310", set={"core.count": 1}, db="notebook.db")
(name, y), = result["arrays"].items()
assert y.dtype == numpy.float32 and numpy.array_equal(y, a @ b)
assert result["cycles"] > 0 and Path("notebook.db").exists()
assert "arrays" not in vinci.run(product, dim={"m": 5})

assert vinci.verify(product, inputs)["passed"]
assert vinci.verify(product, inputs, {name: a @ b})["passed"]
assert not vinci.verify(product, inputs, {name: -a @ b})["passed"]

points = vinci.sweep(product, vary={"core.count": [1, 2], "ub.size": "192KiB"}, dim={"m": 512})
assert [str(point["set"]["core.count"]) for point in points["points"]] == ["1", "2"]

seen = vinci.run(examples / "pictures/digits.onnx", {"picture": examples / "pictures/three.png"})
assert seen["arrays"]["digit"].item() == 3
halves = vinci.run(vinci.Expression("Cast<to=16>(float32[1])"), {"x0": [0.5]})
assert list(halves["arrays"].values()) == [0.5]
assert vinci.job("list_chips")

flash = runpy.run_path(str(examples / "operators/flash_attention.py"))["k"]
heads = numpy.random.default_rng(0).normal(size=(3, 8, 1024, 64)).astype("float16")
ours = vinci.run(flash, dict(zip(["x0", "x1", "x2"], heads)), chip="ascend910b3", check=True)
queries, keys, values = heads[:, -1].astype("float32")
weights = numpy.exp(queries @ keys.T / 8)
assert numpy.allclose(ours["arrays"]["y0"][-1], weights @ values / weights.sum(1)[:, None], 0, 1e-3)
attention = vinci.Expression(f"Attention({', '.join(['float16[1,8,1024,64]'] * 3)})")
assert ours["cycles"] < 1.3 * vinci.run(attention, chip="ascend910b3")["cycles"]

square = vinci.Expression("MatMul(float16[256,256], float16[256,256])")
planned, = vinci.plan(square)["kernels"]
tuned, = vinci.tune(square, budget=3)["kernels"]
assert tuned["default_schedule"] == planned["schedule"]
assert tuned["best_cycles"] == min(each["cycles"] for each in tuned["candidates"])
vinci.job("compile", square, "square.vom")
assert vinci.run("square.vom")["cycles"] == vinci.job("run", workload=square)["cycles"]


def tripling(waits: bool) -> tuple[vinci.Kernel, int]:
    k = vinci.Kernel("triple", flags="explicit")
    x, y = k.input("x", "f32", [8, 64]), k.output("y", "f32", [8, 64])
    for slot in range(2):
        k.set_flag("mte3", "mte2", slot)
    for row in k.range(8):
        tile = k.buffer("ub", "f32", [64], depth=2)
        k.wait_flag("mte3", "mte2", tile.slot)
        k.copy(tile, x[row], run=256)
        if waits:
            k.set_flag("mte2", "vector", tile.slot)
            k.wait_flag("mte2", "vector", tile.slot)
        k.vmuls.f32(tile, tile, 3, lanes=64)
        product_line = sys._getframe().f_lineno - 1
        k.set_flag("vector", "mte3", tile.slot)
        k.wait_flag("vector", "mte3", tile.slot)
        k.copy(y[row], tile, run=256)
        k.set_flag("mte3", "mte2", tile.slot)
    for slot in range(2):
        k.wait_flag("mte3", "mte2", slot)
    return k, product_line


rows = numpy.arange(512.0).reshape(8, 64)
explicit, _ = tripling(waits=True)
assert numpy.array_equal(vinci.run(explicit, {"x": rows}, check=True)["arrays"]["y"], 3 * rows)
vinci.job("disassemble", explicit, "triple.vasm")
assert Path("triple.vasm").read_text().count("set_flag") == 5
racy, product_line = tripling(waits=False)
try:
    vinci.run(racy, check=True)
    sys.exit("a missing flag passed")
except vinci.Error as error:
    assert "race on" in str(error) and f"line {product_line} (vmuls" in str(error), error
    assert any(f"line {product_line + step} (copy_" in str(error) for step in (-4, 4)), error

faulty = vinci.Kernel("faulty")
faulty.copy(faulty.output("y", "f16", [16]), "absent", run=32)
faulty_line = sys._getframe().f_lineno - 1
try:
    vinci.run(faulty)
    sys.exit("an unknown buffer passed")
except vinci.Error as error:
    assert f"faulty: line {faulty_line}: " in str(error), error

for job, option, words in [
    ("run", "chp", "the nearest is 'chip'"),
    ("run", "chip", "'m'"),
    ("compile", "chip", "no file to write"),
]:
    try:
        vinci.job(job, inputs=None, expected=None, expression=product, **{option: "classroom"})
        sys.exit(f"no error says {words}")
    except vinci.Error as error:
        assert words in str(error), error
