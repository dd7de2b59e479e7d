"""The result of checking a claim."""

import html
from dataclasses import dataclass
from typing import Any, Literal

Status = Literal["proved", "agrees", "refuted", "undecided"]


@dataclass(frozen=True, repr=False)
class Verdict:
    """What is known of a claim. It is true if `status` is "proved" or "agrees".

    `read_as` is the claim as it was understood. A refutation has a `counterexample`, the two
    `values` there, the `step` of a chain that fails, counted from 1, and the `entry` that fails:
    a matrix position counted from 0, or a blade. `hint` says in words what may be wrong.
    """

    status: Status
    read_as: Any
    counterexample: dict[Any, Any] | None = None
    values: tuple[Any, Any] | None = None
    step: int | None = None
    entry: Any = None
    hint: str | None = None

    def __bool__(self) -> bool:
        return self.status in ("proved", "agrees")

    def __repr__(self) -> str:
        places = [f"in step {self.step}"] * (self.step is not None)
        places += [f"in entry {self.entry}"] * (self.entry is not None)
        if self.counterexample:
            places.append("at " + ", ".join(f"{s} = {v}" for s, v in self.counterexample.items()))
        line = " ".join([self.status, *places])
        if self.values is not None:
            line += ": {} against {}".format(*self.values)
        return "\n".join(
            [line, f"  read as: {self.read_as}", *[f"  hint: {self.hint}"] * bool(self.hint)]
        )

    def _repr_html_(self) -> str:
        status, space, rest = repr(self).partition(self.status)
        return f"<pre>{status}<b>{space}</b>{html.escape(rest)}</pre>"
