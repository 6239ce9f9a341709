"""A discrete-event simulator of neural hardware that learns on the chip."""

from selfdual.api.checking import Check, check
from selfdual.api.comparison import Comparison, compare
from selfdual.api.exporting import export_verilog
from selfdual.api.networks import load, wire
from selfdual.api.outcome import Training
from selfdual.api.run import Run
from selfdual.api.second_order import wire_twice
from selfdual.api.session import Session
from selfdual.api.showing import schematic
from selfdual.api.simulation import HazardError, predict, simulate
from selfdual.api.training import train
from selfdual.api.writing_onnx import export_onnx
from selfdual.describe.calibration import calibrate
from selfdual.describe.compiling import compile
from selfdual.describe.functions import concatenate, log_softmax, softmax, stack
from selfdual.describe.layers import (
    GELU,
    AvgPool1d,
    AvgPool2d,
    BatchNorm,
    Conv1d,
    Conv2d,
    Flatten,
    GRUCell,
    LayerNorm,
    LeakyReLU,
    Linear,
    LogSoftmax,
    MaxPool1d,
    MaxPool2d,
    Rational,
    ReLU,
    Sequential,
    Sigmoid,
    Softmax,
    Tanh,
    seeded,
)
from selfdual.describe.module import Module
from selfdual.describe.signal import Parameter, Placeholder, Signal
from selfdual.errors import InputError, StallError
from selfdual.hardware.settings import Hardware
from selfdual.netlist.builder import Builder
from selfdual.netlist.netlist import Netlist
from selfdual.rules.elements import (
    erf,
    exp,
    floor,
    gelu,
    leaky,
    log,
    maximum,
    minimum,
    multiplier,
    quotient,
    rational,
    relu,
    sigmoid,
    sin,
    sqrt,
    stop_gradient,
    synapse,
    tanh,
    where,
)
from selfdual.rules.losses import (
    absolute_error,
    binary_cross_entropy,
    cross_entropy,
    loss,
    squared_error,
    total,
)
from selfdual.rules.rule import element
from selfdual.sweeps import Sweep, sweep
from selfdual.training.divergence import DivergenceError
from selfdual.wiring.circuit import Circuit
from selfdual.wiring.pruning import Pruning

__all__ = [
    "GELU",
    "AvgPool1d",
    "AvgPool2d",
    "BatchNorm",
    "Builder",
    "Check",
    "Circuit",
    "Comparison",
    "Conv1d",
    "Conv2d",
    "DivergenceError",
    "Flatten",
    "GRUCell",
    "Hardware",
    "HazardError",
    "InputError",
    "LayerNorm",
    "LeakyReLU",
    "Linear",
    "LogSoftmax",
    "MaxPool1d",
    "MaxPool2d",
    "Module",
    "Netlist",
    "Parameter",
    "Placeholder",
    "Pruning",
    "Rational",
    "ReLU",
    "Run",
    "Sequential",
    "Session",
    "Sigmoid",
    "Signal",
    "Softmax",
    "StallError",
    "Sweep",
    "Tanh",
    "Training",
    "absolute_error",
    "binary_cross_entropy",
    "calibrate",
    "check",
    "compare",
    "compile",
    "concatenate",
    "cross_entropy",
    "element",
    "erf",
    "exp",
    "export_onnx",
    "export_verilog",
    "floor",
    "gelu",
    "leaky",
    "load",
    "log",
    "log_softmax",
    "loss",
    "maximum",
    "minimum",
    "multiplier",
    "predict",
    "quotient",
    "rational",
    "relu",
    "schematic",
    "seeded",
    "sigmoid",
    "simulate",
    "sin",
    "softmax",
    "sqrt",
    "squared_error",
    "stack",
    "stop_gradient",
    "sweep",
    "synapse",
    "tanh",
    "total",
    "train",
    "where",
    "wire",
    "wire_twice",
]
