import matplotlib as mpl
import pandas as pd
import pytest
from matplotlib.figure import Figure

import popcode as pc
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


def test_a_pdf_of_some_axes_has_truetype_text(tmp_path):
    axes = Figure().subfigures(2)[0].subplots(1, 2)
    save_figure(axes, tmp_path / "figure.pdf")
    assert b"/FontFile2" in (tmp_path / "figure.pdf").read_bytes()
    with pytest.raises(ValueError, match="suffix must be one of"):
        save_figure(axes[0], tmp_path / "figure")


@pytest.mark.parametrize("name", [name for name in pc.plots.__all__ if name.startswith("plot_")])
def test_a_plot_says_what_it_draws_when_given_a_decoder(name):
    with pytest.raises(ValueError, match=f"{name} draws the result of .*, but got DiscreteDecoder"):
        getattr(pc.plots, name)(pc.DiscreteDecoder())


def test_a_plot_names_the_column_that_a_table_lacks():
    with pytest.raises(ValueError, match="score_events, but this table has no 'p_value'"):
        pc.plots.plot_event_p_values(pd.DataFrame({"start": [1.0]}), ax=Figure().subplots())
