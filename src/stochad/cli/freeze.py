"""`stochad freeze`: write a model to ship."""

import argparse

from stochad.cli import resume
from stochad.cli.files.reader import FileError
from stochad.cli.models import Model
from stochad.cli.options import count
from stochad.cli.terminal import check_outputs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a saved learner")
    add("out", metavar="OUT", help="the file to write")
    add("--seed", type=count, metavar="N", help="default: new draws in each process")


def main(args: argparse.Namespace) -> int:
    check_outputs({"OUT": args.out}, [args.model])
    model = Model(args.model)
    if model.is_frozen:
        raise FileError(args.model, "it is frozen already")
    with resume.locked(args.out):
        model.learner.freeze(args.seed).save(args.out)
    return 0
