"""The commands, as a user types them."""

import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from pipeline.support import (
    ASYMPTOTIC,
    COMMAND,
    ENVIRONMENT,
    ROOT,
    WAYS,
    assert_same_tables,
    command,
    counting,
    facts,
    limits,
    plan_here,
    published,
    run_command,
    run_here,
    write,
)

from limitscan.cli import main
from limitscan.errors import InputError
from limitscan.pipeline.cluster import check_paths, resources
from limitscan.pipeline.command_line import snakemake_options
from limitscan.pipeline.store.folder import Folder

AWKWARD = """a b'c"$(touch pwned)`touch pwned`{mass}"""
SNAKEMAKE = [sys.executable, "-m", "snakemake", "--snakefile", str(ROOT / "Snakefile"), "--cores", "2"]


def invoke(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def test_a_run_with_awkward_names_writes_to_its_folder_only_and_then_has_nothing_to_do(tmp_path):
    methods = {f"../{AWKWARD}": {"method": "cls", "calculator": "asymptotic"}}
    config = write(tmp_path / AWKWARD, counting(methods=methods, name=f"../../{AWKWARD}"), f"{AWKWARD}.yaml")
    done = command("run", config.name, cwd=config.parent)
    (out,) = (config.parent / "results").iterdir()
    assert {path for path in tmp_path.rglob("*") if path.is_file() and out not in path.parents} == {config}
    assert not list(tmp_path.rglob("pwned"))
    assert list(limits(out).status) == ["ok"] * 3
    assert list(out.glob("figures/*.pdf"))
    assert {pq.read_schema(table).metadata[b"limitscan_format"] for table in out.glob("*.parquet")} == {b"1"}
    assert "excluded" in done.stdout
    assert "DAG" not in done.stdout + done.stderr

    again = command("run", config.name, cwd=config.parent, env=ENVIRONMENT | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert again.stdout == done.stdout
    assert facts(out).items() >= {"points": 3, "computed": 0, "failed": 0}.items()
    imported = {line.rpartition("|")[2].strip() for line in again.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"numba", "pandas", "matplotlib", "snakemake"}


def test_plain_snakemake_replaces_the_example_and_gives_the_same_tables(tmp_path):
    config = write(tmp_path, counting())
    command("--configfile", config, program=SNAKEMAKE, cwd=tmp_path)
    run_here(config, tmp_path / "here", draw=True)
    assert_same_tables(tmp_path / "results" / "scan", tmp_path / "here")


@pytest.mark.slow
def test_plain_snakemake_reruns_forces_and_refuses(tmp_path):
    config, out = write(tmp_path, counting()), tmp_path / AWKWARD.removesuffix("{mass}")

    def snakemake(*arguments, **options):
        given = ["--configfile", config, "--config", f"out={out}", *arguments]
        return command(*given, program=SNAKEMAKE, cwd=tmp_path, **options)

    assert "limits.parquet" in snakemake("--dry-run").stdout
    assert not out.exists()
    snakemake()
    assert "Nothing to be done" in snakemake().stderr
    write(tmp_path, counting({100: 4, 200: 6}))
    snakemake()
    assert facts(out)["computed"] == 0
    snakemake("--forcerun", "cls")
    assert facts(out)["computed"] == 2
    assert not list(tmp_path.rglob("pwned"))
    assert "braces" in snakemake("--config", "out={mass}", expect=2).stderr
    assert "never merged" in snakemake("seed=2", expect=2).stderr


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.slow
def test_a_failed_point_gives_status_1_once_the_others_are_published(tmp_path, way):
    """Hybrid toys refuse a background whose 10% uncertainty is thousands of statistical errors wide."""
    config = counting(
        {100: 1e4}, ASYMPTOTIC | {"hybrid": {"method": "cls", "calculator": "toys", "nuisances": "hybrid"}}
    )
    config["channels"]["sr"] |= {
        "observed": 1e10,
        "backgrounds": {"b": {"yields": 1e10, "uncertainties": {"n": "10%"}}},
    }
    arguments = write(tmp_path, config), "--out", tmp_path / "out"
    for left in (2, 1):
        done = command(program=run_command(way, *arguments[::2]), cwd=tmp_path, expect=1)
        assert "hybrid toys cannot" in done.stdout
        assert f"Computing {left} of 2" in done.stderr
    assert list(limits(tmp_path / "out").status) == ["ok", "failed"]
    assert (tmp_path / "out" / "report.html").exists()
    assert "failed: 1\n  hybrid toys cannot" in invoke("status", *arguments).output


def test_a_dry_run_writes_nothing(tmp_path):
    config = write(tmp_path, counting())
    done = command("run", config, "--dry-run", cwd=tmp_path)
    assert done.stdout + done.stderr == "Would compute 3 of 3 results. Jobs: 1 cls.\n"
    assert list(tmp_path.iterdir()) == [config]


@pytest.mark.parametrize("name", ["run", "check", "status", "clean"])
def test_bad_input_gives_one_message_and_status_2(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    config = write(tmp_path, counting(points={"mass": [100, 150]}))
    for path, words in ((config, ("scan.yaml", "150")), ("absent.yaml", ("absent.yaml",))):
        result = invoke(name, path)
        assert result.exit_code == 2
        assert all(word in result.stderr for word in words)
    assert list(tmp_path.iterdir()) == [config]


def test_an_unknown_profile_is_refused_before_anything_is_written(tmp_path):
    result = invoke("run", write(tmp_path, counting()), "--out", tmp_path / "out", "--profile", "slrum")
    assert (result.exit_code, "slrum" in result.stderr, (tmp_path / "out").exists()) == (2, True, False)


def test_a_second_run_is_refused_while_the_first_lives(tmp_path):
    config = write(tmp_path, counting())
    first = Folder(tmp_path / "out")
    first.lock()
    plain = run_command("snakemake", config, tmp_path / "out")
    assert "already running" in command(program=plain, cwd=tmp_path, expect=2).stderr
    for name in ("run", "clean"):
        assert "already running" in command(name, config, "--out", tmp_path / "out", expect=2).stderr
    assert "to do: 3" in invoke("status", config, "--out", tmp_path / "out").output


def test_init_writes_an_example_that_checks_and_overwrites_nothing(tmp_path):
    assert invoke("init", tmp_path / "x").exit_code == 0
    assert "31 points" in invoke("check", tmp_path / "x" / "config.yaml").output
    (tmp_path / "x" / "config.yaml").write_text("mine")
    assert invoke("init", tmp_path / "x").exit_code == 2
    assert (tmp_path / "x" / "config.yaml").read_text() == "mine"


@pytest.mark.parametrize(("name", "as_script"), [("it's $x", True), ("a\nb", True), ("$x", False), ("a b", False)])
def test_a_path_that_a_batch_system_would_misread_is_refused(tmp_path, name, as_script):
    given = snakemake_options(["--profile", str(ROOT / "workflow/profiles" / ("slurm" if as_script else "htcondor"))])
    check_paths([tmp_path / "plain"], given)
    check_paths([tmp_path / name], snakemake_options([]))
    with pytest.raises(InputError, match="safely"):
        check_paths([tmp_path / name], given)


@pytest.mark.slow
def test_blinding_again_leaves_what_a_blind_run_of_other_data_writes(tmp_path):
    config = counting(methods=ASYMPTOTIC | {"fc": {"calculator": "asymptotic"}})
    run_here(write(tmp_path, config), tmp_path / "once seen", draw=True)
    config = counting(blind=True)
    run_here(write(tmp_path, config), tmp_path / "once seen", draw=True)
    config["channels"]["sr"]["observed"] = 45
    run_here(write(tmp_path, config), tmp_path / "never seen", draw=True)
    assert published(tmp_path / "once seen") == published(tmp_path / "never seen")
    assert limits(tmp_path / "once seen").observed.isna().all()


def test_a_blind_run_names_the_edited_files_that_keep_observed_results(tmp_path):
    out = tmp_path / "out"
    run_here(write(tmp_path, counting(methods=ASYMPTOTIC | {"fc": {"calculator": "asymptotic"}})), out, draw=True)
    figure = next(out.glob("figures/*fc*.png"))
    for path in (out / "limits.csv", figure):
        path.write_bytes(path.read_bytes() + b"\n")
    for _ in range(2):
        said = command("run", write(tmp_path, counting(blind=True)), "--out", out).stdout
        assert f"may hold observed results. Remove them:\n  {figure}\n  {out / 'limits.csv.kept-1'}\n" in said


@pytest.mark.slow
def test_a_notebooks_backend_and_an_ascii_terminal_do_no_harm(tmp_path):
    habits = {"MPLBACKEND": "module://matplotlib_inline.backend_inline", "LC_ALL": "C", "PYTHONUTF8": "0"}
    environment = ENVIRONMENT | habits | {"PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": "ascii"}
    config = write(tmp_path, counting(methods={"μμ": {"method": "cls", "calculator": "asymptotic"}}))
    assert "??" in command("run", config, "--out", tmp_path / "out", env=environment).stdout
    assert set(limits(tmp_path / "out").method) == {"μμ"}
    for name in ("check", "--help"):
        command(name, config, env=environment)


@pytest.mark.parametrize("loaded", ["click.core", "numpy._core", "pydantic", "snakemake.logging"])
def test_ctrl_c_while_a_library_loads_stops_quietly(tmp_path, loaded):
    arguments = [*COMMAND, "run", write(tmp_path, counting()), "--out", tmp_path / "out"]
    environment = ENVIRONMENT | {"PYTHONPROFILEIMPORTTIME": "1"}
    with subprocess.Popen(arguments, env=environment, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.rpartition("|")[2].strip().startswith(loaded))
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 130


def test_htcondor_jobs_ask_only_for_what_strict_pools_allow(tmp_path):
    folder, first = plan_here(write(tmp_path, counting()), tmp_path / "out", cluster=True)
    asked, job = resources(folder), SimpleNamespace(job=next(iter(first.jobs)))
    assert "PATH" in asked["getenv"].split(",")
    assert asked["classad_MaxRuntime"](job, 2) == 60 * asked["runtime"](job, 2)
    at_cern = snakemake_options(["--profile", str(ROOT / "workflow/profiles/lxplus")])
    check_paths([Path("/afs/cern.ch/user/eos/results")], at_cern)
    with pytest.raises(InputError, match="/afs"):
        check_paths([Path("/eos/user/results")], at_cern)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("-npF -c2 all", {"dry_run": True, "forceall": True, "cores": "2", "cluster": False}),
        ("--config out=x --configfile a.yaml -R cls fc -pT2", {"configfile": ["a.yaml"], "forcerun": ["cls", "fc"]}),
        ("--force --cores 99 -e slurm", {"forceall": False, "cluster": True}),
        ("--profile site", {"cluster": True, "cores": 500}),
        ("--profile site --executor=local --cores 3", {"cluster": False, "cores": "3"}),
        ("--profile site --profile mine.yaml", {"cluster": False}),
        ("--profile snakemake/site --directory ..", {"cluster": True}),
        ("--snakefile flow/Snakefile", {"cluster": True}),
    ],
)
def test_snakemakes_options_are_read_from_its_words_and_profiles(tmp_path, monkeypatch, words, expected):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "home"))
    write(tmp_path / "home/snakemake/site", {"executor": "slurm", "cores": 500}, "profile.v9+.yaml")
    monkeypatch.setenv("PWD", str(tmp_path / "home"))
    write(tmp_path, {"executor": "local"}, "mine.yaml")
    write(tmp_path / "flow/profiles/default", {"executor": "htcondor"}, "config.yaml")
    assert vars(snakemake_options(words.split())).items() >= expected.items()
