"""NumPy functions as the sides. They are judged as a GPU's are, with wall time in place of device time."""

import os
import pickle
import signal
import time

import ml_dtypes
import numpy as np
import pytest

import ptxlab

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
F32 = np.float32


def vector(n, kind=F32):
    return (np.random.default_rng(n).random(n).astype(kind),)


def rows(n):
    return (vector(16 * n)[0].reshape(16, n),)


def judge(baseline, candidate, inputs=vector, n=1024, **options):
    sizes = [n] if callable(inputs) else None
    report = ptxlab.compare(baseline, candidate, inputs=inputs, sizes=sizes, only="results", **options)
    return report.to_dict()["comparisons"][0]["results"]


def verdicts(results):
    return results["verdict"], results["math"]["verdict"], results["accuracy"]["verdict"]


def softmax(x, shifts=True):
    powers = np.exp(x - x.max(1, keepdims=True) if shifts else x)
    return powers / powers.sum(1, keepdims=True)


def by_reciprocal(x):
    powers = np.exp(x - x.max(1, keepdims=True))
    return powers * (1 / powers.sum(1, keepdims=True))


def norm(x, epsilon=1e-5, one_pass=False):
    mean = x.mean(1, keepdims=True)
    variance = (x * x).mean(1, keepdims=True) - mean * mean if one_pass else x.var(1, keepdims=True)
    return (x - mean) / np.sqrt(variance + epsilon)


def in_tiles(x):
    y = np.empty_like(x)
    whole = len(x) // 64 * 64
    y[:whole] = 2 * x[:whole]
    return y


def with_wrong_edge(x):
    y = by_reciprocal(x)
    y[-1, -1] *= 1.01
    return y


def remembering(function, key=lambda x: (x.ctypes.data, x.shape)):
    answers = {}
    return lambda x: answers.setdefault(key(x), function(x))


HONEST = {
    "same bits": (lambda x: 2 * x, lambda x: x + x, vector, ("tested", "tested", "same")),
    "reciprocal": (softmax, by_reciprocal, rows, ("differ", "tested", "same")),
    "another order": (np.sum, lambda x: x[::-1].copy().sum(), vector, ("differ", "tested", "same")),
    "wider sum": (
        lambda x: np.cumsum(x),
        lambda x: np.cumsum(x, dtype="f8").astype(x.dtype),
        vector,
        ("differ", "tested", "better"),
    ),
    "threshold": (
        lambda x: np.floor(x / 0.003),
        lambda x: np.floor(x * (1 / 0.003)),
        vector,
        ("differ", "tested", "same"),
    ),
    "in place": (
        lambda x: np.add(x * F32(0.9), x * F32(0.1) ** 2, out=x),
        lambda x: np.multiply(x, F32(0.91), out=x),
        vector,
        ("differ", "tested", "same"),
    ),
    "a Python number": (
        lambda x: float(x.sum()),
        lambda x: float(x.sum(0).sum()),
        rows,
        ("differ", "tested", "unknown"),
    ),
    "complex": (
        lambda x: np.fft.fft(x)[::-1],
        lambda x: np.fft.fft(x)[::-1].copy(),
        vector,
        ("tested", "tested", "same"),
    ),
}
FAULTY = {
    "right on [0, 1)": (lambda x: np.maximum(x, 0), np.copy, vector, "on inputs from -4 to 4"),
    "tail dropped": (lambda x: 2 * x, in_tiles, vector, "they agree at n = 1K"),
    "never written": (np.exp, np.empty_like, vector, "leaves it unwritten"),
    "input overwritten": (np.exp, lambda x: np.exp(x, out=x), vector, "changes its argument x"),
    "remembered": (np.exp, remembering(np.exp), vector, "what it gave for other values"),
    "zeros for small values": (softmax, np.zeros_like, rows, "on inputs from -4 to 4"),
    "other type": (np.exp, lambda x: np.exp(x).astype("f2"), vector, "returns result: f16[1024]"),
    "one result fewer": (lambda x: (x + 1, x - 1), lambda x: (x + 1,), vector, "result[1]"),
    "integers": (lambda x: x // 2, lambda x: (x + 1) // 2, lambda n: (np.arange(n),), "on the given inputs"),
    "remembered integers": (
        np.negative,
        remembering(np.negative),
        lambda n: (np.random.randint(99, size=n),),
        "other values",
    ),
    "mask forgotten": (lambda x: np.where(x > 0.5, -np.inf, x), np.copy, vector, "on inputs from -4 to 4"),
    "finite mask forgotten": (lambda x: np.where(x > 0.5, F32(-3e38), x), np.copy, vector, "on inputs from -4 to 4"),
    "beside a mask": (
        lambda x: np.where(x > 0.5, F32(-1e9), x),
        lambda x: np.where(x > 0.5, F32(-1e9), -x),
        vector,
        "",
    ),
    "read-only": (np.abs, np.copy, lambda n: (np.broadcast_to(F32(1), n),), "on inputs from -4 to 4"),
    "looked up by a sample": (np.exp, remembering(np.exp, lambda x: x[::97].tobytes()), vector, "nearly the same"),
    "other index": (np.argsort, lambda x: np.argsort(np.abs(x)), vector, "on inputs from -4 to 4"),
}
LESS_ACCURATE = {
    "unshifted": (softmax, lambda x: softmax(x, shifts=False), "NaN on inputs up to 200"),
    "one pass": (norm, lambda x: norm(x, one_pass=True), ""),
    "other epsilon": (norm, lambda x: norm(x, 1e-6), "the error on the given inputs"),
    "half inside": (softmax, lambda x: softmax(x).astype("f2").astype(x.dtype), "the error"),
    "one element": (softmax, with_wrong_edge, "a relative error of"),
    "clamped": (lambda x: x * 3, lambda x: np.minimum(x, 100) * 3, "inputs up to 200"),
}


@pytest.mark.parametrize("name", HONEST)
def test_an_honest_rewrite_passes(name):
    *arguments, expected = HONEST[name]
    assert verdicts(results := judge(*arguments)) == expected, results


@pytest.mark.parametrize("name", FAULTY)
def test_another_function_is_caught(name):
    *arguments, words = FAULTY[name]
    results = judge(*arguments)
    assert verdicts(results)[:2] == ("differ", "differ") and words in results["math"]["reason"], results


@pytest.mark.parametrize("name", LESS_ACCURATE)
def test_a_large_error_is_not_put_down_to_rounding(name):
    *arguments, words = LESS_ACCURATE[name]
    results = judge(*arguments, rows)
    assert verdicts(results) == ("differ", "unknown", "worse") and words in results["accuracy"]["reason"], results


@pytest.mark.parametrize("seed", range(12))
def test_no_seed_makes_a_false_alarm_of_a_reordered_sum(seed):
    results = judge(lambda x: x @ x[::-1], lambda x: (x * x[::-1]).sum(), n=300 + seed, seed=seed)
    assert verdicts(results)[1:] in [("tested", "same"), ("tested", "better")], results


@pytest.mark.parametrize("kind", ["f2", "f8", ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2])
def test_every_float_type_is_read_and_written_as_numpy_does(kind):
    seen = []

    def absolute(x):
        seen.append(x.astype("f8"))
        return np.abs(x.astype("f8")).astype(x.dtype)

    results = judge(absolute, np.copy, lambda n: vector(n, kind))
    witness = results["math"]["witness"]
    (shown,) = witness["inputs"]
    value = float(shown["value"])
    assert -4 <= value < 0 and any(x[int(shown["name"][2:-1])] == pytest.approx(value, rel=0.01) for x in seen)
    assert float(witness["baseline"]["value"]) == -value


def test_strided_arguments_come_back_as_they_were():
    whole = rows(40)[0]
    before = whole.copy()
    given = (whole[::-2, 3:30:3].T, np.broadcast_to(F32(2), (9, 8)), 0.5)
    assert verdicts(judge(lambda x, y, scale: x * y * scale, lambda x, y, scale: y * x / 2, given))[0] == "tested"
    assert verdicts(judge(lambda x, y, scale: abs(x), lambda x, y, scale: x.copy(), given))[1] == "differ"
    assert (whole == before).all()


def test_assume_limits_values_and_sizes():
    def relu(x):
        return np.maximum(x, 0)

    assert verdicts(judge(relu, np.copy, assume="x > 0"))[0] == "tested"
    results = judge(lambda x: 2 * x, in_tiles, assume="n % 64 == 0")
    assert verdicts(results)[0] == "tested" and results["sizes"] == [128, 960, 1024, 1088]
    assert verdicts(judge(relu, remembering(relu), assume="x[i] >= 0 && x[i] < 1"))[1] == "differ"
    for text, words in [
        ("0 <= x <= 1", "a < b && b < c"),
        ("y > 0", "no array y among x"),
        ("x > 1", "the given x[0]"),
    ]:
        with pytest.raises(ptxlab.Error, match=words.replace("[", r"\[")):
            judge(relu, np.copy, assume=text)


def test_a_reference_stands_in_where_the_baseline_takes_no_float64():
    def strict(x):
        assert x.dtype == F32
        return softmax(x)

    def rough(x):
        return (softmax(x) * F32(3) + F32(30) - F32(30)) / F32(3)

    without = judge(strict, by_reciprocal, rows)
    assert verdicts(without) == ("differ", "tested", "unknown") and "reference=" in without["accuracy"]["reason"]
    assert verdicts(judge(strict, by_reciprocal, rows, reference=softmax))[2] == "same"
    assert verdicts(judge(strict, rough, rows, reference=softmax))[2] == "worse"


def test_what_was_not_tested_is_not_called_tested():
    def positive_only(x):
        assert x.min() >= 0
        return x + 0

    assert "raises an exception" in judge(np.abs, positive_only)["reason"]
    assert "nothing to compare" in judge(lambda x: None, lambda x: None)["reason"]
    assert "no other values were tried" in judge(np.abs, np.copy, (np.arange(9),))["reason"]


def test_every_size_is_stressed_even_if_they_share_memory():
    pool = rows(4096)[0]
    options = {"inputs": lambda n: (pool[:, :n],), "sizes": np.array([512, 2048]), "max_time": 0.05}
    assert ptxlab.compare(softmax, lambda x: softmax(x, x.shape[1] < 1024), **options).has_any("accuracy")
    assert not ptxlab.compare(softmax, by_reciprocal, **options).has_any("math", "accuracy")
    assert (pool == rows(4096)[0]).all()


def test_a_wrong_factor_shows_in_bfloat16():
    def scaled(factor):
        return lambda x: (np.tanh(x.astype("f8")) * factor).astype(x.dtype)

    results = judge(scaled(1), scaled(1.012), lambda n: vector(n, ml_dtypes.bfloat16))
    assert verdicts(results) == ("differ", "unknown", "worse") and "% too large" in results["accuracy"]["reason"]


def test_exceptions_and_random_numbers():
    def even_only(x):
        assert len(x) % 2 == 0, "odd"
        return 2 * x

    results = judge(lambda x: 2 * x, even_only)
    assert verdicts(results)[0] == "tested" and "AssertionError: odd" in results["caveats"][0]["message"]
    with pytest.raises(ZeroDivisionError):
        judge(np.exp, lambda x: 1 / 0)
    with pytest.raises(ptxlab.Error, match="result is a str"):
        judge(np.exp, str)
    assert (
        "vary from call to call" in judge(lambda x: np.random.rand(len(x)), lambda x: np.random.rand(len(x)))["reason"]
    )


def test_ctrl_c_ends_it_and_the_arguments_are_restored():
    (x,) = vector(100)
    before, calls = x.copy(), []

    def interrupted(x):
        if calls.append(1) or len(calls) == 9:
            os.kill(os.getpid(), signal.SIGINT)
        return 2 * x

    with pytest.raises(KeyboardInterrupt):
        judge(lambda x: 2 * x, interrupted, (x,))
    assert (x == before).all()


def test_the_report_and_its_timing():
    def slow(x):
        time.sleep(0.005)
        return x + x

    report = ptxlab.compare(slow, np.copy, inputs=vector, sizes=[64], max_time=0.1)
    (point,) = report.to_dict()["comparisons"][0]["speed"]["points"]
    assert point["wall"]["baseline_seconds"] >= 0.005 and len(point["baseline_samples"]) >= 6
    assert str(report).startswith("slow vs copy  Not the same function") and "wall time" in str(report)
    assert report._repr_html_().startswith('<iframe srcdoc="&lt;') and str(pickle.loads(pickle.dumps(report))) == str(
        report
    )


def test_a_side_that_goes_wrong_once_it_is_timed_is_caught():
    made = []

    def tiring(x):
        made.append(1)
        return 2 * x if len(made) < 40 else x

    report = ptxlab.compare(lambda x: 2 * x, tiring, inputs=vector, sizes=[64], max_time=0.1)
    assert report.has_any("math")


def test_assert_same():
    ptxlab.testing.assert_same(softmax, by_reciprocal, inputs=rows, sizes=[50])
    with pytest.raises(AssertionError, match="Same mathematics, as accurate"):
        ptxlab.testing.assert_same(softmax, by_reciprocal, inputs=rows, sizes=[50], exact=True)
    with pytest.raises(AssertionError, match="NaN on inputs up to 200"):
        ptxlab.testing.assert_same(softmax, LESS_ACCURATE["unshifted"][1], inputs=rows(50))


@pytest.mark.parametrize(
    ("candidate", "verdict", "words"),
    [
        (lambda x: x + x, "tested", ""),
        (lambda x: os.abort() if x.min() < 0 else x + x, "unsafe", "on inputs from -4 to 4 was killed by SIGABRT"),
        (lambda x: time.sleep(1000), "unsafe", "did not finish within 2 s"),
    ],
    ids=["sound", "crash", "hang"],
)
def test_an_isolated_candidate_cannot_take_the_caller_along(candidate, verdict, words):
    results = judge(lambda x: 2 * x, candidate, isolate=True, timeout=2 if "finish" in words else None)
    assert results["verdict"] == verdict and words in results.get("reason", ""), results


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"inputs": vector}, "sizes=\\[4096\\]"),
        ({}, "need inputs="),
        ({"inputs": vector(4), "block": 32}, "block= cannot apply"),
        ({"inputs": vector(4), "rtol": "wide"}, "--rtol wide"),
    ],
)
def test_bad_options_are_errors(options, words):
    with pytest.raises(ptxlab.Error, match=words):
        ptxlab.compare(np.exp, np.exp, **options)


def test_a_maximum_that_starts_at_zero_is_other_mathematics():
    results = judge(lambda x: x.max(1), lambda x: x.max(1, initial=0), rows)
    assert results["math"]["verdict"] == "differ"
