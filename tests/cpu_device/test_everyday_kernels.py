import math
import random
import struct

import pytest


@pytest.fixture(scope="module", params=["-O3", "-G"])
def module(request, shared_device, build):
    return shared_device.load(build("everyday", request.param))


def single(value):
    return struct.unpack("f", struct.pack("f", value))[0]


def test_a_grid_stride_loop(module):
    count = 10_001
    x, y = module.device.array("f", range(count)), module.device.array("f", [1] * (count + 1))
    module.run("saxpy", y, x, count, grid=7, block=96)
    assert module.device.read(y) == [2.5 * i + 1 for i in range(count)] + [1]


def test_every_thread_of_a_three_dimensional_launch_runs(module):
    out = module.device.array("I", [0] * 4 * 24 * 105)
    module.run("coordinates", out, grid=(2, 3, 4), block=(7, 5, 3))
    rows = [(block, i, i % 32, 2 ** (i % 32) - 1) for block in range(24) for i in range(105)]
    assert module.device.read(out) == [value for row in rows for value in row]


def test_divergent_loops(module):
    def steps(n):
        return 0 if n == 1 else 1 + steps(3 * n + 1 if n % 2 else n // 2)

    out = module.device.array("i", [0] * 100)
    module.run("collatz", out, block=100)
    assert module.device.read(out) == [steps(n) for n in range(1, 101)]


def test_local_arrays(module):
    chance = random.Random(1)
    rows = [[chance.randrange(-30000, 30000) for _ in range(37)] for _ in range(50)]
    values = module.device.array("h", [value for row in rows for value in row])
    module.run("sort_rows", values, block=50)
    assert module.device.read(values) == [value for row in rows for value in sorted(row)]


def test_structs_pass_through_recursion(module):
    digits = [3, -1, 4, -1, 5, -9, 2, 6]
    start, fixed = struct.pack("id8b", 100, 0.5, *digits), struct.pack("id8b", 0, 0, *range(8))
    out = module.device.array("d", [0] * 6)
    module.run("structs", start, fixed, out, block=6)
    assert module.device.read(out) == [100 + sum(digits[1 : n + 1]) + 0.5 * 2**n + n for n in range(6)]


def test_function_pointers_and_virtual_calls_on_heap_objects(module):
    shapes, out = module.device.array("Q", [0] * 40), module.device.array("i", [0] * 40)
    module.run("make_shapes", shapes, block=40)
    module.run("use_shapes", shapes, out, block=40)
    areas = [i * i if i % 3 else 3 * i for i in range(40)]
    assert module.device.read(out) == [area**2 if i % 2 else 2 * area for i, area in enumerate(areas)]


def test_variables_and_their_initialisers(module):
    out = module.device.array("f", [0] * 5)
    module.run("variables", out)
    assert module.device.read(out) == [5, -2, ord("e"), 16, 1]
    address, size = module.variable("weights")
    assert size == 8
    module.device.call("cuMemcpyHtoDAsync_v2", address, struct.pack("2f", 3, 7), size, 0)
    module.run("variables", out)
    assert module.device.read(out) == [5, 21, ord("e"), 16, 2]


def test_the_math_library(module):
    functions = [math.sin, math.cos, math.tan, math.exp, math.log, math.atan, math.erf, math.sqrt, math.cbrt]
    functions += [math.tanh, math.lgamma, math.floor, lambda x: x**1.5, lambda x: math.fmod(x, 0.75)]
    inputs = [single(x) for x in (1e-3, 0.3, 0.9, 1.7, 3.1, 12.6, 80.25)]
    singles, doubles = (module.device.array(code, [0] * 14 * len(inputs)) for code in "fd")
    module.run("library_math", module.device.array("d", inputs), singles, doubles, block=len(inputs))
    expected = [function(x) for x in inputs for function in functions]
    assert module.device.read(singles) == pytest.approx(expected, rel=1e-6, abs=0)
    assert module.device.read(doubles) == pytest.approx(expected, rel=1e-14, abs=0)


def test_half_precision(module):
    values, sums = module.device.array("e", [1.5, 2.75, 8, -3.25]), module.device.array("f", [0, 0])
    module.run("halves", values, sums, block=2)
    assert module.device.read(values) == [4.625, 4.625, -25.5, -25.5]
    assert module.device.read(sums) == [2, 4.75]


def test_128_bit_integers(module):
    def words(numbers):
        return [number >> shift & (2**64 - 1) for number in numbers for shift in (0, 64)]

    numbers = [0, 2**64 - 1, 2**128 - 1, 3**80, 7**30]
    values = module.device.array("Q", words(numbers))
    module.run("wide_products", values, block=len(numbers))
    assert module.device.read(values) == words(n * n + n // 1000003 - (n >> 70) for n in numbers)


def printed_by(module, *launch, **shape):
    before = len(module.device.stdout)
    module.run(*launch, **shape)
    module.device.call("fflush", 0)
    return module.device.stdout[before:]


def test_printf_formats(module):
    expected = "-7|   42|ff  |-1099511627776|-3|z|%|1.50|1.000000e+10|+0.25|local|zer|   9|0x10\n"
    assert printed_by(module, "formats", -(2**40)) == expected


def test_printf_calls_stay_whole(module):
    lines = printed_by(module, "chatter", grid=20, block=40).splitlines()
    assert sorted(lines) == sorted(f"block {b} thread {t} says hello" for b in range(20) for t in range(40))
