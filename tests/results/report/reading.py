"""A report's tables and figures, as a test reads them."""

from itertools import combinations

from sigmavortex.results.report.contents import contents
from sigmavortex.results.report.options import ReportOptions
from sigmavortex.results.report.table import Table
from sigmavortex.results.report.writing import analyse


def items_of(run, **options):
    [analysis] = analyse([run], ReportOptions(**options)).values()
    return [item for items in contents(analysis).values() for item in items]


def numbers(items):
    return {item.name: item.to_frame() if isinstance(item, Table) else item.data for item in items}


def made(run, **options):
    return numbers(items_of(run, **options))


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
