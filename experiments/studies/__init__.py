"""Whole experiments, each set up by a file in conf/experiment and written into results/."""
