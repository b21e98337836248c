"""Checks torch.compile's results against eager PyTorch's.

`differences`, `results`, `modes`, `reference` and `state` are the rule, which reproducers hold copies of.
`verifier` applies it to a capture's whole calls, and `running` to each of Dynamo's graphs in someone's
program. Both hand a graph that differs to `blame`, which finds the pass or the kernel, and the op.
"""
