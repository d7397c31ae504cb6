"""Where the public files are, pinned to a commit and a hash, and the cache that keeps them."""

import os
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ..core.checks import check_option

HOST = "https://raw.githubusercontent.com"


class Source(NamedTuple):
    repository: str
    commit: str
    path: str
    sha256: str


SOURCES = {
    "hand_velocity": Source(
        "KordingLab/spykesML",
        "ff2b1830ae07909e5f1a0811445ca3fd5732dc6f",
        "data/m1_stevenson_2011.mat",
        "cb1af830e34f5094e5c542ad4adfaca66dea05514680940016173b35fa6aad94",
    ),
    "reaches": Source(
        "BenjoCowley/DataHigh",
        "887d83b231b5beb6ab5398a92d2243f332053b58",
        "data/ex1_spikecounts.mat",
        "f7ae240b31da62098148c0a4a35ed2c6d2c19b935599aabea633d0e73de16d9f",
    ),
    "linear_track_spikes": Source(
        "nelpy/example-data",
        "099548c0608ffaa92933c66346c0d96f05a18622",
        "linear-track/spikes.mat",
        "615b05a9228a5eaea7f99d5fc5b11848a4d94fc154104612410c887875b65bc7",
    ),
    "linear_track_position": Source(
        "nelpy/example-data",
        "099548c0608ffaa92933c66346c0d96f05a18622",
        "linear-track/trajectory.videoPositionTracking",
        "10a883302c50e26d5f659ac4ee08d8901f7881c71f6800cd56d999a620b31cb5",
    ),
    "mcgurk": Source(
        "nina-weng/Bayesian-Models-of-Audiovisual-Integration-in-Speech-Perception",
        "79559764b619b5a4f02855c268775013440a0db7",
        "S2_data/data.mat",
        "6fe3a567029655639ef02e0230fe1d0aebdd12be006100bc76109724f62c7850",
    ),
    "licking": Source(
        "hdmf-dev/hdmf-zarr",
        "e685e7dbc38e2f57abcade2f271447d3d74d19ba",
        "docs/gallery/resources/sub_anm00239123_ses_20170627T093549_ecephys_and_ogen.nwb",
        "14000842e1ca27fdded4d83394c73462d9b81b80c3a2a018cb11baf8b066d5c8",
    ),
}


def fetch(name: str) -> Path:
    """The path of a public file as it was published, downloaded on first use and checked against its hash.

    Files are kept in the folder that the environment variable ``POPCODE_DATA_DIR`` names, or else in the
    user's cache, under names of popcode's own. No other file there is changed.

    Parameters
    ----------
    name : {"hand_velocity", "reaches", "linear_track_spikes", "linear_track_position", "mcgurk", "licking"}
    """
    import pooch

    source = SOURCES[check_option("name", name, SOURCES)]
    url = f"{HOST}/{source.repository}/{source.commit}/{source.path}"
    folder = Path(os.environ.get("POPCODE_DATA_DIR") or pooch.os_cache("popcode"))
    file_name = PurePosixPath(source.path).name
    by_hand = folder / file_name
    if by_hand.is_file() and pooch.file_hash(by_hand) == source.sha256:
        return by_hand
    own_name = f"popcode-{source.sha256[:12]}-{file_name}"  # a lab may have a data.mat of its own there
    try:
        return Path(pooch.retrieve(url, f"sha256:{source.sha256}", own_name, folder))
    except OSError as error:
        raise OSError(
            f"Could not download {file_name} ({type(error).__name__}). If this machine is offline, get {url} "
            f"on another, and put it in {folder}, or in a folder that POPCODE_DATA_DIR names."
        ) from None
