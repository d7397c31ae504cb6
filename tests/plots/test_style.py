import matplotlib as mpl
from matplotlib.figure import Figure

from popcode.plots.style import BLUE, literal, save_figure, styled


def test_the_style_applies_inside_and_leaves_the_users_settings_alone():
    with mpl.rc_context({"axes.spines.top": True, "figure.figsize": (9, 9)}):
        before = mpl.rcParams.copy()
        with styled():
            ax = Figure().subplots()
        assert ax.plot([0, 1])[0].get_color() == BLUE
        assert not ax.spines["top"].get_visible()
        assert mpl.rcParams["axes.spines.top"] == before["axes.spines.top"]
        assert mpl.rcParams["figure.figsize"] == [9, 9]


def test_a_label_that_looks_like_broken_math_is_drawn(tmp_path):
    figure = Figure()
    figure.suptitle(literal(r"$\frac$ reward"))
    save_figure(figure, tmp_path / "figure.png")
    assert (tmp_path / "figure.png").read_bytes().startswith(b"\x89PNG")
