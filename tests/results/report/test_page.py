import re

import matplotlib
from results.report.reading import colliding_texts, items_of
from results.synthetic_run import config, full_run, random_run, write_run

from sigmavortex.results.report import write_report
from sigmavortex.results.report.chart import Chart
from sigmavortex.results.report.render import figures

HOSTILE = "<script>alert(1)</script> $\\frac$ ../\x1b[2J"


def test_the_page_stands_alone_and_no_file_holds_data_set_text(tmp_path):
    run = random_run(tmp_path, [config("naive"), config("paper")])
    page = write_report([run], run.location).read_bytes().decode()
    assert {link[:5] for link in re.findall(r'(?:src|href)="([^#"][^"]*)', page)} == {"data:"}
    assert (tmp_path / "figures" / "funnel.pdf").read_bytes().startswith(b"%PDF")
    assert (tmp_path / "figures" / "funnel.png").read_bytes().startswith(b"\x89PNG")
    assert {file.suffix for file in tmp_path.glob("tables/systems.*")} == {".md", ".tex", ".csv"}
    for file in [*tmp_path.glob("tables/*"), *tmp_path.glob("figures/*.csv"), tmp_path / "report.html"]:
        assert not re.search("Question number|an answer", file.read_text())


def test_names_stay_text_and_every_table_says_unfinished(tmp_path):
    info = {"status": "running", "name": HOSTILE, "notes": [HOSTILE], "job": {"name": HOSTILE}, "command": HOSTILE}
    run = random_run(tmp_path, [config("naive"), config(HOSTILE)], datasets=[HOSTILE], info=info)
    page = write_report([run], run.location).read_bytes().decode()
    assert "<script" not in page and "\x1b" not in page and "&lt;script&gt;" in page
    for file in [*tmp_path.glob("tables/*"), *tmp_path.glob("figures/*.csv"), tmp_path / "report.html"]:
        assert "UNFINISHED" in file.read_text()


def test_without_files_only_the_page_is_written(tmp_path):
    runs = [random_run(tmp_path / name / "run", [config("naive")], questions=3) for name in "ab"]
    page = write_report(runs, runs[0].location / "out", files=False)
    assert page.parent.children() == [page]
    assert "Runs compared" in page.read_bytes().decode()


def test_every_figure_has_words_on_its_axes_the_systems_colours_and_no_text_over_another(tmp_path):
    run = full_run(tmp_path, ["hotpotqa", "2wiki", "musique"], questions=12)
    colours = figures.palette(run.configs["system"])
    for chart in (item for item in items_of(run, ours="calibrated") if isinstance(item, Chart)):
        with matplotlib.rc_context(figures.STYLE):
            figure = figures.draw(chart, colours)
            assert colliding_texts(figure) == [], chart.name
        assert re.search("[A-Za-z]{2}", figure.axes[-1].get_xlabel()), chart.name
        assert "pooled" not in [panel.get_title() for panel in figure.axes]
        for legend in figure.legends:
            for handle, text in zip(legend.legend_handles, legend.texts, strict=True):
                if (system := re.split("[ ,]", text.get_text())[0]) in run.configs.index:
                    assert handle.get_color() == colours[system]


def test_every_system_and_every_plugin_stage_has_its_own_colour(tmp_path):
    names = [f"mine_{number}" for number in range(12)]
    colours = figures.palette(names)
    assert len(set(colours.values())) == len(colours)
    rows = {"config_id": "naive", "query_id": ["a"], "gold_ids": [names], "gold_dropped_by": [names]}
    [funnel] = (item for item in items_of(write_run(tmp_path, [config("naive")], [rows])) if item.name == "funnel")
    assert len({bar.get_facecolor() for bar in figures.draw(funnel, colours).axes[0].patches}) == 12
