"""Learning that every rig shares. scikit-learn trains; what is stored predicts without it.

dataset      labelled examples with groups, and the plain .npz layout
splits       folds that keep each group on one side
estimators   `freeze` turns a fitted scikit-learn estimator into plain arrays
confidence   calibrated probabilities, and `unknown`
classifiers  `Method` and `Classifier`, which a rig supplies; `fit_features` for the usual case
metrics      confusion matrix, precision, recall, F, ROC, t-SNE
evaluation   cross-validation by group
audit        what is unbalanced and what leaks; pictures draws that, and an evaluation
stored       objects made of arrays, and modelfile their file
"""
