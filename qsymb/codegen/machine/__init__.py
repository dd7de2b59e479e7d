"""Running a program in this process: in NumPy, or as vector machine code."""
