"""Hafnians, photon statistics and sampling. Numba is imported when a kernel is first needed."""

from qsymb.photons.fock import fock_probabilities
from qsymb.photons.matrices import hafnian, torontonian
from qsymb.photons.plotting import plot_probabilities
from qsymb.photons.sampling import sample
from qsymb.photons.statistics import click_probability, probability

__all__ = [
    "click_probability",
    "fock_probabilities",
    "hafnian",
    "plot_probabilities",
    "probability",
    "sample",
    "torontonian",
]
