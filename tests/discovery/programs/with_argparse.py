"""Prints what argparse made of its arguments."""

import argparse
import json

parser = argparse.ArgumentParser(
    prog="with_argparse.py",
    fromfile_prefix_chars="@",
    prefix_chars="-+",
    formatter_class=argparse.RawDescriptionHelpFormatter,
    epilog="examples:\n  --imaginary X  is not an option",
)
parser.add_argument("source", help="where to read")
parser.add_argument("target", nargs="?")
parser.add_argument("rest", nargs="*")
parser.add_argument("--owner", required=True)
parser.add_argument("-d", "--danger", action="store_true", help="must never be set by a value")
parser.add_argument("+p", dest="plus", action="store_true")
parser.add_argument("-t", "--title", help="a title;\n--danger is another option")
parser.add_argument("-s", metavar="SEP")
parser.add_argument("-n", type=int, metavar="N")
parser.add_argument("--offset", type=int, metavar="INT")
parser.add_argument("--scale", type=float, help="how much (default: 0.5)")
parser.add_argument("-m", "--mode", choices=["fast", "very slow"])
parser.add_argument("--level", type=int, choices=[1, 2, 3])
parser.add_argument("--tag", action="append", help="may be repeated")
parser.add_argument("-i", "--items", nargs="+")
parser.add_argument("--extras", nargs="*")
parser.add_argument("--pair", nargs=2, metavar=("KEY", "VALUE"))
parser.add_argument("--color", nargs="?", const=True)
parser.add_argument("-o", nargs="?", const=True)
parser.add_argument("--cache", action=argparse.BooleanOptionalAction)
parser.add_argument("--from", dest="from_")


def parse(argv):
    return vars(parser.parse_args(argv))


if __name__ == "__main__":
    print(json.dumps(parse(None)))
