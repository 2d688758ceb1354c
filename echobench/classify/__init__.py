"""Learning that every rig shares. scikit-learn trains; what is stored predicts without it.

Recognition has five steps. A rig detects objects and describes each by features. The rest is here:

estimate     `estimators` are fitted ones as plain arrays, and `calibration` tempers their scores
novelty      whether an example is of any taught kind
pooling      one `Prediction` from those for an object's pings, patches or segments

`classifiers` joins the first two, and has the `Method` and `Classifier` that a rig supplies.
`dataset`, `splits`, `metrics`, `evaluation` and `audit` are for scores; `stored`, `features` and
`modelfile` for model files.
"""
