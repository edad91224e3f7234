"""How near training comes to the cores' peak rate of multiply-adds, which a loop of nothing else measures.

On a processor with AVX-512, the same shapes are also timed with the code that AVX2 alone would get.
"""

import ctypes
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from unittest import mock

import joblib
from jobs import SHAPES, multiply_adds
from timing import best_time, fresh_process, print_head, print_row
from trainers import nervo_network

from nervo.backends.cpu import llvm
from nervo.backends.cpu.ir import POINTER, Function, Type, Value

CHAINS, TURNS = 12, 50_000_000  # enough independent sums to hide their latency


def peak_rate(threads, vector_bytes):
    processor, declarations = llvm.host(vector_bytes), {}
    code, vector = Function(declarations), Type("float", processor.lanes("float32"))
    places = [Value(code, "%memory", POINTER).offset(str(vector), n) for n in range(CHAINS + 1)]
    factor, *sums = (code.variable(code.load(place, vector)) for place in places)
    with code.loop(0, TURNS, hot=True):
        for total in sums:
            total.set(total.get() * factor.get() + factor.get())
    for place, total in zip(places, sums, strict=False):
        code.store(place, total.get())
    text = "\n".join(
        [f"define void @run(ptr %memory, i64 %thread) {{\n{code.body}\n}}", *declarations.values()]
    )
    run = llvm.load(llvm.object_code(text, processor, thorough=False), processor)

    def spin(thread):
        memory = (ctypes.c_float * (vector.width * len(places)))()
        run(ctypes.addressof(memory), thread)

    with ThreadPoolExecutor(threads) as pool:
        seconds, _ = best_time(lambda: list(pool.map(spin, range(threads))), 1)
    return threads * TURNS * CHAINS * vector.width / seconds


def training_rate(shape, threads, vector_bytes):
    job = SHAPES[shape]
    with mock.patch.object(llvm, "host", partial(lambda host, _=None: host(vector_bytes), llvm.host)):
        seconds, _ = best_time(nervo_network(job, threads, "cpu", *job.data()), 2)
    return multiply_adds(job.widths, job.batch) * job.steps / seconds


if __name__ == "__main__":
    shapes, widest = ("small", "narrow", "medium", "image", "wide"), llvm.host().vector_bytes
    print_head("Vectors", "Threads", "Peak, GFLOP/s", *shapes)
    for vector_bytes in [widest, 32] if widest == 64 else [widest]:
        for threads in sorted({1, joblib.cpu_count()}):
            with fresh_process(threads) as fresh:
                peak = fresh.submit(peak_rate, threads, vector_bytes).result()
                rates = [fresh.submit(training_rate, x, threads, vector_bytes).result() for x in shapes]
            cells = (f"{2 * rate / 1e9:.0f} ({rate / peak:.0%})" for rate in rates)
            print_row(f"{8 * vector_bytes} bits", threads, f"{2 * peak / 1e9:.0f}", *cells)
