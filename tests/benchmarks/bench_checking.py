"""Verdicts on true and false claims from the field, against SymPy's `simplify` and `equals`.

Both sides get the same SymPy expressions, with cold caches. SymPy has no domains, so it gets what
its assumptions can say of one: symbols that are real, or positive. A claim is given up after 5 s.
"""

import signal
import subprocess
import sys

import sympy as sp
from sympy.core.cache import clear_cache

import qsymb as qs
from tests.benchmarks.harness import Row, compare, once
from tests.checking import claims

PATIENCE = 5


def problems(table):
    for left, right, where in table:
        condition = sp.And(*qs.parse(f"{where or '0 < 1'}, 0 < 1"))
        sides = [qs.parse(left), qs.parse(right)]
        free = sides[0].free_symbols | sides[1].free_symbols
        bounds = [part.canonical for part in sp.And.make_args(condition) if part.is_Relational]
        twins = {
            s: sp.Symbol(s.name, **{"positive" if (s > 0) in bounds else "real": True})
            for s in free
        }
        yield sides, condition, [side.xreplace(twins) for side in sides]


def by_simplify(a, b):
    difference = sp.simplify(a - b)
    return difference == (sp.zeros(*a.shape) if a.is_Matrix else 0)


def by_equals(a, b):
    try:
        return a.equals(b)
    except TypeError, ValueError, NotImplementedError:
        return None


class GaveUp(BaseException):
    """SymPy catches ordinary exceptions."""


def give_up(*_):
    raise GaveUp


def within_patience(job, item):
    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(PATIENCE)
    try:
        return job(*item)
    except GaveUp:
        return None
    finally:
        signal.alarm(0)


def timed(job, items):
    answers, seconds = [], 0.0
    for item in items:
        clear_cache()
        seconds += once(lambda item=item: answers.append(within_patience(job, item)))
    return answers, seconds


def suite(name, true, false):
    truth = [True] * len(true) + [False] * len(false)
    cases = list(problems(true + false))
    verdicts, ours = timed(qs.verify, [(*sides, condition) for sides, condition, _ in cases])
    statuses = [verdict.status for verdict in verdicts]
    wrong = sum(
        s != "undecided" and (s != "refuted") != t for s, t in zip(statuses, truth, strict=True)
    )
    assert not wrong, f"{wrong} false verdicts"
    tally = (
        f"ours: {statuses.count('proved')} of {len(true)} proved, "
        f"{statuses.count('agrees')} agree, "
        f"{statuses.count('refuted')} of {len(false)} refuted, 0 false verdicts"
    )
    for peer, job, target in (
        ("simplify(a - b) == 0", by_simplify, 10),
        ("equals", by_equals, None),
    ):
        answers, theirs = timed(job, [sides for _, _, sides in cases])
        confirmed, denied = (answers[: len(true)].count(answer) for answer in (True, False))
        note = f"{tally}; SymPy confirms {confirmed} of the true ones and says False to {denied}"
        yield Row(
            f"verify {len(cases)} claims, {name}", ours, None, f"SymPy {peer}", theirs, target, note
        )


def first_call():
    script = (
        "import qsymb, time; t = time.perf_counter(); qsymb.verify('sin(2x) = 2 sin(x) cos(x)');"
        "print(time.perf_counter() - t)"
    )
    return float(
        subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    )


def rows():
    from sympy.parsing.latex import parse_latex
    from sympy.parsing.mathematica import parse_mathematica

    x = sp.Symbol("x")
    qs.verify("sin(2x) = 2 sin(x) cos(x)")
    sp.simplify(sp.sin(2 * x) / sp.log(x**2 + 1) + sp.Integral(sp.exp(-x), (x, 0, 1)))
    yield from suite("tuned on", claims.TRUE, claims.FALSE)
    yield from suite("held out", claims.HELD_OUT_TRUE, claims.HELD_OUT_FALSE)
    text = "sin(2x) = 2 sin(x) cos(x)"
    yield Row("verify a short identity from text", once(lambda: qs.verify(text)), first_call())
    latex = r"\frac{3-4e^{-2x}+6e^{-x}}{4e^{x}+2\cdot(e^{2x}-1)}"
    mathematica = "(3 - 4 Exp[-2 x] + 6 Exp[-x])/(4 Exp[x] + 2 (Exp[2 x] - 1))"
    for name, text, peer, theirs in (
        ("LaTeX", latex, "parse_latex (Lark)", lambda: parse_latex(latex, backend="lark")),
        ("Mathematica", mathematica, "parse_mathematica", lambda: parse_mathematica(mathematica)),
    ):
        assert abs((qs.parse(text) - theirs().subs("e", sp.E)).subs(x, 0.3)) < 1e-12
        yield compare(
            f"parse {name}",
            lambda text=text: qs.parse(text),
            f"SymPy {peer}",
            theirs,
            2,
            before=clear_cache,
        )
