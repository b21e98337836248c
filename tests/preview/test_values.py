"""ATen's ops on the virtual GPU give the CPU's values, forward and backward."""

import copy
import unittest

from on_virtual_gpu import kernels_of, torch

# isort: split
from torch import nn
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._pytree import tree_leaves
from torch.utils.checkpoint import checkpoint

FUSED_ATTENTION = SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.CUDNN_ATTENTION


def results_on(device, function, inputs):
    function = copy.deepcopy(function).to(device) if isinstance(function, nn.Module) else function
    inputs = [each.detach().to(device).requires_grad_(each.is_floating_point()) for each in inputs]
    outputs = [each for each in tree_leaves(function(*inputs)) if isinstance(each, torch.Tensor)]
    leaves = [each for each in (*inputs, *getattr(function, "parameters", tuple)()) if each.requires_grad]
    if roots := [each for each in outputs if each.requires_grad]:
        seeds = [torch.linspace(-1, 1, each.numel()).reshape(each.shape).to(each) for each in roots]
        outputs += [
            each for each in torch.autograd.grad(roots, leaves, seeds, allow_unused=True) if each is not None
        ]
    return [each.detach().cpu() for each in (*outputs, *getattr(function, "buffers", tuple)())]


class ValuesTest(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(0)

    def assert_as_on_cpu(self, function, *inputs, tolerance=1e-4):
        results = (results_on(device, function, inputs) for device in ("cuda", "cpu"))
        torch.testing.assert_close(*results, rtol=tolerance, atol=tolerance)


class OpsOfCudaOnly(ValuesTest):
    def test_layers(self):
        images, rows, steps = torch.randn(2, 4, 6, 6), torch.randn(3, 4), torch.randn(5, 3, 4)
        for layer, inputs in [
            (nn.Conv2d(4, 6, 3, stride=2, padding=1), images),
            (nn.Conv2d(4, 8, 3, groups=4), images),
            (nn.Conv3d(4, 4, 3, groups=4), torch.randn(1, 4, 4, 4, 4)),
            (nn.ConvTranspose2d(4, 2, 3, stride=2, output_padding=1), images),
            (nn.BatchNorm2d(4), images),
            (nn.BatchNorm2d(4).eval(), images),
            (nn.RMSNorm(4), steps),
            (nn.LogSigmoid(), rows),
            (nn.LSTM(4, 6, 2, bidirectional=True, proj_size=3), steps),
            (nn.GRU(4, 6, batch_first=True, bias=False), steps),
            (nn.RNN(4, 6, nonlinearity="relu"), steps),
            (nn.LSTMCell(4, 6), rows),
            (nn.GRUCell(4, 6), rows),
            (nn.EmbeddingBag(9, 4, mode="sum"), torch.randint(9, (3, 4))),
        ]:
            with self.subTest(layer):
                self.assert_as_on_cpu(layer, inputs)

    def test_packed_sequences(self):
        class Packed(nn.LSTM):
            def forward(self, steps):
                return super().forward(nn.utils.rnn.pack_padded_sequence(steps, [5, 3, 1]))[0].data

        self.assert_as_on_cpu(Packed(4, 6), torch.randn(5, 3, 4))

    def test_an_encoder_that_skips_its_padding(self):
        encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(32, 4, 64, batch_first=True), 2).eval()
        steps, padding = torch.randn(2, 5, 32), torch.arange(5) >= torch.tensor([[3], [5]])
        with torch.no_grad():
            expected = encoder(steps, src_key_padding_mask=padding)
            for dtype, tolerance in [(torch.float32, 1e-4), (torch.float16, 1e-2)]:
                found = encoder.to("cuda", dtype)(
                    steps.to("cuda", dtype), src_key_padding_mask=padding.cuda()
                )
                torch.testing.assert_close(found.cpu().float(), expected, rtol=tolerance, atol=tolerance)

    def test_nested_tensors(self):
        def padded(first, second):
            nested = torch.nested.as_nested_tensor([first, second])
            return (nested @ nested.transpose(1, 2)).softmax(2).to_padded_tensor(0)

        self.assert_as_on_cpu(padded, torch.randn(3, 8), torch.randn(5, 8))

    def test_cudnns_ctc_loss(self):
        def loss(scores, place="cpu"):
            labels = [1, 2, 3, 4, 1, 2, 3], [12, 12], [4, 3]
            return F.ctc_loss(
                scores.log_softmax(2),
                *(torch.tensor(each, dtype=torch.int32, device=place) for each in labels),
                reduction="sum",
            )

        scores = torch.randn(12, 2, 6)
        self.assertIn("cudnnCTCLoss_v8 (library call)", kernels_of(lambda: loss(scores.cuda())))
        self.assert_as_on_cpu(loss, scores)
        self.assert_as_on_cpu(lambda scores: loss(scores, scores.device), scores)

    def test_spatial_transformers(self):
        def warp(images, theta):
            return F.grid_sample(
                images, F.affine_grid(theta, [2, 3, 4, 4], align_corners=True), align_corners=True
            )

        self.assert_as_on_cpu(warp, torch.randn(2, 3, 5, 5), torch.randn(2, 2, 3))

    def test_each_kernel_of_attention(self):
        query, key, bias = (torch.randn(*each).half() for each in [(2, 4, 24, 16), (2, 2, 24, 16), (24, 24)])
        for backend in FUSED_ATTENTION:

            def attend(*inputs, backend=backend, **options):
                with sdpa_kernel(backend if inputs[0].is_cuda else SDPBackend.MATH):
                    return F.scaled_dot_product_attention(*inputs, **options)

            with self.subTest(backend):
                self.assert_as_on_cpu(
                    lambda q: attend(q, q.sin(), q.cos(), is_causal=True), query, tolerance=2e-2
                )
                if backend == SDPBackend.EFFICIENT_ATTENTION:
                    self.assert_as_on_cpu(lambda q, b: attend(q, q, q, b), query, bias, tolerance=2e-2)
                else:
                    self.assert_as_on_cpu(
                        lambda q, k: attend(q, k, k, enable_gqa=True), query, key, tolerance=2e-2
                    )

    def test_attentions_dropout_is_the_same_in_the_backward_pass(self):
        """With the identity for its values, the output is the matrix whose transpose their gradient is."""
        query = torch.randn(1, 1, 16, 16, device="cuda", dtype=torch.half)
        for backend in FUSED_ATTENTION:
            with self.subTest(backend), sdpa_kernel(backend):
                identity = torch.eye(16).to(query)[None, None].requires_grad_()
                weights = F.scaled_dot_product_attention(query, query, identity, dropout_p=0.5)
                weights.backward(identity.detach())
                self.assertGreater((weights == 0).sum().item(), 64)
                torch.testing.assert_close(identity.grad, weights.detach().mT)

    def test_dtypes_that_the_cpu_lacks(self):
        counts = torch.histc(torch.tensor([0, 2, 2, 3], device="cuda"), 4, 0, 3)
        self.assertEqual(counts.tolist(), [1, 0, 2, 1])
        halves = torch.randn(3, 8).half()
        self.assert_as_on_cpu(lambda x: x.softmax(1, dtype=torch.float32), halves, tolerance=1e-3)


class OpsThatReadBack(ValuesTest):
    def test_sizes_that_depend_on_values(self):
        numbers = torch.randint(5, (40,))
        for function in [
            lambda x: x.nonzero(),
            lambda x: x[x > 2],
            lambda x: x.unique(return_inverse=True, return_counts=True),
            lambda x: x.reshape(20, 2).unique(dim=0),
            lambda x: x.unique_consecutive(),
            lambda x: x.bincount(),
            lambda x: x.repeat_interleave(x),
            lambda x: x.repeat(200).mode().values,
            lambda x: torch.tensor([x.equal(x + 0), x.equal(x + 1)]),
            lambda x: torch.tril_indices(4, 5, device=x.device),
        ]:
            self.assert_as_on_cpu(function, numbers)

    def test_ffts_and_solvers_are_library_calls(self):
        matrix = torch.randn(6, 6) + 4 * torch.eye(6)
        for function in [
            lambda x: torch.fft.irfft2(torch.fft.rfft2(x) * 2),
            lambda x: torch.linalg.solve(x, x.sin()),
            lambda x: torch.linalg.cholesky(x @ x.T),
            lambda x: torch.linalg.svdvals(x),
            lambda x: torch.linalg.qr(x),
        ]:
            self.assert_as_on_cpu(function, matrix, tolerance=1e-3)
        on_gpu = matrix.cuda()
        self.assertIn("cuFFT _fft_r2c (library call)", kernels_of(lambda: torch.fft.rfft(on_gpu)))
        with self.assertRaises(torch.linalg.LinAlgError):
            torch.linalg.cholesky(-on_gpu)

    def test_sparse_tensors(self):
        def step(ids):
            torch.manual_seed(0)
            table = nn.Embedding(9, 4, sparse=True).to(ids.device)
            optimizer = torch.optim.SparseAdam(table.parameters())
            table(ids).square().sum().backward()
            optimizer.step()
            return table.weight.detach(), table.weight.grad.to_dense()

        self.assert_as_on_cpu(step, torch.tensor([1, 4, 1]))
        self.assert_as_on_cpu(lambda x: torch.sparse.mm(x.detach().relu().to_sparse(), x), torch.randn(5, 5))

    def test_an_extensions_op_with_a_cpu_form(self):
        try:
            from torchvision.ops import nms, roi_align
        except ImportError:
            self.skipTest("needs torchvision")
        boxes = torch.rand(30, 2).repeat(1, 2) * 4 + torch.tensor([0, 0, 2, 2])
        self.assert_as_on_cpu(lambda b, s: nms(b.detach(), s.detach(), 0.3), boxes, torch.rand(30))
        self.assert_as_on_cpu(lambda x, b: roi_align(x, [b.detach()], 2), torch.randn(1, 2, 8, 8), boxes)


class RandomNumbers(ValuesTest):
    def test_they_follow_cudas_generator_and_leave_the_cpus_alone(self):
        on_cpu, state = torch.get_rng_state(), torch.cuda.get_rng_state()
        first, second = (torch.rand(8, device="cuda").tolist() for _ in range(2))
        self.assertNotEqual(first, second)
        torch.cuda.set_rng_state(state)
        self.assertEqual(torch.rand(8, device="cuda").tolist(), first)
        self.assertTrue(torch.get_rng_state().equal(on_cpu))

    def test_checkpointing_repeats_its_dropout(self):
        x = torch.ones(64, device="cuda", requires_grad=True)
        y = checkpoint(F.dropout, x, use_reentrant=False)
        y.sum().backward()
        self.assertEqual(x.grad.tolist(), y.tolist())
        self.assertEqual(set(y.tolist()), {0, 2})


class Graphs(ValuesTest):
    def test_a_replay_computes_anew_on_every_stream(self):
        x, graph, side = torch.ones(4, 4, device="cuda"), torch.cuda.CUDAGraph(), torch.cuda.Stream()
        x @ x
        with torch.cuda.graph(graph):
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                doubled = x * 2
            torch.cuda.current_stream().wait_stream(side)
            product, noise = doubled @ x, torch.rand_like(x)
        drawn = []
        for value in (1, 3):
            x.fill_(value)
            graph.replay()
            self.assertEqual(product[0, 0].item(), 8 * value**2)
            drawn.append(noise.tolist())
        self.assertNotEqual(*drawn)
