"""The rule by which two tensors agree is the same in Python and in C++."""

import json
import random
import subprocess
import sys
import unittest
from pathlib import Path

import torch
from command import BUILD, PACKAGE

sys.path.insert(0, str(PACKAGE))
from fusescope.checks.differences import blankness, judge, least_scale_of  # noqa: E402

DEFAULTS = {
    "dtype": "float32",
    "precision": "float64",
    "exact": None,
    "gradient": False,
    "other_gradients": [],
}


def in_python(case):
    def tensor(values, dtype=case["dtype"]):
        is_real = "float" in dtype
        numbers = torch.tensor(
            list(map(float if is_real else int, values)), dtype=torch.double if is_real else None
        )
        return numbers.to(getattr(torch, dtype))

    reference = tensor(case["reference"])
    exact = case["exact"] and tensor(case["exact"], "float64" if "float" in case["dtype"] else case["dtype"])
    least = least_scale_of([*map(tensor, case["other_gradients"]), *[reference] * case["gradient"]])
    precision = getattr(torch, case["precision"])
    found = judge(tensor(case["actual"]), reference, precision, lambda: exact, least, case["gradient"])
    return [
        "differs" if found.words else "drowned" if found.is_drowned else "agrees",
        found.words,
        blankness(reference),
    ]


def in_cpp(cases):
    def spelled(value):
        if isinstance(value, list):
            return [spelled(each) if isinstance(each, list) else str(each) for each in value]
        return value

    lines = "".join(json.dumps({key: spelled(each) for key, each in case.items()}) + "\n" for case in cases)
    printed = subprocess.check_output([BUILD / "tests/bin/judge_cases"], input=lines, text=True)
    return list(map(json.loads, printed.splitlines()))


def random_case(chance):
    def noisy(values):
        size, share = 10 ** chance.uniform(-9, 0), chance.choice([0.1, 1])
        return [each + (chance.random() < share) * chance.gauss(0, size * scale) for each in values]

    scale = 10 ** chance.uniform(-3, 3)
    specials = [0, -1e4, -1e9, float("nan"), float("-inf")]
    masked = chance.choice([0, 0.1, 0.8])
    exact = [
        chance.choice(specials) if chance.random() < masked else chance.gauss(0, scale)
        for _ in range(chance.randint(1, 40))
    ]
    return DEFAULTS | {
        "dtype": chance.choice(["float64", "float32", "float16", "bfloat16"]),
        "actual": noisy(exact),
        "reference": noisy(exact),
        "exact": chance.choice([None, exact]),
        "gradient": chance.random() < 0.3,
    }


class Agreement(unittest.TestCase):
    def test_the_table(self):
        cases = [
            DEFAULTS | each for each in json.loads(Path(__file__).with_name("agreement.json").read_text())
        ]
        for case, theirs in zip(cases, in_cpp(cases), strict=True):
            with self.subTest(case["name"]):
                self.assertEqual(in_python(case), theirs)
                self.assertEqual(theirs[0], case["verdict"])

    def test_random_cases_get_the_same_words(self):
        cases = [random_case(random.Random(seed)) for seed in range(1000)]
        verdicts = in_cpp(cases)
        for seed, (case, theirs) in enumerate(zip(cases, verdicts, strict=True)):
            self.assertEqual(in_python(case), theirs, f"seed {seed}")
        self.assertEqual({each[0] for each in verdicts}, {"agrees", "drowned", "differs"})
