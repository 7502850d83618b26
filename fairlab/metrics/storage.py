"""A fitted metric as a NumPy archive: arrays, and one JSON text that describes them. Nothing in it can run."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from typing import IO, Any, NamedTuple
from zipfile import ZipFile

import numpy as np
import pandas as pd
import torch

from fairlab import distances
from fairlab._utils import resources
from fairlab.data.encoding import Encoding
from fairlab.errors import InputError
from fairlab.io.writing import write_atomically
from fairlab.metrics.fitters import Fit
from fairlab.metrics.registry import MetricSettings
from fairlab.metrics.transport import Transport
from fairlab.metrics.weighted import TRACK, ColumnWeights
from fairlab.results import Caution

FORMAT, VERSION = "fairlab metric", 2


class Stored(NamedTuple):
    """All of a metric but the table and the pairs that it was fitted on."""

    settings: MetricSettings
    fit: Fit
    encoding: Encoding
    id_column: str | None


def write_metric(path: str | PathLike[str], stored: Stored) -> None:
    settings, fit = stored.settings, stored.fit
    module = type(fit.distance).__name__
    if getattr(distances, module, None) is not type(fit.distance):
        raise InputError(f"Only the modules of fairlab.distances can be saved, and {module} is not one of them.")
    described: dict[str, Any] = {
        "format": FORMAT,
        "version": VERSION,
        "name": settings.name,
        # A matrix or a module that was given is the distance itself, and stands among the arrays.
        "options": {name: value for name, value in settings.options.items() if name not in ("matrix", "module")},
        "given": [name for name in ("matrix", "module") if settings.options.get(name) is not None],
        "summary": fit.summary,
        "cautions": [caution.to_dict() for caution in fit.cautions],
        "id": stored.id_column,
        "encoding": stored.encoding.to_dict(),
        "module": module,
    }
    tensors = {f"distance.{name}": tensor for name, tensor in fit.distance.state_dict().items()}
    if fit.transport is not None and fit.movement is not None:
        described["transport"], network = fit.transport.parts()
        described["movement"] = fit.movement.to_dict("list")
        tensors |= {f"transport.{name}": tensor for name, tensor in network.items()}
    if fit.weights is not None:
        described["weights"] = [fit.weights.table.to_dict("list"), fit.weights.sentence, fit.weights.track_sentence]
    arrays: dict[str, Any] = {name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()}
    text, content = json.dumps(described, default=_plain), io.BytesIO()
    np.savez_compressed(content, description=np.frombuffer(text.encode(), np.uint8), **arrays)
    write_atomically(path, content.getvalue())


def read_metric(source: str | PathLike[str] | IO[bytes], device: torch.device) -> Stored:
    with _refusing_damage():
        archive = ZipFile(source)
    with archive:
        size = sum(member.file_size for member in archive.infolist()) / 1e6
        resources.enforce("matrix_mb", size, f"The saved metric would take {size:,.0f} MB", "Fit it on fewer levels")
        with _refusing_damage():
            arrays = {name.removesuffix(".npy"): np.load(archive.open(name)) for name in archive.namelist()}
            described = json.loads(arrays.pop("description").tobytes())
            if described["format"] == FORMAT and described["version"] <= VERSION:
                tensors = {name: torch.from_numpy(array).to(device) for name, array in arrays.items()}
                return _rebuilt(_from_version_1(described) if described["version"] == 1 else described, tensors, device)
    raise InputError("This metric was saved by a newer fairlab. Upgrade to load it.")


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"The saved metric cannot be read: {error}.") from error
    # Damage can surface in zipfile, zlib, NumPy, json or torch, each with errors of its own.
    except Exception as error:
        raise InputError("The file is not a saved metric, or it is damaged. Write one with metric.save.") from error


def _from_version_1(described: dict[str, Any]) -> dict[str, Any]:
    """Version 1 had cautions as text, and no ties or vectors in a transport."""
    described["cautions"] = [Caution(text, "stored").to_dict() for text in described["cautions"]]
    if "transport" in described:
        described["transport"] |= {"ties": {}, "vectors": []}
    return described


def _rebuilt(described: dict[str, Any], tensors: dict[str, torch.Tensor], device: torch.device) -> Stored:
    def under(prefix: str) -> dict[str, torch.Tensor]:
        return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}

    distance = {name: getattr(distances, name) for name in vars(distances)["__all__"]}[described["module"]]()
    distance.load_state_dict(under("distance."))
    encoding = Encoding.from_dict(described["encoding"])
    # A module that is not fitted yet has no tensors, so it loads from a state that lacks them without complaint.
    origin = torch.zeros(1, len(encoding.names), dtype=torch.float64, device=device)
    if set(distance._buffers) != set(under("distance.")) or not distance(origin, origin + 1).isfinite().all():
        raise ValueError("The module is not whole.")
    fit = Fit(
        distance,
        described["summary"],
        [Caution(each["text"], each["kind"], each["columns"], **each["facts"]) for each in described["cautions"]],
    )
    if "transport" in described:
        transport = Transport.from_parts(described["transport"], under("transport."))
        fit = fit._replace(transport=transport, movement=pd.DataFrame(described["movement"]))
    if "weights" in described:
        table, sentence, track_sentence = described["weights"]
        fit = fit._replace(
            weights=ColumnWeights(pd.DataFrame(table), sentence, pd.DataFrame(columns=TRACK), track_sentence)
        )
    given = {name: distance if name == "module" else distance.sigma for name in described["given"]}
    if "matrix" in given:
        given["matrix_units"] = "standard"
    settings = MetricSettings(described["name"], described["options"] | given)
    return Stored(settings, fit, encoding, described["id"])


def _plain(option: Any) -> Any:
    """An option that was given as a NumPy or pandas value, in JSON's types."""
    if isinstance(option, pd.Series):
        return option.to_dict()
    return option.item() if isinstance(option, np.generic) else list(option)
