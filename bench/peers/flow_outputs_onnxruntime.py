"""Runs FOLDER/padded.onnx and FOLDER/packed.onnx on FOLDER/events.json, and prints the outputs as JSON."""

import json
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

PADDING_ROWS = 37

folder = Path(sys.argv[1])
given = json.loads((folder / "events.json").read_text())
events = [np.array(event, np.float32).reshape(-1, given["width"]) for event in given["events"]]
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1


def open_session(name):
    onnx.checker.check_model(folder / name, full_check=True)
    return onnxruntime.InferenceSession(folder / name, options)


def padding_gap(session, event, expected):
    """How far the padded file is from the packed one's outputs followed by zeros."""
    padding = np.full((PADDING_ROWS, event.shape[1]), np.nan, np.float32)
    mask = (np.arange(len(event) + PADDING_ROWS) < len(event)).astype(np.float32)
    found = session.run(None, {"features": np.concatenate([event, padding]), "elements_mask": mask})
    gaps = [np.append(padded[: len(own)] - own, padded[len(own) :]) for padded, own in zip(found, expected)]
    return np.abs(np.concatenate(gaps)).max()


packed, padded = open_session("packed.onnx"), open_session("padded.onnx")
results = [packed.run(None, {"features": event}) for event in events]
outputs = {
    port.name: np.concatenate([result[at].ravel() for result in results]).tolist()
    for at, port in enumerate(packed.get_outputs())
}
gap = np.max([padding_gap(padded, event, result) for event, result in zip(events, results)])
print(json.dumps({"outputs": outputs, "paddingGap": float(gap)}, allow_nan=False))
