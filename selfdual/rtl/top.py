"""The top level: an instance for each element, and a net for each signal or two-way link."""

from collections.abc import Iterator
from typing import NamedTuple

from selfdual.hardware.draws import Purpose, site
from selfdual.rtl.boundary import module_of
from selfdual.rtl.elements import bus_width
from selfdual.rtl.hierarchy import ONE_WAY, Hierarchy, Unit
from selfdual.rtl.library import Library, render
from selfdual.rtl.module import VerilogModule, vector
from selfdual.rtl.names import Texts

# Nets that the top level always has, although a network may need none of them.
OPTIONAL = ("learn", "step", "store", "share", "first_sample", "address", "write_data")


class TopPort(NamedTuple):
    direction: str
    name: str
    width: int
    meaning: str

    @property
    def is_vector(self) -> bool:
        """Also with one bit, if it is indexed."""
        return self.width > 1 or self.name.startswith("arrived_")


def top_ports(hierarchy: Hierarchy) -> list[TopPort]:
    design = hierarchy.design
    ports = [
        ("input", "clk", 1, "One tick is one cycle. Everything happens on the rising edge."),
        ("input", "reset", 1, "Synchronous. Returns the parameters to the network's own values."),
        ("output", "ready", 1, "`start` is taken in this cycle."),
        ("input", "start", 1, "Send the sample on the `in_` and `target_` ports, at its tick 0."),
        ("input", "learn", 1, "Sum the gradients. Low for inference; change it only while `idle`."),
        ("output", "idle", 1, "No sample is in flight, so `update` and `write` are taken."),
        ("input", "update", 1, "Take an SGD step with the summed gradients, and clear them."),
        ("input", "write", 1, "Load `write_data` into the parameter at `address`."),
        ("input", "address", design.address_bits, "A parameter's number."),
        (
            "input",
            "write_data",
            design.weight_bits,
            "A word in that parameter's format, in the lowest bits.",
        ),
        (
            "output",
            "read_data",
            design.weight_bits,
            "The parameter at `address`, in the same cycle.",
        ),
    ]
    for t in hierarchy.inputs:
        name, n, signal, gradient = t.identifier, t.size, t.format, t.other
        ports += [
            ("input", f"in_{name}", n * signal.bits, f"Inputs: {n:,} of format {signal}."),
            ("output", f"gradient_{name}", n * gradient.bits, f"Their gradients, in {gradient}."),
            ("output", f"arrived_{name}", n, "A bit for each gradient, high while it is there."),
        ]
    ports.append(("output", "outputs_valid", 1, "The `out_` ports hold a sample's outputs."))
    for t in hierarchy.outputs:
        name, n = t.identifier, t.size
        ports += [
            ("output", f"out_{name}", n * t.format.bits, f"Outputs: {n:,} of format {t.format}."),
            ("input", f"target_{name}", n * t.other.bits, f"Their targets, in {t.other}."),
        ]
    return [TopPort(*port) for port in ports]


def write_modules(hierarchy: Hierarchy, library: Library) -> None:
    """Put every module of the design into `library`."""
    design = hierarchy.design
    modules = [module_of(hierarchy, unit, library) for unit in hierarchy.units]
    library.files.update({f"{module.name}.v": [module.text()] for module in modules})
    shared = {name for module in modules for name in module.connections}
    head = render(
        "top.v",
        name=library.top,
        design=design,
        ports=top_ports(hierarchy),
        control=library.part("control", design=design),
        scramble=library.part("scramble") if "update_stream" in shared else None,
        update_base=site(design.training.chip.seed, Purpose.UPDATE_ROUNDING),
        unused=[name for name in OPTIONAL if name not in shared],
    )
    library.files[f"{library.top}.v"] = _text(head, hierarchy, modules)


def _text(head: str, hierarchy: Hierarchy, modules: list[VerilogModule]) -> Iterator[str]:
    yield head
    yield "\n    // Links\n"
    for unit in hierarchy.units:
        yield from _nets(hierarchy, unit)
    for outside, heading in ((False, "The network"), (True, "Outside the network")):
        yield f"\n    // {heading}\n"
        for unit, module in zip(hierarchy.units, modules, strict=True):
            if unit.array.kind.outside == outside:
                yield module.instances(unit.instances)
    yield "endmodule\n"


def _nets(hierarchy: Hierarchy, unit: Unit) -> Iterator[str]:
    def declared(nets: Texts, bits: int, strobes: str) -> str:
        data = f"wire {vector(bits)}{{0}}_data; " * (bits > 0)
        return "".join(map(f"    {data}wire {strobes};\n".format, nets))

    for outlet in unit.outlets:
        if outlet.name:
            yield declared(hierarchy.signal_nets[outlet.signals], outlet.format.bits, "{0}_valid")
    for inlet in unit.inlets:
        if inlet.answer != ONE_WAY and not hierarchy.returns[inlet.numbers[0]]:
            nets = hierarchy.inlet_nets[inlet.numbers]
            yield declared(nets, bus_width(unit, inlet), "{0}_valid, {0}_return")
