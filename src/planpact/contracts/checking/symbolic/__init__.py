"""The parts of `proving.py`: a machine's data as formulas, and the solver that decides them."""
