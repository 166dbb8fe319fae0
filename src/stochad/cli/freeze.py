"""`stochad freeze`: write a model to ship."""

import argparse

from stochad.cli import options
from stochad.cli.files.reader import FileError
from stochad.cli.models import Model
from stochad.cli.outputs import Outputs, check_outputs, holds_a_frozen_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a saved learner")
    add("out", metavar="OUT", help="the file to write")
    add("--seed", type=options.count, metavar="N", help="default: new draws in each process")
    options.add_overwrite(add)


def main(args: argparse.Namespace) -> int:
    check_outputs({"OUT": args.out}, [args.model])
    model = Model(args.model)
    if model.is_frozen:
        raise FileError(args.model, "it is frozen already")
    with Outputs(args.overwrite) as outputs:
        outputs.claim("OUT", args.out, holds_a_frozen_model)
        outputs.lock(args.out)
        outputs.save(model.learner.freeze(args.seed), args.out)
    return 0
