"""cvc5's wheel holds a library but no program. This stands in for the program, as far as ptxlab uses it."""

import math
import signal
import sys

import cvc5


def main() -> None:
    if sys.argv[1:] == ["--version"]:
        print("cvc5", cvc5.__version__)
        return
    if len(sys.argv) < 2:
        sys.exit("usage: ptxlab-cvc5 [--OPTION[=VALUE]]... FILE.smt2")
    *options, path = sys.argv[1:]
    # Python's own handler would wait for the solver to return.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    terms = cvc5.TermManager()
    solver = cvc5.Solver(terms)
    solver.setOption("incremental", "false")
    for option in options:
        name, _, value = option.removeprefix("--").partition("=")
        if name == "tlimit":
            signal.alarm(math.ceil(int(value) / 1000))
        else:
            solver.setOption(name, value or "true")
    symbols = cvc5.SymbolManager(terms)
    parser = cvc5.InputParser(solver, symbols)
    parser.setFileInput(cvc5.InputLanguage.SMT_LIB_2_6, path)
    while not (command := parser.nextCommand()).isNull():
        print(command.invoke(solver, symbols), end="", flush=True)
