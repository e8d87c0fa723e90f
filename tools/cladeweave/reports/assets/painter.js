const MIN_LABELLED_ROW_HEIGHT = 10;
const MIN_LABELLED_BAND_HEIGHT = 12;
const TAXON_BAND_WIDTH = 120;
const MAX_LABEL_WIDTH = 230;
const SMALL_FONT = "11px system-ui, sans-serif";
const DIAMOND_OFFSETS = [
  [-5, 0],
  [0, 5],
  [5, 0],
  [0, -5],
];

// Draws the rows of a TreeView that are in view. The horizontal scale follows them, so short branches stay visible.
class TreePainter {
  constructor(view) {
    this.view = view;
    this.layout = view.layout;
    this.context = view.canvas.getContext("2d");
    const style = getComputedStyle(document.documentElement);
    const names = ["text", "muted", "line", "new", "novel", "selected"];
    this.colours = Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`)]));
  }

  paint() {
    const { context, layout, view } = this;
    const width = view.canvas.clientWidth;
    const height = view.canvas.clientHeight;
    view.canvas.width = width * devicePixelRatio;
    view.canvas.height = height * devicePixelRatio;
    context.scale(devicePixelRatio, devicePixelRatio);
    context.textBaseline = "middle";

    const rowNodes = layout.rowNodes.filter((node) => view.isRowInView(layout.y[node]));
    const hasLabels = view.rowHeight >= MIN_LABELLED_ROW_HEIGHT;
    const hasTaxa = layout.taxonIds.length > 0;
    const treeWidth = width - (hasTaxa ? TAXON_BAND_WIDTH : 0);
    const labelWidth = hasLabels ? Math.min(MAX_LABEL_WIDTH, treeWidth / 2) : 0;
    view.fitHorizontally(rowNodes, treeWidth - 2 * MARGIN - labelWidth);

    this.drawHighlights(rowNodes, treeWidth);
    this.drawBranches(height);
    if (hasLabels) this.drawLabels(rowNodes);
    this.drawNewTips(rowNodes);
    if (hasTaxa) this.drawTaxonBands(rowNodes, treeWidth, height);
    const showsBranchLengths = layout.branchLengths && layout.x[0] === 0;
    if (showsBranchLengths) this.drawScaleBar(height);
  }

  drawHighlights(rowNodes, treeWidth) {
    const { context, view } = this;
    const thickness = Math.max(view.rowHeight, 2);
    for (const node of rowNodes) {
      if (node !== view.selectedNode && !view.matchedNodes.has(node)) continue;
      context.fillStyle = node === view.selectedNode ? this.colours.selected : "#e2f3e4";
      context.fillRect(0, view.getPoint(node).y - thickness / 2, treeWidth, thickness);
    }
  }

  drawBranches(height) {
    const { context, layout, view } = this;
    const oldBranches = new Path2D();
    const newBranches = new Path2D();
    const collapsedClades = new Path2D();
    for (const node of layout.displayedNodes) {
      const top = Math.max(-1, view.toPixelY(layout.childMinY[node]));
      const bottom = Math.min(height + 1, view.toPixelY(layout.childMaxY[node]));
      if (bottom - top < 0.3) continue;
      const x = view.toPixelX(layout.x[node]);
      oldBranches.moveTo(x, top);
      oldBranches.lineTo(x, bottom);
    }
    for (const node of view.visibleNodes) {
      const { x, y } = view.getPoint(node);
      const branches = layout.newTipCounts[node] === layout.countTips(node) ? newBranches : oldBranches;
      branches.moveTo(node === 0 ? x : view.toPixelX(layout.x[layout.parents[node]]), y);
      branches.lineTo(x, y);
      if (layout.isCollapsed[node]) {
        const right = Math.max(x + 5, view.toPixelX(layout.cladeMaxX[node]));
        collapsedClades.moveTo(x, y);
        collapsedClades.lineTo(right, y - 0.4 * view.rowHeight);
        collapsedClades.lineTo(right, y + 0.4 * view.rowHeight);
      }
    }
    context.fillStyle = "#aab4bb";
    context.fill(collapsedClades);
    context.strokeStyle = this.colours.muted;
    context.lineWidth = view.rowHeight < 2 ? 0.5 : 1;
    context.stroke(oldBranches);
    context.strokeStyle = this.colours.new;
    context.lineWidth = 2;
    context.stroke(newBranches);
  }

  drawLabels(rowNodes) {
    const { context, layout, view } = this;
    for (const node of rowNodes) {
      const call = layout.callByNode.get(node);
      const defaultColour = layout.isTip(node) ? this.colours.text : this.colours.muted;
      context.font = `${call ? "bold " : ""}${Math.min(12, view.rowHeight)}px system-ui, sans-serif`;
      context.fillStyle = call ? this.colours[call.category] : defaultColour;
      context.fillText(layout.formatLabel(node), view.toPixelX(layout.cladeMaxX[node]) + 9, view.getPoint(node).y);
    }
  }

  // A new tip is a circle, and one of a novel taxon is a diamond, which is drawn on top.
  drawNewTips(rowNodes) {
    const { context, layout, view } = this;
    for (const category of ["new", "novel"]) {
      context.fillStyle = this.colours[category];
      for (const node of rowNodes) {
        if (layout.callByNode.get(node)?.category !== category) continue;
        const { x, y } = view.getPoint(node);
        context.beginPath();
        if (category === "new") {
          context.arc(x, y, 3.2, 0, 2 * Math.PI);
        } else {
          for (const [offsetX, offsetY] of DIAMOND_OFFSETS) context.lineTo(x + offsetX, y + offsetY);
        }
        context.fill();
      }
    }
  }

  // Returns the runs of rows that share a taxon at one rank. A new tip has no taxon, and does not end a run.
  findTaxonRuns(rowNodes, rankIndex) {
    const { layout } = this;
    const runs = [];
    for (const node of rowNodes) {
      // A collapsed clade has a taxon only if its first and last tips agree.
      const taxonId = layout.getTaxonId(node, rankIndex);
      const isUniform = taxonId === layout.getTaxonId(layout.cladeEnds[node] - 1, rankIndex);
      if (taxonId < 0) continue;
      if (!isUniform || runs.at(-1)?.taxonId !== taxonId) {
        runs.push({ taxonId: isUniform ? taxonId : -1, top: layout.y[node] - 0.5 });
      }
      runs.at(-1).bottom = layout.y[node] + 0.5;
    }
    return runs.filter((run) => run.taxonId >= 0);
  }

  // Returns the runs of the lowest rank at which most rows are in a run that is tall enough to label.
  selectTaxonRuns(rowNodes) {
    const minRowCount = 0.6 * rowNodes.length;
    const isLegible = (runs) => {
      const rowCounts = runs.map((run) => run.bottom - run.top);
      const labelledRowCounts = rowCounts.filter((count) => count * this.view.rowHeight >= MIN_LABELLED_BAND_HEIGHT);
      return runs.length < minRowCount && labelledRowCounts.reduce((sum, count) => sum + count, 0) > minRowCount;
    };
    const runsByRank = this.layout.taxonIds.map((_, rankIndex) => this.findTaxonRuns(rowNodes, rankIndex));
    return runsByRank.findLast(isLegible) ?? runsByRank[0];
  }

  drawTaxonBands(rowNodes, left, height) {
    const { context, layout, view } = this;
    context.clearRect(left, 0, TAXON_BAND_WIDTH, height);
    context.font = SMALL_FONT;
    this.selectTaxonRuns(rowNodes).forEach((run, index) => {
      const top = Math.max(0, view.toPixelY(run.top));
      const bottom = Math.min(height, view.toPixelY(run.bottom));
      context.fillStyle = index % 2 ? "#8b98a1" : this.colours.line;
      context.fillRect(left + 2, top, 4, bottom - top);
      if (bottom - top >= MIN_LABELLED_BAND_HEIGHT) {
        context.fillStyle = this.colours.text;
        context.fillText(layout.taxonNames[run.taxonId], left + 10, (top + bottom) / 2, TAXON_BAND_WIDTH - 14);
      }
    });
  }

  drawScaleBar(height) {
    const { context, view } = this;
    const branchLength = Number((view.xRange / 6).toPrecision(1));
    const barWidth = (branchLength / view.xRange) * view.branchAreaWidth;
    context.clearRect(0, height - 16, barWidth + 70, 16);
    context.fillStyle = this.colours.text;
    context.font = SMALL_FONT;
    context.fillRect(MARGIN, height - 8, barWidth, 1.5);
    context.fillText(branchLength, MARGIN + barWidth + 5, height - 7);
  }
}
