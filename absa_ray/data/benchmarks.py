"""The public benchmarks: where each file comes from, and fetching it against its checksum."""

import hashlib
import logging
import os
from dataclasses import dataclass
from pathlib import Path

from absa_ray.errors import UserError
from absa_ray.storage import cache_folder

log = logging.getLogger(__name__)

_RGAT = "shenwzh3/RGAT-ABSA/26b9b869e02347c15c4ef96fdf4584034a163c8b/data"
_SOURCES = {
    "semeval14": f"{_RGAT}/semeval14",
    "twitter": f"{_RGAT}/twitter",
    "mams": "siat-nlp/MAMS-for-ABSA/cddcdb0f423b3fdb2c76b70744737abed3a00d17/data/MAMS-ATSA/raw",
    "arts": "zhijing-jin/ARTS_TestSet/bb725433ec49a89cfed221e8b0b72a6a1053282a/data/arts_testset",
}


@dataclass(frozen=True)
class PublicFile:
    path: str  # under the data folder
    sha256: str

    @property
    def url(self) -> str:
        folder, name = self.path.split("/")
        host = os.environ.get("ABSA_RAY_MIRROR", "https://raw.githubusercontent.com").rstrip("/")
        return f"{host}/{_SOURCES[folder]}/{name}"


BENCHMARKS = {
    "rest14": {
        "train": PublicFile(
            "semeval14/Restaurants_Train_v2.xml",
            "223601da1bded6caa4ef9cf91a7007578141ca6d8ed50d5a5c217565f89d2fc5",
        ),
        "test": PublicFile(
            "semeval14/Restaurants_Test_Gold.xml",
            "f21509cfa37e16534cd5b2da043be487355b64ef48fe8d6aaacaeca6b49cc0fb",
        ),
    },
    "lap14": {
        "train": PublicFile(
            "semeval14/Laptop_Train_v2.xml",
            "efec2ed73b4efb83b47c697114d800149c558118884afa80362a6e975ba7248c",
        ),
        "test": PublicFile(
            "semeval14/Laptops_Test_Gold.xml",
            "aa3a30c9dd7e0eacf9b69e898eb4118a36c1b4f391a30a08dfc41a38d8b8745b",
        ),
    },
    "twitter": {
        "train": PublicFile("twitter/train.raw", "d33db1cf553ec0b65c4b503e736f10cb1a810d451ae466f5244724a61c935a8e"),
        "test": PublicFile("twitter/test.raw", "bd93efaf67adc9c06c1f220a4f1e1a1122b5716573e9d62088cab64b1aa465b5"),
    },
    "mams": {
        "train": PublicFile("mams/train.xml", "26ba39142b28169ebc80408294f4e27493bd1e127c6aa2e85ab4bc750bf8017a"),
        "dev": PublicFile("mams/val.xml", "5b7d225e2f9482a3814f15aed04ff8323105171a47d22d9899d871c4e0ba86ca"),
        "test": PublicFile("mams/test.xml", "f1a5f53b785335e9c57a1f82b1415026f821040b9e9662a2e467d47a54f20aa9"),
    },
    "arts-rest": {
        "test": PublicFile(
            "arts/rest_test_enriched.json", "c949b3b712fef3f1b746c77554f8ca4b086fe83b0b4a7d84313d191a3e9790f1"
        ),
    },
    "arts-lap": {
        "test": PublicFile(
            "arts/laptop_test_enriched.json",
            "678c27d8f59dc5fb1c764da7691f0c965e64273642227b4e4882e27ff003b047",
        ),
    },
}


def data_folder() -> Path:
    return Path(os.environ.get("ABSA_RAY_DATA") or cache_folder() / "data").expanduser()


def fetch(name: str) -> dict[str, Path]:
    """Download whatever is absent or differs from its checksum. Returns each split's file."""
    if name not in BENCHMARKS:
        raise UserError(f"{name!r} is not a benchmark. Choose from {', '.join(BENCHMARKS)}.")
    return {split: _download(file) for split, file in BENCHMARKS[name].items()}


def locate(name: str) -> dict[str, Path]:
    """Each split's file, downloaded if absent. A changed file is used as it is, with a warning."""
    paths = {}
    for split, file in BENCHMARKS[name].items():
        path = data_folder() / file.path
        paths[split] = path if path.exists() else _download(file)
        if hashlib.sha256(path.read_bytes()).hexdigest() != file.sha256:
            log.warning("%s is not the published file; `absa-ray data fetch %s` restores it.", path, name)
    return paths


def _download(file: PublicFile) -> Path:
    import pooch

    pooch.get_logger().setLevel(logging.WARNING)
    path = data_folder() / file.path
    try:
        pooch.retrieve(file.url, f"sha256:{file.sha256}", fname=path.name, path=path.parent)
    except ValueError:
        raise UserError(f"{file.url} does not match its checksum, so it was not kept.") from None
    except OSError as error:
        raise UserError(
            f"Could not fetch {file.url} ({type(error).__name__}). "
            f"Save it as {path}, or set ABSA_RAY_DATA to a folder that holds {file.path}."
        ) from None
    return path
