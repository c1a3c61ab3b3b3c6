"""ONNX Runtime's time for one event, on one thread and with all of its graph optimisations.

Usage: flow_speed_onnxruntime.py FOLDER RUNS
The folder holds model.onnx and features.f32. It prints the best CPU time in milliseconds, and the outputs, as JSON.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import onnxruntime

folder, runs = Path(sys.argv[1]), int(sys.argv[2])
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(folder / "model.onnx", options)
[port] = session.get_inputs()
feed = {port.name: np.fromfile(folder / "features.f32", np.float32).reshape(-1, port.shape[1])}

seconds = []
for _ in range(runs):
    started = time.process_time()
    values = session.run(None, feed)
    seconds.append(time.process_time() - started)
outputs = {output.name: value.ravel().tolist() for output, value in zip(session.get_outputs(), values)}
print(json.dumps({"version": onnxruntime.__version__, "milliseconds": 1000 * min(seconds), "outputs": outputs}))
