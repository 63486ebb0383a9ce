import pytest

from benchmarks.paper.__main__ import main
from benchmarks.paper.experiments import STAGES, Cell, in_order
from benchmarks.paper.runs import Results, Run, config_of
from benchmarks.paper.tables import all_tables


def test_it_runs_what_is_present_resumes_and_marks_the_rest(shared_data, tmp_path, capsys):
    page = tmp_path / "page.md"
    page.write_text("Before\n<!-- table-3 -->\nstale\n<!-- end -->\nAfter\n")
    command = [str(shared_data / "pyg"), "--out", str(tmp_path), "--stages", "ablations", "--runs", "2"]
    command += ["--data", "Texas", "ogbn-arxiv", "--page", str(page)]
    results, done = Results(tmp_path, 2), Run(valid=0.5, test=0.25, test_nodes=37, overlap=0.4, cpu_seconds=1)
    for cell in in_order(["ablations"], ["texas"])[1:]:
        results.add(cell, 0, done), results.add(cell, 1, done)
    main(command)
    printed = capsys.readouterr().out
    assert printed.count("last=True, run") == printed.count(", run") == 2
    assert "3 of 3 cells are done, on texas." in printed
    text = page.read_text()
    assert "| + CSA (Pure) | 25.0 ± 0.0<br>*55.8 ± 5.0* | not run<br>*62.0 ± 5.2* | not run" in text
    assert text.startswith("Before") and text.endswith("After\n") and "stale" not in text
    assert len(list(tmp_path.glob("figures/*.png"))) == 3


def test_a_root_without_data_is_refused(tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        main([str(tmp_path), "--out", str(tmp_path / "out")])
    assert "holds none of texas" in capsys.readouterr().err


def test_gains_are_paired_and_a_shortfall_is_marked(tmp_path):
    results = Results(tmp_path, 3)
    for index, plain in enumerate((0.7, 0.8, 0.9)):
        for cell, test in ((Cell("cora"), plain), (Cell("cora", scheme="history"), plain + 0.01)):
            results.add(cell, index, Run(valid=0, test=test, test_nodes=10**6, overlap=0, cpu_seconds=1))
    table = all_tables(results)["table-2"]
    assert "| GAT | 80.0 ± 10.0 ▼<br>*86.2 ± 0.8* |" in table
    assert "| GAT + CSA-III | 81.0 ± 10.0<br>**+1.0 [+1.0, +1.0]**<br>*87.9 ± 0.9* |" in table


def test_every_cell_of_ours_has_its_own_valid_configuration():
    cells = {cell for stage in STAGES.keys() - {"baselines", "directed"} for cell in STAGES[stage]}
    assert len({config_of(cell).model_dump_json() for cell in cells}) == len(cells)
