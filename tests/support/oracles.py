"""What tests need to set a stack beside scikit-learn's own."""

from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

SEED = 7


def prepared(estimator, scaler=None):
    numbers = make_pipeline(SimpleImputer(strategy="median"), scaler or StandardScaler())
    columns = make_column_transformer(
        (numbers, ["a", "b", "gappy", "whole"]),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["colour", "town"]),
    )
    return make_pipeline(columns, estimator)


LIGHT = {"mlp": {"learning_rate_init": 0.02, "max_iter": 40}}
