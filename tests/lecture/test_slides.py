import matplotlib.pyplot as plt
import numpy as np
import pytest

import popcode as pc


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_the_neuron_that_is_drawn_has_the_one_neuron_accuracy():
    slide = pc.lecture.plot_left_or_right(n_neurons=3, difference=12, sd=5, random_state=1)
    left, right = (line.get_xydata() for line in slide.axes[0].lines)
    best = np.trapezoid(np.maximum(left[:, 1], right[:, 1]), left[:, 0]) / 2
    assert slide.axes[2].lines[0].get_ydata()[0] == pytest.approx(best, abs=0.002)
    assert slide.results["Accuracy, 1 neuron"] == pytest.approx(best, abs=0.025)
    assert list(slide.axes[2].lines[0].get_xdata()) == [1, 2, 3]


def test_the_third_curve_is_the_product_of_the_other_two():
    slide = pc.lecture.plot_two_likelihoods(audio=-3, visual=5, audio_sd=2, visual_sd=4)
    (points, audio), (_, visual), (_, product) = (line.get_data() for line in slide.axes[0].lines)
    np.testing.assert_allclose(product, audio * visual / np.trapezoid(audio * visual, points), rtol=1e-4)


@pytest.mark.parametrize(("sigma_o", "heard_at"), [(0, 2), (np.inf, 10)])
def test_the_ridge_runs_from_fusion_to_segregation(sigma_o, heard_at):
    cues = {"audio": 10, "visual": 0, "audio_sd": 4, "visual_sd": 2}
    slide = pc.lecture.plot_ridge_prior(sigma_o=sigma_o, sigma_d=np.inf, **cues)
    assert list(slide.results.values()) == pytest.approx([heard_at])


def test_the_population_follows_its_parameters():
    slide = pc.lecture.plot_population_code(n_neurons=10, amplitude=60, baseline=2, duration=0.5)
    assert [max(line.get_ydata()) for line in slide.axes[0].lines] == pytest.approx([62] * 10)
    error, bound, _ = slide.results.values()
    assert error == pytest.approx(bound, rel=0.1)


@pytest.mark.parametrize(
    ("plot", "parameters"),
    [
        (pc.lecture.plot_two_likelihoods, {"visual_sd": np.inf}),
        (pc.lecture.plot_ridge_prior, {"audio": np.nan}),
        (pc.lecture.plot_tracking, {"duration": -1}),
        (pc.lecture.plot_ventriloquism, {"audio_rate": -1}),
        (pc.lecture.plot_reaching, {"n_neurons": []}),
    ],
)
def test_a_mistake_is_named(plot, parameters):
    with pytest.raises(ValueError, match=f"^{next(iter(parameters))} must be"):
        plot(**parameters)


def test_reaching_takes_one_number_of_neurons():
    assert list(pc.lecture.plot_reaching(n_neurons=12).results) == ["Throughput, 12 neurons (bits/s)"]
