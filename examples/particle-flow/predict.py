"""Applies a study's element-wise model.onnx in ONNX Runtime, and prints each event's particles as CSV.

Usage: python predict.py STUDY/model.onnx features.parquet
"""

import sys

import numpy as np
import onnxruntime
import pyarrow.parquet

# Class 0 is no particle. CMS's classes are 0, 211, 130, 1, 2, 22, 11, 13 and 15.
CODES = np.array([0, 211, 130, 22, 11, 13])
PT, ENERGY = 1, 5

model_path, features_path = sys.argv[1:]
session = onnxruntime.InferenceSession(model_path, providers=onnxruntime.get_available_providers())
width = session.get_inputs()[0].shape[1]

print("event,class,pt,eta,phi,energy")
for batch in pyarrow.parquet.ParquetFile(features_path).iter_batches(64):
    for event, values in zip(batch["event"], batch["features"]):
        features = values.values.to_numpy().reshape(-1, width)
        presence, logits, kinematics = session.run(["presence", "class", "kinematics"], {"features": features})
        codes = CODES[logits.argmax(axis=1)]
        for row in np.flatnonzero((presence[:, 1] > presence[:, 0]) & (codes != 0)):
            log_pt, eta, sin_phi, cos_phi, log_energy = kinematics[row]
            pt, energy = features[row, PT] * np.exp(log_pt), features[row, ENERGY] * np.exp(log_energy)
            print(event.as_py(), codes[row], pt, eta, np.arctan2(sin_phi, cos_phi), energy, sep=",")
