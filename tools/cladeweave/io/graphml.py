"""Writes a graph as GraphML, which Cytoscape and Gephi open."""

from collections.abc import Iterable, Mapping
from pathlib import Path

type Attributes = Mapping[str, str | int | float]


def write_graphml(
    path: Path,
    nodes: Iterable[tuple[str, Attributes]],
    edges: Iterable[tuple[str, str, Attributes]],
    graph_attributes: Attributes,
) -> None:
    """Write an undirected graph.

    Args:
        path: The file to write.
        nodes: Each node's id and attributes.
        edges: The ids of each edge's two nodes, and its attributes.
        graph_attributes: The attributes of the graph itself.
    """
    import networkx as nx

    graph = nx.Graph(**graph_attributes)
    graph.add_nodes_from(nodes)
    graph.add_edges_from(edges)
    nx.write_graphml_xml(graph, path, prettyprint=False)
