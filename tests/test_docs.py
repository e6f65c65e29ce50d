"""The README and every page of docs/ do what they say.

A page is followed from top to bottom, in a folder that holds the checkout's examples and workflow. A block's first line
says what is done with it:

    python          is run, and `print(x)  # 2.30` must print that, to the last digit
    sh              its `limitscan`, `snakemake` and `pyhf` lines are run, unless they need a cluster
    text output     its lines are among those that the last `sh` block printed
    yaml            fits the schema, and builds if it is a whole config that names no file
    ... file=NAME   is saved under that name. YAML adds its top-level keys to those that the file has
    ... fragment    is left alone
"""

import doctest
import json
import re
import shlex
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

import matplotlib
import pytest
import yaml
from jsonschema import Draft202012Validator
from pipeline.support import COMMAND, ROOT, command

import limitscan
from limitscan.cli import main

PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    *sorted([*ROOT.glob("CONTRIBUTING.md"), *ROOT.glob("docs/**/*.md")]),
]
SCHEMA = json.loads((ROOT / "config/config.schema.json").read_text(encoding="utf-8"))
PROGRAMS = {"limitscan": COMMAND} | {name: [Path(sys.executable).with_name(name)] for name in ("snakemake", "pyhf")}
FENCE = re.compile(r"^```(.*)\n((?s:.*?))^```$", re.MULTILINE)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


class Block(NamedTuple):
    language: str
    option: str
    text: str


def read(page):
    return page.read_text(encoding="utf-8")


def prose(page):
    return FENCE.sub("", read(page))


def blocks(page):
    found = (Block(*first.partition(" ")[::2], text) for first, text in FENCE.findall(read(page)))
    return [block for block in found if block.option != "fragment"]


def commands(*blocks):
    """Return the words of each command in the shell blocks."""
    script = "".join(block.text for block in blocks if block.language in ("sh", "bash", "console"))
    lines = (shlex.split(line, comments=True) for line in re.split(r"\n|&&", script.replace("\\\n", "")))
    return [words for words in lines if words]


def can_run(words):
    return words[0] in PROGRAMS and "--profile" not in words


def anchors(page):
    """Return the names that GitHub gives to the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Return the file and the anchor of each link within the repository."""
    targets = (link.partition("#") for link in re.findall(r"\]\(([^)\s:]+)\)", prose(page)))
    return [((page.parent / name).resolve() if name else page, anchor) for name, _, anchor in targets]


@each_page
def test_links_resolve(page):
    broken = [(file, name) for file, name in links(page) if not file.exists() or (name and name not in anchors(file))]
    assert broken == []


def test_the_manual_names_every_key_of_the_config():
    """The reference has them all, but each key should also be explained on a page that a person wrote."""
    pages = ROOT.glob("docs/*.md")
    named = set(re.findall(r"\w+", " ".join(code for page in pages for code in re.findall("`+[^`]+`+", read(page)))))
    keys = {key for section in (SCHEMA, *SCHEMA["$defs"].values()) for key in section.get("properties", ())}
    assert keys - named == set()


def test_the_manual_names_every_command_and_function():
    manual = "".join(map(read, ROOT.glob("docs/*.md")))
    assert [name for name in main.commands if f"limitscan {name}" not in manual] == []
    assert [name for name in limitscan.__all__ if not re.search(rf"(`|limitscan\.){name}\b", manual)] == []


def test_the_references_are_up_to_date(monkeypatch):
    """Renew them with scripts/docs, or with: python scripts/manual/references.py"""
    monkeypatch.syspath_prepend(ROOT / "scripts/manual")
    from references import pages

    assert [path.name for path, text in pages(SCHEMA).items() if read(path) != text] == []


def test_the_examples_in_docstrings_hold():
    examples = doctest.DocTestParser().get_doctest(
        "\n\n".join(getattr(limitscan, name).__doc__ for name in limitscan.__all__),
        {"limitscan": limitscan},
        "API",
        None,
        0,
    )
    failed, attempted = doctest.DocTestRunner().run(examples)
    assert attempted and not failed


@each_page
def test_configs_are_valid(page, tmp_path):
    for block in blocks(page):
        if block.language == "yaml":
            config = json.loads(json.dumps(yaml.safe_load(block.text)))  # JSON's keys are text
            Draft202012Validator(SCHEMA).validate({"channels": {"any": {}}} | config)
            if "channels" in config and not re.search(r"\b(table|root|array|python|histfactory|datacard):", block.text):
                (tmp_path / "scan.yaml").write_text(block.text, encoding="utf-8")
                assert list(limitscan.load(tmp_path / "scan.yaml").models())


@each_page
def test_commands_exist(page):
    for program, *words in commands(*blocks(page)):
        if program.startswith(("scripts/", ".ci/")):
            assert (ROOT / program).is_file()
        elif program == "limitscan" and not words[0].startswith("-"):
            main.commands[words[0]].make_context(words[0], words[1:])


def save(block, file):
    text = block.text
    if block.language == "yaml" and file.exists():
        text = yaml.safe_dump(yaml.safe_load(read(file)) | yaml.safe_load(text), sort_keys=False)
    file.write_text(text, encoding="utf-8")


def run_python(code, names):
    printed = []
    names["print"] = lambda *values: printed.append(values[0])
    exec(code, names)
    claims = re.findall(r"^ *print\(.*?\)(?:  # (.*))?$", code, re.MULTILINE)
    if not any(claims):
        return
    for claim, value in zip(claims, printed, strict=True):
        if re.fullmatch(r"-?[\d.]+", claim):
            assert value == pytest.approx(float(claim), abs=10.0 ** -len(claim.partition(".")[2]))
        elif isinstance(value, str) and claim:
            assert value == claim


def pages_to_follow():
    for page in PAGES:
        runs = [words for words in commands(*blocks(page)) if can_run(words)]
        if any(words[0] == "snakemake" or words[1] == "run" for words in runs):
            yield pytest.param(page, id=page.stem, marks=pytest.mark.slow)
        elif runs or any(block.language == "python" for block in blocks(page)):
            yield pytest.param(page, id=page.stem)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """One `results` folder for all pages, so that the example is computed once."""
    return tmp_path_factory.mktemp("results")


@pytest.mark.parametrize("page", list(pages_to_follow()))
def test_a_page_can_be_followed(page, results, tmp_path, monkeypatch):
    for folder in ("config", "profiles", "workflow"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    shutil.copy(ROOT / "Snakefile", tmp_path)
    (tmp_path / "results").symlink_to(results)
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    names, output = {}, []
    for block in blocks(page):
        if block.option.startswith("file="):
            save(block, tmp_path / block.option.removeprefix("file="))
        elif block.option == "output":
            assert [line for line in block.text.splitlines() if line not in output] == [], "\n".join(output)
        elif block.language == "python":
            run_python(block.text, names)
        elif runs := list(filter(can_run, commands(block))):
            done = [command(*words, program=PROGRAMS[program]) for program, *words in runs]
            output = "".join(one.stdout for one in done).splitlines()
