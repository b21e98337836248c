"""Triton's kernels, hand-written and Inductor's, compute on the virtual GPU what PyTorch does on the CPU."""

import random
import unittest

from on_virtual_gpu import kernels_of, torch

# isort: split
import triton
import triton.language as tl
from torch.nn import functional as F
from torch.nn.attention.flex_attention import create_block_mask, flex_attention


@triton.jit
def ragged_sums(x, starts, out, B: tl.constexpr):
    """Each program loops for another length, and some take a branch."""
    row = tl.program_id(0)
    start, end = tl.load(starts + row), tl.load(starts + row + 1)
    total = tl.zeros([B], tl.float32)
    for at in range(start, end, B):
        places = at + tl.arange(0, B)
        total += tl.load(x + places, places < end, other=0)
    if row % 2 == 0:
        tl.store(out + row, tl.sum(total))
    else:
        tl.store(out + row, -tl.sum(total))


@triton.jit
def tally(x, n, counts, largest, tickets, B: tl.constexpr):
    if tl.program_id(0) * B >= n:
        return
    places = tl.program_id(0) * B + tl.arange(0, B)
    values = tl.load(x + places, places < n, other=0)
    tl.store(tickets + places, tl.atomic_add(counts + values, 1, places < n), places < n)
    tl.atomic_max(largest, tl.max(values))


@triton.jit
def add_under_lock(lock, total):
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    tl.store(total, tl.load(total) + tl.program_id(0))
    tl.atomic_xchg(lock, 0)


@triton.autotune([triton.Config({"B": 16}), triton.Config({"B": 32})], key=["n"])
@triton.jit
def multiply_transposed(a, b, out, n, B: tl.constexpr):
    rows, columns = (tl.program_id(0) * B + tl.arange(0, B))[:, None], tl.program_id(1) * B + tl.arange(0, B)
    total = tl.zeros([B, B], tl.float32)
    for at in range(0, n, B):
        inner = (at + tl.arange(0, B))[None, :]
        total = tl.dot(
            tl.load(a + rows * n + inner), tl.trans(tl.load(b + columns[:, None] * n + inner)), total
        )
    tl.store(out + rows * n + columns[None, :], total.to(tl.bfloat16))


@triton.jit
def with_assembly(x, PTX: tl.constexpr, B: tl.constexpr):
    places = x + tl.arange(0, B)
    tl.store(places, tl.inline_asm_elementwise(PTX, "=r,r", [tl.load(places)], tl.float32, True, 1))


class HandWritten(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(0)

    def test_programs_that_diverge(self):
        x, lengths = torch.randn(100), [3, 0, 40, 17, 40]
        starts, out = torch.tensor([0, *lengths]).cumsum(0).int(), torch.empty(5, device="cuda")
        ragged_sums[(5,)](x.cuda(), starts.cuda(), out, B=16)
        expected = [part.sum() * (-1) ** row for row, part in enumerate(x.split(lengths))]
        torch.testing.assert_close(out.cpu(), torch.stack(expected))

    def test_atomics_and_early_returns(self):
        x = torch.randint(6, (50,), dtype=torch.int32, device="cuda")
        counts, largest, tickets = x.new_zeros(6), x.new_zeros(1), torch.empty_like(x)
        tally[(9,)](x, 50, counts, largest, tickets, B=8)
        self.assertEqual(counts.tolist(), x.bincount().tolist())
        self.assertEqual(largest.item(), x.max().item())
        self.assertEqual(sorted(tickets[x == 2].tolist()), list(range(counts[2])))

    def test_a_lock(self):
        lock, total = torch.zeros(2, dtype=torch.int32, device="cuda")
        add_under_lock[(10,)](lock, total)
        self.assertEqual(total.item(), 45)

    def test_an_autotuned_product_is_launched_once(self):
        a, b, out = torch.randn(3, 64, 64, device="cuda", dtype=torch.bfloat16)
        launches = kernels_of(lambda: multiply_transposed[lambda meta: (64 // meta["B"],) * 2](a, b, out, 64))
        self.assertEqual(launches, ["multiply_transposed"])
        torch.testing.assert_close(out, a @ b.T)

    def test_what_cannot_be_computed_is_refused_by_name(self):
        with self.assertRaisesRegex(RuntimeError, "with_assembly.*inline_asm.*--no-values"):
            with_assembly[(1,)](torch.ones(8, device="cuda"), "brev.b32 $0, $1;", B=8)

    def test_one_instruction_of_assembly(self):
        x = torch.arange(8.0, device="cuda")
        with_assembly[(1,)](x, "ex2.approx.ftz.f32 $0, $1;", B=8)
        self.assertEqual(x.tolist(), [2**power for power in range(8)])

    def test_a_cpu_tensor_is_refused_as_on_a_gpu(self):
        with self.assertRaisesRegex(ValueError, "cpu tensor"):
            add_under_lock[(1,)](*torch.zeros(2, dtype=torch.int32))


STEPS = [
    *(torch.sin, torch.tanh, torch.erf, torch.sigmoid, torch.atan, F.gelu, F.softplus, F.silu),
    lambda x: x.abs().log1p(),
    lambda x: x.abs().add(1).pow(1.5).rsqrt(),
    lambda x: torch.where(x > 0, x, x.expm1()),
    lambda x: x.clamp(-0.5, 2) * torch.arange(x.size(1), device=x.device).remainder(3),
    lambda x: x.softmax(1) + x.log_softmax(0),
    lambda x: F.layer_norm(x, x.shape[1:]),
    lambda x: x - x.amax(1, keepdim=True) + x.var(0),
    lambda x: x.cumsum(1) / 8 + x.flip(0),
    lambda x: x + x.gather(1, x.argmin(1, keepdim=True)),
    lambda x: x + F.pad(x.T, (2, -2)).T.roll(3, 1),
    lambda x: x.index_add(0, torch.arange(x.size(0), device=x.device) // 2, x),
    lambda x: x.sort(1).values,
]


class Inductors(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(0)
        torch._dynamo.reset()

    def assert_as_eager(self, function, *inputs, tolerance=1e-4, compiled=None, **options):
        def results(run, given):
            given = [each.requires_grad_() for each in given]
            output = run(*given)
            seed = torch.linspace(-1, 1, output.numel()).reshape(output.shape).to(output)
            return [
                each.detach().cpu().double() for each in (output, *torch.autograd.grad(output, given, seed))
            ]

        on_gpu = results(torch.compile(compiled or function, **options), [each.cuda() for each in inputs])
        expected = results(function, [each.double() for each in inputs])
        torch.testing.assert_close(on_gpu, expected, rtol=tolerance, atol=tolerance)

    def test_random_programs(self):
        order = random.Random(1).sample(STEPS, len(STEPS))
        for number, shape in enumerate([(5, 7), (33, 130), (3, 2100), (64, 16)]):

            def program(x, steps=order[number::4]):
                return sum(step(x * (1 + at / 4)) for at, step in enumerate(steps))

            with self.subTest(number):
                self.setUp()
                self.assert_as_eager(program, torch.randn(shape), tolerance=1e-3, dynamic=number == 1)

    def test_half_precision(self):
        for dtype in (torch.bfloat16, torch.float16):
            self.assert_as_eager(
                lambda x: F.silu(x).softmax(1), torch.randn(4, 9, dtype=dtype), tolerance=1e-2
            )

    def test_a_matrix_template(self):
        options = {"max_autotune": True, "max_autotune_gemm_backends": "TRITON"}
        self.assert_as_eager(
            lambda a, b: (a @ b).relu(), torch.randn(40, 24), torch.randn(24, 72), options=options
        )

    def test_flex_attention(self):
        mask = create_block_mask(lambda b, h, query, key: query >= key, 1, 1, 256, 256, device="cuda")
        self.assert_as_eager(
            lambda x: F.scaled_dot_product_attention(x, x.sin(), x.cos(), is_causal=True),
            torch.randn(1, 2, 256, 16),
            compiled=lambda x: flex_attention(x, x.sin(), x.cos(), block_mask=mask),
        )

    def test_dropout_is_fair(self):
        kept = torch.compile(lambda x: F.dropout(x, 0.25))(torch.ones(20_000, device="cuda")).count_nonzero()
        self.assertAlmostEqual(kept.item() / 20_000, 0.75, delta=0.015)

    def test_sizes_that_depend_on_values(self):
        with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
            self.assert_as_eager(lambda x: x[x.sin() > 0].cos(), torch.randn(50), fullgraph=True)
