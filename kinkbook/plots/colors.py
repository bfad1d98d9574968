"""Colours with fixed meanings, from the colour-blind-safe palettes of Okabe–Ito and Paul Tol."""

DATA = "#1a1a1a"
NETWORK = "#0072b2"
KINKS = "#aa3377"
GAP = "#f6efd5"
"""The background of the interval around 0 that holds no data."""
THEORY = "#555555"
"""A prediction or a bound. Always dashed."""
STUCK = "#d55e00"
CROSSED = "#009e73"
NEUTRAL = "#999999"
"""Context that the reader should look past."""

SIDES = {1: "#332288", -1: "#e69f00"}
"""By the sign σ of the half-line."""
SHIFTS = {0.0: "#004488", 0.01: "#bb5566", 0.1: "#ddaa33"}
"""By the shift Δ of the labels in Section 6."""
SERIES = ("#4477aa", "#ee6677", "#228833", "#ccbb44", "#66ccee", "#882255")
"""For curves with no book-wide meaning. New axes cycle through these."""
