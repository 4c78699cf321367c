"""The labels beside a curve's points, put where they cover nothing."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Annotation
from matplotlib.transforms import Bbox

_MARK = "mark"
# Where a label may stand, seen from its point, in order of preference.
_DIRECTIONS = np.array([(1, 1), (1, 0), (0, 1), (-1, -1), (-1, 0), (0, -1), (1, -1), (-1, 1)])
# In points: from a point to its label, and the room that a label leaves around a marker.
_GAP, _MARKER_RADIUS = 4.0, 3.0


def add_mark(panel: Axes, text: str, point: tuple[float, float], colour: str) -> None:
    label = panel.annotate(text, point, (0, 0), textcoords="offset points", ha="center", va="center")
    label.set(color=colour, size=6.5, in_layout=False, gid=_MARK)


def place_marks(figure: Figure) -> None:
    """For a figure that is laid out. A label that finds no free place is removed."""
    pixels = figure.dpi / 72
    for panel in figure.axes:
        labels = [text for text in panel.texts if isinstance(text, Annotation) and text.get_gid() == _MARK]
        if not labels:
            continue
        markers, curves = _drawn_points(panel)
        taken: list[Bbox] = []
        for label in labels:
            point, size = panel.transData.transform(label.xy), np.array(label.get_window_extent().size)
            other_markers = markers[np.abs(markers - point).max(axis=1) > pixels]
            gaps = _GAP * pixels / np.linalg.norm(_DIRECTIONS, axis=1, keepdims=True)
            for offset in _DIRECTIONS * (size / 2 + gaps):
                box = Bbox([point + offset - size / 2, point + offset + size / 2])
                is_inside = panel.bbox.count_contains([point, *box.corners()]) == 5
                is_free = not (box.count_overlaps(taken) or box.count_contains(curves))
                if is_inside and is_free and not box.padded(_MARKER_RADIUS * pixels).count_contains(other_markers):
                    label.xyann = tuple(offset / pixels)
                    taken.append(box.padded(pixels))
                    break
            else:
                label.remove()


def _drawn_points(panel: Axes) -> tuple[np.ndarray, np.ndarray]:
    """In pixels, as [points, 2]: the markers, and many points along the curves."""
    markers, curves = [np.empty((0, 2))], [np.empty((0, 2))]
    for line in panel.lines:
        path = line.get_transform().transform_path(line.get_path())
        if line.get_marker() not in ("", "None"):
            markers.append(np.asarray(path.vertices))
        if line.get_linestyle() != "None":
            curves.append(np.asarray(path.interpolated(1 + 1000 // len(path)).vertices))
    return np.vstack(markers), np.vstack(curves)
