"""The part of an export that runs a tape: in Python on `decimal`, and in C on digits of its own."""

from collections.abc import Iterable, Sequence
from string import Template
from typing import Any

import numpy as np

from qsymb.codegen.tape import DIGIT_BITS, RUNS, SETTINGS, Tape

_PURPOSE = """Next to a singular metric, as at the origin of polar coordinates, floats cancel.
There one table bounds the rounding error. If that is too large, a second one runs the program
in ever more digits and ever closer to the point, until two runs agree.
A row is (instruction, target, a, b, c), over numbered registers.
The instructions are 0: a*b + c, 1: b if a < 0 else c, and 2: 1/sqrt(a)."""


def _listed(items: Iterable[object]) -> str:
    texts = [str(item).replace(" ", "") + "," for item in items]
    step = max(96 // (max(map(len, texts)) + 1), 1)
    return "\n".join(f"    {' '.join(texts[n : n + step])}" for n in range(0, len(texts), step))


def _lists(tape: Tape, runs: Sequence[Any]) -> dict[str, Sequence[Any]]:
    return {
        "runs": runs,
        "doubt_constants": tape.doubt.constants,
        "doubt_rows": tape.doubt.rows,
        "constants": tape.wide.constants,
        "results": tape.wide.results,
        "rows": tape.wide.rows,
    }


def _numbers(tape: Tape) -> dict[str, object]:
    return {
        "doubt_registers": tape.doubt.registers,
        "doubt_result": tape.doubt.results[0],
        "registers": tape.wide.registers,
        "width": len(tape.wide.results) - 1,
        "settings": SETTINGS,
        "agreement": tape.agreement,
    }


def python_fallback(tape: Tape) -> str:
    """Return the source of `_check(inputs, out)`, which corrects the rows of `out` in doubt."""
    runs = [(int(digits * DIGIT_BITS * 0.3), *rest) for digits, *rest in RUNS]
    lists = (
        f"_{key.upper()} = [\n{_listed(items)}\n]" for key, items in _lists(tape, runs).items()
    )
    purpose = _PURPOSE.replace("\n", "\n# ")
    return _PYTHON.substitute(_numbers(tape), purpose=purpose, lists="\n".join(lists))


def c_fallback(tape: Tape, name: str, n_inputs: int) -> str:
    """Return the source of `<name>_check(inputs, out)`, which corrects `out` if it is in doubt."""
    lists, sizes = [], {}
    for key, items in _lists(tape, RUNS).items():
        kind = "int" if key.endswith(("rows", "results")) else "double"
        shape = "".join(f"[{n}]" for n in (len(items), *np.shape(items[:1])[1:]))
        body = _listed(items).replace("(", "{").replace(")", "}")
        lists.append(f"static const {kind} {name}_{key}{shape} = {{\n{body}\n}};")
        sizes[f"n_{key}"] = len(items)
    words = {"f": name, "purpose": _PURPOSE.replace("\n", "\n * "), "lists": "\n".join(lists)}
    return _C.substitute(_numbers(tape) | sizes | words, inputs=n_inputs, bits=DIGIT_BITS)


_PYTHON = Template("""

# $purpose
def _check(inputs, out):
    r = [*inputs.T, *np.zeros($settings), *np.array(_DOUBT_CONSTANTS)] + [None] * $doubt_registers
    for instruction, target, a, b, c in _DOUBT_ROWS:
        if instruction == 0:
            r[target] = r[a] * r[b] + r[c]
        else:
            r[target] = np.where(r[a] < 0, r[b], r[c]) if instruction == 1 else 1 / np.sqrt(r[a])
    for row in np.flatnonzero(np.broadcast_to(r[$doubt_result] < 0, len(out))):
        _redo(inputs[row], out[row])
    return out


def _redo(inputs, out):
    now = np.nan
    for digits, *settings in _RUNS:
        before, now = now, _run(digits, [*inputs.tolist(), *settings, *_CONSTANTS])
        if np.abs(now - before).sum() <= $agreement * np.abs(now).sum():
            out[:] = now[:-1]
            return
    pole = np.where(np.abs(now) > 2 * np.abs(before), now * np.inf, np.nan)
    out[:] = np.where(np.isnan(now[:-1]), out, pole[:-1])


def _run(digits, inputs):
    import decimal

    wide = decimal.Context(digits, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX, traps=[])
    r = [wide.create_decimal_from_float(x) for x in inputs] + [None] * $registers
    for instruction, target, a, b, c in _ROWS:
        if instruction == 0:
            r[target] = wide.fma(r[a], r[b], r[c])
        elif instruction == 1:
            r[target] = r[b] if r[a].is_signed() and not (r[a].is_zero() or r[a].is_nan()) else r[c]
        else:
            r[target] = wide.divide(wide.sqrt(r[a]), r[a])
    return np.array([float(r[n]) for n in _RESULTS])


$lists
""")

_C = Template("""
/* $purpose
 *
 * A number w of n digits is the sum of w[1 + k]*B^(w[0] - k), with B = 2^$bits and |digit| <= B/2.
 */
static void ${f}_carry(int n, double power, double *sum, double *w)
{
    int first = 0;
    for (int k = n + 2; k > 0; k--) {
        const double carry = rint(sum[k]*0x1p-$bits);
        sum[k] -= carry*0x1p$bits;
        sum[k - 1] += carry;
    }
    while (first < n + 2 && sum[first] == 0)
        first++;
    /* With these powers 0 gives way in any sum, and NaN in none. */
    w[0] = sum[first] == 0 ? -1e9 : isnan(sum[first]) ? 1e12 : power - first;
    for (int k = 0; k < n; k++)
        w[1 + k] = first + k < n + 3 ? sum[first + k] : 0;
}

static void ${f}_widen(int n, double x, double power, double *w)
{
    const int scale = isfinite(x) && x != 0 ? ilogb(x)/$bits : 0;
    double sum[n + 3];
    for (int k = 0; k < n + 3; k++)
        sum[k] = k == 6 ? ldexp(x, $bits*(4 - scale)) : 0;
    ${f}_carry(n, power + scale + 2, sum, w);
}

static double ${f}_narrow(const double *w, double power)
{
    const double digits = w[1] + (w[2] + (w[3] + w[4]*0x1p-$bits)*0x1p-$bits)*0x1p-$bits;
    return ldexp(digits, $bits*(int)fmax(-99, fmin(power, 99)));
}

static void ${f}_fma(int n, const double *a, const double *b, const double *c, double *w)
{
    const double power = fmax(a[0] + b[0], c[0]) + 2;
    const int at = (int)fmin(power - a[0] - b[0], n + 3), c_at = (int)fmin(power - c[0], n + 3);
    double sum[n + 3];
    for (int k = 0; k < n + 3; k++)
        sum[k] = k >= c_at && k - c_at < n ? c[1 + k - c_at] : 0;
    for (int i = 0; i < n; i++)
        for (int j = 0; b[1 + i] != 0 && j < n && at + i + j < n + 3; j++)
            sum[at + i + j] += b[1 + i]*a[1 + j];
    ${f}_carry(n, power, sum, w);
}

/* Newton's step y += y*(1 - a*y*y)/2 doubles the digits of a first guess in floats. */
static void ${f}_inverse_root(int n, const double *a, double *w)
{
    const double half = floor(a[0]/2), guess = 1/sqrt(${f}_narrow(a, a[0] - 2*half));
    double zero[n + 1], bias[n + 1], slope[n + 1], step[n + 1];
    ${f}_widen(n, 0, 0, zero);
    ${f}_widen(n, 0.5, 0, bias);
    ${f}_widen(n, -0.5, 0, slope);
    ${f}_fma(n, a, slope, zero, slope);
    ${f}_widen(n, guess, -half, w);
    for (int known = 2; known < n; known *= 2) {
        ${f}_fma(n, w, w, zero, step);
        ${f}_fma(n, slope, step, bias, step);
        ${f}_fma(n, w, step, w, w);
    }
}

$lists

static void ${f}_run(const double *run, const double *inputs, double *out)
{
    const int n = (int)run[0];
    double r[$registers][n + 1];
    for (int k = 0; k < $inputs + $settings; k++)
        ${f}_widen(n, k < $inputs ? inputs[k] : run[1 + k - $inputs], 0, r[k]);
    for (int k = 0; k < $n_constants; k++)
        ${f}_widen(n, ${f}_constants[k], 0, r[$inputs + $settings + k]);
    for (int k = 0; k < $n_rows; k++) {
        const int *row = ${f}_rows[k];
        const double *a = r[row[2]], *b = r[row[3]], *c = r[row[4]], *chosen = a[1] < 0 ? b : c;
        if (row[0] == 0)
            ${f}_fma(n, a, b, c, r[row[1]]);
        else if (row[0] == 1)
            for (int j = 0; j <= n; j++)
                r[row[1]][j] = chosen[j];
        else
            ${f}_inverse_root(n, a, r[row[1]]);
    }
    for (int k = 0; k <= $width; k++)
        out[k] = ${f}_narrow(r[${f}_results[k]], r[${f}_results[k]][0]);
}

static void ${f}_redo(const double *inputs, double *out)
{
    double before[$width + 1], now[$width + 1];
    int agree = 0;
    ${f}_run(${f}_runs[0], inputs, now);
    for (int run = 1; run < $n_runs && !agree; run++) {
        double change = 0, size = 0;
        for (int k = 0; k <= $width; k++)
            before[k] = now[k];
        ${f}_run(${f}_runs[run], inputs, now);
        for (int k = 0; k <= $width; k++) {
            change += fabs(now[k] - before[k]);
            size += fabs(now[k]);
        }
        agree = change <= $agreement*size;
    }
    for (int k = 0; k < $width; k++)
        if (!isnan(now[k]))
            out[k] = agree ? now[k] : fabs(now[k]) > 2*fabs(before[k]) ? now[k]*INFINITY : NAN;
}

static void ${f}_check(const double *inputs, double *out)
{
    double r[$doubt_registers] = {0};
    for (int k = 0; k < $inputs; k++)
        r[k] = inputs[k];
    for (int k = 0; k < $n_doubt_constants; k++)
        r[$inputs + $settings + k] = ${f}_doubt_constants[k];
    for (int k = 0; k < $n_doubt_rows; k++) {
        const int *row = ${f}_doubt_rows[k];
        const double a = r[row[2]], b = r[row[3]], c = r[row[4]];
        r[row[1]] = row[0] == 0 ? a*b + c : row[0] == 1 ? (a < 0 ? b : c) : 1/sqrt(a);
    }
    if (r[$doubt_result] < 0)
        ${f}_redo(inputs, out);
}
""")
