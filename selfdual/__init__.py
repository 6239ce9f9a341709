"""A discrete-event simulator of neural hardware that learns on the chip."""

from selfdual.api.checking import Check as Check, check as check
from selfdual.api.comparison import Comparison as Comparison, compare as compare
from selfdual.api.exporting import export_verilog as export_verilog
from selfdual.api.folded_comparison import FoldedComparison as FoldedComparison
from selfdual.api.networks import load as load, schematic as schematic, wire as wire
from selfdual.api.outcome import Training as Training
from selfdual.api.run import Run as Run
from selfdual.api.second_order import wire_twice as wire_twice
from selfdual.api.session import Session as Session
from selfdual.api.simulation import (
    HazardError as HazardError,
    predict as predict,
    simulate as simulate,
)
from selfdual.api.training import train as train
from selfdual.api.writing_onnx import export_onnx as export_onnx
from selfdual.describe.calibration import calibrate as calibrate
from selfdual.describe.compiling import compile as compile
from selfdual.describe.functions import (
    concatenate as concatenate,
    log_softmax as log_softmax,
    softmax as softmax,
    stack as stack,
)
from selfdual.describe.layers import (
    GELU as GELU,
    AvgPool1d as AvgPool1d,
    AvgPool2d as AvgPool2d,
    BatchNorm as BatchNorm,
    BatchNorm1d as BatchNorm1d,
    BatchNorm2d as BatchNorm2d,
    Conv1d as Conv1d,
    Conv2d as Conv2d,
    Flatten as Flatten,
    GRUCell as GRUCell,
    LayerNorm as LayerNorm,
    LeakyReLU as LeakyReLU,
    Linear as Linear,
    LogSoftmax as LogSoftmax,
    MaxPool1d as MaxPool1d,
    MaxPool2d as MaxPool2d,
    Rational as Rational,
    ReLU as ReLU,
    Sequential as Sequential,
    Sigmoid as Sigmoid,
    Softmax as Softmax,
    Tanh as Tanh,
    seeded as seeded,
)
from selfdual.describe.module import Module as Module
from selfdual.describe.signal import (
    Parameter as Parameter,
    Placeholder as Placeholder,
    Signal as Signal,
)
from selfdual.elements.catalogue import multiplier as multiplier, synapse as synapse
from selfdual.errors import InputError as InputError, StallError as StallError
from selfdual.hardware.settings import Hardware as Hardware
from selfdual.netlist.builder import Builder as Builder
from selfdual.netlist.netlist import Netlist as Netlist
from selfdual.rules.converters import (
    erf as erf,
    exp as exp,
    floor as floor,
    gelu as gelu,
    leaky as leaky,
    log as log,
    maximum as maximum,
    minimum as minimum,
    quotient as quotient,
    rational as rational,
    relu as relu,
    sigmoid as sigmoid,
    sin as sin,
    sqrt as sqrt,
    stop_gradient as stop_gradient,
    tanh as tanh,
    where as where,
)
from selfdual.rules.evaluators import evaluator as evaluator
from selfdual.rules.losses import (
    absolute_error as absolute_error,
    binary_cross_entropy as binary_cross_entropy,
    cross_entropy as cross_entropy,
    loss as loss,
    squared_error as squared_error,
    total as total,
)
from selfdual.rules.rule import element as element
from selfdual.rules.update_rules import optimiser as optimiser, regulariser as regulariser
from selfdual.sweeps import Sweep as Sweep, sweep as sweep
from selfdual.training.divergence import DivergenceError as DivergenceError
from selfdual.wiring.circuit import Circuit as Circuit
from selfdual.wiring.construction import Construction as Construction, construction as construction
from selfdual.wiring.pruning import Pruning as Pruning

__all__ = [
    name for name, each in vars().items() if name[0] != "_" and not hasattr(each, "__file__")
]
