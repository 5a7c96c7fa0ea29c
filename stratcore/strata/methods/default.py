"""The default, and the two methods besides the mixture that it can stand for."""

from stratcore.compute import Floats
from stratcore.strata.examples import teach
from stratcore.strata.method import BOUNDED, METHODS, Method
from stratcore.strata.model import StrataModel
from stratcore.strata.options import StrataOptions
from stratcore.strata.screening import Learning


def _equal(model: StrataModel, options: StrataOptions, _: object) -> Floats:
    learning = Learning(model.normalized(), model.criteria, options)
    model.notes += learning.notes
    return learning.finish(learning.problem.most_equal())


_TAUGHT = (*BOUNDED, "examples", "shared_weights", "pillar_weights")
_CHOICE = "examples if they are given, else by mixture if held-out objects show layers, else by equal"
METHODS.add(Method("auto", _CHOICE, _equal, options=(*_TAUGHT, "proof_effort"), scaling="deskew"))
METHODS.add(
    Method("equal", "a sum with weights as equal as any bounds allow", _equal, options=BOUNDED, scaling="deskew")
)
_ABOUT = "a weighted sum, with weights learned from examples by an ordinal logit"
_FEWER = "the examples' boundaries leave the others empty"
METHODS.add(Method("examples", _ABOUT, fit_jointly=teach, options=_TAUGHT, scaling="deskew", why_fewer_strata=_FEWER))
