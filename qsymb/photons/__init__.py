"""Hafnians, photon statistics and sampling."""
