"""Reading formulas, and verdicts on claims."""

from qsymb.checking.claims import verify, verify_solution
from qsymb.checking.parsing import parse
from qsymb.checking.reading.values import Chain
from qsymb.checking.verdict import Verdict

__all__ = ["Chain", "Verdict", "parse", "verify", "verify_solution"]
