"""No file imports itself by way of others, even inside a function or only for its types."""

from graphlib import TopologicalSorter

import grimp


def test_there_is_no_circle_between_files():
    graph = grimp.build_graph("selfdual", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert "selfdual.views.pages" in imports["selfdual.api.comparison"]  # inside a function
    TopologicalSorter(imports).prepare()
