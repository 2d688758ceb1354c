"""From a recording to its label, one ping at a time, with the built-in model on one thread.

    python benchmarks/sonar_speed.py

The pings are simulated, in rooms and poses that the model was not trained on.
"""

import time

import numpy as np
from threadpoolctl import threadpool_limits

from echobench.analysis.recognizer import load_model
from echobench.rigs.sonar.training import CHIRPS, varied_pings
from echobench.workflows.learning import predict

SCENES, SEED = 700, 2


def main():
    model, data = load_model("builtin:sonar"), varied_pings(SCENES, SEED)
    data = data.with_signals(np.array([data.signals[n : n + 1][0] for n in range(len(data))]))
    for number, chirp in enumerate(CHIRPS):
        pings, seconds, said = data[number::2], [], []
        for row in range(len(pings)):
            one = pings[row : row + 1]
            began = time.process_time()
            said.append(predict(model, one).labels[0])
            seconds.append(time.process_time() - began)
        median, slow = 1e3 * np.quantile(seconds, [0.5, 0.99])
        print(
            f"{chirp}, {pings.signals.shape[1]:,} samples: {median:.2f} ms a ping (99 % within "
            f"{slow:.2f} ms); {np.mean(pings.labels == said):.1%} of single pings right"
        )
    long = data[:1].with_signals(np.tile(data.signals[:1], 10))
    predict(model, long)
    began = time.process_time()
    predict(model, long)
    print(f"ten times as long: {1e3 * (time.process_time() - began):.1f} ms")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
