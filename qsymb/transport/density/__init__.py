"""Classical densities on a line: their information matrices, and fitting."""

from qsymb.transport.density.model import DensityModel

__all__ = ["DensityModel"]
