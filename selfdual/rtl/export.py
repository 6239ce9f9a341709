"""All the files of an export."""

from selfdual.data.encoding import DataEncoding
from selfdual.engines.arithmetic import Words
from selfdual.graph.nodes import Basic
from selfdual.rtl.bench import Bench
from selfdual.rtl.design import Design
from selfdual.rtl.hierarchy import Hierarchy
from selfdual.rtl.library import Library, render
from selfdual.rtl.names import quoted
from selfdual.rtl.top import top_ports, write_modules


def exported(
    design: Design, coding: DataEncoding, inputs: Words, targets: Words, engine: str
) -> tuple[Library, Bench]:
    """The files, and the test bench, which trains on these samples."""
    netlist = design.circuit.netlist
    hierarchy, library = Hierarchy(design), Library(netlist.name)
    write_modules(hierarchy, library)
    bench = Bench(hierarchy, inputs, targets, engine)
    library.files.update(bench.files(library.top))
    readme = render(
        "README.md",
        top=library.top,
        design=design,
        coding=coding,
        hierarchy=hierarchy,
        bench=bench,
        ports=top_ports(hierarchy),
        code=_code,
        losses=" and ".join(
            dict.fromkeys(_code(x.rule.name) for x in design.training.evaluator.values())
        ),
        weights=dict(
            zip(netlist.parameters, design.terminal_formats(Basic.parameter), strict=True)
        ),
    )
    library.files["README.md"] = [readme]
    return library, bench


def _code(name: str) -> str:
    """A user's name as Markdown code that stays inside its table cell."""
    return "`" + quoted(name).replace("`", r"\u0060").replace("|", r"\|") + "`"
