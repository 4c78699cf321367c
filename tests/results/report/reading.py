"""A report's tables and figures, as a test reads them."""

from itertools import combinations

from sigmavortex.results.joined_runs import with_joined
from sigmavortex.results.report.analysis import RunAnalysis
from sigmavortex.results.report.contents import contents
from sigmavortex.results.report.options import ReportOptions
from sigmavortex.results.report.table import Table


def items_of(*runs, **options):
    subjects = with_joined(runs)
    return [item for _, item in contents(RunAnalysis(subjects[0], ReportOptions(**options).for_runs(subjects)[0]))]


def numbers(items):
    return {item.name: item.to_frame() if isinstance(item, Table) else item.data for item in items}


def made(*runs, **options):
    return numbers(items_of(*runs, **options))


def colliding_texts(figure):
    """The pairs of labels that overlap, and the labels that leave the figure."""
    texts = [text for legend in figure.legends for text in legend.texts]
    for panel in figure.axes:
        texts += [panel.title, panel.xaxis.label, panel.yaxis.label, *panel.texts]
        for axis in (panel.xaxis, panel.yaxis):
            low, high = sorted(axis.get_view_interval())
            texts += [tick.label1 for tick in axis.get_major_ticks() if low <= tick.get_loc() <= high]
    figure.draw_without_rendering()
    boxes = [(text.get_text(), text.get_window_extent()) for text in texts if text.get_visible() and text.get_text()]
    outside = [text for text, box in boxes if figure.bbox.padded(1).count_contains(box.corners()) < 4]
    return outside + [(one, other) for (one, box), (other, its_box) in combinations(boxes, 2) if box.overlaps(its_box)]
