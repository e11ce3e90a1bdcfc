"""The parts of their numpydoc docstrings that the networks share."""

from inspect import cleandoc
from string import Template
from typing import TypeVar

T = TypeVar("T")

_LAYERS = """\
hidden_layer_sizes : int or sequence of int, default=(100,)
    The number of units in each hidden layer."""

_PARAMETERS = """\
activation : str or callable, default="relu"
    One of "identity", "logistic", "tanh", "relu", "leaky_relu", "elu", "selu", "gelu", "silu",
    "mish", "softplus", "sin" and "sinc", or an elementwise NumPy function such as
    ``lambda z: z * np.tanh(z)``, which is differentiated and compiled like the others.
    A list gives one for each hidden layer.
solver : {"adam", "sgd", "lbfgs"}, default="adam"
    "lbfgs" uses all rows as one batch, and often suits small data.
alpha : float, default=0.0001
    The strength of the L2 penalty on the weights. It is divided by the rows in a batch.
batch_size : int or "auto", default="auto"
    Rows in each update. "auto" is 200, or all rows if there are fewer.
learning_rate : {"constant", "invscaling", "adaptive", "cosine"}, default="constant"
    The schedule for "sgd". "invscaling" divides the initial rate by
    ``(rows seen + 1) ** power_t``; "adaptive" divides the rate by 5 when training stalls.
    "cosine", for "adam" too, rises to `learning_rate_init` and then falls to 0 at `max_iter`.
    Only early stopping ends it sooner.
learning_rate_init : float, default=0.001
    The initial learning rate.
power_t : float, default=0.5
    The exponent of "invscaling".
max_iter : int, default=200
    The most epochs, or iterations of "lbfgs".
shuffle : bool, default=True
    Whether each epoch takes the rows in a new order.
random_state : int, RandomState or None, default=None
    Seeds the initial weights, the validation split and the shuffles, as in scikit-learn.
tol : float, default=0.0001
    The least improvement in loss or score that counts as one.
verbose : bool, default=False
    Whether to print each epoch's loss.
warm_start : bool, default=False
    Whether `fit` continues from the present weights.
momentum : float, default=0.9
    The momentum of "sgd".
nesterovs_momentum : bool, default=True
    Whether "sgd" uses Nesterov's form of momentum.
early_stopping : bool, default=False
    Whether to set rows aside, stop when their score stalls, and keep the best weights.
validation_fraction : float, default=0.1
    The share of rows that early stopping sets aside.
beta_1, beta_2 : float, default=0.9 and 0.999
    How slowly Adam forgets the gradient and its square.
epsilon : float, default=1e-8
    Keeps Adam from dividing by zero.
n_iter_no_change : int or inf, default=10
    Training stalls after more than this many epochs in a row without improvement.
max_fun : int, default=15000
    The most evaluations of the loss by "lbfgs".
residual : bool, default=False
    Whether a hidden layer adds its input to its output, which lets deep networks train. It applies
    where both have the same width, but never to the first layer.
normalization : "layer" or None, default=None
    "layer" standardises each row's sums in every hidden layer, before the activation, and gives
    each unit a learned gain and shift.
dropout : float, default=0.0
    The share of hidden units that each training row does without.
weight_decay : float, default=0.0
    Each update shrinks the weights by this times the learning rate, as in AdamW.
warmup_fraction : float, default=0.1
    The share of the "cosine" schedule in which the rate rises.
scoring : str, callable or None, default=None
    What early stopping watches: "loss" (as a score, so negated), a scorer, or its name. None is
    accuracy for a classifier, R² under squared error or the Poisson loss, and else the loss.
scale : "auto" or bool, default="auto"
    Whether to train on standardised columns and targets. "auto" does so only if their units
    would hurt, and False always gives scikit-learn's numbers. Weights and predictions are in the
    data's own units either way, but `alpha`, `tol` and the losses then refer to standardised data.
dtype : {"bfloat16", "float32", "float64"} or None, default=None
    The precision of training and prediction. None follows the input: float32 stays float32,
    and all else is float64. "float32" is about twice as fast. "bfloat16" is float32, except that
    in training large products round their operands to 8 bits, on processors where that is
    faster: AMD Zen 4 and later, and Arm Neoverse from V1 and N2 on. On a GPU it implies `tf32`.
n_jobs : int or None, default=None
    The most threads to use. None means the cores that this process may use. Small steps stay
    on one thread, and the number of threads never changes a result.
device : {"cpu", "cuda"}, default="cpu"
    Where to train. "cuda" needs the `gpu` extra, and trains in float32. Prediction is always on
    the CPU.
tf32 : bool, default=False
    Whether products on a GPU may round their operands to 10 bits, which is faster."""

_ATTRIBUTES = """\
coefs_ : list of ndarray of shape (inputs, units)
    Each layer's weights. They may be edited or replaced.
intercepts_ : list of ndarray of shape (units,)
    Each layer's biases.
extra_parameters_ : dict of ndarray
    Any other parameters by name, such as "layer 0 gain" and "layer 0 shift" of `normalization`.
loss_ : float
    The training loss of the last epoch, penalty included.
loss_curve_ : list of float
    The training loss of every epoch.
best_loss_ : float or None
    The lowest of them; None with early stopping.
validation_scores_ : list of float or None
    The score of every epoch on the validation rows, if there were any.
validation_loss_curve_ : list of float or None
    Their loss, without the penalty.
best_validation_score_ : float or None
    With early stopping, the score of the weights that were kept.
n_iter_ : int
    The epochs of the last call.
t_ : int
    The rows seen in training.
n_layers_, n_outputs_ : int
    The layers, counting input and output, and the units of the last.
out_activation_ : str
    What turns the last layer's sums into predictions.
n_features_in_ : int
    The columns of X.
feature_names_in_ : ndarray of str
    Their names, if X had any."""

_DATA = """\
X : array-like or sparse matrix of shape (n_samples, n_features)
    The rows to learn from. C-contiguous or CSR floats are not copied.
y : array-like of shape (n_samples,) or (n_samples, n_outputs)
    The targets.
sample_weight : array-like of shape (n_samples,), optional
    How much each row counts."""

_VALIDATION = """\
X_val, y_val, sample_weight_val : array-like, optional
    Rows to score after each epoch. With `early_stopping` they replace the random split."""

_TABLE_PARAMETERS = """\
preset : {"fast", "default", "best"}, default="default"
    How much work to do. "fast" trains fewer nets, and "best" takes about ten times as long.
time_limit : float or None, default=None
    Seconds within which to finish, by training fewer nets for fewer steps. The result then
    depends on the clock.
categorical_features : list of str or int, optional
    The names, positions or boolean mask of the columns whose numbers are only codes.
numeric_features : list of str or int, optional
    Likewise, the columns that are amounts though they look like IDs or codes. Words among their
    numbers count as missing.
time_column : str, int, False or None, default=None
    The column of dates or numbers that says when each row happened. A row that is later than all
    training rows is then a forecast. None finds it, and False means that there is none.
n_jobs : int or None, default=None
    The most threads to use. None means the cores that this process may use.
random_state : int, RandomState or None, default=None
    Seeds the splits and the nets."""

_TABLE_ATTRIBUTES = """\
feature_importances_ : ndarray of shape (n_features,)
    Each column's share in the error that shuffling it adds on held-out rows.
feature_importances_stderr_ : ndarray of shape (n_features,)
    The standard error of each share. Shares that differ by less than two are in no sure order.
column_kinds_ : dict
    How each column was read: as "number", "date", "category" or "text", or "ignored".
time_column_ : str, int or None
    The column that was taken for time.
n_groups_ : int
    How many groups the training rows fell into, or 0 if they were independent.
group_columns_ : list
    The columns by which a group from training is recognised.
validation_scores_ : dict
    Further scores of single nets on their held-out rows. A classifier has "accuracy", "log_loss",
    "constant_log_loss" and "brier", and for two classes "roc_auc" and "average_precision". A
    regressor has "r2", "rmse" and "mae". If there are groups, all scores are for new ones.
validation_curves_ : list of list of float
    Each net's Brier score, or standardised squared error, on its held-out rows at each checkpoint.
    For rare events it is the log loss. A net that overfits stops early, and has a shorter list.
n_features_in_ : int
    The columns of X.
feature_names_in_ : ndarray of str
    Their names, if X had any."""


def shared(documented: T) -> T:
    """Fill in `$parameters` and the like."""
    if text := documented.__doc__:
        parts = {
            "layers": _LAYERS,
            "parameters": _PARAMETERS,
            "attributes": _ATTRIBUTES,
            "data": _DATA,
            "validation": _VALIDATION,
            "table_parameters": _TABLE_PARAMETERS,
            "table_attributes": _TABLE_ATTRIBUTES,
        }
        documented.__doc__ = Template(cleandoc(text)).substitute(parts)
    return documented
