import numpy as np
import pandas as pd
import pytest
import sklearn.neural_network as reference
from helpers import assert_same_model
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA

from rosenblatt import Autoencoder

random = np.random.default_rng(0)
X = random.standard_normal((300, 2)) @ random.standard_normal(
    (2, 6)
) + 0.1 * random.standard_normal((300, 6))


@pytest.mark.parametrize("solver", ["adam", "sgd"])
def test_a_linear_one_trains_as_a_regressor_on_its_own_input(solver):
    options = {"activation": "identity", "solver": solver, "max_iter": 20, "random_state": 0}
    theirs = reference.MLPRegressor(hidden_layer_sizes=(7, 5, 3, 5, 7), **options).fit(X, X)
    assert_same_model(Autoencoder((7, 5), 3, **options).fit(X), theirs, 1e-9)


def test_without_hidden_layers_it_is_as_good_as_pca():
    pca = PCA(2).fit(X)
    best = ((pca.inverse_transform(pca.transform(X)) - X) ** 2).mean()
    assert -Autoencoder((), 2, solver="lbfgs", random_state=0).fit(X).score(X) == pytest.approx(
        best, rel=0.01
    )


def test_the_code_is_linear_and_the_decoder_mirrored():
    model = Autoencoder((9, 4), 3, activation="tanh", max_iter=5).fit(X)
    w, b = model.coefs_, model.intercepts_
    assert [len(bias) for bias in b] == [9, 4, 3, 4, 9, 6]
    codes = np.tanh(np.tanh(X @ w[0] + b[0]) @ w[1] + b[1]) @ w[2] + b[2]
    rebuilt = np.tanh(np.tanh(codes @ w[3] + b[3]) @ w[4] + b[4]) @ w[5] + b[5]
    assert_allclose(model.transform(X), codes, atol=1e-12)
    assert_allclose(model.inverse_transform(codes), rebuilt, atol=1e-12)
    assert_allclose(model.reconstruction_error(X), ((rebuilt - X) ** 2).mean(axis=1))
    with pytest.raises(ValueError, match="a code has 3"):
        model.inverse_transform(X)


def test_anomalies_have_the_largest_errors():
    model = Autoencoder(
        20, early_stopping=True, learning_rate_init=0.01, batch_size=20, random_state=0
    ).fit(X)
    anomalies = 2 * np.random.default_rng(1).standard_normal((20, 6))
    assert model.reconstruction_error(anomalies).min() > np.quantile(
        model.reconstruction_error(X), 0.99
    )


def test_named_output():
    frame = pd.DataFrame(X, columns=list("abcdef"))
    codes = Autoencoder(max_iter=2).set_output(transform="pandas").fit_transform(frame)
    assert list(codes.columns) == ["autoencoder0", "autoencoder1"]
