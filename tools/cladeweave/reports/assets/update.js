// Connects the tree, the table of calls and the controls.
const getElement = (id) => document.getElementById(id);
const data = JSON.parse(getElement("data").textContent);
const layout = new TreeLayout(data.tree, data.calls);
const view = new TreeView(getElement("tree"), layout, selectCall);
const table = new CallTable(data, selectCall);

function selectCall(call) {
  table.selectCall(call);
  if (call.node !== null) view.zoomToNode(call.node);
}

function collapseClades(shouldCollapse) {
  layout.collapseClades(shouldCollapse);
  view.zoomToFit();
}

getElement("zoom-in").onclick = () => view.zoom(2);
getElement("zoom-out").onclick = () => view.zoom(0.5);
getElement("full-tree").onclick = () => collapseClades(() => false);
getElement("only-new").onclick = () => collapseClades((node) => layout.newTipCounts[node] === 0);
getElement("use-lengths").parentElement.hidden = !layout.branchLengths;
getElement("use-lengths").onchange = (event) => {
  layout.computeX(event.target.checked);
  view.draw();
};

let matches = [];
let matchIndex = 0;

function showMatch() {
  const status = getElement("search-status");
  if (matches.length) {
    const hint = matches.length > 1 ? "; Enter for next" : "";
    status.textContent = `${matchIndex + 1} of ${matches.length}${hint}`;
    view.zoomToNode(matches[matchIndex]);
  } else {
    status.textContent = getElement("tree-search").value.trim() ? "No match" : "";
    view.draw();
  }
}

getElement("tree-search").oninput = (event) => {
  matches = layout.findTips(event.target.value);
  matchIndex = 0;
  view.matchedNodes = new Set(matches);
  showMatch();
};
getElement("tree-search").onkeydown = (event) => {
  if (event.key !== "Enter" || !matches.length) return;
  matchIndex = (matchIndex + matches.length + (event.shiftKey ? -1 : 1)) % matches.length;
  showMatch();
};
