"""The public names of ``kinkbook``."""

from kinkbook.diagnosis.result import Diagnosis, diagnose
from kinkbook.experiments.estimate import crossing_probability
from kinkbook.experiments.statistics import Estimate
from kinkbook.model.compression import compress
from kinkbook.model.data import Dataset, six_points
from kinkbook.model.initialization import Initialization
from kinkbook.model.network import Network
from kinkbook.theory.certificates import is_certified
from kinkbook.theory.law import predicted_probability
from kinkbook.theory.quantities import Quantities, step_size_bound
from kinkbook.training.dense import Trajectory, train
from kinkbook.training.engine import fate
from kinkbook.training.rules import Adam, Momentum
from kinkbook.training.settings import EarlyStopping, Fate, Optimizer, Outcome

__all__ = [
    "Adam",
    "Dataset",
    "Diagnosis",
    "EarlyStopping",
    "Estimate",
    "Fate",
    "Initialization",
    "Momentum",
    "Network",
    "Optimizer",
    "Outcome",
    "Quantities",
    "Trajectory",
    "compress",
    "crossing_probability",
    "diagnose",
    "fate",
    "is_certified",
    "predicted_probability",
    "six_points",
    "step_size_bound",
    "train",
]
