"""limitscan against the brute-force referee of tests/referee, on made-up searches.

formulae     asymptotic and exact results, which must be within 1%
shapes       the same for envelopes, formulas, sums of functions and floating tails
toys         results from toys, which must be within 5% or four quoted errors
coverage     how often the default CLs limit excludes a true signal, which must be at most 5% of the time
switch       how far limits move where `calculator: auto` changes from toys to the formulae, which must be under 5%
invariances  what the default CLs limit must do whatever the model (tests/referee/invariances.py)
"""

import argparse
import hashlib
import json
import os
import sys
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

import numpy as np
from referee import experiments, formats, generators, invariances, questions
from referee.formulae import Formulae

import limitscan


def answers(cache, function, search, *arguments):
    """The referee's questions and answers, from the cache if they are there."""
    if cache is None:
        return function(search, *arguments)
    path = cache / f"{arguments[0]}-{hashlib.sha256(repr((search, arguments)).encode()).hexdigest()[:16]}.json"
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        part = path.with_suffix(f".{os.getpid()}")  # several studies may share the folder
        part.write_text(json.dumps(function(search, *arguments)))
        part.replace(path)
    return json.loads(path.read_text())


def call(asked):
    return f"{asked['function']}(model, {', '.join(f'{k}={v!r}' for k, v in asked['settings'].items())})"


def span(low, high):
    return f"{low:.5g}" if high <= low + 1e-4 * abs(low) else f"{low:.5g} to {high:.5g}"


def search_of(options, seed):
    return generators.make(seed, options.study == "toys", generators.SHAPES if options.study == "shapes" else None)


def compare(options):
    toys = options.study == "toys"
    function = questions.with_toys if toys else questions.without_toys
    by_kind, by_function, seconds = {}, {}, Counter()
    for seed in options.seeds:
        search = search_of(options, seed)
        if options.only and search.kind not in options.only:
            continue
        start = time.process_time()
        all_asked = answers(options.cache, function, search, seed, *[questions.COARSE] * toys)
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
                    finer = answers(options.cache, function, search, seed, questions.FINE)
                    asked = next((other for other in finer if call(other) == call(asked)), asked)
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


def small_searches(options):
    searches = ((seed, generators.make(seed, small=True)) for seed in options.seeds)
    return [(seed, search) for seed, search in searches if not options.only or search.kind in options.only]


def coverage(options):
    """The true signal is 1.5 times the median limit, where the formulae exclude it in 4.5% of experiments."""
    searches = [(seed, search, options.experiments) for seed, search in small_searches(options)]
    if not options.only or "small_control_counts" in options.only:
        searches.append((options.seeds.start, experiments.small_control_counts(), 5 * options.experiments))
    by_kind = {}
    for seed, search, repeats in searches:
        if search.kind == "small_control_counts":
            mu = 15.0
        else:
            referee = Formulae(experiments.with_luminosity(search, 1, np.zeros(search.bins)))
            mu = 1.5 * referee.ends(referee.cls, 0.05)[3, 1]
        rng, counts = np.random.default_rng(seed), Counter()
        for repeat in range(repeats):
            model = formats.model_of(experiments.repeated(search, mu, rng))
            try:
                limit = limitscan.cls_limit(model, seed=repeat, precision=0.05)
            except limitscan.FitError:
                counts["failed"] += 1
            else:
                counts.update(all=1, excluded=int(limit.observed < mu))
        print(f"seed {seed} {search.kind} at μ = {mu:.4g}: {dict(counts)}", flush=True)
        by_kind.setdefault(search.kind, Counter()).update(counts)
    print(f"\n{'':22}experiments   failed  coverage")
    for kind, counts in (by_kind | {"total": sum(by_kind.values(), Counter())}).items():
        covered, error = 1 - counts["excluded"] / counts["all"], (0.0475 / counts["all"]) ** 0.5
        print(f"{kind:22}{counts['all']:11}{counts['failed']:9}  {covered:.3f} ± {error:.3f}")


def at_the_switch(search, deviations):
    """The search at a luminosity where `auto` has just changed to the formulae, or None if it does not change."""

    def takes_formulae(factor):
        model = formats.model_of(experiments.with_luminosity(search, factor, deviations))
        return limitscan.cls_limit(model, precision=0.2).calculator == "asymptotic"

    low, high = 1e-3, 1e4
    if not search.counted[0] or not takes_formulae(high):
        return None
    while high > 1.05 * low:
        middle = (low * high) ** 0.5
        low, high = (low, middle) if takes_formulae(middle) else (middle, high)
    return experiments.with_luminosity(search, high, deviations)


def switch(options):
    moves, unchanged = [], 0
    for seed, search in small_searches(options):
        try:
            found = at_the_switch(search, np.random.default_rng(seed).normal(size=search.bins))
            if found is None:
                unchanged += 1
                continue
            model = formats.model_of(found)
            formulae, toys = limitscan.cls_limit(model), limitscan.cls_limit(model, calculator="toys", precision=0.007)
        except limitscan.FitError as error:
            print(f"seed {seed} {search.kind} FAILED {error}", flush=True)
            continue
        moves.append([formulae.observed / toys.observed - 1, formulae.expected[2] / toys.expected[2] - 1])
        if not np.abs(moves[-1]).max() < 0.05:
            errors = toys.observed_error / toys.observed, toys.expected_error / toys.expected[2]
            text = "observed {:+.1%}, median {:+.1%} (errors {:.1%}, {:.1%})".format(*moves[-1], *errors)
            config, files = formats.inputs(found)
            print(f"seed {seed} {search.kind}: {text}\n    {json.dumps(files or config)}", flush=True)
    print(f"\n{len(moves)} searches switch, and {unchanged} do not. Formulae against toys at the switch:")
    for name, move in zip(("observed", "median"), np.transpose(moves), strict=True):
        size = np.abs(move)
        print(f"{name:9} typically {np.median(move):+.1%}, at most {size.max():.1%}, {np.sum(size >= 0.05)} beyond 5%")


def invariant(options):
    for check in invariances.CHECKS:
        faults = 0
        for seed in options.seeds if not options.only or check.__name__ in options.only else ():
            try:
                search, fault = check(seed)
            except limitscan.FitError as error:
                search, fault = None, f"FAILED {error}"
            if fault:
                faults += 1
                config, files = formats.inputs(search) if search else ({}, {})
                print(f"seed {seed} {check.__name__}: {fault}\n    {json.dumps(files or config)}", flush=True)
        print(f"{check.__name__}: {faults} faults")


def show(options):
    toys = options.study == "toys"
    search = search_of(options, options.seeds[0])
    options.show.mkdir(parents=True, exist_ok=True)
    path = formats.write(search, options.show)
    print(path.read_text(), *formats.inputs(search)[1].values(), sep="\n")
    print(f"\nmodel = limitscan.load({str(path)!r}).model()")
    function = questions.with_toys if toys else questions.without_toys
    for asked in answers(options.cache, function, search, options.seeds[0], *[questions.COARSE] * toys):
        print(f"limitscan.{call(asked)}  #", ", ".join(f"{k} {span(*v)}" for k, v in asked["answers"].items()))


def seeds(text):
    first, _, end = text.partition(":")
    return range(int(first), int(end or int(first) + 1))


if __name__ == "__main__":
    studies = dict.fromkeys(("formulae", "shapes", "toys"), compare)
    studies |= {"coverage": coverage, "switch": switch, "invariances": invariant}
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
    parser.add_argument("--experiments", type=int, default=100, help="for the coverage of each search")
    parser.add_argument("--show", type=Path, metavar="FOLDER", help="write and print a seed's input, and the answers")
    options = parser.parse_args()
    (show if options.show else studies[options.study])(options)
