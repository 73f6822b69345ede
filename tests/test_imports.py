from graphlib import TopologicalSorter

import grimp


def test_no_import_leads_back_to_its_module_however_lazy():
    graph = grimp.build_graph("auditor", cache_dir=None, exclude_type_checking_imports=True)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}

    # It raises an error that names the circle.
    assert set(TopologicalSorter(imports).static_order()) == graph.modules
