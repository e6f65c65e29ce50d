"""limitscan against the brute-force referee of tests/referee, on made-up searches.

formulae   asymptotic and exact results, which must be within 1%
toys       results from toys, which must be within 5% or four quoted errors
"""

import argparse
import hashlib
import json
import sys
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from referee import formats, generators, questions

import limitscan

FINE = 65536  # points of the quadrature that a disagreement about toys is checked with


def answers(cache, function, search, *arguments):
    """The referee's questions and answers, from the cache if they are there."""
    if cache is None:
        return function(search, *arguments)
    path = cache / f"{arguments[0]}-{hashlib.sha256(repr((search, arguments)).encode()).hexdigest()[:16]}.json"
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".part").write_text(json.dumps(function(search, *arguments)))
        path.with_suffix(".part").replace(path)
    return json.loads(path.read_text())


def call(asked):
    return f"{asked['function']}(model, {', '.join(f'{k}={v!r}' for k, v in asked['settings'].items())})"


def span(low, high):
    return f"{low:.5g}" if high <= low + 1e-4 * abs(low) else f"{low:.5g} to {high:.5g}"


def compare(options):
    toys = options.study == "toys"
    function = questions.with_toys if toys else questions.without_toys
    by_kind, by_function, seconds = {}, {}, Counter()
    for seed in options.seeds:
        search = generators.make(seed, small=toys)
        if options.only and search.kind not in options.only:
            continue
        start = time.process_time()
        all_asked = answers(options.cache, function, search, seed)
        seconds["referee"] += time.process_time() - start
        if options.fill:
            continue
        model, verdicts = formats.model_of(search), {"all" if all_asked else "unjudged"}
        for asked in all_asked:
            if options.function and asked["function"] not in options.function:
                continue
            if options.nuisances and asked["settings"]["nuisances"] not in options.nuisances:
                continue
            verdict, where = ["all"], f"seed {seed} {search.kind} {search.format}: {call(asked)}"
            start = time.process_time()
            try:
                result = questions.ask(model, asked)
            except Exception as error:  # a crash is a finding too
                verdict.append("failed" if isinstance(error, limitscan.LimitscanError) else "crashed")
                print(f"{where} {verdict[-1].upper()} {error!r:.200}", flush=True)
            else:
                seconds["limitscan"] += time.process_time() - start
                if toys and questions.disagreements(asked, result):
                    finer = answers(options.cache, function, search, seed, FINE)
                    asked = next((other for other in finer if other["function"] == asked["function"]), asked)
                if found := questions.disagreements(asked, result):
                    verdict.append("wrong")
                    text = "; ".join(f"{name} {value:.5g} for {span(*right)}" for name, right, value in found)
                    print(f"{where} {text}" + f" [{result.message:.80}]" * bool(result.message), flush=True)
            by_function.setdefault(asked["function"], Counter()).update(verdict)
            verdicts.update(verdict)
        by_kind.setdefault(search.kind, Counter()).update(verdicts)
    columns = ("all", "wrong", "failed", "crashed", "unjudged")
    for title, table in (("results", by_function), ("models", by_kind | {"total": sum(by_kind.values(), Counter())})):
        print(f"\n{title:20}" + "".join(f"{column:>9}" for column in columns))
        for name, counts in table.items():
            print(f"{name:20}" + "".join(f"{counts[column]:9}" for column in columns))
    print("\nProcessor time:", ", ".join(f"{name} {value:.0f} s" for name, value in seconds.items()))


def show(options):
    toys = options.study == "toys"
    search = generators.make(options.seeds[0], small=toys)
    options.show.mkdir(parents=True, exist_ok=True)
    path = formats.write(search, options.show)
    print(path.read_text(), *formats.inputs(search)[1].values(), sep="\n")
    print(f"\nmodel = limitscan.load({str(path)!r}).model()")
    function = questions.with_toys if toys else questions.without_toys
    for asked in answers(options.cache, function, search, options.seeds[0]):
        print(f"limitscan.{call(asked)}  #", ", ".join(f"{k} {span(*v)}" for k, v in asked["answers"].items()))


def seeds(text):
    first, _, end = text.partition(":")
    return range(int(first), int(end or int(first) + 1))


if __name__ == "__main__":
    studies = {"formulae": compare, "toys": compare}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("study", choices=studies)
    parser.add_argument("seeds", type=seeds, help="one seed, or FIRST:END")
    parser.add_argument(
        "--cache", type=Path, help="a folder for the referee's answers; empty it if the referee changes"
    )
    parser.add_argument("--fill", action="store_true", help="only fill the cache")
    parser.add_argument("--only", nargs="+", metavar="KIND", help="kinds of search, such as one_sided")
    parser.add_argument("--function", nargs="+", help="limitscan's functions, such as cls_limit")
    parser.add_argument("--nuisances", nargs="+", help="conventions of toys")
    parser.add_argument("--show", type=Path, metavar="FOLDER", help="write and print a seed's input, and the answers")
    options = parser.parse_args()
    (show if options.show else studies[options.study])(options)
