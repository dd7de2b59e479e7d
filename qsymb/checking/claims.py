"""`verify` and `verify_solution`: from what the user gives to equalities on a domain."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef

from qsymb.checking.context import Context, functions_in, mapped
from qsymb.checking.judging import Step, with_functions
from qsymb.checking.reading.scope import name_of
from qsymb.checking.reading.values import Chain, is_scalar, symbols_of
from qsymb.checking.reading.vocabulary import key
from qsymb.checking.verdict import Verdict
from qsymb.core import InvalidInput

SECONDS = 5.0


def _is_label(side: Any, others: list[Any], given: Any) -> bool:
    """Say whether the first side only names the rest, as in G(θ) = ..."""
    if isinstance(side, AppliedUndef):
        is_used = side.func in {call.func for call in functions_in(others)}
        return not is_used and not {side, side.func} & set(given)
    return isinstance(side, sp.Symbol) and side not in symbols_of(others) and side not in given


def _shown(statements: list[Any]) -> Any:
    def plain(s: Any) -> Any:
        is_equation = isinstance(s, Chain) and len(s.sides) == 2 and all(map(is_scalar, s.sides))
        return sp.Eq(*s.sides, evaluate=False) if is_equation else s

    return plain(statements[0]) if len(statements) == 1 else [plain(s) for s in statements]


def _chain_steps(statements: list[Any], given: Any) -> list[Step]:
    steps: list[Step] = []
    count = 0
    for statement in statements:
        if not isinstance(statement, Chain):
            raise InvalidInput(f"claim is {statement}, which is no equation. Give a reference too.")
        first, *rest = sides = statement.sides
        is_named = (
            len(rest) > 1 and _is_label(first, rest, given) and not isinstance(rest[0], sp.Symbol)
        )
        steps += [Step(a, b, count + k) for k, (a, b) in enumerate(pairwise(sides), 1)][is_named:]
        count += len(rest)
    return steps


def _steps_against(claim: Any, reference: Any, given: Any) -> list[Step]:
    if isinstance(reference, Chain):
        first, value = reference.sides[0], reference.sides[-1]
        if isinstance(claim, Chain) and not _is_label(first, [value], ()):
            if not isinstance(first, (sp.Derivative, sp.Symbol, AppliedUndef)):
                raise InvalidInput(
                    "A reference equation must be solved for a name or a derivative."
                )
            sides = [mapped(side, lambda expr: _using(expr, first, value)) for side in claim.sides]
            return [Step(a, b, k) for k, (a, b) in enumerate(pairwise(sides), 1)]
        given, reference = [item for item in given if item != first], value
    if not isinstance(claim, Chain):
        return [Step(claim, reference)]
    first, *rest = claim.sides
    steps = [Step(a, b, k) for k, (a, b) in enumerate(pairwise(claim.sides), 1)]
    if _is_label(first, [*rest, reference], given):
        return [Step(rest[0], reference, 1), *steps[1:]]
    return [*steps, Step(rest[-1], reference)]


def _using(expr: sp.Expr, name: sp.Expr, value: sp.Expr) -> sp.Expr:
    return expr.doit(integrals=False, sums=False).subs(name, value)


def verify(
    claim: Any,
    reference: Any = None,
    where: Any = None,
    *,
    symbols: Any = (),
    algebra: Any = None,
    seconds: float = SECONDS,
) -> Verdict:
    r"""Check that `claim` equals `reference` for all real values in `where`.

    Each is text, an expression, a matrix, an element or a `Metric`, which brings its domain. With
    no reference the claim is an equation or a chain a = b = c. `where` is a condition, as SymPy
    or text, or {symbol: (lower, upper)} with open ends. `symbols` and `algebra` are as for
    `parse`. After `seconds` the verdict is "undecided".

    >>> verify(r"\log(1-\theta^2) = \log(1-\theta) + \log(1+\theta)", where="|θ| < 1").status
    'proved'
    >>> verify("sqrt(x^2)", "x", where={"x": (-1, 1)})
    refuted at x = -1/2: 1/2 against -1/2
      read as: sqrt(x**2)
    """
    context = Context(symbols, algebra, seconds)
    reference, claim = context.take(reference, "reference"), context.take(claim, "claim")
    if claim is None:
        raise InvalidInput("claim is None. Give a formula.")
    context.restrict(where)
    if reference is None:
        statements = context.statements(claim)
        return context.judge(_chain_steps(statements, context.given), _shown(statements))
    reference = context.single(reference, "reference")
    context.learn(reference, is_text=True)
    given = list(context.given)
    claim = context.single(claim, "claim")
    steps = _steps_against(claim, reference, given)
    verdict = context.judge(steps, _shown([claim]))
    used = symbols_of([side for step in steps for side in (step.left, step.right)])
    known = {context.twins.get(symbol, symbol) for symbol in symbols_of(reference)}
    if not verdict and (strangers := sorted(map(str, used - known))):
        note = f"The claim has {', '.join(strangers)}, which the reference lacks"
        note += f"; it has {', '.join(sorted(map(str, known)))}." if known else "."
        return replace(verdict, hint=f"{verdict.hint} {note}" if verdict.hint else note)
    return verdict


def verify_solution(
    equations: Any, solution: Mapping[Any, Any], where: Any = None, *, seconds: float = SECONDS
) -> Verdict:
    r"""Check that functions solve differential equations, for all real values in `where`.

    `equations` is one or a list of: `Eq`, an expression that should vanish, or text. Initial
    conditions are equations too. `solution` maps each function, as `x(t)`, `x` or text, to its
    formula. The `step` of a refutation is the number of the equation that fails.

    >>> verify_solution([r"\dot\theta = -\theta", r"\theta(0) = a"], {"θ(t)": "a e^{-t}"}).status
    'proved'
    """
    if not isinstance(solution, Mapping) or not solution:
        raise InvalidInput(
            f"solution must map functions to formulas, as {{x(t): ...}}, not {solution!r}."
        )
    context = Context((), None, seconds)
    is_many = isinstance(equations, (list, tuple, sp.MatrixBase))
    listed = [e for e in (equations if is_many else [equations]) if e is not sp.true]
    listed = [context.take(equation, "an equation") for equation in listed]
    for function in solution:
        if not isinstance(function, (str, sp.FunctionClass)):
            context.take(function, "a key of solution")
    formulas = [context.take(formula, "a solution") for formula in solution.values()]
    context.restrict(where)
    calls = [context.single(f, "a key of solution") if isinstance(f, str) else f for f in solution]
    context.learn([call for call in calls if isinstance(call, AppliedUndef)])
    statements = context.statements(listed)
    context.learn(statements)
    forms = {}
    for call, formula in zip(calls, formulas, strict=True):
        call = _applied(call, functions_in(statements))
        value = context.unified(context.single(formula, "a solution"))
        if not is_scalar(value):
            raise InvalidInput(f"The solution for {call} must be a scalar formula, not {value}.")
        forms[call.func] = sp.Lambda(context.unified(call).args, value)
    chains = [s.sides if isinstance(s, Chain) else (s, sp.S.Zero) for s in statements]
    steps = []
    for number, sides in enumerate(chains, 1):
        solved = [mapped(context.unified(s), lambda e: with_functions(e, forms)) for s in sides]
        steps += [Step(a, b, number) for a, b in pairwise(solved)]
    left = {
        call.func
        for call in functions_in([side for step in steps for side in (step.left, step.right)])
    }
    if circular := left & forms.keys():
        raise InvalidInput(
            f"The solution is written in terms of {circular.pop()}, which it should give."
        )
    return context.judge(steps, _shown(statements))


def _applied(key_of_solution: Any, calls: set[Any]) -> Any:
    """Return the function that a key names, applied to its variables."""
    name = name_of(key_of_solution) if not isinstance(key_of_solution, Chain) else ""
    same = [
        call
        for call in calls
        if call.func in (key_of_solution, getattr(key_of_solution, "func", None))
    ]
    same = same or [call for call in calls if key(call.func.__name__) == key(name)]
    if not same:
        known = ", ".join(sorted({str(call.func) for call in calls})) or "none"
        raise InvalidInput(
            f"solution gives {key_of_solution}, but the equations' functions are: {known}."
        )
    if isinstance(key_of_solution, AppliedUndef):
        return same[0].func(*key_of_solution.args)
    plain = {call for call in same if all(type(argument) is sp.Symbol for argument in call.args)}
    if len(plain) != 1:
        raise InvalidInput(f"The variable of {name} is not clear. Write the key as {name}(t).")
    return plain.pop()
