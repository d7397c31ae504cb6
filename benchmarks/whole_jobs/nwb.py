"""Simulated sessions as NWB files, written by pynwb."""

from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pynwb
from pynwb.core import VectorData, VectorIndex


def new_file(trials: pd.DataFrame | None = None) -> pynwb.NWBFile:
    file = pynwb.NWBFile("a simulated session", "benchmark", datetime(2020, 1, 1, tzinfo=UTC))
    if trials is not None:
        file.trials = pynwb.epoch.TimeIntervals.from_dataframe(trials, "trials")
    return file


def add_units(file: pynwb.NWBFile, trains: list[np.ndarray], **facts: list[str]) -> None:
    times = VectorData(name="spike_times", description="seconds", data=np.concatenate(trains))
    index = VectorIndex(name="spike_times_index", data=np.cumsum(list(map(len, trains))), target=times)
    columns = [VectorData(name=name, description=name, data=values) for name, values in facts.items()]
    file.units = pynwb.misc.Units(name="units", id=np.arange(len(trains)), columns=[times, index, *columns])


def add_traces(file: pynwb.NWBFile, dff: np.ndarray, rate: float) -> None:
    plane = file.create_imaging_plane(
        name="plane",
        optical_channel=pynwb.ophys.OpticalChannel(name="green", description="GCaMP", emission_lambda=510.0),
        description="layer 2/3",
        device=file.create_device("microscope"),
        excitation_lambda=920.0,
        indicator="GCaMP6f",
        location="VISp",
    )
    module = file.create_processing_module("ophys", "segmented cells")
    cells = module.add(pynwb.ophys.ImageSegmentation()).create_plane_segmentation(
        description="cells", imaging_plane=plane, name="cells"
    )
    for cell in range(dff.shape[1]):
        cells.add_roi(pixel_mask=[(cell % 512, cell // 512, 1.0)])
    rois = cells.create_roi_table_region("every cell", region=list(range(dff.shape[1])))
    module.add(pynwb.ophys.DfOverF()).create_roi_response_series(
        name="dff", data=dff, rois=rois, unit="ΔF/F", rate=rate
    )


def add_position(file: pynwb.NWBFile, position: np.ndarray, rate: float) -> None:
    series = pynwb.behavior.SpatialSeries(
        name="position", data=position, reference_frame="one end of the track", unit="cm", rate=rate
    )
    file.create_processing_module("behavior", "tracking").add(pynwb.behavior.Position(spatial_series=series))


def write(file: pynwb.NWBFile, path: Path) -> Path:
    with pynwb.NWBHDF5IO(path, "w") as writer:
        writer.write(file)
    return path
