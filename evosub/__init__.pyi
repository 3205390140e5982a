from . import plots as plots
from .comparison.result import Comparison as Comparison
from .comparison.running import compare as compare
from .comparison.statistics import paired_differences as paired_differences
from .digits import load_digit_sets as load_digit_sets
from .estimators.auto import AutoSubspaceClassifier as AutoSubspaceClassifier
from .estimators.discriminant import (
    DiscriminantSubspaceClassifier as DiscriminantSubspaceClassifier,
)
from .estimators.evolved import EvolvedSubspaceClassifier as EvolvedSubspaceClassifier
from .estimators.features import HOG as HOG
from .estimators.features import EachVector as EachVector
from .estimators.features import GaussianFeatures as GaussianFeatures
from .estimators.features import Gradients as Gradients
from .estimators.mutual import MutualSubspaceClassifier as MutualSubspaceClassifier
from .estimators.vectors import SubspaceClassifier as SubspaceClassifier
from .files.data import SetData as SetData
from .files.loading import load_sets as load_sets
from .files.models import load_model as load_model
from .files.models import save_model as save_model
from .geometry.angles import canonical_angles as canonical_angles
from .geometry.angles import similarity_matrix as similarity_matrix
from .geometry.spaces import Space as Space
from .geometry.subspaces import principal_axes as principal_axes
from .geometry.training import Training as Training
from .search.evaluator import Evaluator as Evaluator
from .search.individual import Gene as Gene
from .search.individual import Individual as Individual
from .search.individual import Pool as Pool
from .search.loop import Search as Search
from .search.outcome import Outcome as Outcome
from .search.parts import Part as Part
from .search.stopping import EvaluationBudget as EvaluationBudget
from .search.stopping import Plateau as Plateau
from .search.stopping import TimeBudget as TimeBudget
