"""Compile the kernels once, a share on each core, before the test processes would each compile them all."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from tests.conformance.fits import Fit
from tests.conformance.questions import answers

SHARES = ("events", "facts")
"""The kernels for these two have little in common, and serve the other kinds of data too."""


def answer_everything(data):
    fit = Fit("evidence", data)
    answers(fit.fitted(), fit.world)


if __name__ == "__main__":
    with ProcessPoolExecutor(len(SHARES), get_context("spawn")) as pool:
        list(pool.map(answer_everything, SHARES))
