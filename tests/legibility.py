"""Whether a picture's text can be read."""

import itertools

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text


def texts(figure):
    return [each for each in figure.findobj(Text) if each.get_visible() and each.get_text()]


def assert_legible(figure):
    """No text is tiny, cut off, or on top of another."""
    renderer = FigureCanvasAgg(figure).get_renderer()
    figure.set_dpi(100)
    figure.draw_without_rendering()
    hidden = {t for axes in figure.axes if not axes.axison for t in axes.xaxis.findobj(Text)}
    hidden |= {t for axes in figure.axes if not axes.axison for t in axes.yaxis.findobj(Text)}
    for axis in (x for axes in figure.axes for x in (axes.xaxis, axes.yaxis)):
        low, high = sorted(axis.get_view_interval())
        ticks = [*axis.get_major_ticks(), *axis.get_minor_ticks()]
        hidden |= {tick.label1 for tick in ticks if not low <= tick.get_loc() <= high}
    boxes = [(t, t.get_window_extent(renderer).padded(-1)) for t in set(texts(figure)) - hidden]
    for text, box in boxes:
        assert text.get_fontsize() >= 5.5
        assert figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max), text
    for (a, one), (b, other) in itertools.combinations(boxes, 2):
        assert not one.overlaps(other), (a, b)
