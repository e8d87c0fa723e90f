// Text that differs only in case, or in spaces against underscores, matches in a search.
function normaliseText(text) {
  return text.toLowerCase().replaceAll("_", " ").trim();
}

// The position of each node. Nodes are in preorder, so a clade is a range of nodes and nothing recurses.
class TreeLayout {
  constructor(tree, calls) {
    this.parents = tree.parents;
    this.labels = tree.labels;
    this.branchLengths = tree.branchLengths; // null if the tree has none
    this.taxonIds = tree.taxonIds; // [rank][tip], -1 where a tip has no taxon
    this.taxonNames = tree.taxonNames;
    this.nodeCount = tree.parents.length;
    this.callByNode = new Map(calls.filter((call) => call.node !== null).map((call) => [call.node, call]));

    // The clade of a node runs from that node to just before its cladeEnd.
    this.cladeEnds = Int32Array.from(this.parents, (_, node) => node + 1);
    this.newTipCounts = Int32Array.from(this.parents, (_, node) => this.callByNode.has(node));
    for (let node = this.nodeCount - 1; node > 0; node--) {
      const parent = this.parents[node];
      this.cladeEnds[parent] = Math.max(this.cladeEnds[parent], this.cladeEnds[node]);
      this.newTipCounts[parent] += this.newTipCounts[node];
    }
    // The number of tips before each node, which for a tip is its index among the tips.
    this.tipOffsets = new Int32Array(this.nodeCount + 1);
    for (let node = 0; node < this.nodeCount; node++) {
      this.tipOffsets[node + 1] = this.tipOffsets[node] + this.isTip(node);
    }

    this.isCollapsed = new Uint8Array(this.nodeCount);
    this.cladeTaxonCache = new Map();
    this.computeX(Boolean(this.branchLengths));
    this.computeY();
  }

  isTip(node) {
    return this.cladeEnds[node] === node + 1;
  }

  countTips(node) {
    return this.tipOffsets[this.cladeEnds[node]] - this.tipOffsets[node];
  }

  getTaxonId(tipNode, rankIndex) {
    return this.taxonIds[rankIndex][this.tipOffsets[tipNode]];
  }

  // Sets each node's x, and the largest x in its clade. Without branch lengths, the tips are aligned at x = 0.
  computeX(usesBranchLengths) {
    const { nodeCount, parents } = this;
    const x = new Float64Array(nodeCount);
    if (usesBranchLengths) {
      for (let node = 1; node < nodeCount; node++) {
        x[node] = x[parents[node]] + this.branchLengths[node];
      }
    } else {
      for (let node = nodeCount - 1; node > 0; node--) {
        x[parents[node]] = Math.min(x[parents[node]], x[node] - 1);
      }
    }
    const cladeMaxX = x.slice();
    for (let node = nodeCount - 1; node > 0; node--) {
      cladeMaxX[parents[node]] = Math.max(cladeMaxX[parents[node]], cladeMaxX[node]);
    }
    this.x = x;
    this.cladeMaxX = cladeMaxX;
  }

  // Sets each node's y, in rows, and the range of its children's y. A tip or a collapsed clade takes one row.
  computeY() {
    this.displayedNodes = [];
    this.rowNodes = [];
    this.y = new Float64Array(this.nodeCount);
    for (let node = 0; node < this.nodeCount; node = this.isCollapsed[node] ? this.cladeEnds[node] : node + 1) {
      this.displayedNodes.push(node);
      if (this.isCollapsed[node] || this.isTip(node)) {
        this.y[node] = this.rowNodes.length + 0.5;
        this.rowNodes.push(node);
      }
    }

    this.childMinY = new Float64Array(this.nodeCount).fill(Infinity);
    this.childMaxY = new Float64Array(this.nodeCount).fill(-Infinity);
    for (const node of this.displayedNodes.toReversed()) {
      if (this.hasDisplayedChildren(node)) {
        this.y[node] = (this.childMinY[node] + this.childMaxY[node]) / 2;
      }
      const parent = this.parents[node];
      if (parent >= 0) {
        this.childMinY[parent] = Math.min(this.childMinY[parent], this.y[node]);
        this.childMaxY[parent] = Math.max(this.childMaxY[parent], this.y[node]);
      }
    }
  }

  hasDisplayedChildren(node) {
    return this.childMinY[node] < Infinity;
  }

  collapseClades(shouldCollapse) {
    this.isCollapsed = this.isCollapsed.map((_, node) => node > 0 && !this.isTip(node) && shouldCollapse(node));
    // Only the outermost clades stay collapsed, so that one click expands a clade fully.
    for (let node = 0; node < this.nodeCount; node++) {
      if (this.isCollapsed[node]) this.isCollapsed.fill(0, node + 1, this.cladeEnds[node]);
    }
    this.computeY();
  }

  toggleClade(node) {
    this.isCollapsed[node] ^= 1;
    this.computeY();
  }

  expandAncestors(node) {
    for (let ancestor = node; ancestor >= 0; ancestor = this.parents[ancestor]) {
      this.isCollapsed[ancestor] = 0;
    }
    this.computeY();
  }

  // Returns the name of the lowest taxon that all the classified tips of a clade share, or "".
  findCladeTaxon(node) {
    let name = "";
    for (const rankTaxonIds of this.taxonIds) {
      const distinctIds = new Set(rankTaxonIds.slice(this.tipOffsets[node], this.tipOffsets[this.cladeEnds[node]]));
      distinctIds.delete(-1);
      if (distinctIds.size > 1) break;
      for (const taxonId of distinctIds) name = this.taxonNames[taxonId];
    }
    return name;
  }

  formatLabel(node) {
    if (this.isTip(node)) return this.labels[node];
    if (!this.cladeTaxonCache.has(node)) this.cladeTaxonCache.set(node, this.findCladeTaxon(node));
    const tipCount = this.countTips(node).toLocaleString("en");
    const newTips = this.newTipCounts[node] ? `, ${this.newTipCounts[node]} new` : "";
    return `${this.cladeTaxonCache.get(node)} (${tipCount} tips${newTips})`.trim();
  }

  // Returns the tips whose name, or one of whose taxa, contains the text.
  findTips(text) {
    const query = normaliseText(text);
    if (!query) return [];
    const isTaxonMatch = this.taxonNames.map((name) => normaliseText(name).includes(query));
    const isMatch = (node) =>
      normaliseText(this.labels[node]).includes(query) ||
      this.taxonIds.some((_, rankIndex) => isTaxonMatch[this.getTaxonId(node, rankIndex)]);
    return [...this.parents.keys()].filter((node) => this.isTip(node) && isMatch(node));
  }
}
