"""Balls whose midpoint is a sum of two or four doubles: 30 or 60 digits, in vector machine code."""
