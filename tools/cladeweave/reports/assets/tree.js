// Lengths are in CSS pixels.
const MARGIN = 14;
const READABLE_ROW_HEIGHT = 17;
const MAX_ROW_HEIGHT = 2 * READABLE_ROW_HEIGHT;
const MIN_CLICKABLE_ROW_HEIGHT = 3;
const CLICK_RADIUS = 7;
const MAX_CLICK_DRAG_DISTANCE = 4;

// The part of the tree that is in view, and the mouse and keyboard events that change it.
class TreeView {
  constructor(canvas, layout, onSelect) {
    this.canvas = canvas;
    this.layout = layout;
    this.onSelect = onSelect;
    this.firstRow = 0;
    this.rowHeight = 0; // draw() raises it until the tree fills the canvas
    this.selectedNode = null;
    this.matchedNodes = new Set();
    this.painter = new TreePainter(this);
    new ResizeObserver(() => this.draw()).observe(canvas);
    this.addEventListeners();
  }

  addEventListeners() {
    const { canvas } = this;
    let dragDistance = 0;
    canvas.addEventListener("wheel", (event) => this.handleWheel(event), { passive: false });
    canvas.addEventListener("keydown", (event) => this.handleKey(event));
    canvas.addEventListener("dblclick", (event) => this.zoom(4, event.offsetY));
    canvas.addEventListener("pointerdown", () => {
      dragDistance = 0;
    });
    canvas.addEventListener("pointermove", (event) => {
      if (event.buttons) {
        dragDistance += Math.abs(event.movementY);
        this.pan(-event.movementY);
        return;
      }
      const node = this.findNodeAt(event);
      canvas.style.cursor = node === undefined ? "grab" : "pointer";
      canvas.title = node === undefined ? "" : this.layout.formatLabel(node);
    });
    canvas.addEventListener("click", (event) => {
      if (dragDistance < MAX_CLICK_DRAG_DISTANCE) this.handleClick(this.findNodeAt(event));
    });
  }

  handleWheel(event) {
    event.preventDefault();
    const distance = event.deltaY * (event.deltaMode ? READABLE_ROW_HEIGHT : 1);
    if (event.ctrlKey || event.metaKey) {
      this.zoom(Math.exp(-distance / 200), event.offsetY);
    } else {
      this.pan(distance);
    }
  }

  handleKey(event) {
    const pageHeight = this.canvas.clientHeight;
    const distance = { ArrowDown: 60, ArrowUp: -60, PageDown: pageHeight, PageUp: -pageHeight }[event.key];
    if (!distance) return;
    event.preventDefault();
    this.pan(distance);
  }

  // Selects a new tip, or collapses or expands a clade while its node stays under the pointer.
  handleClick(node) {
    const { layout } = this;
    if (layout.callByNode.has(node)) {
      this.onSelect(layout.callByNode.get(node));
      return;
    }
    if (node === undefined || node === 0 || layout.isTip(node)) return;
    const rowOffset = layout.y[node] - this.firstRow;
    layout.toggleClade(node);
    this.firstRow = layout.y[node] - rowOffset;
    this.draw();
  }

  pan(distance) {
    this.firstRow += distance / this.rowHeight;
    this.draw();
  }

  zoom(factor, anchorY = this.canvas.clientHeight / 2) {
    const anchorRow = this.toRow(anchorY);
    this.rowHeight = Math.min(this.rowHeight * factor, MAX_ROW_HEIGHT);
    this.firstRow = anchorRow - (anchorY - MARGIN) / this.rowHeight;
    this.draw();
  }

  zoomToFit() {
    this.rowHeight = 0;
    this.draw();
  }

  zoomToNode(node) {
    this.layout.expandAncestors(node);
    this.selectedNode = node;
    this.rowHeight = Math.max(this.rowHeight, READABLE_ROW_HEIGHT);
    this.firstRow = this.layout.y[node] - this.canvas.clientHeight / 2 / this.rowHeight;
    this.draw();
  }

  toPixelX(x) {
    return Math.max(-5, MARGIN + ((x - this.minX) / this.xRange) * this.branchAreaWidth);
  }

  toPixelY(row) {
    return MARGIN + (row - this.firstRow) * this.rowHeight;
  }

  toRow(pixelY) {
    return this.firstRow + (pixelY - MARGIN) / this.rowHeight;
  }

  getPoint(node) {
    return { x: this.toPixelX(this.layout.x[node]), y: this.toPixelY(this.layout.y[node]) };
  }

  isRowInView(row) {
    const y = this.toPixelY(row);
    return y > -MARGIN && y < this.height + MARGIN;
  }

  // Returns the node under the pointer, or undefined. New tips have priority.
  findNodeAt({ offsetX, offsetY }) {
    const { layout } = this;
    const getDistance = (node) => {
      const { x, y } = this.getPoint(node);
      return Math.hypot(x - offsetX, y - offsetY);
    };
    const nearbyNodes = this.visibleNodes.filter((node) => getDistance(node) < CLICK_RADIUS);
    nearbyNodes.sort((first, second) => getDistance(first) - getDistance(second));
    const newTip = nearbyNodes.find((node) => layout.callByNode.has(node));
    if (newTip !== undefined || this.rowHeight < MIN_CLICKABLE_ROW_HEIGHT) return newTip;
    if (nearbyNodes.length) return nearbyNodes[0];
    const rowNode = layout.rowNodes[Math.floor(this.toRow(offsetY))];
    return rowNode !== undefined && offsetX > this.getPoint(rowNode).x ? rowNode : undefined;
  }

  // Scales x so that the branches of these rows span branchAreaWidth.
  fitHorizontally(rowNodes, branchAreaWidth) {
    const { layout } = this;
    // A deep node whose children are out of view would push everything else to the right, so it is ignored.
    const isFullyInView = (node) =>
      !layout.hasDisplayedChildren(node) ||
      (this.isRowInView(layout.childMinY[node]) && this.isRowInView(layout.childMaxY[node]));
    this.minX = this.visibleNodes
      .filter(isFullyInView)
      .reduce((minX, node) => Math.min(minX, layout.x[node]), Infinity);
    const maxX = rowNodes.reduce((maxSoFar, node) => Math.max(maxSoFar, layout.cladeMaxX[node]), this.minX);
    this.xRange = maxX - this.minX || 1;
    this.branchAreaWidth = branchAreaWidth;
  }

  draw() {
    const { layout } = this;
    this.height = this.canvas.clientHeight;
    const availableHeight = Math.max(1, this.height - 2 * MARGIN);
    const rowCount = layout.rowNodes.length;
    this.rowHeight = Math.max(this.rowHeight, Math.min(availableHeight / rowCount, MAX_ROW_HEIGHT));
    this.firstRow = Math.max(0, Math.min(this.firstRow, rowCount - availableHeight / this.rowHeight));
    this.visibleNodes = layout.displayedNodes.filter((node) => this.isRowInView(layout.y[node]));
    this.painter.paint();
  }
}
